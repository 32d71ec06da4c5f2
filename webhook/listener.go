package webhook

import (
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/harvester-guardrails/harvester-guardrails/webhook/internal/certs"
)

// maxWebhookTimeout is the longest that an API server waits for a webhook.
const maxWebhookTimeout = 30 * time.Second

var errNotSynced = errors.New("the guardrails are still reading the cluster's state")

// listener is the HTTPS side of a replica.
type listener struct {
	server   *manager.Server
	ready    func() bool
	draining atomic.Bool
}

func listen(address string, handler http.Handler, ready func() bool, certificates certs.Source, log logr.Logger) (*listener, error) {
	socket, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("listening for admission requests: %w", err)
	}
	l := &listener{ready: ready}
	l.server = &manager.Server{
		Name: "admission",
		// API servers speak HTTP/1.1 to a Service, so HTTP/2 would only add attack surface.
		Listener:        tls.NewListener(socket, &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: certificates.GetCertificate}),
		ShutdownTimeout: new(15 * time.Second),
		Server: &http.Server{
			Handler:     l.gate(handler),
			ReadTimeout: maxWebhookTimeout,
			// Longer than the API server's 90 seconds, so that we never close a connection that it is about to use.
			IdleTimeout: 2 * time.Minute,
			ErrorLog:    slog.NewLogLogger(logr.ToSlogHandler(log.WithName("https")), slog.LevelInfo),
		},
	}
	return l, nil
}

func (l *listener) gate(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if l.draining.Load() {
			// The API server's next call then opens a connection to another replica.
			w.Header().Set("Connection", "close")
		}
		if !l.ready() {
			// An error, unlike a denial, leaves the decision to the webhook's failure policy.
			http.Error(w, errNotSynced.Error(), http.StatusServiceUnavailable)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func (l *listener) check(*http.Request) error {
	switch {
	case l.draining.Load():
		return errors.New("shutting down")
	case !l.ready():
		return errNotSynced
	}
	return nil
}
