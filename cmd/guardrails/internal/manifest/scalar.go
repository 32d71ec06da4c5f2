package manifest

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"
)

// kubectl reads YAML 1.1, in which "no" is false and 0644 is octal. The parser that keeps line numbers reads YAML 1.2,
// so scalars get their types here. FuzzParse compares the outcome with kubectl's own library.

const quoted = yaml.SingleQuotedStyle | yaml.DoubleQuotedStyle | yaml.LiteralStyle | yaml.FoldedStyle

var decimal = regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$`)

// mayBeTyped is false for the many scalars that are plainly strings.
func mayBeTyped(n *yaml.Node) bool {
	if n.Style&quoted != 0 {
		return false
	}
	return len(n.Value) <= len("false") || strings.IndexByte("+-.0123456789", n.Value[0]) >= 0
}

// resolve returns nil, or a bool, int64, uint64, float64 or string.
func resolve(n *yaml.Node) (any, error) {
	if n.Style&yaml.TaggedStyle == 0 {
		if n.Style&quoted != 0 {
			return n.Value, nil
		}
		return resolvePlain(n.Value), nil
	}
	value, fits := resolvePlain(n.Value), false
	switch n.Tag {
	case "!!binary":
		decoded, err := base64.StdEncoding.DecodeString(n.Value)
		value, fits = string(decoded), err == nil
	case "!!null":
		fits = value == nil
	case "!!bool":
		_, fits = value.(bool)
	case "!!int", "!!float":
		switch number := value.(type) {
		case int64:
			if fits = true; n.Tag == "!!float" {
				value = float64(number)
			}
		case uint64:
			fits = n.Tag == "!!int"
		case float64:
			fits = n.Tag == "!!float"
		}
	default:
		return n.Value, nil
	}
	if !fits {
		return nil, fmt.Errorf("the value is not a valid %s", n.Tag)
	}
	return value, nil
}

func resolvePlain(text string) any {
	switch text {
	case "", "~", "null", "Null", "NULL":
		return nil
	case "true", "True", "TRUE", "yes", "Yes", "YES", "y", "Y", "on", "On", "ON":
		return true
	case "false", "False", "FALSE", "no", "No", "NO", "n", "N", "off", "Off", "OFF":
		return false
	case ".nan", ".NaN", ".NAN":
		return math.NaN()
	case ".inf", ".Inf", ".INF", "+.inf", "+.Inf", "+.INF":
		return math.Inf(1)
	case "-.inf", "-.Inf", "-.INF":
		return math.Inf(-1)
	}
	if text[0] == '.' {
		if number, err := strconv.ParseFloat(text, 64); err == nil {
			return number
		}
	}
	if strings.IndexByte("+-0123456789", text[0]) < 0 {
		return text
	}
	digits := strings.ReplaceAll(text, "_", "")
	if number, err := strconv.ParseInt(digits, 0, 64); err == nil {
		return number
	}
	if number, err := strconv.ParseUint(digits, 0, 64); err == nil {
		return number
	}
	if number, err := strconv.ParseFloat(digits, 64); err == nil && decimal.MatchString(digits) {
		return number
	}
	return text
}

func appendScalar(out []byte, n *yaml.Node) ([]byte, error) {
	if n.Style&yaml.TaggedStyle == 0 && !mayBeTyped(n) {
		return appendString(out, n.Value), nil
	}
	value, err := resolve(n)
	switch value := value.(type) {
	case nil:
		return append(out, "null"...), err
	case string:
		return appendString(out, value), nil
	case float64:
		return appendFloat(out, value)
	default:
		return fmt.Append(out, value), nil
	}
}

func typedKeyName(key *yaml.Node) (string, error) {
	value, err := resolve(key)
	if err != nil {
		return "", err
	}
	switch value := value.(type) {
	case nil:
		return "", errors.New("a key cannot be null; put it in quotes")
	case string:
		return string([]rune(value)), nil // Keys that differ only in invalid bytes are one key in JSON.
	case float64:
		name := strconv.FormatFloat(value, 'g', -1, 32)
		return strings.NewReplacer("+Inf", ".inf", "-Inf", "-.inf", "NaN", ".nan").Replace(name), nil
	default:
		return fmt.Sprint(value), nil
	}
}

func appendString(out []byte, text string) []byte {
	out, _ = jsontext.AppendQuote(out, text) // It replaces invalid UTF-8, as kubectl does.
	return out
}

func appendFloat(out []byte, number float64) ([]byte, error) {
	if math.IsNaN(number) || math.IsInf(number, 0) {
		return out, errors.New("a number must be finite; put the value in quotes if it is text")
	}
	return append(out, jsontext.Float(number).String()...), nil
}
