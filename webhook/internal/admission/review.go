// Package admission answers the API server's AdmissionReviews.
package admission

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

const (
	// MaxBodyBytes leaves room for two versions of the largest object that an API server accepts.
	MaxBodyBytes = 8 << 20
	// maxPooledBytes keeps one huge request from pinning its buffer.
	maxPooledBytes = 256 << 10

	reviewVersion = "admission.k8s.io/v1"
	reviewKind    = "AdmissionReview"
)

// review is decoded in one pass, straight into the few fields that are read. Each
// route serves one kind, so the type of the object is known beforehand.
type review[T any] struct {
	APIVersion string     `json:"apiVersion"`
	Kind       string     `json:"kind"`
	Request    request[T] `json:"request"`
}

type request[T any] struct {
	UID  string `json:"uid"`
	Kind struct {
		Kind string `json:"kind"`
	} `json:"kind"`
	Namespace string `json:"namespace"`
	Operation string `json:"operation"`
	DryRun    bool   `json:"dryRun"`
	UserInfo  struct {
		Username string `json:"username"`
	} `json:"userInfo"`
	Object    T `json:"object"`
	OldObject T `json:"oldObject"`

	// body is the whole review. It is valid until the request is answered.
	body []byte
}

type response struct {
	UID              string            `json:"uid"`
	Allowed          bool              `json:"allowed"`
	Status           *metav1.Status    `json:"status,omitzero"`
	Warnings         []string          `json:"warnings,omitempty"`
	AuditAnnotations map[string]string `json:"auditAnnotations,omitempty"`
	PatchType        string            `json:"patchType,omitempty"`
	Patch            []byte            `json:"patch,omitempty"`

	// unavailable, if set, is sent as an HTTP error in place of the response. Unlike a denial, that leaves the
	// decision to the webhook's failure policy.
	unavailable error
}

var errNoReview = errors.New("the body is not an " + reviewVersion + " " + reviewKind + " with a request")

// decodeReview decodes each of the two objects over a copy of blank.
func decodeReview[T any](body []byte, kind string, blank T) (*request[T], error) {
	decoded := review[T]{Request: request[T]{Object: blank, OldObject: blank, body: body}}
	if err := object.Unmarshal(body, &decoded); err != nil {
		return nil, fmt.Errorf("%w: %w", errNoReview, err)
	}
	switch r := &decoded.Request; {
	case decoded.APIVersion != reviewVersion || decoded.Kind != reviewKind || r.UID == "":
		return nil, errNoReview
	case r.Kind.Kind != kind:
		return nil, fmt.Errorf("this route reviews %s, not %.100q", kind, r.Kind.Kind)
	default:
		return r, nil
	}
}

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// handle turns a function on requests into a handler. malformed answers a request whose object has a value of the wrong type.
func handle[T any](kind string, blank T, answer func(*http.Request, *request[T]) response, malformed func(*http.Request, []byte) response) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		buffer := buffers.Get().(*bytes.Buffer)
		defer func() {
			if buffer.Reset(); buffer.Cap() <= maxPooledBytes {
				buffers.Put(buffer)
			}
		}()
		if !readBody(w, r, buffer) {
			return
		}
		var answered response
		if decoded, err := decodeReview(buffer.Bytes(), kind, blank); err == nil {
			answered = answer(r, decoded)
			answered.UID = decoded.UID
		} else if envelope, envelopeErr := decodeReview(buffer.Bytes(), kind, struct{}{}); envelopeErr == nil {
			answered = malformed(r, buffer.Bytes())
			answered.UID = envelope.UID
		} else {
			http.Error(w, envelopeErr.Error(), http.StatusBadRequest)
			return
		}
		if answered.unavailable != nil {
			http.Error(w, answered.unavailable.Error(), http.StatusServiceUnavailable)
			return
		}
		writeResponse(w, buffer, answered)
	})
}

func readBody(w http.ResponseWriter, r *http.Request, into *bytes.Buffer) bool {
	var err error = &http.MaxBytesError{}
	if r.ContentLength <= MaxBodyBytes {
		_, err = into.ReadFrom(http.MaxBytesReader(w, r.Body, MaxBodyBytes))
	}
	if errors.As(err, new(*http.MaxBytesError)) {
		w.Header().Set("Connection", "close")
		http.Error(w, fmt.Sprintf("the body is larger than the limit of %d bytes", MaxBodyBytes), http.StatusRequestEntityTooLarge)
	} else if err != nil {
		http.Error(w, "reading the body: "+err.Error(), http.StatusBadRequest)
	}
	return err == nil
}

var contentType = []string{"application/json"}

func writeResponse(w http.ResponseWriter, buffer *bytes.Buffer, answered response) {
	const opening = `{"apiVersion":"` + reviewVersion + `","kind":"` + reviewKind + `","response":`
	buffer.Reset()
	buffer.WriteString(opening)
	var err error
	if answered.Allowed && answered.Warnings == nil && answered.AuditAnnotations == nil && answered.Patch == nil {
		// Nearly every answer is this one.
		buffer.WriteString(`{"allowed":true,"uid":`)
		var uid []byte
		uid, err = jsontext.AppendQuote(buffer.AvailableBuffer(), answered.UID)
		buffer.Write(append(uid, '}'))
	} else {
		err = json.MarshalWrite(buffer, new(answered), jsontext.AllowInvalidUTF8(true))
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	buffer.WriteByte('}')
	w.Header()["Content-Type"] = contentType
	_, _ = w.Write(buffer.Bytes())
}

// withCallerDeadline ends early enough for "try again" to reach the API server before it gives up on us.
func withCallerDeadline(r *http.Request) (context.Context, context.CancelFunc) {
	timeout, err := time.ParseDuration(r.URL.Query().Get("timeout"))
	if err != nil || timeout <= 0 {
		timeout = 10 * time.Second
	}
	// The API server rounds the time that it has left up to a second.
	return context.WithTimeout(r.Context(), max(timeout*9/10-time.Second, timeout/2))
}
