package cli

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
)

const repoPlans = "../../../cmd/guardrails/internal/terraform/testdata/"

// The part of SARIF that GitHub's code scanning requires.
type (
	repoSARIF struct {
		Schema  string `json:"$schema"`
		Version string
		Runs    []struct {
			Tool struct {
				Driver struct {
					Name  string
					Rules []repoSARIFRule
				}
			}
			Invocations []struct{ ToolExecutionNotifications []repoSARIFResult }
			Results     []repoSARIFResult
		}
	}
	repoSARIFRule struct {
		ID                                      string
		ShortDescription, FullDescription, Help struct{ Text string }
	}
	repoSARIFResult struct {
		RuleID, Level       string
		Message             struct{ Text string }
		PartialFingerprints struct{ PrimaryLocationLineHash string }
		Locations           []struct {
			PhysicalLocation struct {
				ArtifactLocation struct{ URI string }
				Region           struct{ StartLine, StartColumn, EndLine, EndColumn int }
			}
		}
	}
)

func TestFailOn(t *testing.T) {
	inMode := func(mode, flags string, code int) repoCase {
		return repoCase{files: repoFiles{"values.yaml": "rules: {vm-grace-period: {mode: " + mode + "}}"}, stdin: repoBad("web"),
			args: "check - --config values.yaml " + flags, code: code, want: []string{mode + ": VirtualMachine shop/web: " + repoNegative}}
	}
	vm := read(t, web)
	repoRun(t, map[string]repoCase{
		"a warning passes":          inMode("warn", "", 0),
		"a warning fails":           inMode("warn", "--fail-on warn", 1),
		"an audit is no warning":    inMode("audit", "--fail-on warn", 0),
		"one of several levels":     inMode("audit", "--fail-on warn,audit", 1),
		"a denial fails regardless": inMode("deny", "--fail-on warn", 1),
		"state is lacking":          {stdin: vm, args: "check - --fail-on not-evaluated", code: 1, want: []string{"[vm-quota] not evaluated"}},
		"state is complete":         {stdin: vm, args: "check - --fail-on not-evaluated --complete", want: []string{repoOnePass}},
		"a file was not read":       {files: repoFiles{"vm.yaml.j2": vm}, args: "check . --fail-on not-evaluated --complete", code: 1, want: []string{"1 input not evaluated"}},
		"an unknown level":          {stdin: vm, args: "check - --fail-on warning", code: 2, want: []string{`unknown level "warning"; use warn, audit or not-evaluated`}},
	})
}

func TestFailedWriteIsAnError(t *testing.T) {
	t.Parallel()
	full := must.Value(os.OpenFile("/dev/full", os.O_WRONLY, 0))
	defer full.Close()
	for _, args := range []string{"check -", "check - -o json", "check - -o sarif", "check - -o junit", "audit -", "audit - -o json", "rules"} {
		t.Run(args, func(t *testing.T) {
			var stderr bytes.Buffer
			cmd := repoCommand(t, t.TempDir(), repoGood("web"), args)
			cmd.Stdout, cmd.Stderr, cmd.Env = full, &stderr, []string{"HOME=" + scratch}
			if err := cmd.Run(); cmd.ProcessState.ExitCode() != 2 || !strings.Contains(stderr.String(), "no space left on device") {
				t.Errorf("got %v and %q", err, stderr.String())
			}
		})
	}
}

func TestFindingNothingStillGivesADocument(t *testing.T) {
	t.Parallel()
	const nothing = "no Kubernetes objects in ."
	report := decoded[checkReport](t, repoCase{args: "check . -o json", code: 2}.run(t))
	if diff := cmp.Diff([]problem{{File: ".", Message: nothing}}, report.Problems); diff != "" {
		t.Error(diff)
	}
	results := decoded[repoSARIF](t, repoCase{args: "check . -o sarif", code: 2}.run(t)).Runs[0].Results
	if len(results) != 1 || results[0].Message.Text != nothing {
		t.Errorf("got %+v", results)
	}
}

