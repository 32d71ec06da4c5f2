package object

// SecureBoot reports whether the guest boots with Secure Boot. As in KubeVirt, that comes with EFI unless it is switched
// off, and the preference, which may be nil, fills in what the machine leaves open.
func (m *Machine) SecureBoot(preference *PreferenceSpec) bool {
	own := m.Spec.Domain.Firmware.Bootloader
	if own.BIOS != nil {
		return false
	}
	if own.EFI != nil && own.EFI.SecureBoot != nil {
		return *own.EFI.SecureBoot
	}
	if preference == nil {
		return own.EFI != nil
	}
	preferred := preference.Firmware
	switch {
	case own.EFI == nil && preferred.UseBIOS:
		return false
	case own.EFI == nil && preferred.EFI != nil:
		return preferred.EFI.SecureBoot == nil || *preferred.EFI.SecureBoot
	}
	return (own.EFI != nil || preferred.UseEFI) && (preferred.UseSecureBoot == nil || *preferred.UseSecureBoot)
}
