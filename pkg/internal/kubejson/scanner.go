package kubejson

import (
	"encoding/binary"
	"math/bits"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	maxDepth  = 100
	chunkSize = 2048
)

// scanner reads JSON in place. Its methods return false to give up, without a reason.
type scanner struct {
	data      []byte
	at, depth int
	// If pack is set, short strings share the memory of chunk.
	pack  bool
	chunk strings.Builder
}

// firstSpecial returns the index of the first byte, from an index on, that does not stand for itself
// in a string: a quote, a backslash, a control character or part of a longer rune. It tests eight at a time.
func firstSpecial(data []byte, i int) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for ; i+8 <= len(data); i += 8 {
		word := binary.LittleEndian.Uint64(data[i:])
		// A byte's high bit ends up set if it was set, or if subtracting from the byte has to borrow.
		if found := (word | (word - ones*' ') | ((word ^ ones*'"') - ones) | ((word ^ ones*'\\') - ones)) & highs; found != 0 {
			return i + bits.TrailingZeros64(found)/8
		}
	}
	for i < len(data) && data[i] >= ' ' && data[i] < utf8.RuneSelf && data[i] != '"' && data[i] != '\\' {
		i++
	}
	return i
}

// peek returns the next byte after white space, or 0 at the end.
func (s *scanner) peek() byte {
	for ; s.at < len(s.data); s.at++ {
		if c := s.data[s.at]; c > ' ' || c != ' ' && c != '\n' && c != '\r' && c != '\t' {
			return c
		}
	}
	return 0
}

func (s *scanner) atEnd() bool { return s.peek() == 0 && s.at == len(s.data) }

func (s *scanner) take(c byte) bool {
	if s.peek() != c {
		return false
	}
	s.at++
	return true
}

func (s *scanner) literal(word string) bool {
	if s.peek() != word[0] || len(s.data)-s.at < len(word) || string(s.data[s.at:s.at+len(word)]) != word {
		return false
	}
	s.at += len(word)
	return true
}

// quoted returns a valid string with its quotes, and whether it is all plain.
func (s *scanner) quoted() (raw []byte, isPlain, ok bool) {
	if s.peek() != '"' {
		return nil, false, false
	}
	data, start := s.data, s.at
	isPlain = true
	for i := firstSpecial(data, start+1); i < len(data); i = firstSpecial(data, i+1) {
		switch c := data[i]; {
		case c == '"':
			s.at = i + 1
			return data[start:s.at], isPlain, true
		case c == '\\':
			if i++; !validEscape(data[i:]) {
				return nil, false, false
			}
		case c < ' ':
			return nil, false, false
		}
		isPlain = false
	}
	return nil, false, false
}

func validEscape(rest []byte) bool {
	if len(rest) > 4 && rest[0] == 'u' {
		return strings.Trim(string(rest[1:5]), "0123456789abcdefABCDEF") == ""
	}
	return len(rest) > 0 && (rest[0] == '"' || strings.IndexByte(`\/bfnrt`, rest[0]) >= 0)
}

func (s *scanner) text() (string, bool) {
	raw, isPlain, ok := s.quoted()
	if isPlain {
		return s.keep(raw[1 : len(raw)-1]), true
	} else if !ok {
		return "", false
	}
	return s.unescape(raw)
}

// unescape deals with escaped quotes itself, because JSON in an annotation is full of them.
func (s *scanner) unescape(raw []byte) (string, bool) {
	unquoted := make([]byte, 0, 1024)
	for i := 1; i < len(raw)-1; i++ {
		if raw[i] == '\\' && raw[i+1] == '"' {
			i++
		} else if raw[i] == '\\' || raw[i] >= utf8.RuneSelf {
			unquoted, err := jsontext.AppendUnquote(nil, raw)
			return string(unquoted), err == nil
		}
		unquoted = append(unquoted, raw[i])
	}
	return s.keep(unquoted), true
}

func (s *scanner) keep(text []byte) string {
	if !s.pack || len(text) > chunkSize/2 {
		return string(text)
	}
	if s.chunk.Cap()-s.chunk.Len() < len(text) {
		s.chunk.Reset()
		s.chunk.Grow(chunkSize)
	}
	s.chunk.Write(text)
	return s.chunk.String()[s.chunk.Len()-len(text):]
}

// integer gives up on a fraction or an exponent only at the next token, which they are not.
func (s *scanner) integer() (n int64, ok bool) {
	negative := s.take('-')
	start := s.at
	for ; s.at < len(s.data) && s.data[s.at]-'0' <= 9; s.at++ {
		n = n*10 + int64(s.data[s.at]-'0')
	}
	if negative {
		n = -n
	}
	digits := s.at - start
	return n, digits == 1 || digits > 1 && digits <= 18 && s.data[start] != '0'
}

// sequence reads an object's or an array's punctuation, and calls item for what is between.
func (s *scanner) sequence(open, closing byte, item func() bool) bool {
	if s.depth++; s.depth > maxDepth || !s.take(open) {
		return false
	}
	for more := s.peek() != closing; more; more = s.take(',') {
		if !item() {
			return false
		}
	}
	s.depth--
	return s.take(closing)
}

// name reads a plain name and its colon.
func (s *scanner) name() ([]byte, bool) {
	raw, isPlain, _ := s.quoted()
	if !isPlain {
		return nil, false
	}
	return raw[1 : len(raw)-1], s.take(':')
}

func (s *scanner) skip() bool {
	switch s.peek() {
	case '"':
		_, _, ok := s.quoted()
		return ok
	case '{':
		return s.sequence('{', '}', func() bool {
			_, _, ok := s.quoted()
			return ok && s.take(':') && s.skip()
		})
	case '[':
		return s.sequence('[', ']', s.skip)
	case 't', 'f', 'n':
		return s.literal("true") || s.literal("false") || s.literal("null")
	}
	_, ok := s.integer()
	return ok
}
