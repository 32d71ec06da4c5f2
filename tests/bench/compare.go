package main

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/types"
	kubevirtv1 "kubevirt.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// The measures.
const (
	reviewCPU      = "CPU per dry-run create (µs)"
	reviewCPUSmall = "the same among 100 VMs (µs)"
	idleRSS        = "idle RSS (MiB)"
	createReserved = "create with claims, p50 (ms)"
	createFree     = "create without claims, p50 (ms)"
	createRate     = "creates by 32 clients (1/s)"
	// The next four show where the time of a create with claims goes.
	createAPICPU   = "  API server CPU for one (ms)"
	createWebhooks = "  in our webhook, mean (ms)"
	createLedger   = "  ledger write in the API server, mean (ms)"
	createUIDRead  = "  namespace read in the API server, mean (ms)"
	statusWrite    = "routine status write, p50 (ms)"
	labelEdit      = "label edit, p50 (ms)"
	routineCalls   = "webhook calls for those two"
)

// compare measures each server in turn, so that a drift of the machine falls on all alike.
func (b *bench) compare(ctx context.Context) error {
	if !b.has(reviewsPart, createsPart, routinePart) {
		return nil
	}
	if b.other != "" {
		// It may install CRDs of its own, which every server should then live with.
		if err := withServer(ctx, b.startOther, func(*server) error { return nil }); err != nil {
			return err
		}
	}
	for repeat := range b.repeats {
		progress("Repeat %d of %d", repeat+1, b.repeats)
		if err := b.compareOnce(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) compareOnce(ctx context.Context) error {
	if b.has(reviewsPart) {
		for _, name := range []string{floor, plain} {
			start := func(ctx context.Context) (*server, error) { return b.startBaseline(ctx, name) }
			if err := withServer(ctx, start, func(s *server) error { return b.report.take(reviewCPU, name)(b.cpuPerReview(ctx, s, large)) }); err != nil {
				return err
			}
		}
	}
	if err := b.measureWrites(ctx, noWebhook); err != nil {
		return err
	}
	if err := withServer(ctx, b.startOurs, func(s *server) error { return b.measureServer(ctx, ours, s) }); err != nil || b.other == "" {
		return err
	}
	return withServer(ctx, b.startOther, func(s *server) error {
		if err := b.measureServer(ctx, b.otherName, s); err != nil || !b.has(createsPart) {
			return err
		}
		return withServer(ctx, b.startOurs, func(*server) error { return b.measureWrites(ctx, both) })
	})
}

func (b *bench) measureServer(ctx context.Context, name string, s *server) (err error) {
	if b.has(reviewsPart) {
		err = errors.Join(
			b.report.take(idleRSS, name)(idleMiB(ctx, s.pid)),
			b.report.take(reviewCPU, name)(b.cpuPerReview(ctx, s, large)),
			b.report.take(reviewCPUSmall, name)(b.cpuPerReview(ctx, s, small)),
		)
	}
	return errors.Join(err, b.measureWrites(ctx, name))
}

// measureWrites goes through the API server, and leaves the cluster as it found it.
func (b *bench) measureWrites(ctx context.Context, name string) error {
	if !b.has(createsPart, routinePart) {
		return nil
	}
	var all []*kubevirtv1.VirtualMachine
	prepare := func(n int, newVM func(string) *kubevirtv1.VirtualMachine) (create func(int) error) {
		first := len(all)
		for range n {
			all = append(all, newVM(large))
		}
		return func(i int) error { return b.cluster.Client.Create(ctx, all[first+i]) }
	}
	const warm = 64
	err := errors.Join(b.awaitQuiet(ctx), inParallel(ctx, 32, warm, prepare(warm, b.factory.vm)))
	if err == nil && b.has(routinePart) && name != both {
		err = b.report.take(routineCalls, name)(b.webhookCalls(ctx, "", func() error { return b.measureRoutine(ctx, name, all[:warm]) }))
	}
	if err == nil && b.has(createsPart) {
		err = errors.Join(
			b.measureReserving(ctx, name, prepare(b.writes, b.factory.vm)),
			b.report.take(createFree, name)(medianMillis(b.writes, prepare(b.writes, b.factory.claimless))),
		)
		burst := prepare(3*b.writes, b.factory.vm)
		took, burstErr := millis(func() error { return inParallel(ctx, 32, 3*b.writes, burst) })
		err = errors.Join(err, b.report.take(createRate, name)(float64(3*b.writes)*1000/took, burstErr))
	}
	if err != nil {
		return err
	}
	return inParallel(ctx, 8, len(all), func(i int) error { return b.cluster.Client.Delete(ctx, all[i]) })
}

// measureReserving times creates with claims, and breaks that time down by the API server's own metrics.
func (b *bench) measureReserving(ctx context.Context, name string, create func(int) error) error {
	growth, err := b.apiServerMetrics(ctx, func() error {
		used, err := cpuDuring(b.cluster.APIServer().PID(), func() error { return b.report.take(createReserved, name)(medianMillis(b.writes, create)) })
		return b.report.take(createAPICPU, name)(used.Seconds()*1000/float64(b.writes), err)
	})
	if err != nil || name != ours && name != both {
		return err
	}
	mean := func(measure, histogram string, labels ...string) error {
		count := growth(histogram+"_count", labels...)
		if count == 0 {
			return fmt.Errorf("%s: the API server counted nothing in %s%v", name, histogram, labels)
		}
		return b.report.take(measure, name)(growth(histogram+"_sum", labels...)*1000/count, nil)
	}
	return errors.Join(
		mean(createWebhooks, "apiserver_admission_webhook_admission_duration_seconds", `name="vms`+ourWebhooks),
		mean(createLedger, "apiserver_request_duration_seconds", `resource="configmaps"`, `verb="PUT"`),
		mean(createUIDRead, "apiserver_request_duration_seconds", `resource="namespaces"`, `verb="GET"`),
	)
}

// measureRoutine alternates the two writes, for longer than the rest. The difference sought is small, and one
// garbage collection in the API server can slow every write for seconds.
func (b *bench) measureRoutine(ctx context.Context, name string, vms []*kubevirtv1.VirtualMachine) error {
	var statuses, labels []float64
	for i := range 3 * b.writes {
		vm := vms[i%len(vms)]
		patch := func(format string) client.Patch {
			return client.RawPatch(types.MergePatchType, fmt.Appendf(nil, format, i))
		}
		status, statusErr := millis(func() error {
			return b.cluster.Client.Status().Patch(ctx, vm, patch(`{"status":{"created":true,"ready":true,"printableStatus":"Running","observedGeneration":%d}}`))
		})
		label, labelErr := millis(func() error { return b.cluster.Client.Patch(ctx, vm, patch(`{"metadata":{"labels":{"edit":"%d"}}}`)) })
		if err := errors.Join(statusErr, labelErr); err != nil {
			return err
		}
		statuses, labels = append(statuses, status), append(labels, label)
	}
	return errors.Join(b.report.take(statusWrite, name)(spreadOf(statuses).Median, nil), b.report.take(labelEdit, name)(spreadOf(labels).Median, nil))
}
