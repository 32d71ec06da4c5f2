package kubevirt

import (
	"context"
	"fmt"

	jsonpatch "github.com/evanphx/json-patch/v5"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/version"
	kubevirtv1 "kubevirt.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

const unthrottled = `
controllerConfiguration: &fast {restClient: {rateLimiter: {tokenBucketRateLimiter: {qps: 2000, burst: 4000}}}}
apiConfiguration: *fast
webhookConfiguration: *fast
`

// AtLeast compares KubeVirt's version with one such as "1.6".
func (p *Platform) AtLeast(minimum string) bool {
	running, err := version.ParseGeneric(p.Version)
	return err == nil && running.AtLeast(version.MustParseGeneric(minimum))
}

// HarvesterConfiguration is KubeVirt's spec.configuration as Harvester sets it, with the gates for snapshots and
// sidecars as well, and those that older releases need for persistent state and live updates.
func (p *Platform) HarvesterConfiguration() string {
	hotplug := "HotplugVolumes"
	if p.AtLeast("1.7") {
		hotplug = "DeclarativeHotplugVolumes"
	}
	return `
additionalGuestMemoryOverheadRatio: "1.5"
vmRolloutStrategy: LiveUpdate
network: {defaultNetworkInterface: bridge, permitBridgeInterfaceOnPodNetwork: true, binding: {managedtap: {domainAttachmentType: managedTap}}}
developerConfiguration:
  featureGates: [CPUManager, ExpandDisks, HostDevices, GPU, Snapshot, Sidecar, VMPersistentState, VMLiveUpdateFeatures,
    VolumesUpdateStrategy, VolumeMigration, ` + hotplug + `]
`
}

// Configure replaces KubeVirt's spec.configuration by YAML or JSON documents, each merged over the one before, and
// waits until both programs follow it. It keeps their clients' rate limits high.
func (p *Platform) Configure(ctx context.Context, documents ...string) error {
	configuration, err := merge(append([]string{unthrottled}, documents...)...)
	if err != nil {
		return fmt.Errorf("read the configuration: %w", err)
	}
	resource := kubeVirtResource()
	patch := client.RawPatch(types.JSONPatchType, fmt.Appendf(nil, `[{"op": "add", "path": "/spec/configuration", "value": %s}]`, configuration))
	if err := p.Client.Patch(ctx, resource, patch); err != nil {
		return err
	}
	for _, r := range []*program{p.api, p.controller} {
		err := r.Await(ctx, func(ctx context.Context) error {
			var answer health
			if err := r.get(ctx, "/healthz", &answer); err != nil {
				return err
			}
			if object.ParseVersion(answer.ConfigVersion) < object.ParseVersion(resource.ResourceVersion) {
				return fmt.Errorf("the configuration in force is version %s, not %s", answer.ConfigVersion, resource.ResourceVersion)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func kubeVirtResource() *kubevirtv1.KubeVirt {
	return &kubevirtv1.KubeVirt{ObjectMeta: metav1.ObjectMeta{Namespace: Namespace, Name: "kubevirt"}}
}

// merge lays YAML documents over each other, and returns JSON.
func merge(documents ...string) ([]byte, error) {
	merged := []byte("{}")
	for _, document := range documents {
		patch, err := yaml.YAMLToJSON([]byte(document))
		if err == nil && string(patch) != "null" {
			merged, err = jsonpatch.MergePatch(merged, patch)
		}
		if err != nil {
			return nil, err
		}
	}
	return merged, nil
}

func mergePatch(format string, args ...any) client.Patch {
	return client.RawPatch(types.MergePatchType, fmt.Appendf(nil, format, args...))
}
