package object_test

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

var quantities = map[object.Quantity]string{
	"":       "0 0",
	"2":      "2 2000",
	"1500m":  "2 1500",
	"0.0001": "1 1",
	"4Gi":    "4294967296 4294967296000",
	"1e3":    "1000 1000000",
	"1E":     "1125899906842624 1125899906842624",
	"9Ei":    "1125899906842624 1125899906842624",
	"1e64":   "1125899906842624 1125899906842624",
	"-1":     "is negative",
	"4GB":    "is not a quantity",
	" 4Gi":   "is not a quantity",

	"1e-999999999":                           "is not a quantity",
	"1e99999999999999999999":                 "is not a quantity",
	object.Quantity(strings.Repeat("9", 65)): "is not a quantity",
}

func TestQuantities(t *testing.T) {
	for quantity, want := range quantities {
		got := fmt.Sprint(quantity.OrZero(), quantity.MilliOrZero())
		if _, err := quantity.Value(); err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%q: got %s, want %s", quantity, got, want)
		}
	}
}

func TestFormatting(t *testing.T) {
	for _, c := range [][2]string{
		{object.FormatBytes(0), "0"}, {object.FormatBytes(4 * object.Gi), "4Gi"}, {object.FormatBytes(3840 * object.Mi), "3840Mi"},
		{object.FormatBytes(442497017), "422.0Mi"}, {object.FormatMilli(2000), "2"}, {object.FormatMilli(2015), "2015m"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %s, want %s", c[0], c[1])
		}
	}
}

// FuzzQuantity holds what we accept against Kubernetes' exact arithmetic.
func FuzzQuantity(f *testing.F) {
	for quantity := range quantities {
		f.Add(string(quantity))
	}
	f.Fuzz(func(t *testing.T, text string) {
		value, err := object.Quantity(text).Value()
		milli := object.Quantity(text).MilliOrZero()
		if value < 0 || milli < value || milli > object.MaxAmount || err != nil && milli != 0 {
			t.Fatalf("%d, %dm, %v", value, milli, err)
		}
		if err != nil || text == "" {
			return
		}
		exact := resource.MustParse(text)
		if exact.CmpInt64(value-1) <= 0 || exact.CmpInt64(value) > 0 && value != object.MaxAmount {
			t.Errorf("%d is not %s rounded up", value, &exact)
		}
		if milli < object.MaxAmount && milli != exact.MilliValue() {
			t.Errorf("%dm is not %s", milli, &exact)
		}
	})
}
