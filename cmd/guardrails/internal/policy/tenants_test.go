package policy

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/config"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
)

// agreesWithTheServer sends a pod without labels to each namespace. The verdict shows the mode that the policies chose,
// and the message shows the settings.
func agreesWithTheServer(t *testing.T, document string, namespaces map[string]map[string]string) {
	t.Helper()
	server, set := must.Value(config.Parse([]byte(document))), must.Value(Shipped(Values{Config: toJSON(document)}))
	for name, labels := range namespaces {
		set.Namespaces = append(set.Namespaces, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}})
	}
	evaluator := must.Value(NewEvaluator(set))
	for name, labels := range namespaces {
		rule := server.For(name, labels).Rule("workload-labels")
		var settings struct{ Labels []string }
		must.Succeed(t, json.Unmarshal(must.Value(json.Marshal(rule.Settings)), &settings))
		want := Outcome{Verdict: Allow}
		if rule.Mode != rules.Disabled && len(settings.Labels) > 0 && server.For(name, labels).Excepting(rule.ID, name, "p", time.Time{}) == nil {
			var lines []string
			for _, label := range settings.Labels {
				lines = append(lines, fmt.Sprintf("[workload-labels] metadata.labels: the required pod label %q is missing or empty; give it a value", label))
			}
			want = Outcome{Verdict: rule.Mode, Message: strings.Join(lines, " | ")}
		}
		if got := OutcomeOf(must.Value(evaluator.Evaluate(t.Context(), Request{Object: barePod(name, "p")}))); got != want {
			t.Fatalf("namespace %s with %v:\n got %v\nwant %v\nunder %.3000s", name, labels, got, want, document)
		}
	}
}

func TestRandomTenantsAgreeWithTheServer(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	requirement := func() string {
		return fmt.Sprintf("{key: %s, operator: %s}", pick("a", "a", "b", "c"),
			pick("In, values: [u]", "In, values: [v]", `In, values: [v, ""]`, "NotIn, values: [u, v]", "Exists", "DoesNotExist"))
	}
	namespaces := map[string]map[string]string{}
	for i := range 64 {
		labels := map[string]string{}
		for j, key := range []string{"a", "b", "c"} {
			if value := i >> (2 * j) % 4; value > 0 {
				labels[key] = []string{"u", "v", ""}[value-1]
			}
		}
		namespaces[fmt.Sprint("n", i)] = labels
	}
	section := func() string {
		return fmt.Sprintf("rules: {workload-labels: {%s%s}}", pick("", "", "mode: deny,", "mode: warn,", "mode: disabled,"),
			pick("", "", "", "labels: [one]", "labels: [two]", "labels: []", "labels: null"))
	}
	for range 40 {
		var tenants []string
		for i := range 1 + random.IntN(6) {
			names := fmt.Sprintf("namespaces: [n%d, n%d]", random.IntN(8), random.IntN(64))
			selector := "namespaceSelector: " + pick("{}", "{matchLabels: {a: u}}", "{matchLabels: {a: v}}", "{matchLabels: {a: u, b: v}}",
				"{matchExpressions: ["+requirement()+"]}", "{matchLabels: {b: u}, matchExpressions: ["+requirement()+", "+requirement()+"]}")
			tenants = append(tenants, fmt.Sprintf("{name: t%d, %s, %s}", i, pick(names, selector, selector, selector, names+", "+selector), section()))
		}
		agreesWithTheServer(t, fmt.Sprintf("{%s, tenants: [%s]}", section(), strings.Join(tenants, ", ")), namespaces)
	}
}

func TestProjectsCapsAndTenantsExceptionsAgreeWithTheServer(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	namespaces := map[string]map[string]string{"plain": nil}
	for i := range 4 {
		namespaces[fmt.Sprint("n", i)] = map[string]string{config.ProjectLabel: fmt.Sprint("p-", i)}
	}
	keys := func() string {
		return fmt.Sprintf("%s rules: {workload-labels: {%s%s}}", pick("", "", "", "maxMode: warn,", "maxMode: audit,", "maxMode: deny,"),
			pick("", "mode: deny,", "mode: deny,", "mode: warn,"), pick("", "labels: [one]", "labels: [two]", "labels: []", "labels: null"))
	}
	for range 60 {
		var tenants, exceptions []string
		for i := range 3 {
			members := pick("projects: [p-0]", "projects: [p-1, p-2]", "projects: [p-2], namespaces: [plain]", "namespaces: [n0, n3]",
				"namespaceSelector: {matchLabels: {"+config.ProjectLabel+": p-1}}")
			tenants = append(tenants, fmt.Sprintf("{name: t%d, %s, extendLists: %s, %s}", i, members, pick("true", "false"), keys()))
			if name := pick("-", "-", "", "p*", "other"); name != "-" {
				exceptions = append(exceptions, fmt.Sprintf("{rule: workload-labels, tenant: t%d, name: %q, reason: r}", i, name))
			}
		}
		agreesWithTheServer(t, fmt.Sprintf("{%s, tenants: [%s], exceptions: [%s]}", keys(), strings.Join(tenants, ", "), strings.Join(exceptions, ", ")), namespaces)
	}
}

