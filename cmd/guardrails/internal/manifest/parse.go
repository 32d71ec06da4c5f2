package manifest

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/parallel"
)

// Parse reads the objects in data. file is used only to say where things are.
func Parse(file string, data []byte) Set { return parse(file, data).strict() }

// ParseFound is Parse for a file that was found in a folder, and so need not hold any object.
func ParseFound(file string, data []byte) Set {
	set := parse(file, data)
	if len(set.Documents) == 0 {
		set.foreign = nil
	}
	return set.strict()
}

// Values reads the documents of a file that need not be Kubernetes objects, such as Helm values. Only File and JSON
// are set.
func Values(file string, data []byte) ([]*Document, error) {
	var all []*Document
	for _, s := range split(file, data) {
		if d, problem := s.value(); problem != nil {
			return nil, *problem
		} else if d != nil {
			all = append(all, d)
		}
	}
	return all, nil
}

func (s Set) strict() Set {
	s.Problems, s.foreign = append(s.Problems, s.foreign...), nil
	slices.SortStableFunc(s.Problems, func(a, b Problem) int { return cmp.Compare(a.Line, b.Line) })
	return s
}

func parse(file string, data []byte) Set {
	return Merge(parallel.Map(split(file, data), func(s span) Set {
		byItem, isList := s.parseByItem()
		if isList && len(byItem.Problems) == 0 {
			return byItem
		}
		d, problem := s.value()
		switch {
		case problem != nil && isList:
			return byItem
		case problem != nil:
			return failed(*problem)
		case d == nil:
			return Set{}
		}
		return d.objects(header{})
	})...)
}

func (s span) parseByItem() (set Set, isList bool) {
	head, items, tail := s.listItems()
	// On its own, the head shows that its "items:" is a key and not text in a quoted string.
	if _, problem := (span{text: head}).value(); problem != nil || items == nil {
		return Set{}, false
	}
	var list header
	envelope, problem := span{text: slices.Concat(head, tail)}.value()
	if problem != nil || envelope == nil || json.Unmarshal(envelope.JSON, &list) != nil || !list.isList() || list.Items != 'n' {
		return Set{}, false
	}
	return Merge(parallel.Map(items, func(item span) Set {
		d, problem := item.value()
		if problem != nil {
			return failed(*problem)
		}
		return d.objects(list).strict()
	})...), true
}

var (
	validKind       = regexp.MustCompile(`^[A-Za-z0-9-]+$`)
	validAPIVersion = regexp.MustCompile(`^([A-Za-z0-9.-]+/)?[A-Za-z0-9]([A-Za-z0-9.-]*[A-Za-z0-9])?$`)
)

type header struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Metadata   *struct {
		Namespace    string `json:"namespace"`
		Name         string `json:"name"`
		GenerateName string `json:"generateName"`
		Continue     string `json:"continue"`
	} `json:"metadata"`
	Spec  valueKind `json:"spec"`
	Items valueKind `json:"items"`
}

// A valueKind notes a value's kind, and does not copy the value. It is 0 if there is none.
type valueKind jsontext.Kind

func (k *valueKind) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	*k = valueKind(decoder.PeekKind())
	return decoder.SkipValue()
}

func (h header) isList() bool {
	return h.Kind == "List" || strings.HasSuffix(h.Kind, "List") && h.Items != 0
}

