package check

import (
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/addonconfig"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/finding"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/manifest"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/policy"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/repository"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/snapshot"
)

// OwnRules judges a suite's requests by its own rules, as Run does. The suite's files are all that exists.
func OwnRules(suite *policy.Suite) (policy.Judge, error) {
	var stored, configs []string
	for _, name := range suite.Files {
		path := suite.Resolve(name)
		if stored = append(stored, path); slices.ContainsFunc(manifest.Read([]string{path}, nil).Documents, addonconfig.IsObject) {
			configs = append(configs, path)
		}
	}
	if suite.Values != "" && (len(configs) > 0 || suite.HasCustomRules) {
		configs = append(configs, suite.Resolve(suite.Values))
	}
	files, err := addonconfig.Read(configs, nil)
	if err != nil {
		return nil, err
	}
	cfg, err := files.Over(addonconfig.Default())
	if err != nil {
		return nil, err
	}
	state := manifest.Read(stored, nil)
	return func(ctx context.Context, request policy.Request) ([]finding.Finding, error) {
		if !cfg.HasOwnRules() || request.Object == nil {
			return nil, nil
		}
		return judgeByOwnRules(ctx, cfg, state, request)
	}, nil
}

func judgeByOwnRules(ctx context.Context, cfg *addonconfig.Config, state manifest.Set, request policy.Request) ([]finding.Finding, error) {
	s, err := snapshot.New(cfg, nil, "default")
	if err != nil {
		return nil, err
	}
	old, oldErr := setOf("old", request.OldObject)
	requested, err := setOf("edits", request.Object)
	if err = errors.Join(oldErr, err); err != nil {
		return nil, err
	}
	s.AddState(state)
	s.AddOld(old)
	s.Complete()
	contents := &repository.Contents{Deployments: []*repository.Deployment{{Documents: requested.Documents}}, Problems: requested.Problems}
	report, err := Run(ctx, s, contents, time.Now())
	if err != nil {
		return nil, err
	} else if len(report.Problems) > 0 {
		return nil, report.Problems[0]
	}
	var findings []finding.Finding
	for _, result := range report.Results {
		findings = append(findings, result.Findings...)
	}
	return slices.DeleteFunc(findings, func(f finding.Finding) bool {
		rule := cfg.TopLevel().Rule(f.Rule)
		return rule.Rule == nil || !rule.IsOwn()
	}), nil
}

func setOf(name string, u *unstructured.Unstructured) (manifest.Set, error) {
	if u == nil {
		return manifest.Set{}, nil
	}
	data, err := u.MarshalJSON()
	return manifest.Parse(name, data), err
}
