package contract

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	harvesterv1 "github.com/harvester/harvester/pkg/apis/harvesterhci.io/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/config"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

func slim[T metav1.Object](t *testing.T, kind object.Kind, upstream T) object.Object {
	t.Helper()
	encoded, err := json.Marshal(upstream)
	must.Succeed(t, err)
	decoded, err := kind.Type().Decode(encoded)
	must.Succeed(t, err)
	return decoded
}

func setting(name, value, byDefault string) *harvesterv1.Setting {
	return &harvesterv1.Setting{ObjectMeta: metav1.ObjectMeta{Name: name}, Value: value, Default: byDefault}
}

func TestWeReadHarvestersSettings(t *testing.T) {
	got := settingsOf(t,
		setting(object.SettingGracePeriod, "45", "120"),
		setting(object.SettingOvercommit, "", `{"cpu":1000,"memory":125,"storage":100}`),
		setting(object.SettingOverheadRatio, "2.5", "1.5"))
	if want := (clusterSettings{45, 1000, 125, 2.5}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestWeReadHarvestersImage(t *testing.T) {
	image := slim(t, object.KindImage, &harvesterv1.VirtualMachineImage{
		Spec: harvesterv1.VirtualMachineImageSpec{
			Backend: harvesterv1.VMIBackendCDI, SourceType: harvesterv1.VirtualMachineImageSourceTypeClone, TargetStorageClassName: "lvm",
		},
		Status: harvesterv1.VirtualMachineImageStatus{StorageClassName: "generated"},
	}).(*object.Image)
	class, _ := image.Class()
	got := [...]string{image.Backend(), image.Spec.SourceType, class, image.Status.StorageClassName}
	if want := [...]string{object.BackendCDI, "clone", "lvm", "generated"}; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTheAddonManifestIsHarvestersAddon(t *testing.T) {
	manifests, err := os.ReadFile("../../chart/addon.yaml")
	must.Succeed(t, err)
	_, manifest, _ := strings.Cut(string(manifests), "\n---\n")
	var addon harvesterv1.Addon
	must.Succeed(t, yaml.UnmarshalStrict([]byte(manifest), &addon))
	if want := harvesterv1.SchemeGroupVersion.WithKind("Addon"); addon.GroupVersionKind() != want {
		t.Errorf("it is a %s, not a %s", addon.GroupVersionKind(), want)
	}
	if addon.Spec.Chart != "harvester-guardrails" || addon.Spec.Enabled {
		t.Errorf("chart %q, enabled %t", addon.Spec.Chart, addon.Spec.Enabled)
	}
	var values struct {
		Config json.RawMessage `json:"config"`
	}
	must.Succeed(t, yaml.UnmarshalStrict([]byte(addon.Spec.ValuesContent), &values))
	_, err = config.Parse(values.Config)
	must.Succeed(t, err)
}
