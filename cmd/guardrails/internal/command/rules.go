package command

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/spf13/cobra"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/report"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/config"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
)

// ruleInfo is an element of the output of `guardrails rules -o json`.
type ruleInfo struct {
	ID       string        `json:"id"`
	Summary  string        `json:"summary"`
	Engine   string        `json:"engine"`
	Default  rules.Mode    `json:"default"`
	Mode     rules.Mode    `json:"mode"`
	Settings []settingInfo `json:"settings"`
}

type settingInfo struct {
	Key         string          `json:"key"`
	Value       json.RawMessage `json:"value"`
	Description string          `json:"description"`
}

func newRules() *cobra.Command {
	var flags ruleFlags
	cmd := &cobra.Command{
		Use:   "rules [ID]",
		Short: "List the rules, or explain one",
		Example: `  guardrails rules
  guardrails rules vm-grace-period --config values.yaml`,
		Args: cobra.MaximumNArgs(1),
	}
	for _, rule := range rules.All() {
		cmd.ValidArgs = append(cmd.ValidArgs, rule.ID)
	}
	addConfigFlag(cmd, &flags.config)
	output := addOutput(cmd)
	cmd.RunE = func(cmd *cobra.Command, ids []string) error {
		if err := stdinOnce(flags.config); err != nil {
			return err
		}
		cfg, err := flags.loadConfig(cmd, nil, nil)
		if err != nil {
			return err
		}
		var known []string
		for _, rule := range cfg.TopLevel().Rules {
			known = append(known, rule.ID)
		}
		if len(ids) > 0 && !slices.Contains(known, ids[0]) {
			return unknownRule(ids[0], known)
		}
		var infos []ruleInfo
		for _, rule := range cfg.TopLevel().Rules {
			if len(ids) == 0 || ids[0] == rule.ID {
				info, err := describeRule(rule)
				if err != nil {
					return err
				}
				infos = append(infos, info)
			}
		}
		switch out := cmd.OutOrStdout(); {
		case output.value == "json":
			return report.JSON(out, infos)
		case len(ids) > 0:
			explainRule(out, infos[0])
		default:
			report.Table(out, []string{"RULE", "ENGINE", "MODE", "SUMMARY"}, infos, func(r ruleInfo) []string {
				return []string{r.ID, r.Engine, string(r.Mode), r.Summary}
			})
			fmt.Fprintf(out, "%s ID explains one.\n", cmd.CommandPath())
		}
		return nil
	}
	return cmd
}

func unknownRule(id string, known []string) error {
	distance := func(to string) int {
		if strings.Contains(to, id) {
			return 0
		}
		return levenshtein.ComputeDistance(id, to)
	}
	return fmt.Errorf("unknown rule %q; the nearest is %q", id, slices.MinFunc(known, func(a, b string) int { return cmp.Compare(distance(a), distance(b)) }))
}

func describeRule(rule config.Rule) (ruleInfo, error) {
	info := ruleInfo{ID: rule.ID, Summary: rule.Summary, Engine: "webhook", Default: rule.Default, Mode: rule.Mode, Settings: []settingInfo{}}
	if rule.IsCEL() {
		info.Engine = "CEL"
	}
	for field, value := range reflect.ValueOf(rule.Settings).Elem().Fields() {
		encoded, err := json.Marshal(value.Interface())
		if err != nil {
			return info, err
		}
		key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		info.Settings = append(info.Settings, settingInfo{key, encoded, field.Tag.Get("doc")})
	}
	return info, nil
}

func explainRule(w io.Writer, r ruleInfo) {
	byDefault := string(r.Default)
	if r.Default == rules.Disabled {
		byDefault = "off until it is given a mode of its own"
	}
	fmt.Fprintf(w, "%s: %s\n\nEngine:  %s\nDefault: %s\nMode:    %s\n\n", r.ID, r.Summary, r.Engine, byDefault, r.Mode)
	report.Table(w, []string{"SETTING", "VALUE", "DESCRIPTION"}, r.Settings, func(s settingInfo) []string {
		value := string(s.Value)
		if value == "null" || value == `""` {
			value = "unset"
		}
		return []string{s.Key, value, s.Description}
	})
	fmt.Fprintf(w, `An administrator sets its mode, or makes an exception, in the add-on's values:

  config:
    rules:
      %[1]s: {mode: warn}
    exceptions:
      - {rule: %[1]s, namespace: NAMESPACE, name: NAME, reason: WHY}
`, r.ID)
}
