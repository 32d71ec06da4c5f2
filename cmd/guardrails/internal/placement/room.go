package placement

// Room is what is requested of one node before and after a change.
type Room struct {
	Node   string `json:"node"`
	CPU    Gauge  `json:"milliCPU"`
	Memory Gauge  `json:"memoryBytes"`
}

// A Gauge is one resource of a Room.
type Gauge struct {
	Allocatable int64 `json:"allocatable"`
	Before      int64 `json:"before"`
	After       int64 `json:"after"`
}

// Growth is what a change adds to the requests on each node, by name.
type Growth map[string]Resources

// Add takes a sign of -1 for what leaves the node.
func (g Growth) Add(node string, requests Resources, sign int64) {
	if g[node] == nil {
		g[node] = Resources{}
	}
	g[node].add(requests, sign)
}

// Rooms describes the nodes that can run VMs.
func (c *Cluster) Rooms(growth Growth) []Room {
	rooms := []Room{}
	for _, n := range c.Nodes {
		gauge := func(resource string) Gauge {
			return Gauge{n.Allocatable[resource], n.Requested[resource], n.Requested[resource] + growth[n.Name][resource]}
		}
		if !n.Witness() {
			rooms = append(rooms, Room{n.Name, gauge("cpu"), gauge("memory")})
		}
	}
	return rooms
}
