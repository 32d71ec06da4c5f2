package policy

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apiserver/pkg/admission"
	strictjson "sigs.k8s.io/json"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/manifest"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/config"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
)

// maxFileSize bounds a cases file and each file that it names.
const maxFileSize = 4 << 20

// Allow is the verdict on a request that no policy objects to.
const Allow rules.Mode = "allow"

// Suite is one cases file.
type Suite struct {
	// Files hold policies, bindings, parameters and namespaces, or own rules and the objects that they read. Paths are relative to the cases file.
	Files []string `json:"files"`
	// Values names a values file of the chart, whose policies are tested too.
	Values    string                     `json:"values"`
	Manifests map[string]json.RawMessage `json:"manifests"`
	Cases     []Case                     `json:"cases"`

	Path string `json:"-"`
	Set  Set    `json:"-"`
	// HasCustomRules says that Values has own rules.
	HasCustomRules bool `json:"-"`
}

// Case is one request and what should become of it.
type Case struct {
	Name string `json:"name"`
	// Base is a key of the suite's manifests.
	Base      string              `json:"base"`
	Operation admission.Operation `json:"operation"`
	// Old turns the base into the stored object; Edits turn that into the requested one.
	Old         Edits      `json:"old"`
	Edits       Edits      `json:"edits"`
	Resource    string     `json:"resource"`
	Subresource string     `json:"subresource"`
	User        string     `json:"user"`
	Groups      []string   `json:"groups"`
	Verdict     rules.Mode `json:"verdict"`
	Message     string     `json:"message"`

	Request Request `json:"-"`
}

// Edits are JSON Patch operations, except that add creates missing parents.
type Edits []Edit

// Edit is an add, replace or remove.
type Edit struct {
	Op    string          `json:"op"`
	Path  string          `json:"path"`
	Value json.RawMessage `json:"value,omitempty"`
}

// Apply returns an edited copy of the object.
func (edits Edits) Apply(object *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	data, err := object.MarshalJSON()
	if err != nil {
		return nil, err
	}
	for i, edit := range edits {
		if data, err = edit.apply(data); err != nil {
			return nil, fmt.Errorf("edit %d (%s %s): %w", i+1, edit.Op, edit.Path, err)
		}
	}
	return decodeObject(data)
}

func (e Edit) apply(document []byte) ([]byte, error) {
	switch {
	case !slices.Contains([]string{"add", "replace", "remove"}, e.Op):
		return nil, errors.New("op must be add, replace or remove")
	case !strings.HasPrefix(e.Path, "/"):
		return nil, errors.New("path must start with /")
	case (e.Op == "remove") != (e.Value == nil):
		return nil, errors.New("add and replace need a value, and remove takes none")
	case hugeIndex.MatchString(e.Path):
		return nil, errors.New("a list index may have at most four digits")
	}
	data, err := json.Marshal([]Edit{e})
	if err != nil {
		return nil, err
	}
	patch, err := jsonpatch.DecodePatch(data)
	if err != nil {
		return nil, err
	}
	options := jsonpatch.NewApplyOptions()
	options.EnsurePathExistsOnAdd = true
	return patch.ApplyWithOptions(document, options)
}

// hugeIndex would make the patch library pad a new list up to it.
var hugeIndex = regexp.MustCompile(`/[0-9]{5,}(/|$)`)

