package sandbox

import (
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"sync"
	"sync/atomic"
)

// Routing is how the API server's calls to the Service reach the replicas.
type Routing int

const (
	// Spread hands each request to the next ready replica, which a real Service would not do for a kept-alive
	// connection. It ends TLS with a twin of a replica's certificate, and so needs the self-managed CA.
	Spread Routing = iota
	// Passthrough hands each connection to the next ready replica, as a real Service does. Use it to test certificates.
	Passthrough
	// Direct has a single replica listen at the Service's address itself. Use it to measure.
	Direct
)

var errNoReplica = errors.New("no replica is ready")

// quiet swallows the complaints of servers whose peers are killed on purpose.
var quiet = log.New(io.Discard, "", 0)

// A Balancer listens at the Service's ClusterIP.
type Balancer struct {
	replicas []*Replica
	pinned   atomic.Pointer[Replica]
	close    func()

	mu      sync.Mutex
	turns   map[string]int
	counts  map[route]int
	tunnels map[net.Conn]bool
}

type route struct {
	replica *Replica
	path    string
}

func newBalancer(a *Addon, address string) (*Balancer, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	b := &Balancer{replicas: a.Replicas, turns: map[string]int{}, counts: map[route]int{}, tunnels: map[net.Conn]bool{}}
	if a.options.Routing == Passthrough {
		b.passConnections(listener)
	} else {
		b.spreadRequests(listener, &twinSigner{secrets: a.cluster.Clientset.CoreV1().Secrets(a.options.namespace())})
	}
	return b, nil
}

// Pin sends everything to one replica, ready or not. Nil spreads it again.
func (b *Balancer) Pin(r *Replica) {
	b.pinned.Store(r)
	b.DropConnections()
}

// Requests counts what was sent to a replica at a path such as "/validate/virtualmachines", or at any path if that is empty.
// Under Passthrough it counts connections, which have no path.
func (b *Balancer) Requests(r *Replica, path string) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	total := 0
	for route, count := range b.counts {
		if route.replica == r && (path == "" || route.path == path) {
			total += count
		}
	}
	return total
}

// ResetCounts sets every count to zero.
func (b *Balancer) ResetCounts() {
	b.mu.Lock()
	defer b.mu.Unlock()
	clear(b.counts)
}

// DropConnections closes the connections under Passthrough, so that the API server must verify a certificate afresh.
// A call that is under way, or starts before the API server has noticed, fails.
func (b *Balancer) DropConnections() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for conn := range b.tunnels {
		_ = conn.Close()
	}
}

func (b *Balancer) eligible() []*Replica {
	if r := b.pinned.Load(); r != nil {
		return []*Replica{r}
	}
	var ready []*Replica
	for _, r := range b.replicas {
		if r.Ready() {
			ready = append(ready, r)
		}
	}
	return ready
}

// next picks and counts a replica, or returns nil. Each path has its own turn: with one shared turn and two replicas,
// a request's mutation would always go to one and its validation to the other.
func (b *Balancer) next(path string) *Replica {
	eligible := b.eligible()
	if len(eligible) == 0 {
		return nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.turns[path]++
	r := eligible[b.turns[path]%len(eligible)]
	b.counts[route{r, path}]++
	return r
}

func (b *Balancer) spreadRequests(listener net.Listener, signer *twinSigner) {
	transport := &http.Transport{TLSClientConfig: unverified, MaxIdleConnsPerHost: 256, DisableCompression: true}
	proxy := &httputil.ReverseProxy{
		Transport: transport, ErrorLog: quiet, ErrorHandler: hangUp,
		Rewrite: func(request *httputil.ProxyRequest) {
			r := b.next(request.In.URL.Path)
			if r == nil {
				panic(http.ErrAbortHandler)
			}
			request.Out.URL.Scheme, request.Out.URL.Host = "https", r.Address
		},
	}
	server := &http.Server{Handler: proxy, ErrorLog: quiet, TLSConfig: &tls.Config{
		SessionTicketsDisabled: true,
		GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
			err := errNoReplica
			for _, r := range b.eligible() {
				var twin *tls.Certificate
				if twin, err = signer.twinOf(hello.Context(), r.Address); err == nil {
					return twin, nil
				}
			}
			return nil, err
		},
	}}
	go func() { _ = server.ServeTLS(listener, "", "") }()
	b.close = func() {
		_ = server.Close()
		_ = listener.Close() // in case the server has not taken it over yet
		transport.CloseIdleConnections()
	}
}

// hangUp shows an unreachable peer as a broken connection, as it would be without a proxy, and not as a 502.
func hangUp(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) }

func (b *Balancer) passConnections(listener net.Listener) {
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go b.tunnel(conn)
		}
	}()
	b.close = func() {
		_ = listener.Close()
		b.DropConnections()
	}
}

func (b *Balancer) tunnel(front net.Conn) {
	b.mu.Lock()
	b.tunnels[front] = true
	b.mu.Unlock()
	defer func() {
		_ = front.Close()
		b.mu.Lock()
		defer b.mu.Unlock()
		delete(b.tunnels, front)
	}()

	r := b.next("")
	if r == nil {
		return
	}
	back, err := net.Dial("tcp", r.Address)
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(back, front)
		_ = back.Close()
	}()
	_, _ = io.Copy(front, back)
}
