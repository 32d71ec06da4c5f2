package manifest

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
)

// A span is a part of a file that holds one value.
type span struct {
	file string
	// line is the number of the first line.
	line int
	text []byte
	// json marks a value of a JSON stream, and item one "- " entry of a YAML sequence.
	json, item bool
	// err is why the file could not be split here.
	err *Problem
}

func (s span) problem(line int, format string, args ...any) *Problem {
	return &Problem{File: s.file, Line: line, Message: fmt.Sprintf(format, args...)}
}

func (s span) lineAt(offset int) int {
	return s.line + bytes.Count(s.text[:max(0, min(offset, len(s.text)))], []byte("\n"))
}

// from returns the rest of s, from an offset on.
func (s span) from(offset int) span {
	return span{file: s.file, line: s.lineAt(offset), text: s.text[offset:]}
}

// Text converts a file's bytes to UTF-8, as kubectl does.
func Text(data []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data)
	return text, err
}

// split cuts a file into its values as kubectl does, before any YAML is parsed. That is what confines a syntax error
// to its document.
func split(file string, data []byte) []span {
	text, err := Text(data)
	rest := span{file: file, line: 1, text: text}
	if err != nil {
		return []span{{err: rest.problem(0, "converting to UTF-8: %v", err)}}
	}
	if !utilyaml.IsJSONBuffer(text) {
		return rest.yamlDocuments()
	}
	var values []span
	// A repeated name is an error later, in the value that has it.
	for decoder := jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowDuplicateNames(true)); ; {
		value, err := decoder.ReadValue()
		if err == nil {
			rest = rest.from(len(rest.text) - len(text[decoder.InputOffset():]) - len(value))
			values = append(values, span{file: file, line: rest.line, text: rest.text[:len(value)], json: true})
			rest = rest.from(len(value))
			continue
		}
		if errors.Is(err, io.EOF) {
			return values
		}
		// YAML in flow style starts in the same way. kubectl tries that too, unless it has seen two JSON values.
		documents := rest.yamlDocuments()
		if _, problem := documents[0].value(); len(values) < 2 && (problem == nil || !quotedKey.Match(rest.text)) {
			return append(values, documents...)
		}
		return append(values, span{err: span{file: file, line: 1, text: text}.jsonProblem(err)})
	}
}

var quotedKey = regexp.MustCompile(`^\s*\{\s*"`)

func (s span) yamlDocuments() []span {
	unread := bytes.NewReader(s.text)
	buffered := bufio.NewReader(unread)
	var documents []span
	for reader := utilyaml.NewYAMLReader(buffered); ; {
		text, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return documents
		}
		document, end := span{file: s.file, line: s.line, text: text}, len(s.text)-unread.Len()-buffered.Buffered()
		if err != nil {
			document.err = s.problem(s.lineAt(end-1), `invalid YAML: only a comment may follow "---" on its line`)
		}
		documents, s = append(documents, document), s.from(end)
	}
}

var (
	itemsKey  = regexp.MustCompile(`(?m)^items:[ \t]*(?:#.*)?\n(?:[ \t]*(?:#.*)?\n)*( *-)\s`)
	blankLine = regexp.MustCompile(`^[ \t]*[#\n]`)
)

// listItems cuts a block-style List into its items, the text up to them, and the text after them. The dump of a large
// cluster is too big to parse whole. A cut in the wrong place, inside a quoted string or between an anchor and its
// alias, leaves a part that does not parse.
func (s span) listItems() (head []byte, items []span, tail []byte) {
	if s.json || !bytes.Contains(s.text, []byte("items:")) {
		return nil, nil, nil
	}
	match := itemsKey.FindSubmatchIndex(s.text)
	if match == nil {
		return nil, nil, nil
	}
	head, dash, rest := s.text[:match[2]], s.text[match[2]:match[3]], s.from(match[2])
	indent, number, offset, start := bytes.Repeat([]byte(" "), len(dash)), rest.line, 0, 0
	for line := range bytes.Lines(rest.text) {
		if after, ok := bytes.CutPrefix(line, dash); ok && strings.IndexByte(" \t\n", after[0]) >= 0 {
			items, start = append(items, span{file: s.file, line: number, item: true}), offset
		} else if !bytes.HasPrefix(line, indent) && !blankLine.Match(line) {
			break
		}
		offset, number = offset+len(line), number+1
		items[len(items)-1].text = rest.text[start:offset]
	}
	return head, items, rest.text[offset:]
}
