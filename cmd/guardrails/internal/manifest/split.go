package manifest

import (
	"bytes"
	"fmt"
)

// A span is a run of whole lines of a file.
type span struct {
	file string
	// line is the number of the first line.
	line int
	text []byte
}

func (s span) problem(line int, format string, args ...any) *Problem {
	return &Problem{File: s.file, Line: line, Message: fmt.Sprintf(format, args...)}
}

func (s span) lineAt(offset int) int {
	return s.line + bytes.Count(s.text[:min(offset, len(s.text))], []byte("\n"))
}

// cut ends a span before each line for which starts is true.
func (s span) cut(starts func(line []byte) bool) []span {
	var parts []span
	begin, beginLine, offset, number := 0, s.line, 0, s.line
	for line := range bytes.Lines(s.text) {
		if starts(line) && offset > begin {
			parts = append(parts, span{s.file, beginLine, s.text[begin:offset]})
			begin, beginLine = offset, number
		}
		offset += len(line)
		number++
	}
	return append(parts, span{s.file, beginLine, s.text[begin:]})
}

// documents splits at "---" before any parsing, as kubectl does, which is what confines a syntax error to its document.
func (s span) documents() []span {
	var documents []span
	for _, part := range s.cut(func(line []byte) bool { return hasToken(line, "---") }) {
		if !part.empty() {
			documents = append(documents, part)
		}
	}
	return documents
}

// empty reports whether there are only markers, directives and comments.
func (s span) empty() bool {
	for line := range bytes.Lines(s.text) {
		if hasToken(line, "---") || hasToken(line, "...") {
			line = line[3:]
		}
		if !blank(line) && !hasToken(line, "%YAML") {
			return false
		}
	}
	return true
}

// listItems splits a block-style List into its items and what comes before and after them. A syntax tree takes some
// forty times the memory of its source, so the dump of a large cluster has to be parsed an item at a time. A cut in
// the wrong place, inside a quoted string or between an anchor and its alias, leaves a part that does not parse.
func (s span) listItems() (before span, items []span, after span, ok bool) {
	if !bytes.HasPrefix(s.text, []byte("items:")) && !bytes.Contains(s.text, []byte("\nitems:")) {
		return before, nil, after, false
	}
	const (
		inHead = iota
		atKey
		inItems
		inTail
	)
	phase, dash := inHead, ""
	parts := s.cut(func(line []byte) bool {
		switch {
		case phase == inTail || blank(line):
			return false
		case phase == inHead:
			if hasToken(line, "items:") && blank(line[len("items:"):]) {
				phase = atKey
			}
			return false
		case phase == atKey:
			dash = string(line[:len(line)-len(bytes.TrimLeft(line, " "))]) + "-"
			if ok = hasToken(line, dash); ok {
				phase = inItems
			} else {
				phase = inTail
			}
			return ok
		case hasToken(line, dash):
			return true
		case line[0] != ' ' && line[0] != '\t':
			phase = inTail
			return true
		}
		return false
	})
	if !ok {
		return before, nil, after, false
	}
	before, items = parts[0], parts[1:]
	if phase == inTail {
		items, after = items[:len(items)-1], items[len(items)-1]
	}
	return before, items, after, true
}

// hasToken reports whether line starts with token and then white space or nothing.
func hasToken(line []byte, token string) bool {
	if len(line) < len(token) || string(line[:len(token)]) != token {
		return false
	}
	rest := line[len(token):]
	return len(rest) == 0 || rest[0] == ' ' || rest[0] == '\t' || rest[0] == '\n'
}

func blank(line []byte) bool {
	for _, c := range line {
		if c != ' ' && c != '\t' {
			return c == '\n' || c == '#'
		}
	}
	return true
}
