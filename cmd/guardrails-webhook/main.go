// Command guardrails-webhook is the admission server.
package main

import (
	"flag"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"

	"github.com/harvester-guardrails/harvester-guardrails/internal/version"
	"github.com/harvester-guardrails/harvester-guardrails/webhook"
)

func main() {
	var options webhook.Options
	var level slog.Level
	flag.StringVar(&options.Namespace, "namespace", "harvester-guardrails", "namespace of the configuration, the ledgers and the CA")
	flag.StringVar(&options.KubeVirtNamespace, "kubevirt-namespace", "harvester-system", "namespace of KubeVirt's service accounts")
	flag.StringVar(&options.Listen, "listen", ":9443", "address for admission requests")
	flag.StringVar(&options.MetricsListen, "metrics-listen", ":8080", "address for /metrics")
	flag.StringVar(&options.ProbeListen, "probe-listen", ":8081", "address for /healthz and /readyz")
	flag.StringVar(&options.CertDir, "cert-dir", "", "directory with tls.crt and tls.key; if empty, the server manages its own certificates")
	flag.DurationVar(&options.ReservationTTL, "reservation-ttl", time.Minute, "how long an admitted write can take to be stored; at least the API server's --request-timeout")
	flag.DurationVar(&options.AuditInterval, "audit-interval", 5*time.Minute, "time between audits of stored objects")
	flag.DurationVar(&options.ShutdownDelay, "shutdown-delay", 5*time.Second, "how long to go on serving after SIGTERM")
	flag.DurationVar(&options.DrainTimeout, "drain-timeout", 95*time.Second, "how long after that to wait for open connections to close; API servers drop idle ones after 90s")
	flag.TextVar(&level, "log-level", slog.LevelInfo, "debug, info, warn or error")
	showVersion := flag.Bool("version", false, "print the version and exit")
	flag.Parse()
	if *showVersion {
		fmt.Println(version.Version)
		return
	}

	if os.Getenv("GOGC") == "" {
		go paceCollector()
	}
	log := logr.FromSlogHandler(slog.NewJSONHandler(os.Stderr, &slog.HandlerOptions{Level: level}))
	ctrllog.SetLogger(log)
	klog.SetLogger(log)
	if err := run(options, log); err != nil {
		log.Error(err, "Stopped")
		os.Exit(1)
	}
}

func run(options webhook.Options, log logr.Logger) error {
	if flag.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q", flag.Arg(0))
	}
	restConfig, err := config.GetConfig()
	if err != nil {
		return fmt.Errorf("finding the cluster: %w", err)
	}
	restConfig.UserAgent = "harvester-guardrails/" + version.Version
	log.Info("Starting", "version", version.Version)
	return webhook.Run(signals.SetupSignalHandler(), restConfig, options, log)
}