func TestSARIFKeepsToWhatCodeScanningReads(t *testing.T) {
	t.Parallel()
	scan := func(header string) repoSARIF {
		return decoded[repoSARIF](t, repoCase{args: "check vms --config values.yaml -o sarif", code: 2, files: repoFiles{
			"values.yaml":       "exceptions: [{rule: vm-grace-period, namespace: shop, name: legacy, reason: agreed}]",
			"vms/our shop.yaml": header + repoJoin(repoBad("web"), repoBad("db"), repoBad("legacy")),
			"vms/patch.yaml":    repoHolder("kubevirt.io/v1", "VirtualMachine", ""), "vms/vm.yaml.j2": repoGood("later"),
		}}.run(t))
	}
	log, moved := scan(""), scan("# A new line.\n")
	run := log.Runs[0]
	if log.Schema == "" || log.Version != "2.1.0" || run.Tool.Driver.Name != "guardrails" {
		t.Errorf("got %q, %q and %q", log.Schema, log.Version, run.Tool.Driver.Name)
	}
	for _, rule := range run.Tool.Driver.Rules {
		if slices.Contains([]string{rule.ID, rule.ShortDescription.Text, rule.FullDescription.Text, rule.Help.Text}, "") {
			t.Errorf("a required field is empty in %+v", rule)
		}
	}
	var alerts []string
	seen := map[string]bool{"": true}
	for i, r := range run.Results {
		at, hash := r.Locations[0].PhysicalLocation, r.PartialFingerprints.PrimaryLocationLineHash
		alerts = append(alerts, r.Level+" "+r.RuleID+" "+at.ArtifactLocation.URI)
		declared := slices.ContainsFunc(run.Tool.Driver.Rules, func(rule repoSARIFRule) bool { return rule.ID == r.RuleID })
		if !declared || r.Message.Text == "" || min(at.Region.StartLine, at.Region.StartColumn, at.Region.EndLine, at.Region.EndColumn) < 1 {
			t.Errorf("the rule or a required field is missing for %+v", r)
		}
		if seen[hash] || hash != moved.Runs[0].Results[i].PartialFingerprints.PrimaryLocationLineHash {
			t.Errorf("the fingerprint of %+v is not its own, or changes with the line", r)
		}
		seen[hash] = true
	}
	const denial = "error vm-grace-period vms/our%20shop.yaml"
	if diff := cmp.Diff([]string{denial, denial, "error unusable-input vms/patch.yaml"}, alerts); diff != "" {
		t.Error(diff)
	}
	for _, text := range []string{"shop/legacy: " + repoNegative, "[vm-quota] not evaluated", "has to be rendered first"} {
		if !slices.ContainsFunc(run.Invocations[0].ToolExecutionNotifications, func(n repoSARIFResult) bool { return strings.Contains(n.Message.Text, text) }) {
			t.Errorf("no notification says %q", text)
		}
	}
}

func TestActionStep(t *testing.T) {
	t.Parallel()
	var action struct {
		Inputs map[string]struct{ Default string }
		Runs   struct {
			Steps []struct {
				Run string
				Env map[string]string
			}
		}
	}
	must.Succeed(t, yaml.Unmarshal([]byte(read(t, filepath.Join(must.Value(sandbox.RepositoryRoot()), "action.yml"))), &action))
	step, temp := action.Runs.Steps[len(action.Runs.Steps)-1], t.TempDir()
	must.Succeed(t, os.Symlink(must.Value(binary()), filepath.Join(temp, "guardrails")))
	dir := folder(t, repoFiles{"our vms/web.yaml": repoGood("web"), "-drafts/db.yaml": repoBad("db"), "site values.yaml": "rules: {vm-grace-period: {mode: warn}}"})
	// This is how a runner starts a step, and fills in its environment.
	run := func(with map[string]string) result {
		cmd := exec.CommandContext(t.Context(), "bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step.Run)
		cmd.Dir, cmd.Env = dir, []string{"RUNNER_TEMP=" + temp}
		for variable, expression := range step.Env {
			input := strings.TrimSuffix(strings.TrimPrefix(expression, "${{ inputs."), " }}")
			value, given := with[input]
			if !given {
				value = action.Inputs[input].Default
			}
			cmd.Env = append(cmd.Env, variable+"="+value)
		}
		return execute(t, cmd)
	}
	run(nil).expect(t, 1, repoNegative, "2 objects checked: 1 denied")
	run(map[string]string{"paths": "our vms\n"}).expect(t, 0, repoOnePass)
	run(map[string]string{"paths": "our vms\n\n-drafts\n", "config": "site values.yaml"}).expect(t, 0, "2 objects checked: 0 denied, 1 warned")
	run(map[string]string{"config": "site values.yaml", "args": "--complete\n--fail-on=warn"}).expect(t, 1, "0 denied, 1 warned").lacks(t, "quotas are unknown")
	run(map[string]string{"paths": "$(echo our vms)"}).expect(t, 2, "$(echo our vms)", "no such file")

	run(map[string]string{"sarif": "out.sarif"}).expect(t, 1, repoNegative)
	results := decoded[repoSARIF](t, result{stdout: read(t, filepath.Join(dir, "out.sarif"))}).Runs[0].Results
	if len(results) != 1 || !strings.Contains(results[0].Message.Text, repoNegative) {
		t.Errorf("got %+v", results)
	}
}

func TestTerraformPlans(t *testing.T) {
	t.Parallel()
	create, update := read(t, repoPlans+"create.json"), read(t, repoPlans+"update.json")
	repoPiped(create, 0, "(harvester_virtualmachine.web): [variables] not evaluated", "known only after apply: ${disk[0].image}",
		"(module.worker[1].harvester_virtualmachine.this)", "4 objects checked: 0 denied").run(t)
	repoResaved(t, repoCase{files: repoFiles{"plan.json": update}, code: 1, want: []string{
		`deny: VirtualMachine shop/rival (harvester_virtualmachine.rival[0]): [pvc-single-writer] spec.template.spec.volumes[0]: PVC "data" is already attached for writing to VM "web"`,
	}})
	operations := map[string]string{}
	for _, r := range decoded[checkReport](t, piped(t, update, "check", "-", "-o", "json")).Results {
		operations[r.Name] = r.Operation
	}
	if operations["web"] != "update" || operations["data"] != "update" || operations["rival"] != "create" {
		t.Errorf("got %v", operations)
	}
	repoPiped(`{"format_version": "1.2", "terraform_version": "1.11.5", "planned_values": {}}`, 0, "0 objects checked").run(t)
}
