package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
)

func TestARuleOnANewKindGetsWebhooksAndRights(t *testing.T) {
	targets := []rules.Target{{
		Type:       object.NewType[object.Setting]("example.com", "v2", "widgets", false),
		Operations: []rules.Operation{rules.Create, rules.Delete, rules.Update},
	}}
	rule := &rules.Rule{ID: "widget-size", Judges: targets, Reads: []string{"metadata.labels[example.com/size]", "status.size"}}
	var file rulesFile
	must.Succeed(t, yaml.Unmarshal(must.Value(chartRules(root, []*rules.Rule{rule}, targets)), &file))

	var got []string
	for _, hook := range file.Webhooks {
		first, _, _ := strings.Cut(hook.Condition, ".?metadata.?deletionTimestamp")
		hook.Condition = ""
		got = append(got, fmt.Sprint(hook), first)
	}
	want := []string{
		"{widgets /validate/widgets example.com v2 [widgets widgets/status] Cluster [CREATE UPDATE]  Ignore 3}",
		"(oldObject == null || object.?metadata.?labels[?'example.com/size'] != oldObject.?metadata.?labels[?'example.com/size'] ||\n" +
			"object.?status.?size != oldObject.?status.?size) &&\n!(object",
		"{delete-widgets /validate/widgets example.com v2 [widgets] Cluster [DELETE]  Ignore 3}",
		"(true) &&\n!(oldObject",
	}
	if diff := cmp.Diff([][]string{want, {"widgets"}}, [][]string{got, file.Reads["example.com"]}); diff != "" {
		t.Error(diff)
	}
}
