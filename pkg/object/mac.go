package object

import (
	"encoding/json"
	"net"
	"strings"
)

const (
	// AnnotationMACAddress is where Harvester notes the address of each of a VM's cards. A card that states none gets
	// that one at the next start.
	AnnotationMACAddress = "harvesterhci.io/mac-address"
	// MACAnnotationField is the path of that annotation.
	MACAnnotationField = "metadata.annotations[" + AnnotationMACAddress + "]"
	// ExclusiveMAC is the type of the key for a MAC address on a network.
	ExclusiveMAC = "mac"
)

// maxCards is KubeVirt's limit, and more than a guest has PCI slots. It bounds the work of one request.
const maxCards = 256

// MAC is the address of a card, and the network that the card is on.
type MAC struct {
	// Address is in lower case, with colons.
	Address string
	// Network is written namespace/name.
	Network string
	// Field is where the address comes from.
	Field string
}

// On returns the key that stands for the address on a network.
func (m MAC) On(network string) Exclusive {
	return Exclusive{Type: ExclusiveMAC, Key: network + "/" + m.Address}
}

// macs takes the address of a card that states none from noted, by the card's name. It leaves out the pod network, where
// each machine has a segment to itself, and malformed addresses, which KubeVirt refuses.
func (m *Machine) macs(notedField string, noted func() map[string]string) (macs []MAC) {
	cards := m.Spec.Domain.Devices.Interfaces
	if len(cards) == 0 {
		return nil
	}
	networks := make(map[string]*Network, len(m.Spec.Networks))
	for i := range m.Spec.Networks {
		networks[m.Spec.Networks[i].Name] = &m.Spec.Networks[i]
	}
	var byCard map[string]string
	var read bool
	for i, card := range cards[:min(len(cards), maxCards)] {
		network := networks[card.Name]
		if network == nil || network.Multus == nil || card.State == "absent" {
			continue
		}
		text, field := card.MACAddress, notedField
		if text != "" {
			field = Indexed(m.SpecField+".domain.devices.interfaces", i) + ".macAddress"
		} else {
			if !read {
				byCard, read = noted(), true
			}
			text = byCard[card.Name]
		}
		if address, err := net.ParseMAC(text); err == nil {
			macs = append(macs, MAC{address.String(), network.qualifiedName(m.Namespace), field})
		}
	}
	return macs
}

func (n *Network) qualifiedName(namespace string) string {
	name := n.Multus.NetworkName
	switch {
	case strings.Contains(name, "/"):
		return name
	case n.Multus.Default:
		// That is where Multus looks for a default network.
		return "kube-system/" + name
	}
	return namespace + "/" + name
}

// annotatedMACs uses Harvester's decoder. Like Harvester, it ignores an annotation that it cannot read.
func (vm *VM) annotatedMACs() (byCard map[string]string) {
	if text := vm.Annotations[AnnotationMACAddress]; text == "" || json.Unmarshal([]byte(text), &byCard) != nil {
		return nil
	}
	return byCard
}

func (vmi *VMI) reportedMACs() map[string]string {
	byCard := make(map[string]string, len(vmi.Status.Interfaces))
	for _, card := range vmi.Status.Interfaces {
		byCard[card.Name] = card.MAC
	}
	return byCard
}