func repeated(count int, format string) string {
	items := make([]string, count)
	for i := range items {
		items[i] = strings.ReplaceAll(format, "#", fmt.Sprint(i))
	}
	return strings.Join(items, ", ")
}

// Every table is long enough to be split, and the samples come from all of its parts.
func TestLongTablesAgreeWithTheServer(t *testing.T) {
	long := strings.Repeat("x", 50)
	document := fmt.Sprintf("{rules: {workload-labels: {mode: deny}}, tenants: [%s], exceptions: [%s]}",
		repeated(1000, `{name: t#, rules: {workload-labels: {labels: [`+long+`#]}}, namespaceSelector: {matchLabels: {org: `+long+`, `+long+`#: a},
			matchExpressions: [{key: `+long+`, operator: DoesNotExist}]}}`),
		repeated(1000, `{rule: workload-labels, namespace: "`+long+`-#", reason: r}`))
	namespaces := map[string]map[string]string{}
	for i := 0; i < 1000; i += 111 {
		own := fmt.Sprint(long, i)
		namespaces[fmt.Sprint("member-", i)] = map[string]string{"org": long, own: "a"}
		namespaces[fmt.Sprint("foreign-", i)] = map[string]string{"org": "other", own: "a"}
		namespaces[fmt.Sprint("barred-", i)] = map[string]string{"org": long, own: "a", long: ""}
		namespaces[fmt.Sprint(long, "-", i)] = nil
	}
	agreesWithTheServer(t, document, namespaces)
}

func TestOnlyWhatDiffersIsRendered(t *testing.T) {
	set := must.Value(Shipped(Values{Config: toJSON(fmt.Sprintf(`{rules: {workload-limits: {mode: deny}}, tenants: [%s,
		{name: last, namespaceSelector: {matchLabels: {tenant: special}}, rules: {workload-limits: {maxCPU: 2}}}]}`,
		repeated(500, "{name: t#, namespaceSelector: {matchLabels: {tenant: ordinary-#}}, rules: {vm-quota: {mode: warn}}}")))}))
	for _, policy := range set.Policies {
		text := fmt.Sprint(policy.Spec.Variables)
		if strings.Contains(text, "ordinary-") || strings.Contains(text, "special") != (policy.Labels[RuleLabel] == "workload-limits") {
			t.Errorf("%s: %.2000s", policy.Name, text)
		}
	}
}

func TestLimits(t *testing.T) {
	labels := func(count int) string {
		return "{rules: {workload-labels: {mode: deny, labels: [" + repeated(count, "example.com/label-#") + "]}}}"
	}
	names := func(count int) string {
		return "{tenants: [{name: t, mode: warn, namespaces: [" + repeated(count, strings.Repeat("n", 55)+"#") + "]}]}"
	}
	list := func(key, format string) func(int) string {
		return func(count int) string { return "{" + key + ": [" + repeated(count, format) + "]}" }
	}
	for _, c := range []struct {
		document      func(count int) string
		within, above int
		want          string
	}{
		{list("tenants", "{name: t#, namespaces: [t#]}"), 1000, 1001, "config.tenants: 1001 tenants are above the limit of 1000"},
		{list("exceptions", "{rule: promote-cidr, namespace: n#}"), 1000, 1001, "config.exceptions: promote-cidr has more than the limit of 1000"},
		{list("exceptions", "{rule: vm-quota, namespace: n#, reason: "+strings.Repeat("r", 10000)+"}"), 100, 110, "do not fit a ConfigMap"},
		{labels, 500, 1000, "config: one list or selector for workload-labels takes"},
		{names, 1000, 5000, "the CEL policies pass their limit of 1 MiB"},
	} {
		if _, err := Shipped(Values{Config: toJSON(c.document(c.within))}); err != nil {
			t.Errorf("within the limit: %v", err)
		}
		if _, err := Shipped(Values{Config: toJSON(c.document(c.above))}); err == nil || !strings.Contains(err.Error(), c.want) || len(err.Error()) > 200 {
			t.Errorf("got %.500v, want %s", err, c.want)
		}
	}
}
