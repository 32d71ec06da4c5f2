package rules

var all = []*Rule{
	vmGracePeriod,
	vmReservedMemory,
	pvcSingleWriter,
	vmQuota,
	imageBackend,
	promoteCIDR,
	vmStorageClass,
	vmNetwork,
	vmHostAccess,
	vmMigratable,
	vmCloudInitPassword,
	deletionProtection,
	vmimageProvisioners,
	workloadLimits,
	workloadLabels,
	workloadSeccomp,
	platformNamespaces,
	vmMACAddress,
	vmDiskTakeover,
	vmSize,
	imageSource,
	vmHardening,
	quotaImpact,
}

// All lists every rule, in the order in which findings are reported. Do not modify it.
func All() []*Rule { return all }

// Find returns nil if there is no such rule.
func Find(id string) *Rule {
	for _, rule := range all {
		if rule.ID == id {
			return rule
		}
	}
	return nil
}
