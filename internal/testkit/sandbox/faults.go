package sandbox

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"path"
	"sync"
	"time"

	"k8s.io/client-go/rest"
)

// AllResources stands for every resource in FreezeWatches and DelayWatches.
const AllResources = "*"

// A FaultProxy carries one replica's requests to the API server, with the replica's own credentials.
type FaultProxy struct {
	url   string
	close func()

	mu         sync.Mutex
	middleware func(next http.Handler) http.Handler
	partitions int
	frozen     map[string]int
	delays     map[string]time.Duration
	changed    chan struct{} // closed and replaced when a hold is lifted or altered
}

func newFaultProxy(c *Cluster, apiServerURL string) (*FaultProxy, error) {
	target, err := url.Parse(apiServerURL)
	if err != nil {
		return nil, err
	}
	transport, err := rest.TransportFor(rest.AnonymousClientConfig(c.Config))
	if err != nil {
		return nil, err
	}
	listener, err := c.site.listen()
	if err != nil {
		return nil, err
	}
	p := &FaultProxy{
		url:    "https://" + listener.Addr().String(),
		frozen: map[string]int{}, delays: map[string]time.Duration{}, changed: make(chan struct{}),
	}
	forward := &httputil.ReverseProxy{
		Transport: transport, FlushInterval: -1, ErrorLog: quiet, ErrorHandler: hangUp, ModifyResponse: p.interceptWatch,
		Rewrite: func(request *httputil.ProxyRequest) {
			request.SetURL(target)
			request.Out.Header.Del("Accept-Encoding") // so that middleware sees plain bodies
		},
	}
	server := &http.Server{ErrorLog: quiet, Handler: http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if !p.awaitHealed(request.Context()) {
			return
		}
		p.mu.Lock()
		middleware := p.middleware
		p.mu.Unlock()
		if middleware == nil {
			forward.ServeHTTP(w, request)
			return
		}
		middleware(forward).ServeHTTP(w, request)
	})}
	// Clients send their token only over TLS. The API server's certificate fits, since the host is the same.
	go func() { _ = server.ServeTLS(listener, c.site.path(servingCertFile), c.site.path(servingKeyFile)) }()
	p.close = func() { _ = server.Close() }
	return p, nil
}

// Use wraps every later request in middleware, in place of any earlier one. Nil removes it.
// Bodies of built-in kinds may be protobuf.
func (p *FaultProxy) Use(middleware func(next http.Handler) http.Handler) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.middleware = middleware
}

// LoseReply is for middleware: the API server carries out the request, and the replica sees a broken stream.
func LoseReply(next http.Handler, request *http.Request) {
	next.ServeHTTP(discard{http.Header{}}, request)
	panic(http.ErrAbortHandler)
}

type discard struct{ header http.Header }

func (d discard) Header() http.Header          { return d.header }
func (discard) Write(body []byte) (int, error) { return len(body), nil }
func (discard) WriteHeader(int)                {}

// FreezeWatches holds back the events of open and future watches on a resource, such as "virtualmachines", until thaw
// is called. No event is lost, and other requests, lists included, pass.
func (p *FaultProxy) FreezeWatches(resource string) (thaw func()) {
	p.change(func() { p.frozen[resource]++ })
	return sync.OnceFunc(func() { p.change(func() { p.frozen[resource]-- }) })
}

// Partition holds back every request and every watch event until heal is called, as a network that drops packets does.
func (p *FaultProxy) Partition() (heal func()) {
	p.change(func() { p.partitions++ })
	return sync.OnceFunc(func() { p.change(func() { p.partitions-- }) })
}

// awaitHealed returns false if the context ends first.
func (p *FaultProxy) awaitHealed(ctx context.Context) bool {
	for {
		p.mu.Lock()
		healed, changed := p.partitions == 0, p.changed
		p.mu.Unlock()
		if healed {
			return true
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return false
		}
	}
}

// DelayWatches makes the events of a resource arrive late by a constant time. Zero ends the delay.
func (p *FaultProxy) DelayWatches(resource string, delay time.Duration) {
	p.change(func() { p.delays[resource] = delay })
}

func (p *FaultProxy) change(edit func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	edit()
	close(p.changed)
	p.changed = make(chan struct{})
}

// hold returns once data of a resource that arrived at the given time may be delivered.
func (p *FaultProxy) hold(ctx context.Context, resource string, arrived time.Time) error {
	for {
		p.mu.Lock()
		frozen := p.frozen[resource]+p.frozen[AllResources]+p.partitions > 0
		remaining := time.Until(arrived.Add(max(p.delays[resource], p.delays[AllResources])))
		changed := p.changed
		p.mu.Unlock()

		var due <-chan time.Time
		if !frozen {
			if remaining <= 0 {
				return nil
			}
			due = time.After(remaining)
		}
		select {
		case <-due:
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

type chunk struct {
	data    []byte
	err     error
	arrived time.Time
}

// interceptWatch reads a watch ahead of its delivery, so that delays do not add up. Its end is held back like an event:
// a client that saw it would list again and catch up.
func (p *FaultProxy) interceptWatch(response *http.Response) error {
	request := response.Request
	if request.URL.Query().Get("watch") != "true" || response.StatusCode != http.StatusOK {
		return nil
	}
	ctx, resource, upstream := request.Context(), path.Base(request.URL.Path), response.Body
	chunks := make(chan chunk, 4096)
	go func() {
		defer close(chunks)
		defer upstream.Close()
		buffer := make([]byte, 32<<10)
		for err := error(nil); err == nil; {
			var n int
			n, err = upstream.Read(buffer)
			select {
			case chunks <- chunk{append([]byte(nil), buffer[:n]...), err, time.Now()}:
			case <-ctx.Done():
				return
			}
		}
	}()
	reader, writer := io.Pipe()
	go func() {
		var err error
		for c := range chunks {
			if err = p.hold(ctx, resource, c.arrived); err == nil {
				_, err = writer.Write(c.data)
			}
			if err = cmp.Or(err, c.err); err != nil {
				break
			}
		}
		writer.CloseWithError(err)
	}()
	response.Body = reader
	return nil
}
