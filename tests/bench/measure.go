package main

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
)

const (
	reviewClients = 16
	// tick is the unit of the CPU times in /proc.
	tick = 10 * time.Millisecond
)

// inParallel shares n calls among some clients.
func inParallel(ctx context.Context, clients, n int, call func(i int) error) error {
	var next atomic.Int64
	group, ctx := errgroup.WithContext(ctx)
	for range clients {
		group.Go(func() error {
			for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
				if err := errors.Join(ctx.Err(), call(i)); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}

// cpuPerReview returns microseconds of the server's CPU time, user and system, per admitted review.
func (b *bench) cpuPerReview(ctx context.Context, s *server, namespace string) (float64, error) {
	bodies := make([][]byte, 256)
	for i := range bodies {
		bodies[i] = dryRunReview(b.factory.vm(namespace))
	}
	// The server is our own child on loopback, and its certificate names a Service.
	transport := &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, MaxIdleConnsPerHost: reviewClients}
	defer transport.CloseIdleConnections()
	send := func(i int) error {
		response, err := (&http.Client{Transport: transport, Timeout: time.Minute}).Post(s.url+"?timeout=10s", "application/json", bytes.NewReader(bodies[i%len(bodies)]))
		if err != nil {
			return err
		}
		defer response.Body.Close()
		answer, err := io.ReadAll(response.Body)
		if err == nil && !bytes.Contains(answer, []byte(`"allowed":true`)) {
			err = fmt.Errorf("%s did not admit the VM: %s", s.url, answer)
		}
		return err
	}
	warmErr := inParallel(ctx, reviewClients, b.reviews/10, send)
	used, err := cpuDuring(s.pid, func() error { return inParallel(ctx, reviewClients, b.reviews, send) })
	return float64(used.Microseconds()) / float64(b.reviews), errors.Join(warmErr, err)
}

// medianMillis times n calls, one after the other.
func medianMillis(n int, call func(i int) error) (float64, error) {
	times := make([]float64, n)
	for i := range times {
		var err error
		if times[i], err = millis(func() error { return call(i) }); err != nil {
			return 0, err
		}
	}
	return spreadOf(times).Median, nil
}

func millis(call func() error) (float64, error) {
	started := time.Now()
	err := call()
	return time.Since(started).Seconds() * 1000, err
}

func cpuTime(pid int) (time.Duration, error) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return 0, err
	}
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	user, userErr := strconv.Atoi(fields[11])
	system, systemErr := strconv.Atoi(fields[12])
	return time.Duration(user+system) * tick, errors.Join(userErr, systemErr)
}

// statusMiB reads a size such as VmRSS from a process's status.
func statusMiB(pid int, field string) (float64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(string(status), "\n"+field+":")
	var kib float64
	_, err = fmt.Sscan(rest, &kib)
	return kib / 1024, err
}

// sumOf adds up the series of a metric whose labels contain all of the given texts.
func sumOf(page, metric string, labels ...string) (total float64) {
	for line := range strings.Lines(page) {
		if rest, ok := strings.CutPrefix(line, metric); ok && (strings.HasPrefix(rest, "{") || strings.HasPrefix(rest, " ")) &&
			!slices.ContainsFunc(labels, func(label string) bool { return !strings.Contains(rest, label) }) {
			value, _ := strconv.ParseFloat(strings.TrimSpace(rest[strings.LastIndexByte(rest, ' '):]), 64)
			total += value
		}
	}
	return total
}

// apiServerMetrics returns a function that tells by how much one of the API server's metrics grew during an action.
func (b *bench) apiServerMetrics(ctx context.Context, action func() error) (growth func(metric string, labels ...string) float64, err error) {
	scrape := func() ([]byte, error) {
		return b.cluster.Clientset.CoreV1().RESTClient().Get().AbsPath("/metrics").DoRaw(ctx)
	}
	before, beforeErr := scrape()
	actionErr := action()
	after, afterErr := scrape()
	return func(metric string, labels ...string) float64 {
		return sumOf(string(after), metric, labels...) - sumOf(string(before), metric, labels...)
	}, errors.Join(beforeErr, actionErr, afterErr)
}

// webhookCalls returns how often the API server called webhooks whose names end in a suffix during an action, by its own count.
func (b *bench) webhookCalls(ctx context.Context, suffix string, action func() error) (float64, error) {
	growth, err := b.apiServerMetrics(ctx, action)
	return growth("apiserver_admission_webhook_request_total", suffix+`"`), err
}

// awaitQuiet waits until the API server has worked off what came before, such as a server's first lists.
func (b *bench) awaitQuiet(ctx context.Context) error {
	const window = 500 * time.Millisecond
	return sandbox.Eventually(ctx, func(ctx context.Context) error {
		used, err := cpuDuring(b.cluster.APIServer().PID(), func() error { return pause(ctx, window) })
		if err == nil && used > window/5 {
			err = errors.New("the API server is still busy")
		}
		return err
	})
}

func cpuDuring(pid int, action func() error) (time.Duration, error) {
	before, beforeErr := cpuTime(pid)
	actionErr := action()
	after, afterErr := cpuTime(pid)
	return after - before, errors.Join(beforeErr, actionErr, afterErr)
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
