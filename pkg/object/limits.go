package object

// LimitRange is a Kubernetes LimitRange.
type LimitRange struct {
	Meta `json:"metadata"`
	Spec struct {
		Limits []LimitRangeItem `json:"limits"`
	} `json:"spec"`
}

// Kind implements Object.
func (*LimitRange) Kind() Kind { return KindLimitRange }

// LimitRangeItem bounds each Container, Pod or PersistentVolumeClaim of a namespace.
type LimitRangeItem struct {
	Type           string              `json:"type"`
	Min            map[string]Quantity `json:"min"`
	Max            map[string]Quantity `json:"max"`
	Default        map[string]Quantity `json:"default"`
	DefaultRequest map[string]Quantity `json:"defaultRequest"`
	MaxRatio       map[string]Quantity `json:"maxLimitRequestRatio"`
}

// PriorityClass is a Kubernetes PriorityClass.
type PriorityClass struct {
	Meta          `json:"metadata"`
	Value         int64 `json:"value"`
	GlobalDefault bool  `json:"globalDefault"`
}

// Kind implements Object.
func (*PriorityClass) Kind() Kind { return KindPriorityClass }

// RuntimeClass is a Kubernetes RuntimeClass.
type RuntimeClass struct {
	Meta     `json:"metadata"`
	Overhead struct {
		PodFixed map[string]Quantity `json:"podFixed"`
	} `json:"overhead"`
}

// Kind implements Object.
func (*RuntimeClass) Kind() Kind { return KindRuntimeClass }
