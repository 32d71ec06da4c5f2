package monitoring_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	openreports "github.com/openreports/reports-api/apis/openreports.io/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
)

const lastAudit = "guardrails_audit_last_success_timestamp_seconds"

func (s *site) testAuditGauges(t *testing.T) {
	// A sum over both replicas is right only if one of them audits.
	s.await(t, `sum by (tenant, mode) (guardrails_audit_violating_objects{rule="vm-grace-period"})`, values{
		"mode=deny": 1, "mode=warn": 1, "mode=excepted": 1, "mode=warn,tenant=trial": 3, "mode=audit,tenant=quiet": 2,
	})
	s.await(t, s.panels["Would be denied today"][0], values{"": 1})
	// The advice is left out, and so is the object under an exception.
	s.await(t, s.panels["Would be denied after the roll-out"][0], values{"": 6})
	s.await(t, s.panels["After the roll-out, by tenant"][0], values{
		"rule=vm-grace-period,tenant=(no tenant)": 1, "rule=vm-grace-period,tenant=trial": 3, "rule=vm-grace-period,tenant=quiet": 2,
	})
	s.await(t, "sum(guardrails_audit_failures_total)", values{"": 0})
}

// reportCRD is the OpenReports project's own (Apache-2.0), from the module whose types the server writes.
func reportCRD(t *testing.T) string {
	dir := must.Value(exec.CommandContext(t.Context(), "go", "list", "-m", "-f", "{{.Dir}}", "github.com/openreports/reports-api").Output())
	return string(must.Value(os.ReadFile(filepath.Join(strings.TrimSpace(string(dir)), "config", "crd", "openreports.io_reports.yaml"))))
}

func (s *site) testReports(t *testing.T) {
	must.Succeed(t, s.Apply(t.Context(), reportCRD(t)))
	scheme := runtime.NewScheme()
	must.Succeed(t, openreports.Install(scheme))
	reports := must.Value(client.New(s.Config, client.Options{Scheme: scheme}))
	var list openreports.ReportList
	await := func(want ...string) {
		t.Helper()
		sandbox.Await(t, func(ctx context.Context) error {
			list = openreports.ReportList{}
			if err := reports.List(ctx, &list); err != nil {
				return err
			}
			var got []string
			for _, report := range list.Items {
				line := report.Namespace + ":"
				for _, result := range report.Results {
					line += fmt.Sprintf(" %s=%s", result.Subjects[0].Name, result.Result)
				}
				got = append(got, line)
			}
			if !slices.Equal(got, want) {
				return fmt.Errorf("got reports %q, want %q", got, want)
			}
			return nil
		})

	}

	await("audited: vm-0=warn vm-1=warn", "older: stored=fail", "strict: advised=warn legacy-1=skip", "warned: vm-0=warn vm-1=warn vm-2=warn")
	untouched, older := list.Items[0], list.Items[1]
	if result := older.Results[0]; result.Policy != "vm-grace-period" || !strings.HasPrefix(result.Description, slowMessage) {
		t.Errorf("result = %+v, want the denial's rule and message", result)
	}
	role := must.Value(s.Clientset.RbacV1().ClusterRoles().Get(t.Context(), sandbox.Name, metav1.GetOptions{}))
	if owners := older.OwnerReferences; len(owners) != 1 || owners[0].UID != role.UID {
		t.Errorf("owners = %+v, want the chart's ClusterRole, so that reports go with the add-on", owners)
	}

	must.Succeed(t, s.Client.Delete(t.Context(), tooSlow("older", "stored")))
	must.Succeed(t, s.Client.Delete(t.Context(), tooSlow("warned", "vm-1")))
	await("audited: vm-0=warn vm-1=warn", "strict: advised=warn legacy-1=skip", "warned: vm-0=warn vm-2=warn")
	if list.Items[0].ResourceVersion != untouched.ResourceVersion {
		t.Error("a report whose findings are unchanged was written again")
	}
	s.await(t, s.panels["Would be denied today"][0], values{"": 0})
}

func (s *site) testLostLease(t *testing.T) {
	leader, other := s.addon.Replicas[0], s.addon.Replicas[1]
	if !strings.Contains(must.Value(leader.Metrics(t.Context())), lastAudit) {
		leader, other = other, leader
	}
	auditors := "count by (instance) (" + lastAudit + ")"
	// The other replica stays away, so that the test need not wait for the lease to run out.
	must.Succeed(t, other.Stop(t.Context()))
	leader.Faults.Use(func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if strings.Contains(r.URL.Path, "/leases") {
				http.Error(w, "injected", http.StatusInternalServerError)
				return
			}
			next.ServeHTTP(w, r)
		})
	})
	s.await(t, auditors, values{})
	expectDenied(t, s.Client.Create(t.Context(), tooSlow("strict", "late")), slowMessage)

	leader.Faults.Use(nil)
	s.await(t, auditors, values{"instance=" + leader.MetricsAddress: 1})

	must.Succeed(t, leader.Stop(t.Context()))
	must.Succeed(t, other.Start(t.Context()))
	s.await(t, auditors, values{"instance=" + other.MetricsAddress: 1})
}
