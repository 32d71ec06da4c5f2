package object

// Exclusive names something that only one machine may hold at a time, such as a MAC address on a network.
// Simultaneous requests for it take turns within a namespace. Across namespaces, only stored machines are seen.
type Exclusive struct {
	Type string `json:"type"`
	Key  string `json:"key"`
}

// Active reports whether a guest runs or is about to. Unlike Runs, it holds for an instance that is shutting down.
func (m *Machine) Active() bool {
	if m.Kind == KindVMI {
		return !m.Finished
	}
	return m.Runs
}

// Exclusive returns what the machine holds alone, apart from its disks.
func (m *Machine) Exclusive() []Exclusive {
	if len(m.MACs) == 0 || !m.Active() {
		return nil
	}
	keys := make([]Exclusive, len(m.MACs))
	for i, mac := range m.MACs {
		keys[i] = mac.On(mac.Network)
	}
	return keys
}
