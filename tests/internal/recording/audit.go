package recording

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4" // the API server's, in which "replace" may add a field
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/build"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

// The controller that is left out runs in the replay too.
const auditPolicy = `
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
omitManagedFields: true
rules:
  - level: None
    users: ["system:serviceaccount:kube-system:pvc-protection-controller"]
  - level: RequestResponse
    verbs: [create, update, patch, delete]
    namespaces: [%s]
    resources:
      - {group: "", resources: [pods, pods/status, pods/binding, persistentvolumeclaims, persistentvolumeclaims/status, resourcequotas, limitranges]}
      - {group: apps, resources: [controllerrevisions]}
      - {group: kubevirt.io, resources: [virtualmachines, virtualmachines/status, virtualmachineinstances, virtualmachineinstancemigrations, virtualmachineinstancemigrations/status]}
      - {group: instancetype.kubevirt.io}
      - {group: cdi.kubevirt.io, resources: [datavolumes, datavolumes/status]}
      - {group: k8s.cni.cncf.io}
`

// An AuditLog is where an API server notes the writes that recordings are made from.
type AuditLog struct{ Dir string }

func (l AuditLog) file() string { return filepath.Join(l.Dir, "audit.log") }

// Enable returns the flags with which the API server logs the writes in some namespaces.
func (l AuditLog) Enable(namespaces []string) ([]string, error) {
	policy := filepath.Join(l.Dir, "audit-policy.yaml")
	return []string{"--audit-policy-file=" + policy, "--audit-log-path=" + l.file(), "--audit-log-maxsize=4096"},
		os.WriteFile(policy, fmt.Appendf(nil, auditPolicy, strings.Join(namespaces, ", ")), 0o600)
}

// An Entry is a write that was stored, or that the add-on refused.
type Entry struct {
	Write
	At metav1.MicroTime
	// Message is the add-on's, if it refused the write.
	Message string
}

// Entries returns a namespace's writes in order, less those that change nothing of interest.
func (l AuditLog) Entries(namespace string) ([]Entry, error) {
	events, err := l.events(namespace)
	if err != nil {
		return nil, err
	}
	var entries []Entry
	stored := map[string][]byte{}
	for _, e := range events {
		entry, err := e.entry(stored)
		if err != nil {
			return nil, fmt.Errorf("%s %s: %w", e.Verb, e.RequestURI, err)
		}
		if entry.Message != "" || string(entry.Body) != "{}" && !isSpecRevision(e.name) {
			entries = append(entries, entry)
		}
	}
	return entries, nil
}

// isSpecRevision picks out the copy of a VM's spec that KubeVirt keeps for each start, which is large and not read.
func isSpecRevision(name string) bool { return strings.HasPrefix(name, "revision-start-vm-") }

type event struct {
	auditv1.Event
	name string
	// result is set if the answer is the object: for a create, an update, and a delete that must wait.
	result metav1.PartialObjectMetadata
}

func (e *event) refused() bool {
	return e.ResponseStatus.Code == http.StatusUnprocessableEntity && strings.Contains(e.ResponseStatus.Message, ".guardrails.harvesterhci.io")
}

func (l AuditLog) events(namespace string) ([]*event, error) {
	file, err := os.Open(l.file())
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var events []*event
	for lines := bufio.NewReader(file); ; {
		line, err := lines.ReadString('\n')
		if errors.Is(err, io.EOF) {
			return inOrder(events), nil
		} else if err != nil {
			return nil, err
		}
		if !strings.Contains(line, "/namespaces/"+namespace+"/") {
			continue
		}
		e := &event{}
		if err := json.Unmarshal([]byte(line), &e.Event); err != nil {
			return nil, err
		}
		succeeded := e.ResponseStatus.Code < http.StatusMultipleChoices
		if e.ObjectRef.Namespace != namespace || strings.Contains(e.RequestURI, "dryRun=") || !succeeded && !e.refused() {
			continue
		}
		if succeeded && e.ObjectRef.Subresource != "binding" {
			if err := json.Unmarshal(e.ResponseObject.Raw, &e.result); err != nil {
				return nil, err
			}
		}
		e.name = cmp.Or(e.result.Name, e.ObjectRef.Name)
		events = append(events, e)
	}
}