// LoadSuite reads a cases file and all that it names, and builds each case's request.
func LoadSuite(path string) (*Suite, error) {
	suite := &Suite{Path: path, Set: Set{Complete: true}}
	err := suite.load()
	if problem, ok := errors.AsType[manifest.Problem](err); ok {
		return nil, problem // It names its file.
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return suite, nil
}

func (s *Suite) load() error {
	data, err := singleDocument(s.Path)
	if err != nil {
		return err
	}
	unknown, err := strictjson.UnmarshalStrict(data, s)
	if err := errors.Join(append(unknown, err)...); err != nil {
		return err
	}
	if err := s.loadPolicies(); err != nil {
		return err
	}
	if len(s.Cases) == 0 {
		return errors.New("cases: there are none")
	}
	for i := range s.Cases {
		c := &s.Cases[i]
		if c.Name == "" || slices.ContainsFunc(s.Cases[:i], func(other Case) bool { return other.Name == c.Name }) {
			return fmt.Errorf("cases[%d]: needs a name of its own", i)
		}
		if err := errors.Join(c.checkVerdict(), c.buildRequest(s.Manifests)); err != nil {
			return fmt.Errorf("case %q: %w", c.Name, err)
		}
	}
	return nil
}

// singleDocument reads a file as JSON. A second document is an error, or its cases would silently not run.
func singleDocument(path string) ([]byte, error) {
	data, err := readFile(path)
	if err != nil {
		return nil, err
	}
	switch documents, err := readStrictly(path, data); {
	case err != nil || len(documents) == 0:
		return []byte("{}"), err
	case len(documents) > 1:
		return nil, documents[1].Problem("", "only one YAML document is allowed")
	default:
		return documents[0].JSON, nil
	}
}

func (s *Suite) loadPolicies() error {
	for _, name := range s.Files {
		data, err := readFile(s.Resolve(name))
		if err == nil {
			err = s.Set.AddYAML(s.Resolve(name), data)
		}
		if err != nil {
			return fmt.Errorf("files: %s: %w", name, err)
		}
	}
	if s.Values != "" {
		shipped, err := s.shipped()
		if err != nil {
			return fmt.Errorf("values: %s: %w", s.Values, err)
		}
		s.Set.Merge(shipped)
	}
	if len(s.Set.Policies) == 0 && !slices.ContainsFunc(s.Set.Params, func(u *unstructured.Unstructured) bool { return u.GetKind() == config.KindRule }) {
		return errors.New("there is no policy to test, and no GuardrailRule; name one in files or values")
	}
	return nil
}

// Resolve returns the path of a file that the suite names.
func (s *Suite) Resolve(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(filepath.Dir(s.Path), name)
}

func (s *Suite) shipped() (Set, error) {
	data, err := singleDocument(s.Resolve(s.Values))
	if err != nil {
		return Set{}, err
	}
	var values Values
	if err := json.Unmarshal(data, &values); err != nil {
		return Set{}, err
	}
	var document config.Document
	s.HasCustomRules = json.Unmarshal(values.Config, &document) == nil && len(document.CustomRules) > 0
	return Shipped(values)
}

func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if len(data) > maxFileSize {
		return nil, fmt.Errorf("the file is larger than %d MiB", maxFileSize>>20)
	}
	return data, err
}

func (c *Case) checkVerdict() error {
	switch {
	case !slices.Contains(verdicts, c.Verdict):
		return fmt.Errorf("verdict: %q is not one of deny, warn, audit, not-evaluated, allow", c.Verdict)
	case c.Verdict == Allow && c.Message != "":
		return errors.New("message: an allowed request has none")
	case c.Verdict != Allow && c.Message == "":
		return errors.New("message: is required, because an error in an expression fails a request too")
	}
	return nil
}

func (c *Case) buildRequest(manifests map[string]json.RawMessage) error {
	text, ok := manifests[c.Base]
	if !ok {
		return fmt.Errorf("base: %q is not one of the manifests %q", c.Base, slices.Sorted(maps.Keys(manifests)))
	}
	base, err := decodeObject(text)
	if err != nil {
		return fmt.Errorf("manifests.%s: %w", c.Base, err)
	}
	stored, err := c.Old.Apply(base)
	if err != nil {
		return fmt.Errorf("old: %w", err)
	}
	requested, err := c.Edits.Apply(stored)
	if err != nil {
		return fmt.Errorf("edits: %w", err)
	}

	c.Operation = cmp.Or(c.Operation, admission.Create)
	c.Request = Request{Operation: c.Operation, Resource: c.Resource, Subresource: c.Subresource, User: c.User, Groups: c.Groups}
	switch {
	case c.Operation == admission.Create && len(c.Old) > 0:
		return errors.New("old: a CREATE has no old object; set operation: UPDATE")
	case c.Operation == admission.Delete && len(c.Edits) > 0:
		return errors.New("edits: a DELETE has no new object; use old")
	case c.Operation == admission.Create:
		c.Request.Object = requested
	case c.Operation == admission.Update:
		c.Request.Object, c.Request.OldObject = requested, stored
	case c.Operation == admission.Delete:
		c.Request.OldObject = stored
	default:
		return fmt.Errorf("operation: %q is not one of CREATE, UPDATE, DELETE", c.Operation)
	}
	return nil
}
