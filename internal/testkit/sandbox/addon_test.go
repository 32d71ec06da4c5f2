package sandbox_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
)

const (
	denied      = "[vm-grace-period]"
	unreachable = "failed calling webhook"
)

// expect dry-runs a VM with a negative grace period.
func expect(ctx context.Context, c *sandbox.Cluster, want string) error {
	vm := newVM("default", "negative")
	vm.Spec.Template.Spec.TerminationGracePeriodSeconds = new(int64(-1))
	if got := fmt.Sprint(c.Client.Create(ctx, vm, client.DryRunAll)); !strings.Contains(got, want) {
		return fmt.Errorf("got %s, want %s", got, want)
	}
	return nil
}

func eventuallyExpect(t *testing.T, c *sandbox.Cluster, want string) {
	t.Helper()
	sandbox.Await(t, func(ctx context.Context) error { return expect(ctx, c, want) })
}

func TestAddon(t *testing.T) {
	c := sandbox.New(t, sandbox.Options{})
	quick := []string{"--shutdown-delay=100ms"}

	t.Run("spread", func(t *testing.T) {
		ctx := t.Context()
		a := sandbox.NewAddon(t, c, sandbox.AddonOptions{Args: quick, Faults: true})
		first, second := a.Replicas[0], a.Replicas[1]
		shares := func(wantFirst, wantSecond int) {
			t.Helper()
			a.Balancer.ResetCounts()
			for range wantFirst + wantSecond {
				must.Succeed(t, expect(ctx, c, denied))
			}
			gotFirst, gotSecond := a.Balancer.Requests(first, "/validate/virtualmachines"), a.Balancer.Requests(second, "/validate/virtualmachines")
			if gotFirst != wantFirst || gotSecond != wantSecond {
				t.Errorf("the replicas got %d and %d requests, want %d and %d", gotFirst, gotSecond, wantFirst, wantSecond)
			}
		}
		shares(3, 3)
		a.Balancer.Pin(second)
		shares(0, 4)
		a.Balancer.Pin(nil)
		must.Succeed(t, second.Stop(ctx))
		shares(4, 0)
		first.Kill()
		must.Succeed(t, expect(ctx, c, unreachable))
		must.Succeed(t, a.Start(ctx))
		shares(2, 2)

		must.Succeed(t, a.Upgrade(ctx, "reservationSeconds: 77"))
		commandLine, err := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", second.PID()))
		must.Succeed(t, err)
		if !strings.Contains(string(commandLine), "--reservation-ttl=77s") {
			t.Errorf("after the upgrade the replica runs as %q", commandLine)
		}

		// The API server must be judging the twin certificate by the caBundle. Cut off, the replicas cannot repair it.
		for _, r := range a.Replicas {
			r.Faults.Use(func(next http.Handler) http.Handler {
				return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
					if request.Method != http.MethodGet && path.Base(path.Dir(request.URL.Path)) == "validatingwebhookconfigurations" {
						http.Error(w, "cut off", http.StatusServiceUnavailable)
						return
					}
					next.ServeHTTP(w, request)
				})
			})
		}
		trustAStranger(t, c)
		eventuallyExpect(t, c, "certificate signed by unknown authority")
		for _, r := range a.Replicas {
			r.Faults.Use(nil)
		}
		must.Succeed(t, a.AwaitEnforcing(ctx))
	})

	t.Run("passthrough", func(t *testing.T) {
		a := sandbox.NewAddon(t, c, sandbox.AddonOptions{Args: quick, Routing: sandbox.Passthrough})
		for _, r := range a.Replicas {
			if a.Balancer.Requests(r, "") == 0 {
				t.Errorf("%s got no connection", r)
			}
		}
		must.Succeed(t, a.Uninstall(t.Context()))
		eventuallyExpect(t, c, "<nil>")
	})

	t.Run("direct, by Helm 3", func(t *testing.T) {
		ctx := t.Context()
		a := sandbox.NewAddon(t, c, sandbox.AddonOptions{Release: sandbox.Release{Helm3: true}, Args: quick, Routing: sandbox.Direct})
		must.Succeed(t, expect(ctx, c, denied))
		must.Succeed(t, a.Upgrade(ctx, "{logLevel: debug, config: {mode: audit}}"))
		must.Succeed(t, a.AwaitEnforcing(ctx))
		must.Succeed(t, expect(ctx, c, "<nil>"))
	})

	t.Run("a server that cannot start is reported with its log", func(t *testing.T) {
		_, err := c.Install(t.Context(), sandbox.AddonOptions{Release: sandbox.Release{Helm3: true}, Args: []string{"--no-such-flag"}})
		if err == nil || !strings.Contains(err.Error(), "no-such-flag") {
			t.Errorf("error = %v, want the server's complaint", err)
		}
	})
}

func trustAStranger(t *testing.T, c *sandbox.Cluster) {
	t.Helper()
	stranger, _, err := cert.GenerateSelfSignedCertKey("stranger.example.com", nil, nil)
	must.Succeed(t, err)
	var configuration admissionv1.ValidatingWebhookConfiguration
	must.Succeed(t, c.Client.Get(t.Context(), client.ObjectKey{Name: sandbox.Name}, &configuration))
	for i := range configuration.Webhooks {
		configuration.Webhooks[i].ClientConfig.CABundle = stranger
	}
	must.Succeed(t, c.Client.Update(t.Context(), &configuration))
}
