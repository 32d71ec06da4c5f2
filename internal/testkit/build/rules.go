package build

// Requirements are ten ordinary conditions of own rules, all of which examples/vm.yaml meets.
var Requirements = []string{
	"vm.cpus <= 16", "vm.memory <= 64 * Gi", "vm.labels[?'owner'].orValue('x') != ''", "vm.name.matches('^[a-z]+-[0-9]+$')",
	"vm.disks.all(d, d.size <= Ti)", "vm.networks.all(n, !n.startsWith('kube-system/'))", "size(vm.devices) == 0",
	"vm.secureBoot || vm.labels[?'harvesterhci.io/os'].orValue('') != 'windows'", "!('pool' in vm.nodeSelector)", "vm.instancetype == ''",
}
