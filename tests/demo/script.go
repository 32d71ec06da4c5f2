package main

type outcome string

const (
	admitted outcome = "admitted"
	warned   outcome = "admitted with a warning"
	denied   outcome = "denied"
)

// A step applies one manifest.
type step struct {
	title, file string
	want        outcome
	// rules must each be named in the answer.
	rules []string
}

var script = []step{
	{"Harvester's own chart", "managedchart.yaml", admitted, nil},
	{"An image on Longhorn", "image.yaml", admitted, nil},
	{"The same image on an LVM class", "image-wrong-backend.yaml", denied, []string{"image-backend"}},
	{"An ordinary VM", "vm.yaml", admitted, nil},
	{"A second VM takes its data disk, which does not even exist yet", "vm-shared-disk.yaml", denied, []string{"pvc-single-writer"}},
	{"A VM that no longer fits the quota, though no pod runs yet", "vm-over-quota.yaml", denied, []string{"vm-quota"}},
	{"A VM with three faults", "vm-faulty.yaml", denied, []string{"vm-grace-period", "vm-reserved-memory", "pvc-single-writer"}},
	{"A VM that gets no time to shut down", "vm-no-grace.yaml", warned, []string{"vm-grace-period"}},
	{"Another pod CIDR in Harvester's chart", "managedchart-new-cidr.yaml", denied, []string{"promote-cidr"}},
}
