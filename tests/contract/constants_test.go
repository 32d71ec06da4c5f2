package contract

import (
	"go/ast"
	"go/constant"
	"go/parser"
	"go/token"
	"go/types"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	harvesterv1 "github.com/harvester/harvester/pkg/apis/harvesterhci.io/v1beta1"
	kubevirtv1 "kubevirt.io/api/core/v1"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/state"
)

// source is a package's declarations. Compiling the packages that hold Harvester's names would take
// most of Rancher, and some of the names are not exported.
type source struct {
	t     *testing.T
	scope *types.Scope
	info  *types.Info
}

func readSource(t *testing.T, pattern string) source {
	t.Helper()
	paths, err := filepath.Glob(pattern)
	must.Succeed(t, err)
	positions := token.NewFileSet()
	var files []*ast.File
	for _, path := range paths {
		if !strings.HasSuffix(path, "_test.go") {
			file, err := parser.ParseFile(positions, path, nil, parser.SkipObjectResolution)
			must.Succeed(t, err)
			files = append(files, file)
		}
	}
	info := &types.Info{Types: map[ast.Expr]types.TypeAndValue{}}
	// The imports stay unresolved, which spoils no constant that is made of literals.
	checked, _ := (&types.Config{IgnoreFuncBodies: true, Error: func(error) {}}).Check(pattern, positions, files, info)
	return source{t, checked.Scope(), info}
}

func harvesterSource(t *testing.T, pkg string) source {
	t.Helper()
	dir, err := exec.CommandContext(t.Context(), "go", "list", "-m", "-f", "{{.Dir}}", "github.com/harvester/harvester").Output()
	must.Succeed(t, err)
	return readSource(t, filepath.Join(strings.TrimSpace(string(dir)), pkg, "*.go"))
}

func (s source) constant(name string) string {
	s.t.Helper()
	declared, ok := s.scope.Lookup(name).(*types.Const)
	if !ok {
		s.t.Fatalf("there is no constant %s", name)
	}
	return constant.StringVal(declared.Val())
}

// settingDefault finds the call NewSetting(name, value).
func (s source) settingDefault(name string) string {
	s.t.Helper()
	for expression := range s.info.Types {
		if call, ok := expression.(*ast.CallExpr); ok && types.ExprString(call.Fun) == "NewSetting" {
			if named := s.info.Types[call.Args[0]].Value; named != nil && constant.StringVal(named) == name {
				return constant.StringVal(s.info.Types[call.Args[1]].Value)
			}
		}
	}
	s.t.Fatalf("there is no setting %s", name)
	return ""
}

func TestOurNamesAreHarvesters(t *testing.T) {
	util, settings := harvesterSource(t, "pkg/util"), harvesterSource(t, "pkg/settings")
	theirs := map[string]string{
		"AnnotationReservedMemory":  util.constant("AnnotationReservedMemory"),
		"AnnotationClaimTemplates":  util.constant("AnnotationVolumeClaimTemplates"),
		"AnnotationImageID":         util.constant("AnnotationImageID"),
		"AnnotationImageClass":      util.constant("AnnotationStorageClassName"),
		"AnnotationMaintenanceNode": util.constant("AnnotationMaintainModeStrategyNodeName"),
		"AnnotationMigratingPrefix": strings.TrimSuffix(util.constant("AnnotationMigratingUIDPrefix"), "UID-"),
		"LabelMaintenanceStrategy":  util.constant("LabelMaintainModeStrategy"),
		"LabelUpgrade":              harvesterSource(t, "pkg/controller/master/upgrade").constant("harvesterUpgradeLabel"),
		"SettingGracePeriod":        settings.constant("DefaultVMTerminationGracePeriodSecondsSettingName"),
		"SettingOvercommit":         settings.constant("OvercommitConfigSettingName"),
		"SettingOverheadRatio":      settings.constant("AdditionalGuestMemoryOverheadRatioName"),
		"SystemNamespace":           util.constant("HarvesterSystemNamespaceName"),
		"PublicNamespace":           harvesterSource(t, "pkg/data").constant("publicNamespace"),
		"LonghornProvisioner":       util.constant("CSIProvisionerLonghorn"),
		"BackendBackingImage":       string(harvesterv1.VMIBackendBackingImage),
		"BackendCDI":                string(harvesterv1.VMIBackendCDI),
	}
	// These came with Harvester 1.6 and 1.7, or belong to vm-import, so the module cannot vouch for them.
	elsewhere := []string{"AnnotationHotplug", "AnnotationUpgradeImage", "LabelImported"}

	ours := readSource(t, "../../pkg/object/harvester.go")
	for name, want := range theirs {
		if got := ours.constant(name); got != want {
			t.Errorf("%s is %q, and Harvester's is %q", name, got, want)
		}
	}
	for _, name := range ours.scope.Names() {
		if _, isConstant := ours.scope.Lookup(name).(*types.Const); isConstant && theirs[name] == "" && !slices.Contains(elsewhere, name) {
			t.Errorf("%s is not compared with Harvester's", name)
		}
	}
	if want := util.constant("RemovedPVCsAnnotationKey"); object.AnnotationRemovedPVCs != want {
		t.Errorf("AnnotationRemovedPVCs is not %q", want)
	}
	if object.AnnotationEvenParity != kubevirtv1.EmulatorThreadCompleteToEvenParity {
		t.Errorf("AnnotationEvenParity is not %q", kubevirtv1.EmulatorThreadCompleteToEvenParity)
	}
}

func TestBothRestartStrategiesKeepAVMsShare(t *testing.T) {
	util := harvesterSource(t, "pkg/util")
	for strategy, want := range map[string]bool{"ShutdownAndRestartAfterEnable": true, "ShutdownAndRestartAfterDisable": true, "Shutdown": false} {
		vm := &object.VM{Meta: object.Meta{
			Labels:      map[string]string{object.LabelMaintenanceStrategy: util.constant("MaintainModeStrategy" + strategy)},
			Annotations: map[string]string{object.AnnotationMaintenanceNode: "node-1"},
		}}
		if got := object.NewMachine(vm).Runs; got != want {
			t.Errorf("%s: counts as running = %t", strategy, got)
		}
	}
}

func TestWithoutSettingsWeAssumeHarvestersDefaults(t *testing.T) {
	settings := harvesterSource(t, "pkg/settings")
	var defaults []*harvesterv1.Setting
	for _, name := range []string{object.SettingGracePeriod, object.SettingOvercommit, object.SettingOverheadRatio} {
		defaults = append(defaults, setting(name, "", settings.settingDefault(name)))
	}
	if got, want := settingsOf(t), settingsOf(t, defaults...); got != want {
		t.Errorf("we assume %+v, and Harvester has %+v", got, want)
	}
}

type clusterSettings struct {
	grace, cpu, memory int64
	ratio              float64
}

func settingsOf(t *testing.T, settings ...*harvesterv1.Setting) (read clusterSettings) {
	store := state.New()
	for _, setting := range settings {
		store.Put(state.Summarize(slim(t, object.KindSetting, setting)))
	}
	store.Read("default", func(view *state.View) {
		c := view.Cluster()
		read = clusterSettings{c.GracePeriod, c.CPUOvercommit, c.MemoryOvercommit, c.OverheadRatio}
	})
	return read
}
