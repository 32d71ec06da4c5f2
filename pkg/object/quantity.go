package object

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/internal/kubejson"
)

// Binary units, in bytes.
const (
	Mi int64 = 1 << 20
	Gi int64 = 1 << 30
)

// MaxAmount (1Pi) caps every parsed amount.
const MaxAmount int64 = 1 << 50

// Sum adds amounts, and stops at MaxAmount rather than overflow.
func Sum(amounts ...int64) (sum int64) {
	for _, amount := range amounts {
		sum = min(sum+min(amount, MaxAmount), MaxAmount)
	}
	return sum
}

// Kubernetes' parser computes with unbounded precision: "1e-999999999" keeps it busy for minutes.
const (
	maxQuantityLength = 64
	maxExponent       = 64
)

var (
	errNotQuantity = errors.New("is not a quantity")
	errNegative    = errors.New("is negative")
)

// Quantity is a Kubernetes quantity as it was written. It is parsed on use, so
// that a malformed one can be reported with its field. Empty means absent.
type Quantity string

// UnmarshalJSON accepts a string or a number.
func (q *Quantity) UnmarshalJSON(data []byte) error {
	switch data[0] {
	case 'n':
		return nil
	case '"':
		if !utf8.Valid(data) || bytes.IndexByte(data, '\\') >= 0 {
			return kubejson.Unmarshal(data, (*string)(q))
		}
		data = data[1 : len(data)-1]
	case '{', '[', 't', 'f':
		return errNotQuantity
	}
	*q = Quantity(data)
	return nil
}

// Value returns whole units, rounded up; 0 if absent. An error completes a
// sentence that starts with the value.
func (q Quantity) Value() (int64, error) { return q.scaled(0) }

// OrZero is Value for callers that leave reporting a malformed value to others.
func (q Quantity) OrZero() int64 {
	value, _ := q.Value()
	return value
}

// MilliOrZero is OrZero in thousandths.
func (q Quantity) MilliOrZero() int64 {
	value, _ := q.scaled(resource.Milli)
	return value
}

func (q Quantity) scaled(scale resource.Scale) (int64, error) {
	if q == "" {
		return 0, nil
	}
	text := string(q)
	if value, ok := parseOrdinary(text, scale); ok {
		return value, nil
	}
	if len(text) > maxQuantityLength || hugeExponent(text) {
		return 0, errNotQuantity
	}
	parsed, err := resource.ParseQuantity(text)
	switch {
	case err != nil:
		return 0, errNotQuantity
	case parsed.Sign() < 0:
		return 0, errNegative
	case parsed.AsApproximateFloat64() >= float64(MaxAmount):
		return MaxAmount, nil
	}
	return min(parsed.ScaledValue(scale), MaxAmount), nil
}

// parseOrdinary reads nearly every quantity that a VM has, several times faster than Kubernetes' parser.
func parseOrdinary(text string, scale resource.Scale) (value int64, ok bool) {
	digits := 0
	for ; digits < min(len(text), 6) && text[digits]-'0' <= 9; digits++ {
		value = value*10 + int64(text[digits]-'0')
	}
	switch suffix, milli := text[digits:], scale == resource.Milli; {
	case suffix == "" && milli:
		value *= 1000
	case suffix == "Mi" && !milli:
		value *= Mi
	case suffix == "Gi" && !milli:
		value *= Gi
	case suffix == "m" && !milli:
		value = (value + 999) / 1000
	case suffix != "" && suffix != "m":
		return 0, false
	}
	return value, digits > 0
}

func hugeExponent(text string) bool {
	at := strings.LastIndexAny(text, "eE")
	if at < 0 {
		return false
	}
	exponent, _ := strconv.Atoi(text[at+1:])
	return exponent > maxExponent || exponent < -maxExponent
}

// FormatBytes writes a size for people: exactly where a binary unit fits, else to a tenth of a MiB.
func FormatBytes(bytes int64) string {
	switch {
	case bytes < Mi:
		return strconv.FormatInt(bytes, 10)
	case bytes%Mi == 0:
		return resource.NewQuantity(bytes, resource.BinarySI).String()
	}
	return fmt.Sprintf("%.1fMi", float64(bytes)/float64(Mi))
}

// FormatMilli writes a number of CPUs as Kubernetes does: 2, or 2015m.
func FormatMilli(milli int64) string {
	if milli%1000 == 0 {
		return strconv.FormatInt(milli/1000, 10)
	}
	return strconv.FormatInt(milli, 10) + "m"
}
