package object

// Exclusive names something that only one machine may hold at a time, such as a MAC address on a network.
// Simultaneous requests for it take turns within a namespace. Across namespaces, only stored machines are seen.
type Exclusive struct {
	Type string `json:"type"`
	Key  string `json:"key"`
}
