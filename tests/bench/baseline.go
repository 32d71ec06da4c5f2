package main

import (
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime"
	kubevirtv1 "kubevirt.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

func serveBaseline(name string) error {
	var handler http.Handler
	switch name {
	case floor:
		handler = http.HandlerFunc(echoUID)
	case plain:
		log.SetLogger(logr.Discard())
		scheme := runtime.NewScheme()
		if err := kubevirtv1.AddToScheme(scheme); err != nil {
			return err
		}
		decoder := admission.NewDecoder(scheme)
		handler = &admission.Webhook{Handler: admission.HandlerFunc(func(_ context.Context, request admission.Request) admission.Response {
			if err := decoder.Decode(request, &kubevirtv1.VirtualMachine{}); err != nil {
				return admission.Errored(http.StatusBadRequest, err)
			}
			return admission.Allowed("")
		})}
	default:
		return fmt.Errorf("-serve takes %q or %q", floor, plain)
	}
	server := &http.Server{
		Addr: os.Getenv("LISTEN"), Handler: handler, ReadHeaderTimeout: time.Minute,
		TLSNextProto: map[string]func(*http.Server, *tls.Conn, http.Handler){},
	}
	return server.ListenAndServeTLS(os.Getenv("TLS_CERT"), os.Getenv("TLS_KEY"))
}

// echoUID is the least that a webhook can do: it parses nothing.
func echoUID(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	_, rest, _ := bytes.Cut(body, []byte(`"uid":"`))
	uid, _, _ := bytes.Cut(rest, []byte(`"`))
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","response":{"uid":%q,"allowed":true}}`, uid)
}
