package adopt

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/engine"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/state"
)

// The things that a VM can use. Each is also the word for it in a comment.
const (
	network  = "network"
	class    = "storage class"
	image    = "image"
	device   = "device"
	hostDisk = "node's file"
	hook     = "hook sidecar"
	// other is a finding that no setting lifts.
	other = "other"
)

type item struct{ what, value string }

// use is what one tenant's VMs use.
type use struct {
	vms   int
	users map[item][]string
	// largest is by the first word of a key of vm-size.
	largest map[string]size
}

type size struct {
	amount int64
	vm     string
}

// add takes what the rules say of a VM when nothing is allowed.
func (u *use) add(vm string, violations []engine.Violation) {
	if u.vms++; u.users == nil {
		u.users, u.largest = map[item][]string{}, map[string]size{}
	}
	for _, v := range violations {
		word, _, _ := strings.Cut(v.Key, " ")
		used := item{other, v.Problem}
		switch {
		case word == "instancetype" || word == "missing" || word == "malformed":
		case v.Rule == "vm-size":
			if v.Excess > u.largest[word].amount {
				u.largest[word] = size{v.Excess, vm}
			}
			continue
		case v.Rule == "vm-network":
			used = item{network, v.Value}
		case v.Rule == "vm-storage-class" && word == "class":
			used = item{class, v.Value}
		case v.Rule == "vm-storage-class":
			used = item{image, v.Value}
		case strings.HasSuffix(v.Field, ".hostDisk"):
			used = item{hostDisk, v.Value}
		case word == "GPU" || word == "host":
			used = item{device, v.Value}
		default:
			used = item{what: hook}
		}
		if users := u.users[used]; len(users) == 0 || users[len(users)-1] != vm {
			u.users[used] = append(users, vm)
		}
	}
}

// describe fills in a tenant's rules and comments.
func (a *adoption) describe(view *state.View, t *Tenant) {
	networks, storage, host := Section{Mode: "deny", SameTenant: t.project != ""}, Section{Mode: "deny", SameTenant: t.project != ""}, Section{Mode: "deny"}
	lists := map[string]*[]string{
		network: &networks.Networks, class: &storage.StorageClasses, image: &storage.Images, device: &host.Devices, hostDisk: &host.HostDiskPaths,
	}
	for _, used := range slices.SortedFunc(maps.Keys(t.use.users), func(x, y item) int { return cmp.Or(cmp.Compare(x.what, y.what), cmp.Compare(x.value, y.value)) }) {
		users := some(t.use.users[used])
		comment := func(remark string) string { return fmt.Sprintf("%s %q %s (%s)", used.what, used.value, remark, users) }
		namespace, _, _ := strings.Cut(used.value, "/")
		switch refusal := refusalOf(view, used); {
		case used.what == other:
			t.NotProposed = append(t.NotProposed, fmt.Sprintf("%s (%s)", used.value, users))
		case refusal != "":
			t.NotProposed = append(t.NotProposed, comment(refusal))
		case used.what == hook:
			host.HookSidecars = true
			t.SecondLook = append(t.SecondLook, fmt.Sprintf("hook sidecars can rewrite a guest's whole definition (%s)", users))
		case (used.what == network || used.what == image) && a.byNamespace[namespace] == t:
		default:
			*lists[used.what] = append(*lists[used.what], used.value)
			if remark := a.remarkOn(used, namespace); remark != "" {
				t.SecondLook = append(t.SecondLook, comment(remark))
			}
		}
	}
	t.Spec.MaxMode, t.Spec.ExtendLists = string(rules.Audit), true
	t.Spec.Rules = map[string]Section{"vm-network": networks, "vm-storage-class": storage, "vm-host-access": host}
	if len(storage.StorageClasses) == 0 {
		t.SecondLook = append(t.SecondLook, "no storage class is in use, so this tenant lists none")
	}
	t.capSize()
}

// refusalOf says why something in use must not be allowed, or returns "".
func refusalOf(view *state.View, used item) string {
	namespace, _, _ := strings.Cut(used.value, "/")
	carries := func(name string) bool { return rules.IsInfrastructureNetwork(view.Cluster(), name) }
	switch {
	case used.what != class && strings.Contains(used.value, "*"):
		return "has a * in its name, which in a list would allow others too"
	case used.what == hostDisk && !path.IsAbs(used.value):
		return "is no absolute path"
	case used.what != network:
	case carries(used.value):
		return "carries the cluster's storage or migration traffic"
	case slices.ContainsFunc(view.Cluster().SameSegment(used.value), carries):
		return "is the same VLAN as the storage or migration network"
	case !view.Knows(object.KindKubeVirt) && (namespace == object.SystemNamespace || namespace == "kubevirt"):
		return "may be the migration network, since KubeVirt's configuration is unknown"
	}
	return ""
}

func (a *adoption) remarkOn(used item, namespace string) string {
	switch used.what {
	case hostDisk:
		return "is outside any volume or quota"
	case device:
		return "ties a VM to its node"
	case class:
		return map[string]string{"": "is what a PVC without a class has"}[used.value]
	}
	if owner := a.byNamespace[namespace]; owner != nil {
		return "belongs to tenant " + owner.Name
	} else if owner := a.Tenant(namespace); owner != "" {
		return "belongs to tenant " + owner
	} else if a.isPlatform(namespace) && namespace != object.PublicNamespace {
		return "belongs to the platform"
	}
	return ""
}

// capSize allows what the largest VM has, or may grow to by hotplug.
func (t *Tenant) capSize() {
	if t.use.vms == 0 {
		t.SecondLook = append(t.SecondLook, "there is no VM to take a size cap from")
		return
	}
	largest := t.use.largest
	inGi := func(s size) string {
		if s.amount == 0 {
			return ""
		}
		return fmt.Sprintf("%dGi", (s.amount+object.Gi-1)/object.Gi)
	}
	section := Section{
		Mode: "deny", MaxCPUs: max((largest["cpus"].amount+999)/1000, 1), MaxMemory: inGi(largest["memory"]),
		MaxDiskSize: inGi(largest["disk"]), MaxDisks: max(largest["disks"].amount, 1),
	}
	t.Spec.Rules["vm-size"] = section
	if vm := largest["memory"].vm; vm != "" {
		t.SecondLook = append(t.SecondLook, fmt.Sprintf("the size cap leaves no headroom; VM %s has the most memory", vm))
	}
}
