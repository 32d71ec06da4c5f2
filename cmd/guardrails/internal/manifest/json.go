package manifest

import (
	"bytes"
	"errors"
	"io"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

// jsonValues reads a stream of JSON values, such as jq prints.
func (s span) jsonValues() ([]*Document, *Problem) {
	if hasToken(s.text, "---") {
		s.text = s.text[len("---"):]
	}
	c := jsonConverter{source: s, decoder: jsontext.NewDecoder(bytes.NewBuffer(s.text)), line: s.line}
	var values []*Document
	for {
		c.out, c.lines = nil, nil
		err := c.value(0)
		if errors.Is(err, io.EOF) {
			return values, nil
		}
		if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
			return values, s.problem(s.lineAt(int(syntax.ByteOffset)), "invalid JSON: %v", syntax.Err)
		}
		if err != nil {
			return values, s.problem(c.line, "%v", err)
		}
		values = append(values, &Document{File: s.file, JSON: c.out, lines: c.lines})
	}
}

// A jsonConverter compacts JSON and notes the lines.
type jsonConverter struct {
	source       span
	decoder      *jsontext.Decoder
	offset, line int
	out          []byte
	lines        []int32
}

// currentLine is the line of the last token read.
func (c *jsonConverter) currentLine() int32 {
	offset := int(c.decoder.InputOffset())
	c.line += bytes.Count(c.source.text[c.offset:offset], []byte("\n"))
	c.offset = offset
	return int32(c.line)
}

// value copies one value. keyLine is 0 unless it is a member of an object.
func (c *jsonConverter) value(keyLine int32) error {
	kind := c.decoder.PeekKind()
	var scalar jsontext.Value
	var err error
	if kind == '{' || kind == '[' {
		_, err = c.decoder.ReadToken()
	} else {
		scalar, err = c.decoder.ReadValue()
	}
	if err != nil {
		return err
	}
	if keyLine == 0 {
		keyLine = c.currentLine()
	}
	c.lines = append(c.lines, keyLine)
	switch {
	case kind == '{':
		return c.container('{', '}')
	case kind == '[':
		return c.container('[', ']')
	case kind == '0' && bytes.ContainsAny(scalar, ".eE"):
		// kubectl sends 30.0 as 30, which an integer field accepts.
		number, _ := strconv.ParseFloat(string(scalar), 64) // An overflow is infinite, which appendFloat refuses.
		c.out, err = appendFloat(c.out, number)
		return err
	}
	c.out = append(c.out, scalar...)
	return nil
}

func (c *jsonConverter) container(opening, closing byte) error {
	if c.decoder.StackDepth() > MaxDepth {
		return errTooDeep
	}
	c.out = append(c.out, opening)
	for first := true; c.decoder.PeekKind() != jsontext.Kind(closing); first = false {
		if !first {
			c.out = append(c.out, ',')
		}
		var keyLine int32
		if opening == '{' {
			key, err := c.decoder.ReadValue()
			if err != nil {
				return err
			}
			c.out, keyLine = append(append(c.out, key...), ':'), c.currentLine()
		}
		if err := c.value(keyLine); err != nil {
			return err
		}
	}
	c.out = append(c.out, closing)
	_, err := c.decoder.ReadToken()
	return err
}
