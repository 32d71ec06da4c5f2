package object

// KindDataVolume is judged, and not kept in the store.
const KindDataVolume Kind = "DataVolume"

// AnnotationClaimAdoption tells CDI, if it is "true", that a DataVolume is meant to take over an existing PVC.
const AnnotationClaimAdoption = "cdi.kubevirt.io/allowClaimAdoption"

// DataVolume makes CDI create a claim of the same name, and fill it.
type DataVolume struct {
	Meta `json:"metadata"`
	Spec DataVolumeSpec `json:"spec"`
}

// Kind implements Object.
func (*DataVolume) Kind() Kind { return KindDataVolume }

// DataVolumeTemplate is a DataVolume that KubeVirt makes for a VM, and that goes when the VM does.
type DataVolumeTemplate struct {
	Meta `json:"metadata"`
	Spec DataVolumeSpec `json:"spec"`
}

// DataVolumeSpec describes a claim, and where its data comes from.
type DataVolumeSpec struct {
	PVC     *ClaimSpec `json:"pvc"`
	Storage *ClaimSpec `json:"storage"`
	Source  struct {
		PVC      *SourceName `json:"pvc"`
		Snapshot *SourceName `json:"snapshot"`
		HTTP     *SourceURL  `json:"http"`
		S3       *SourceURL  `json:"s3"`
		GCS      *SourceURL  `json:"gcs"`
		ImageIO  *SourceURL  `json:"imageio"`
		Upload   *struct{}   `json:"upload"`
		Registry *struct {
			URL         string `json:"url"`
			ImageStream string `json:"imageStream"`
			PullMethod  string `json:"pullMethod"`
		} `json:"registry"`
		VDDK *struct {
			URL          string `json:"url"`
			InitImageURL string `json:"initImageURL"`
		} `json:"vddk"`
	} `json:"source"`
	// SourceRef names a DataSource, which stands for a PVC or a snapshot.
	SourceRef *SourceName `json:"sourceRef"`
}

// SourceName names an object to copy. Without a namespace, it is in the DataVolume's.
type SourceName struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

// SourceURL is a place to download from.
type SourceURL struct {
	URL string `json:"url"`
}
