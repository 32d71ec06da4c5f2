package manifest

import (
	"bytes"
	"regexp"
	"sort"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

const noBreakSpace = "\u00a0"

var (
	parserMessage = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)$`)
	unknownAnchor = regexp.MustCompile(`^unknown anchor '(.*)' referenced`)
	// For these, the YAML library counts lines from 0 and gives the start of the enclosing block.
	structural = regexp.MustCompile(`^did not find expected (key|node content|'-' indicator|',' or|<document start>)`)
)

// syntaxProblem gives the YAML library's error a line of the file and, where it is a usual one, the cause.
func (s span) syntaxProblem(err error) *Problem {
	if problem := s.characterProblem(); problem != nil {
		return problem
	}
	parts := parserMessage.FindStringSubmatch(err.Error())
	number, _ := strconv.Atoi(parts[1])
	line, message := s.line+max(number-1, 0), parts[2]
	switch anchor := unknownAnchor.FindStringSubmatch(message); {
	case strings.HasPrefix(message, "exceeded max depth"):
		return s.problem(line, "%v", errTooDeep)
	case anchor != nil:
		line = s.lineAt(max(bytes.Index(s.text, []byte("*"+anchor[1])), 0))
		return s.problem(line, "invalid YAML: %s; an anchor must come earlier in the same document", message)
	case structural.MatchString(message):
		if found := s.firstFailingLine(s.line+number, err); found <= s.lineAt(len(s.text)-1) {
			line = found
		}
	case strings.HasPrefix(message, "found a tab character"):
		line = s.firstFailingLine(line, err)
	}
	line = min(line, s.lineAt(len(s.text)-1))
	return s.problem(line, "invalid YAML: %s%s", message, s.hint(line))
}

// firstFailingLine finds the line, from first on, at which the text starts to fail with err.
func (s span) firstFailingLine(first int, err error) int {
	var ends []int
	end := 0
	for line := range bytes.Lines(s.text) {
		end += len(line)
		ends = append(ends, end)
	}
	ends = ends[min(first-s.line, len(ends)):]
	return first + sort.Search(len(ends), func(i int) bool {
		var root yaml.Node
		got := yaml.Unmarshal(s.text[:ends[i]], &root)
		return got != nil && got.Error() == err.Error()
	})
}

func (s span) conversionProblem(line int, err error) *Problem {
	return s.problem(line, "%v%s", err, s.hint(line))
}

func (s span) characterProblem() *Problem {
	for offset := 0; offset < len(s.text); {
		r, size := utf8.DecodeRune(s.text[offset:])
		switch {
		case r == utf8.RuneError && size == 1:
			return s.problem(s.lineAt(offset), "byte 0x%02X is not UTF-8; save the file as UTF-8", s.text[offset])
		case unicode.IsControl(r) && !unicode.IsSpace(r):
			return s.problem(s.lineAt(offset), "YAML does not allow the control character %U; remove it", r)
		}
		offset += size
	}
	if at := bytes.Index(s.text, []byte(":"+noBreakSpace)); at >= 0 {
		return s.problem(s.lineAt(at), "invalid YAML: the colon is followed by a no-break space (U+00A0); replace it with a plain one")
	}
	return nil
}

// hint names a likely cause of an error on a line.
func (s span) hint(number int) string {
	var line []byte
	at := s.line
	for text := range bytes.Lines(s.text) {
		if at == number {
			line = text
			break
		}
		at++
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
