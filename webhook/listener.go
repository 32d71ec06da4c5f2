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

// idleTimeout is longer than the API server's 90 seconds, so that we never close a connection that it is about to use.
const idleTimeout = 2 * time.Minute

// listener is the HTTPS side of a replica.
type listener struct {
	server    *manager.Server
	available func() error
	draining  atomic.Bool
	open      atomic.Int64
}

func listen(address string, handler http.Handler, available func() error, certificates certs.Source, log logr.Logger) (*listener, error) {
	socket, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("listening for admission requests: %w", err)
	}
	l := &listener{available: available}
	l.server = &manager.Server{
		Name: "admission",
		// API servers speak HTTP/1.1 to a Service, so HTTP/2 would only add attack surface.
		Listener:        tls.NewListener(socket, &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: certificates.GetCertificate}),
		ShutdownTimeout: new(15 * time.Second),
		Server: &http.Server{
			Handler:     l.shedConnections(handler),
			ReadTimeout: idleTimeout,
			ConnState:   l.count,
			ErrorLog:    slog.NewLogLogger(logr.ToSlogHandler(log.WithName("https")), slog.LevelInfo),
		},
	}
	return l, nil
}

func (l *listener) count(_ net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		l.open.Add(1)
	case http.StateClosed, http.StateHijacked:
		l.open.Add(-1)
	default:
	}
}

// drain returns once the Service has had time to drop this replica, and the API servers have let go of their
// connections. Closing an idle one ourselves could cross with a call, which an API server does not repeat.
func (l *listener) drain(delay, timeout time.Duration) {
	l.draining.Store(true)
	time.Sleep(delay)
	for started := time.Now(); l.open.Load() > 0 && time.Since(started) < timeout; {
		time.Sleep(50 * time.Millisecond)
	}
}

// shedConnections makes the API server's next call open a connection to another replica, while this one is not ready.
func (l *listener) shedConnections(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if l.check(r) != nil {
			w.Header().Set("Connection", "close")
		}
		next.ServeHTTP(w, r)
	})
}

func (l *listener) check(*http.Request) error {
	if l.draining.Load() {
		return errors.New("shutting down")
	}
	return l.available()
}
