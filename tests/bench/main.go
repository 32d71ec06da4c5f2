// Command bench measures the server beside a floor, a plain controller-runtime
// handler and, optionally, any other webhook. docs/performance.md gives the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"
)

// The parts of the benchmark.
const (
	reviewsPart = "reviews"
	createsPart = "creates"
	routinePart = "routine"
	growthPart  = "growth"
	churnPart   = "churn"
	estatePart  = "estate"
)

var allParts = []string{reviewsPart, createsPart, routinePart, growthPart, churnPart, estatePart}

type options struct {
	parts                         []string
	vms, repeats, reviews, writes int
	churn                         time.Duration
	other, otherName              string
	jsonFile, plotFile            string
}

// has reports whether any of the parts was asked for.
func (o options) has(parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return slices.Contains(o.parts, part) })
}

func main() {
	var o options
	parts := flag.String("parts", strings.Join(allParts, ","), "what to measure; docs/performance.md explains each")
	flag.IntVar(&o.vms, "vms", 10000, "VMs to store, each with its PVCs")
	flag.IntVar(&o.repeats, "repeats", 5, "times that each server is measured, in turn")
	flag.IntVar(&o.reviews, "reviews", 20000, "reviews sent straight to a server per measurement")
	flag.IntVar(&o.writes, "writes", 300, "writes through the API server per measurement")
	flag.DurationVar(&o.churn, "churn", 10*time.Minute, "how long to create and delete VMs while watching memory")
	flag.StringVar(&o.other, "other", "", "program that serves another webhook's /validate and /mutate, given KUBECONFIG, LISTEN, TLS_CERT and TLS_KEY")
	flag.StringVar(&o.otherName, "other-name", "other", "name of that webhook in the report")
	flag.StringVar(&o.jsonFile, "json", "", "also write the report to this file as JSON")
	flag.StringVar(&o.plotFile, "plot", "", "also write a plot to this file as SVG")
	baseline := flag.String("serve", "", "serve the floor or the plain handler; the benchmark starts itself this way")
	flag.Parse()
	o.parts = strings.Split(*parts, ",")

	var err error
	if *baseline != "" {
		err = serveBaseline(*baseline)
	} else {
		ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
		err = run(ctx, o)
		stop()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, o options) error {
	if min(o.vms, o.repeats, o.reviews, o.writes) < 1 || flag.NArg() > 0 {
		return errors.New("counts must be positive, and there are no arguments but flags")
	}
	for _, part := range o.parts {
		if !slices.Contains(allParts, part) {
			return fmt.Errorf("unknown part %q; -parts takes %s", part, strings.Join(allParts, ", "))
		}
	}
	dir, err := os.MkdirTemp("", "guardrails-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	b, err := newBench(ctx, o, dir)
	if err == nil && o.has(reviewsPart, createsPart, routinePart, growthPart, churnPart) {
		err = b.inNewCluster(ctx, b.fill, b.compare, b.churn)
	}
	if err == nil && o.has(estatePart) {
		err = b.inNewCluster(ctx, b.measureEstate)
	}
	if err != nil {
		return err
	}
	b.report.relate(o.otherName)
	b.report.print(os.Stdout)
	return b.report.save(o.jsonFile, o.plotFile)
}

func progress(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }
