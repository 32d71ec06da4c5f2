// Package report writes the outcome of a check or an audit for people and for machines.
package report

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"
)

// JSON writes any report, indented.
func JSON[T any](w io.Writer, report T) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(report)
}

// Plain escapes what would let an object's text start a line of its own, or drive the terminal.
func Plain(text string) string {
	unprintable := func(r rune) bool { return !unicode.IsGraphic(r) }
	if !strings.ContainsFunc(text, unprintable) {
		return text
	}
	var out strings.Builder
	for _, r := range text {
		if unprintable(r) {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// Name writes an object's name as "Kind namespace/name".
func Name(kind, namespace, name string) string {
	if namespace == "" {
		return Plain(kind + " " + name)
	}
	return Plain(kind + " " + namespace + "/" + name)
}

// Count writes a number with its noun.
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
