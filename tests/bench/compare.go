package main

import (
	"context"
	"errors"
	"fmt"
	"time"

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
	statusWrite    = "routine status write, p50 (ms)"
	labelEdit      = "label edit, p50 (ms)"
	routineCalls   = "webhook calls for those two"
)

// compare measures each server in turn, so that a drift of the machine falls on all alike.
func (b *bench) compare(ctx context.Context) error {
	if b.other != "" {
		// It may install CRDs of its own, which every server should then live with.
		if err := withServer(ctx, b.startOther, func(*server) error { return nil }); err != nil {
			return err
		}
	}
	for repeat := range b.repeats {
		progress("Repeat %d of %d", repeat+1, b.repeats)
		for _, name := range []string{floor, plain} {
			start := func(ctx context.Context) (*server, error) { return b.startBaseline(ctx, name) }
			if err := withServer(ctx, start, func(s *server) error { return b.report.take(reviewCPU, name)(b.cpuPerReview(ctx, s, large)) }); err != nil {
				return err
			}
		}
		if err := b.measureWrites(ctx, noWebhook); err != nil {
			return err
		}
		if err := withServer(ctx, b.startOurs, func(s *server) error { return b.measureServer(ctx, ours, s) }); err != nil {
			return err
		}
		if b.other != "" {
			if err := withServer(ctx, b.startOther, func(s *server) error { return b.measureServer(ctx, b.otherName, s) }); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *bench) measureServer(ctx context.Context, name string, s *server) error {
	return errors.Join(
		b.report.take(idleRSS, name)(idleMiB(ctx, s)),
		b.report.take(reviewCPU, name)(b.cpuPerReview(ctx, s, large)),
		b.report.take(reviewCPUSmall, name)(b.cpuPerReview(ctx, s, small)),
		b.measureWrites(ctx, name),
	)
}

// measureWrites goes through the API server, and leaves the cluster as it found it.
func (b *bench) measureWrites(ctx context.Context, name string) error {
	var all []*kubevirtv1.VirtualMachine
	prepare := func(n int, make func(string) *kubevirtv1.VirtualMachine) (vms []*kubevirtv1.VirtualMachine) {
		for range n {
			vms = append(vms, make(large))
		}
		all = append(all, vms...)
		return vms
	}
	create := func(vms []*kubevirtv1.VirtualMachine) func(int) error {
		return func(i int) error { return b.cluster.Client.Create(ctx, vms[i]) }
	}
	warm, reserved, free, burst := prepare(64, b.factory.vm), prepare(b.writes, b.factory.vm), prepare(b.writes, b.factory.claimless), prepare(3*b.writes, b.factory.vm)

	err := errors.Join(
		inParallel(ctx, 32, len(warm), create(warm)),
		b.report.take(createReserved, name)(medianMillis(b.writes, create(reserved))),
		b.report.take(createFree, name)(medianMillis(b.writes, create(free))),
		b.report.take(routineCalls, name)(b.webhookCalls(ctx, func() error { return b.measureRoutine(ctx, name, reserved) })),
	)
	started := time.Now()
	burstErr := inParallel(ctx, 32, len(burst), create(burst))
	return errors.Join(err,
		b.report.take(createRate, name)(float64(len(burst))/time.Since(started).Seconds(), burstErr),
		inParallel(ctx, 8, len(all), func(i int) error { return b.cluster.Client.Delete(ctx, all[i]) }),
	)
}

// measureRoutine alternates the two writes, for longer than the rest. The difference sought is small, and one
// garbage collection in the API server can slow every write for seconds.
func (b *bench) measureRoutine(ctx context.Context, name string, vms []*kubevirtv1.VirtualMachine) error {
	var statuses, labels []float64
	for i := range 3 * len(vms) {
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
