package preflight

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/snapshot"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/state"
)

var (
	volumeKind          = schema.GroupKind{Group: "longhorn.io", Kind: "Volume"}
	replicaKind         = schema.GroupKind{Group: volumeKind.Group, Kind: "Replica"}
	longhornSettingKind = schema.GroupKind{Group: volumeKind.Group, Kind: "Setting"}
)

type volume struct {
	Spec struct {
		Replicas int `json:"numberOfReplicas"`
	} `json:"spec"`
	Status struct {
		Robustness string `json:"robustness"`
		PVC        struct {
			Namespace string `json:"namespace"`
			Name      string `json:"pvcName"`
		} `json:"kubernetesStatus"`
	} `json:"status"`
}

type replica struct {
	Spec struct {
		Volume    string `json:"volumeName"`
		Node      string `json:"nodeID"`
		HealthyAt string `json:"healthyAt"`
		FailedAt  string `json:"failedAt"`
	} `json:"spec"`
	Status struct {
		Started bool `json:"started"`
	} `json:"status"`
}

// storage is what Longhorn says. Its maps are by the name of the volume.
type storage struct {
	volumes     map[string]*volume
	replicas    map[string][]replica
	drainPolicy string
}

func newStorage() storage {
	// The policy is Harvester's default.
	return storage{volumes: map[string]*volume{}, replicas: map[string][]replica{}, drainPolicy: "allow-if-replica-is-stopped"}
}

func (s *storage) observe(o *snapshot.Object) (err error) {
	switch kind := o.GroupVersionKind().GroupKind(); {
	case kind == volumeKind:
		s.volumes[o.Name] = &volume{}
		err = object.Unmarshal(o.JSON, s.volumes[o.Name])
	case kind == replicaKind:
		var r replica
		err = object.Unmarshal(o.JSON, &r)
		s.replicas[r.Spec.Volume] = append(s.replicas[r.Spec.Volume], r)
	case kind == longhornSettingKind && o.Name == "node-drain-policy":
		var setting object.Setting
		err = object.Unmarshal(o.JSON, &setting)
		s.drainPolicy = cmp.Or(setting.Value, s.drainPolicy)
	}
	return err
}

// lastReplica returns the node that has every healthy replica of a volume, if one does, and whether one of those runs.
func (s *storage) lastReplica(volume string) (node string, running bool) {
	replicas := s.replicas[volume]
	// A replica that is being rebuilt runs, and has not been healthy yet.
	dated := slices.ContainsFunc(replicas, func(r replica) bool { return r.Spec.HealthyAt != "" })
	// One that stands still beside running ones is out of date.
	attached := slices.ContainsFunc(replicas, func(r replica) bool { return r.Status.Started })
	for _, r := range replicas {
		if r.Spec.FailedAt != "" || dated && r.Spec.HealthyAt == "" || (attached || !dated) && !r.Status.Started {
			continue
		} else if node != "" && node != r.Spec.Node {
			return "", false
		}
		node, running = r.Spec.Node, running || r.Status.Started
	}
	return node, running
}

func (p *Preflight) checkStorage() {
	refuses := p.upgrade() && !p.cluster.PlainKubeVirt && len(p.placement.Nodes) != 1
	inUse := map[object.Ref]bool{}
	for _, vm := range p.placement.VMs {
		for _, disk := range vm.Disks {
			inUse[object.Ref{Namespace: vm.Namespace, Name: disk.Claim}] = true
		}
	}
	described := map[object.Ref]bool{}
	for _, name := range slices.Sorted(maps.Keys(p.storage.volumes)) {
		v := p.storage.volumes[name]
		b := Blocker{Kind: string(object.KindPVC), Namespace: v.Status.PVC.Namespace, Name: v.Status.PVC.Name}
		if b.Name == "" {
			b.Kind, b.Name = "Volume", name
		}
		pvc := object.Ref{Namespace: b.Namespace, Name: b.Name}
		described[pvc] = true
		switch {
		case refuses && v.Spec.Replicas == 1:
			p.block(singleReplica(b))
		case refuses && v.Status.Robustness == "degraded" && len(p.placement.Nodes) != 2:
			b.Check, b.Reason, b.Effect, b.Remedy = "degraded-volume", "its volume is degraded", Refuse, "wait for the rebuild, or give Longhorn room for the missing replicas"
			p.block(b)
		case len(p.storage.replicas[name]) == 0:
			p.lack("where the last replica of each volume is", "Longhorn's Replicas are unknown for some volumes")
		case !p.upgrade() || len(p.placement.Nodes) > 1:
			p.checkLastReplica(name, b, inUse[pvc])
		}
	}
	for _, obj := range p.snapshot.Existing(object.KindPVC) {
		if pvc := obj.(*object.PVC); !described[object.Ref{Namespace: pvc.Namespace, Name: pvc.Name}] {
			p.checkUndescribed(pvc, refuses)
		}
	}
}

func singleReplica(b Blocker) Blocker {
	b.Check, b.Reason, b.Effect = "single-replica", "its volume has one replica, which is out of reach while that node restarts", Refuse
	b.Remedy = "raise the number of replicas; or stop what uses it and annotate the Upgrade with harvesterhci.io/skipSingleReplicaDetachedVol"
	return b
}

// checkUndescribed goes by the storage class of a PVC that has no Volume. Once some are known, such a PVC is just unbound.
func (p *Preflight) checkUndescribed(pvc *object.PVC, refuses bool) {
	p.snapshot.Store.Read(pvc.Namespace, func(view *state.View) {
		storage, _ := view.Storage(&object.Machine{Meta: &pvc.Meta}, pvc.Name)
		unknown := storage.Provisioner == "" && !view.Knows(object.KindStorageClass)
		if len(p.storage.volumes) > 0 || storage.Provisioner != object.LonghornProvisioner && (!unknown || p.snapshot.Knows(volumeKind)) {
			return
		}
		p.lack("the health and the replicas of Longhorn's volumes", "no Volume is known")
		if class := view.Cluster().Class(storage.Class); refuses && class != nil && class.Replicas == 1 {
			p.block(singleReplica(Blocker{Kind: string(object.KindPVC), Namespace: pvc.Namespace, Name: pvc.Name}))
		}
	})
}

func (p *Preflight) checkLastReplica(volume string, b Blocker, usedByVM bool) {
	node, running := p.storage.lastReplica(volume)
	if node == "" || !p.upgrade() && node != p.report.Node {
		return
	}
	b.Check, b.Node, b.Effect = "last-replica", node, Wait
	b.Reason, b.Remedy = fmt.Sprintf("the last healthy replica of its volume is on node %q", node), "rebuild a replica on another node first"
	switch policy := p.storage.drainPolicy; {
	case running && usedByVM && !p.upgrade() && !p.cluster.PlainKubeVirt:
		b.Effect, b.Remedy = Refuse, b.Remedy+", or stop the VM"
	case !running && policy == "allow-if-replica-is-stopped", policy == "always-allow" && !usedByVM:
		p.note("%s %s/%s cannot be used while node %s is down", b.Kind, b.Namespace, b.Name, node)
		return
	}
	p.block(b)
}
