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
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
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
	before, beforeErr := cpuTime(s.pid)
	loadErr := inParallel(ctx, reviewClients, b.reviews, send)
	after, afterErr := cpuTime(s.pid)
	return float64((after - before).Microseconds()) / float64(b.reviews), errors.Join(warmErr, beforeErr, loadErr, afterErr)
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

func residentMiB(pid int) (float64, error) {
	statm, err := os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid))
	if err != nil {
		return 0, err
	}
	pages, err := strconv.Atoi(strings.Fields(string(statm))[1])
	return float64(pages*os.Getpagesize()) / (1 << 20), err
}

// webhookCalls returns how often the API server called any webhook during an action, by its own count.
func (b *bench) webhookCalls(ctx context.Context, action func() error) (float64, error) {
	count := func() (total float64, err error) {
		page, err := b.cluster.Clientset.CoreV1().RESTClient().Get().AbsPath("/metrics").DoRaw(ctx)
		for line := range strings.Lines(string(page)) {
			if strings.HasPrefix(line, "apiserver_admission_webhook_request_total{") {
				calls, parseErr := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 64)
				total, err = total+calls, errors.Join(err, parseErr)
			}
		}
		return total, err
	}
	before, beforeErr := count()
	actionErr := action()
	after, afterErr := count()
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
