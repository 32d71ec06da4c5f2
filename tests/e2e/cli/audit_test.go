package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/net/html"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/harvester-guardrails/harvester-guardrails/internal/audit"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
)

const (
	dump     = "testdata/dump.yaml"
	stricter = "testdata/stricter.yaml"
)

func TestAuditOfADump(t *testing.T) {
	guardrails(t, "audit", dump).expect(t, 1,
		`audit: Pod audit-db/backup: spec.volumes[0]: the pod mounts PVC "data", which is a disk of VM "pg-1"`,
		"133%, exceeded", "Upgrade: 1 of 3 running VMs cannot migrate").lacks(t, "minimum of 300")
	guardrails(t, "audit", web).expect(t, 0, "0 findings", "[vm-quota] not evaluated")

	preview := decoded[audit.Report](t, guardrails(t, "audit", dump, "--config", stricter, "-o", "json").expect(t, 1))
	want := []audit.Count{
		{Rule: "vm-grace-period", Mode: "warn", Objects: 1},
		{Rule: "vm-migratable", Mode: "audit", Objects: 1},
		{Rule: "vm-quota", Mode: "deny", Excepted: true, Objects: 1},
		{Tenant: "data", Rule: "pvc-single-writer", Mode: "deny", Objects: 2, AfterRollout: 2},
		{Tenant: "data", Rule: "pvc-single-writer", Mode: "audit", Objects: 1},
		{Tenant: "data", Rule: "vm-grace-period", Mode: "deny", Objects: 2, AfterRollout: 2},
		{Tenant: "data", Rule: "workload-limits", Mode: "warn", Objects: 1},
	}
	if diff := cmp.Diff(want, preview.Counts); diff != "" {
		t.Error(diff)
	}
}

func TestAuditPageIsSelfContainedAndKeepsMarkupAsText(t *testing.T) {
	page := must.Value(html.Parse(strings.NewReader(guardrails(t, "audit", dump, "--config", stricter, "-o", "html").expect(t, 1).stdout)))
	var text, styles strings.Builder
	for node := range page.Descendants() {
		if node.Type == html.TextNode {
			text.WriteString(node.Data)
		} else if slices.Contains([]string{"script", "img", "link", "iframe"}, node.Data) {
			t.Errorf("the page has a <%s>", node.Data)
		}
		for _, attribute := range node.Attr {
			if attribute.Key == "style" {
				styles.WriteString(attribute.Val + ";")
			} else if attribute.Key == "src" || attribute.Key == "href" && !strings.HasPrefix(attribute.Val, "#") || strings.HasPrefix(attribute.Key, "on") {
				t.Errorf("the page has the attribute %s", attribute.Key)
			}
		}
	}
	result{stdout: text.String(), stderr: styles.String()}.expect(t, 0,
		"<img src=x onerror=alert(1)><script>alert(2)</script>", "<b>until</b> the new nodes", "4.03 of 5", "width: 80%;", "width: 66.67%;")
}

func TestAuditOfAClusterAgreesWithItsDump(t *testing.T) {
	s := sharedSite(t)
	// These objects date from before the add-on, which the trial profile stands in for.
	for _, namespace := range []string{"audit-db", "audit-ml"} {
		must.Value(s.Tenant(t.Context(), namespace, map[string]string{"profile": "trial"}))
	}
	s.restart(t)
	for _, item := range must.Value(must.Value(sandbox.Decode(read(t, dump)))[0].ToList()).Items {
		must.Succeed(t, s.Apply(t.Context(), string(must.Value(item.MarshalJSON()))))
	}
	const pageSize = 500
	for i := range pageSize {
		pod := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: "audit-ml", Name: fmt.Sprint("filler-", i)},
			Spec:       deployment("filler", nil, resources("cpu", "0", "memory", "1Mi")).Spec.Template.Spec,
		}
		// Pods are refused until the controllers have made the default account and the quota's status.
		sandbox.Await(t, func(ctx context.Context) error { return s.Client.Create(ctx, pod) })
	}
	must.Value(s.Clientset.AppsV1().Deployments("audit-db").Create(t.Context(), deployment("unbounded", nil, nil), metav1.CreateOptions{}))

	ours := func(r result) []audit.Finding {
		return slices.DeleteFunc(decoded[audit.Report](t, r).Findings, func(f audit.Finding) bool {
			return !strings.HasPrefix(f.Namespace, "audit-") || f.Kind == "Deployment" || strings.HasPrefix(f.Name, "filler-")
		})
	}
	fromCluster := s.run(t, "audit", "--config", stricter, "-o", "json").expect(t, 1, "reading pods: 500\n", `"name": "unbounded"`)
	fromDump := guardrails(t, "audit", dump, "--config", stricter, "-o", "json")
	if diff := cmp.Diff(ours(fromDump), ours(fromCluster), cmpopts.IgnoreFields(audit.Subject{}, "UID")); diff != "" {
		t.Error(diff)
	}
	if pods := decoded[audit.Report](t, fromCluster).Objects["Pod"]; pods <= pageSize {
		t.Errorf("only %d pods were read", pods)
	}

	// With no --config it is the installed one that counts.
	s.run(t, "audit", "-n", "audit-db").expect(t, 0, "trial, pvc-single-writer:\n", "warn: VirtualMachine audit-db/pg-1").lacks(t, "audit-ml")
	s.run(t, "audit", "--as", "nobody").expect(t, 2, "is forbidden", "cannot tell, because the audit is incomplete")
}

func TestAuditOfOwnedWorkloads(t *testing.T) {
	owned := func(apiVersion, kind, owner string) string {
		return workload(apiVersion, kind, "name: a, ownerReferences: [{kind: "+owner+", name: a}]")
	}
	pod, replicaSet := owned("v1", "Pod", "ReplicaSet"), owned("apps/v1", "ReplicaSet", "Deployment")
	run := func(dump string) result { return piped(t, dump, "audit", "-", "--config", file(t, limitsRequired)) }

	run(pod+replicaSet+owned("apps/v1", "Deployment", "VirtualMachineImageDownloader")).expect(t, 0, ": 0 findings").lacks(t, "not evaluated")
	whole := run(pod+replicaSet+owned("apps/v1", "Deployment", "Other")).expect(t, 1, "deny: Deployment default/a")
	whole.lacks(t, "not evaluated")
	whole.lacks(t, "Pod default/a")
	run(pod).expect(t, 0, "[workload-limits] not evaluated: a Pod is judged by the ReplicaSet that owns it, which is unknown (1 object)")
	run(pod+replicaSet).expect(t, 0, "a ReplicaSet is judged by the Deployment that owns it").lacks(t, "a Pod is judged")
}

func TestAuditCannotTellWhatRunsFromNothing(t *testing.T) {
	const why = "the VMs and instances are unknown"
	dump := file(t, quota("cpu: 1"))
	for format, want := range map[string][]string{
		"text": {"Upgrade: cannot tell, because " + why},
		"json": {`"cannotTell": "` + why},
		"html": {"Upgrade: cannot tell, because " + why, "card answer warn"},
	} {
		guardrails(t, "audit", dump, "-o", format).expect(t, 0, want...)
		guardrails(t, "audit", dump, "-o", format, "--complete").expect(t, 0).lacks(t, why)
	}
	guardrails(t, "audit", dump, "--complete").expect(t, 0, "Upgrade: no VM is running.")
	const halted = "{apiVersion: kubevirt.io/v1, kind: VirtualMachine, metadata: {name: a}, spec: {runStrategy: Halted, template: {spec: {}}}}"
	piped(t, halted, "audit", "-").expect(t, 0, "cannot tell, because the instances are unknown")
}