// inOrder sorts by arrival, which puts a cause before its effect. Writes to one object can overtake each other, so
// those then share out their places by resourceVersion.
func inOrder(events []*event) []*event {
	slices.SortStableFunc(events, func(a, b *event) int { return a.RequestReceivedTimestamp.Compare(b.RequestReceivedTimestamp.Time) })
	versions := map[string][]*event{}
	for _, e := range events {
		versions[string(e.result.UID)] = append(versions[string(e.result.UID)], e)
	}
	for _, ofOne := range versions {
		slices.SortStableFunc(ofOne, func(a, b *event) int { return cmp.Compare(a.version(), b.version()) })
	}
	for i, e := range events {
		uid := string(e.result.UID)
		events[i], versions[uid] = versions[uid][0], versions[uid][1:]
	}
	return events
}

// version puts last a delete that lost the race against another, whose answer has no resourceVersion.
func (e *event) version() uint64 {
	return cmp.Or(object.ParseVersion(e.result.ResourceVersion), math.MaxUint64)
}

// entry describes the event, and notes its result in stored.
func (e *event) entry(stored map[string][]byte) (entry Entry, err error) {
	path, _, _ := strings.Cut(e.RequestURI, "?")
	entry = Entry{At: e.RequestReceivedTimestamp, Write: Write{User: cmp.Or(e.ImpersonatedUser, &e.User).Username, Path: path, Method: http.MethodPost}}
	key := e.ObjectRef.Resource + "/" + e.name
	before, after := stored[key], []byte(nil)
	if e.refused() {
		entry.Message = e.ResponseStatus.Message
	}
	switch {
	case e.Verb == "delete":
		if e.result.UID != "" {
			// A delete can add a finalizer.
			if stored[key], err = e.whole(before); err != nil {
				return entry, err
			}
		}
		entry.Method = http.MethodDelete
		entry.Body, err = e.deleteOptions()
		return entry, err
	case e.ObjectRef.Subresource == "binding":
		entry.Body, err = trim(e.RequestObject.Raw, "")
		return entry, err
	case e.refused():
		if after, err = e.attempted(before); err != nil {
			return entry, err
		}
	default:
		if after, err = e.whole(before); err != nil {
			return entry, err
		}
		stored[key] = after
	}
	if e.Verb == "create" {
		entry.UID = string(e.result.UID)
		entry.Body, err = trim(after, "")
		return entry, err
	}
	entry.Method = http.MethodPatch
	entry.Body, err = difference(before, after, e.ObjectRef.Subresource)
	return entry, err
}

// whole returns the object after the event. The garbage collector asks to be answered with the metadata alone.
func (e *event) whole(before []byte) ([]byte, error) {
	if e.result.Kind != "PartialObjectMetadata" {
		return e.ResponseObject.Raw, nil
	}
	return applyPatch(before, fmt.Appendf(nil, `[{"op": "replace", "path": "/metadata", "value": %s}]`, build.JSON(e.result.ObjectMeta)))
}

func (e *event) deleteOptions() ([]byte, error) {
	var options metav1.DeleteOptions
	if e.RequestObject != nil {
		if err := json.Unmarshal(e.RequestObject.Raw, &options); err != nil {
			return nil, err
		}
	}
	options.TypeMeta, options.Preconditions = metav1.TypeMeta{APIVersion: "v1", Kind: "DeleteOptions"}, nil
	return json.Marshal(options)
}

// attempted works out the object that a refused request would have stored. The log has each mutating webhook's patch.
func (e *event) attempted(before []byte) (after []byte, err error) {
	switch after = e.RequestObject.Raw; {
	case e.Verb == "patch" && after[0] == '[':
		after, err = applyPatch(before, after)
	case e.Verb == "patch":
		after, err = jsonpatch.MergePatch(before, after)
	}
	for _, key := range slices.Sorted(maps.Keys(e.Annotations)) {
		if err == nil && strings.HasPrefix(key, "patch.webhook.admission.k8s.io/") {
			var mutation struct{ Patch json.RawMessage }
			if err = json.Unmarshal([]byte(e.Annotations[key]), &mutation); err == nil {
				after, err = applyPatch(after, mutation.Patch)
			}
		}
	}
	return after, err
}

func applyPatch(document, operations []byte) ([]byte, error) {
	patch, err := jsonpatch.DecodePatch(operations)
	if err != nil {
		return nil, err
	}
	return patch.Apply(document)
}