// objects fills in what identifies d or, if it is a List, its items. list is the List that d came from, if any.
func (d *Document) objects(list header) Set {
	const notObject = "not a Kubernetes object: expected a mapping with apiVersion, kind and metadata"
	if d.JSON[0] != '{' {
		return Set{foreign: []Problem{d.Problem("", notObject)}}
	}
	var h header
	if err := json.Unmarshal(d.JSON, &h); err != nil {
		return failed(d.Explain(err))
	}
	// The API server leaves the type out of the items of a PodList and the like.
	if h.Kind == "" && h.APIVersion == "" && list.Kind != "" && list.Kind != "List" && h.Items == 0 {
		h.APIVersion, h.Kind = list.APIVersion, strings.TrimSuffix(list.Kind, "List")
		if err := d.setType(h.APIVersion, h.Kind); err != nil {
			return failed(d.Explain(err))
		}
	}
	switch {
	case h.Kind == "" && (h.Metadata == nil || h.APIVersion == "" && h.Spec == 0):
		return Set{foreign: []Problem{d.Problem("", notObject)}}
	case h.Kind == "":
		return failed(d.Problem("", "kind is missing"))
	case h.isList():
		return d.items(h)
	case h.APIVersion == "":
		return failed(d.Problem("", "apiVersion is missing from this %s", h.Kind))
	// With a stray character in its type, an object would pass as one that no rule is about.
	case !validKind.MatchString(h.Kind):
		return failed(d.Problem("kind", "kind %+q may hold only ASCII letters, digits and hyphens", h.Kind))
	case !validAPIVersion.MatchString(h.APIVersion):
		return failed(d.Problem("apiVersion", "apiVersion %+q is not of the form group/version", h.APIVersion))
	}
	if d.source.json {
		// kubectl sends 30.0 as 30, which an integer field accepts.
		d.JSON, _ = jsontext.AppendFormat(nil, d.JSON, jsontext.CanonicalizeRawFloats(true)) // It was read as valid.
	}
	// Only a support bundle has this token in a list.
	if list.Metadata != nil && list.Metadata.Continue == "null" {
		d.restoreEmpty()
	}
	if len(d.JSON) > MaxObjectBytes {
		return failed(d.Problem("", tooLarge, MaxObjectBytes>>20))
	}
	d.APIVersion, d.Kind = h.APIVersion, h.Kind
	if m := h.Metadata; m != nil {
		d.Namespace, d.Name, d.GenerateName = m.Namespace, m.Name, m.GenerateName
	}
	return Set{Documents: []*Document{d}}
}

const tooLarge = "the document is larger than the limit of %d MiB"

// A placed is where a value lies in the JSON around it.
type placed struct{ start, end int }

func (p *placed) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	value, err := decoder.ReadValue()
	p.end = int(decoder.InputOffset())
	p.start = p.end - len(value)
	return err
}

// items reads the objects in d, which is a List.
func (d *Document) items(list header) Set {
	var parsed struct {
		Items []placed `json:"items"`
	}
	if json.Unmarshal(d.JSON, &parsed) != nil {
		return failed(d.Problem("items", "the items of a %s must be a sequence", list.Kind))
	}
	var nodes *yaml.Node
	if !d.source.json {
		_, nodes = child(d.tree(), "items")
	}
	items, rest, offset := make([]*Document, len(parsed.Items)), d.source, 0
	for i, at := range parsed.Items {
		item := &Document{File: d.File, JSON: d.JSON[at.start:at.end], source: d.source, line: d.line}
		if d.source.json {
			rest, offset = rest.from(at.start-offset), at.start
			item.source.text, item.source.line, item.line = item.JSON, rest.line, rest.line
		} else if _, item.node = child(nodes, strconv.Itoa(i)); item.node != nil {
			item.line = d.source.line + item.node.Line - 1
		}
		items[i] = item
	}
	return Merge(parallel.Map(items, func(item *Document) Set { return item.objects(list).strict() })...)
}

func (d *Document) setType(apiVersion, kind string) (err error) {
	var members map[string]jsontext.Value
	if err := json.Unmarshal(d.JSON, &members); err != nil {
		return err
	}
	// Both are valid UTF-8, having been read from JSON.
	members["apiVersion"], _ = jsontext.AppendQuote(nil, apiVersion)
	members["kind"], _ = jsontext.AppendQuote(nil, kind)
	d.JSON, err = json.Marshal(members, json.Deterministic(true))
	return err
}
