package manifest

import (
	"bytes"
	"errors"
	"regexp"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

func (s span) jsonProblem(err error) *Problem {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return s.problem(s.lineAt(int(syntax.ByteOffset)), "invalid JSON: %v", syntax.Err)
	}
	return s.problem(s.line, "invalid JSON: %v", err)
}

// causes explain the library's errors that have no line, or that do not name their cause. One applies if the error
// contains its words and the text has its sign, which gives the line.
var causes = []struct {
	words   string
	sign    *regexp.Regexp
	message string
}{
	{"", regexp.MustCompile(`^(\x1f\x{FFFD}|PK\x03\x04)`), "this is a compressed file; unpack it first"},
	{"", regexp.MustCompile(`\x00`), "kubectl reads only UTF-8, and UTF-16 with a byte order mark; save the file as UTF-8"},
	{"", regexp.MustCompile(`(?m)^[^#"'\n]*:\x{A0}`), "invalid YAML: the colon is followed by a no-break space (U+00A0); replace it with a plain one"},
	{"", regexp.MustCompile(`(?m)^\x{FEFF}`), "a byte order mark is inside the file, as when files are joined; remove it"},
	{"exceeded max depth", regexp.MustCompile(`[\[{]{9}|$`), errTooDeep.Error()},
	{"excessive aliasing", regexp.MustCompile(`\*`), errAliases.Error()},
	{"map key", regexp.MustCompile(`\{\{`), "a key must be a plain value, not a mapping or a sequence"},
	{"unsupported value", regexp.MustCompile(`(?i)\.(nan|inf)\b`), "a number must be finite; put the value in quotes if it is text"},
}

var (
	libraryError     = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)$`)
	controlCharacter = regexp.MustCompile(`[^\P{Cc}\t\n\r\x{85}]`)
	unknownAnchor    = regexp.MustCompile(`^unknown anchor '(.*)' referenced`)
	// For these, the library counts lines from 0.
	structural = regexp.MustCompile(`^did not find expected (key|node content|'-' indicator|',' or|<document start>)`)
)

// yamlProblem gives the library's error a line of the file, by default the one given, and its likely cause.
func (s span) yamlProblem(line int, err error) *Problem {
	parts := libraryError.FindStringSubmatch(err.Error())
	message := parts[2]
	for _, cause := range causes {
		if at := cause.sign.FindIndex(s.text); at != nil && strings.Contains(message, cause.words) {
			return s.problem(s.lineAt(at[0]), "%s%s", cause.message, s.hint(s.lineAt(at[0])))
		}
	}
	if at := controlCharacter.FindIndex(s.text); at != nil {
		return s.problem(s.lineAt(at[0]), "YAML does not allow the control character %U; remove it", bytes.Runes(s.text[at[0]:at[1]])[0])
	}
	if anchor := unknownAnchor.FindStringSubmatch(message); anchor != nil {
		return s.problem(s.lineAt(bytes.Index(s.text, []byte("*"+anchor[1]))), "invalid YAML: %s; an anchor must come earlier in the same document", message)
	}
	if number, err := strconv.Atoi(parts[1]); err == nil {
		if !structural.MatchString(message) {
			number--
		}
		line = min(s.line+number, s.lineAt(len(s.text)-1))
	}
	return s.problem(line, "invalid YAML: %s%s", message, s.hint(line))
}

// hint names a likely cause of an error on a line.
func (s span) hint(number int) string {
	var line []byte
	if lines := bytes.Split(s.text, []byte("\n")); number-s.line < len(lines) {
		line = lines[number-s.line]
	}
	content := bytes.TrimLeft(line, " \t"+noBreakSpace)
	indent := line[:len(line)-len(content)]
	switch {
	case bytes.Contains(indent, []byte("\t")):
		return "; indent with spaces, not tabs"
	case bytes.Contains(indent, []byte(noBreakSpace)):
		return "; the line is indented with no-break spaces (U+00A0), so replace them with plain ones"
	case bytes.Contains(s.text, []byte("\n<<<<<<< ")) || bytes.HasPrefix(s.text, []byte("<<<<<<< ")):
		return "; the file has an unresolved merge conflict"
	case bytes.HasPrefix(content, []byte("```")):
		return "; remove the Markdown code fence"
	case bytes.Contains(line, []byte("{{")):
		return "; if this is a template, render it first, as in: helm template . | guardrails check -"
	}
	return ""
}
