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
	"syscall"
	"time"
)

type options struct {
	vms, repeats, reviews, writes int
	churn                         time.Duration
	other, otherName              string
	jsonFile, plotFile            string
}

func main() {
	var o options
	flag.IntVar(&o.vms, "vms", 10000, "VMs to store in the large namespace, each with its PVCs")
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
	b, err := newBench(ctx, o)
	if err != nil {
		return err
	}
	defer b.cluster.Close()
	for _, stage := range []func(context.Context) error{b.fill, b.compare, b.churn} {
		if err := stage(ctx); err != nil {
			return err
		}
	}
	b.report.relate(o.otherName)
	b.report.print(os.Stdout)
	return b.report.save(o.jsonFile, o.plotFile)
}

func progress(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }
