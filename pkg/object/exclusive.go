package object

// Exclusive names something that only one machine may hold at a time, such as a MAC address on a network.
type Exclusive struct {
	Type string `json:"type"`
	Key  string `json:"key"`
}
