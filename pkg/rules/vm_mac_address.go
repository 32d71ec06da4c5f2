package rules

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/state"
)

// VMMACAddressID is the rule's ID, for code that refers to this rule.
const VMMACAddressID = "vm-mac-address"

var vmMACAddress = &Rule{
	ID:      VMMACAddressID,
	Summary: "No two VMs run with one MAC address on one network.",
	Default: Warn,
	Judges:  machines,
	Reads: []string{
		"spec", object.MACAnnotationField, "status.stateChangeRequests",
		object.AnnotationField(object.AnnotationMaintenanceNode), "metadata.labels[" + object.LabelMaintenanceStrategy + "]",
	},
	Exclusive: object.ExclusiveMAC,
	Reserves:  true,
	checker:   onMachines(checkMACAddresses),
}

func checkMACAddresses(in Input, m *object.Machine, _ *noSettings) (findings []Finding) {
	if len(m.MACs) == 0 || !m.Active() {
		return nil
	}
	if !in.Knows(object.KindVM) {
		findings = append(findings, unevaluated("the cluster's other VMs are unknown, so only those given were compared"))
	}
	for _, mac := range m.MACs {
		// Only Harvester obeys its annotation.
		if mac.Field == object.MACAnnotationField && in.Cluster().PlainKubeVirt {
			continue
		}
		var holders []state.KeyHolder
		for _, network := range in.Cluster().SameSegment(mac.Network) {
			holders = append(holders, in.KeyHolders(mac.On(network))...)
		}
		instance := object.Ref{Kind: object.KindVMI, Namespace: m.Namespace, Name: m.Name}
		// Harvester copies the address of a running instance to its VM. That changes nothing, and it would try for ever.
		if old := in.Previous.Machine; old != nil && old.Active() && slices.Contains(holders, state.KeyHolder{Ref: instance}) {
			continue
		}
		rivals := slices.DeleteFunc(holders, func(h state.KeyHolder) bool { return h.Namespace == m.Namespace && h.Name == m.Name })
		if len(rivals) > 0 {
			finding := duplicateMAC(in, m, mac, rivals)
			if in.Previous.Machine != nil && mac.Field == object.MACAnnotationField {
				finding.Basis = append(finding.Basis, instance)
			}
			findings = append(findings, finding)
		}
	}
	return findings
}

func duplicateMAC(in Input, m *object.Machine, mac object.MAC, rivals []state.KeyHolder) Finding {
	// The best one to name is a stored machine of this namespace. A reservation matters only if there is nothing else.
	rank := func(h state.KeyHolder) int {
		switch {
		case h.Reserved:
			return 2
		case h.Namespace != m.Namespace:
			return 1
		}
		return 0
	}
	first := slices.MinFunc(rivals, func(a, b state.KeyHolder) int { return cmp.Compare(rank(a), rank(b)) })
	finding := Finding{Field: mac.Field, Key: mac.On(mac.Network).Key, Value: mac.Network, Transient: first.Reserved}
	address, another := fmt.Sprintf("MAC address %s on network %s", mac.Address, quote(mac.Network)), "use another address"
	if mac.Field == object.MACAnnotationField {
		another = "remove this annotation to get a new address"
	}
	switch {
	case first.Reserved:
		for _, rival := range rivals {
			finding.RetryAfter = max(finding.RetryAfter, rival.ReservedFor)
		}
		finding.Problem = fmt.Sprintf("%s is being given to VM %s by another request", address, quote(first.Name))
		finding.Remedy = retryRemedy(finding.RetryAfter)
	case first.Namespace != m.Namespace:
		// It has no Basis either: a failure to confirm one names the object.
		finding.Problem, finding.Remedy = address+" is in use by a VM in another namespace", another
	default:
		who, remedy := "VM "+quote(first.Name), "stop that VM first, or "
		if _, _, hasVM := in.Find(object.Ref{Kind: object.KindVM, Namespace: m.Namespace, Name: first.Name}); first.Kind == object.KindVMI && hasVM {
			who, remedy = "the running instance of "+who, "wait until that instance has stopped, or "
		} else if first.Kind == object.KindVMI {
			who, remedy = "VM instance "+quote(first.Name), "delete that instance first, or "
		}
		finding.Problem, finding.Remedy, finding.Basis = address+" is in use by "+who, remedy+another, []object.Ref{first.Ref}
	}
	return finding
}
