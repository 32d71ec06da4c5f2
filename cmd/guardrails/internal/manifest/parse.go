package manifest

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/parallel"
)

// Parse reads the objects in data. file is used only to say where things are.
func Parse(file string, data []byte) Set { return parse(file, data).strict() }

// Values reads the documents of a file that need not be Kubernetes objects, such as Helm values. Only File, JSON and
// the lines are set.
func Values(file string, data []byte) ([]*Document, error) {
	text, err := Text(data)
	if err != nil {
		return nil, fileProblem(file, err)
	}
	var all []*Document
	for _, s := range (span{file, 1, text}).documents() {
		values, problem := s.values()
		if problem != nil {
			return nil, *problem
		}
		all = append(all, values...)
	}
	return all, nil
}

func (s Set) strict() Set {
	s.Problems, s.foreign = append(s.Problems, s.foreign...), nil
	slices.SortStableFunc(s.Problems, func(a, b Problem) int { return cmp.Compare(a.Line, b.Line) })
	return s
}

func parse(file string, data []byte) Set {
	text, err := Text(data)
	if err != nil {
		return failed(fileProblem(file, err))
	}
	return merge(parallel.Map(span{file, 1, text}.documents(), span.parse)...)
}

func (s span) parse() Set {
	byItem, isList := s.parseList()
	if isList && len(byItem.Problems) == 0 {
		return byItem
	}
	values, problem := s.values()
	if isList && problem != nil {
		return byItem
	}
	var sets []Set
	for _, value := range values {
		sets = append(sets, value.objects(header{}))
	}
	if problem != nil {
		sets = append(sets, failed(*problem))
	}
	return merge(sets...)
}

func (s span) parseList() (Set, bool) {
	before, items, after, ok := s.listItems()
	if !ok {
		return Set{}, false
	}
	// On its own, the head shows that its "items:" is a key and not text in a quoted string.
	if _, problem := before.yamlValues(); problem != nil {
		return Set{}, false
	}
	envelope, problem := span{s.file, s.line, slices.Concat(before.text, after.text)}.yamlValues()
	if problem != nil || len(envelope) != 1 {
		return Set{}, false
	}
	var list header
	if json.Unmarshal(envelope[0].JSON, &list) != nil || !list.isList() || list.Items.Kind() != 'n' {
		return Set{}, false
	}
	return merge(parallel.Map(items, func(item span) Set {
		sequences, problem := item.yamlValues()
		if problem != nil {
			return failed(*problem)
		}
		var sets []Set
		for _, sequence := range sequences {
			sets = append(sets, sequence.itemsOf(list))
		}
		return merge(sets...)
	})...), true
}

var (
	jsonStart     = regexp.MustCompile(`^(?:---\s)?\s*[{\[]`)
	quotedKeyNext = regexp.MustCompile(`^(?:---\s)?[\s\[]*\{\s*"`)
)

// values returns the values that precede a problem along with it.
func (s span) values() ([]*Document, *Problem) {
	if !jsonStart.Match(s.text) {
		return s.yamlValues()
	}
	values, jsonProblem := s.jsonValues()
	if jsonProblem == nil {
		return values, nil
	}
	// YAML in flow style starts in the same way.
	flow, yamlProblem := s.yamlValues()
	if yamlProblem != nil && quotedKeyNext.Match(s.text) {
		return values, jsonProblem
	}
	return flow, yamlProblem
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
	} `json:"metadata"`
	Items jsontext.Value `json:"items"`
}

func (h header) isList() bool {
	return h.Kind == "List" || strings.HasSuffix(h.Kind, "List") && h.Items != nil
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
	if h.Kind == "" && h.APIVersion == "" && list.Kind != "" && list.Kind != "List" {
		// The API server leaves the type out of the items of a PodList and the like.
		h.APIVersion, h.Kind = list.APIVersion, strings.TrimSuffix(list.Kind, "List")
		d.setType(h.APIVersion, h.Kind)
	}
	switch {
	case h.Kind == "" && h.Metadata == nil:
		return Set{foreign: []Problem{d.Problem("", notObject)}}
	case h.Kind == "":
		return failed(d.Problem("", "kind is missing"))
	case h.isList():
		return d.find("items").itemsOf(h)
	case h.APIVersion == "":
		return failed(d.Problem("", "apiVersion is missing from this %s", h.Kind))
	// With a stray character in its type, an object would pass as one that no rule is about.
	case !validKind.MatchString(h.Kind):
		return failed(d.Problem("kind", "kind %+q may hold only ASCII letters, digits and hyphens", h.Kind))
	case !validAPIVersion.MatchString(h.APIVersion):
		return failed(d.Problem("apiVersion", "apiVersion %+q is not of the form group/version", h.APIVersion))
	case len(d.JSON) > MaxObjectBytes:
		return failed(d.Problem("", tooLarge, MaxObjectBytes>>20))
	}
	d.APIVersion, d.Kind = h.APIVersion, h.Kind
	if m := h.Metadata; m != nil {
		d.Namespace, d.Name, d.GenerateName = m.Namespace, m.Name, m.GenerateName
	}
	return Set{Documents: []*Document{d}}
}

const tooLarge = "the document is larger than the limit of %d MiB"

// itemsOf reads d, which may be nil, as the items of list.
func (d *Document) itemsOf(list header) Set {
	if d == nil || d.JSON[0] == 'n' {
		return Set{}
	}
	if d.JSON[0] != '[' {
		return failed(d.Problem("", "the items of a %s must be a sequence", list.Kind))
	}
	var items []*Document
	for _, item := range d.children() {
		items = append(items, item)
	}
	return merge(parallel.Map(items, func(item *Document) Set { return item.objects(list).strict() })...)
}

func (d *Document) setType(apiVersion, kind string) {
	typed := appendString([]byte(`{"apiVersion":`), apiVersion)
	typed = appendString(append(typed, `,"kind":`...), kind)
	lines := []int32{d.lines[0], d.lines[0], d.lines[0]}
	for key, member := range d.children() {
		if key != "apiVersion" && key != "kind" {
			typed = append(append(appendString(append(typed, ','), key), ':'), member.JSON...)
			lines = append(lines, member.lines...)
		}
	}
	d.JSON, d.lines = append(typed, '}'), lines
}
