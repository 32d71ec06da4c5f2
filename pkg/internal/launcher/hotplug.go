package launcher

import (
	"cmp"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

// Room is how far a running instance can grow without a restart.
type Room struct {
	maxGuest, guestAtBoot, guestCurrent int64
	maxSockets                          int32
}

// RoomOf reads a VMI, in which KubeVirt has filled in the maxima.
func RoomOf(vmi *object.Machine) Room {
	memory := vmi.Spec.Domain.GuestMemory()
	room := Room{
		maxSockets:  count[int32](vmi.Spec.Domain.CPU.MaxSockets),
		guestAtBoot: cmp.Or(vmi.Live.GuestAtBoot, memory.Guest).OrZero(), guestCurrent: cmp.Or(vmi.Live.GuestCurrent, memory.Guest).OrZero(),
	}
	// New memory reaches the guest by a migration.
	if vmi.Live.Migratable.Status != "False" {
		room.maxGuest = memory.MaxGuest.OrZero()
	}
	return room
}

// Hotplugged returns the shape that an instance has once KubeVirt has applied its VM's sockets and guest memory to it.
// KubeVirt adds the difference to the instance's requests and limits, which so outgrow the VM's until the next
// restart. It reports false if they have not done so and are not about to.
func (c *Cluster) Hotplugged(instance Shape, room Room, vm Shape) (Shape, bool) {
	if !c.liveUpdate {
		return instance, false
	}
	// A restart that another edit requires is no obstacle: KubeVirt carries on once that edit is undone.
	if c.sameButForHotplug(&instance, room, &vm) {
		c.plugCPUs(&instance, room, &vm)
		c.plugMemory(&instance, room, &vm)
	}
	c.fillDefaults(&vm)
	for r := range Resource(len(resourceNames)) {
		if instance.requests[r] > vm.requests[r] || instance.limits[r] > vm.limits[r] {
			return instance, true
		}
	}
	return instance, false
}

// sameButForHotplug reports whether the instance could have started from the VM as it is now, sockets and guest memory
// apart. After any other change of size KubeVirt asks for a restart instead.
func (c *Cluster) sameButForHotplug(instance *Shape, room Room, vm *Shape) bool {
	// Earlier hotplugs can have added this much, and a memory request is also raised to the guest's size.
	plugged := Amounts{int64(instance.sockets-1) * c.perSocket(instance), instance.guest - room.guestAtBoot}
	if room.guestCurrent < instance.guest {
		// Each hotplug adds the difference to what the guest has taken up, so the same memory can be added again.
		plugged[Memory] = max(plugged[Memory], instance.requests[Memory]-vm.requests[Memory])
	}
	for _, r := range [...]Resource{CPU, Memory} {
		if added := instance.limits[r] - vm.limits[r]; added < 0 || added > plugged[r] {
			return false
		}
	}
	return (vm.perSocket == 0 || vm.perSocket == instance.perSocket) && vm.dedicated == instance.dedicated &&
		vm.requests[CPU] <= instance.requests[CPU] && vm.requests[Memory] <= instance.requests[Memory]
}

// perSocket is the millicores that a hotplugged socket adds.
func (c *Cluster) perSocket(s *Shape) int64 {
	return int64(s.perSocket) * (1000 / c.cpuAllocationRatio)
}

func (c *Cluster) plugCPUs(instance *Shape, room Room, vm *Shape) {
	if vm.sockets <= instance.sockets || vm.sockets > room.maxSockets || instance.arch == "arm64" {
		return
	}
	added := int64(vm.sockets-instance.sockets) * c.perSocket(instance)
	instance.sockets = vm.sockets
	instance.requests[CPU] += when(vm.requests[CPU] > 0, added)
	instance.limits[CPU] += when(vm.limits[CPU] > 0, added)
}

func (c *Cluster) plugMemory(instance *Shape, room Room, vm *Shape) {
	if vm.guest == instance.guest || vm.guest < max(room.guestAtBoot, 1) || vm.guest > room.maxGuest {
		return
	}
	added := vm.guest - room.guestCurrent
	instance.guest = vm.guest
	if request := instance.requests[Memory]; request > 0 && request+added < vm.guest {
		// KubeVirt raises an overcommitted request to the guest's size, and then leaves the limit alone.
		instance.requests[Memory], added = vm.guest, 0
	} else if request > 0 {
		instance.requests[Memory] += added
	}
	instance.limits[Memory] += when(vm.limits[Memory] > 0, added)
}
