package wildcard

import (
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"
)

func FuzzMatchAgreesWithRegexp(f *testing.F) {
	for _, pattern := range []string{"", "*", "pg-*", "*-0", "a*a", "a*b*c", "**", "a.b", "[a]?"} {
		for _, name := range []string{"", "a", "aa", "abc", "acb", "pg-0", "a.b", "axb", "[a]?"} {
			f.Add(pattern, name)
		}
	}
	f.Fuzz(func(t *testing.T, pattern, name string) {
		oracle, err := regexp.Compile("(?s)^" + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*") + "$")
		if err != nil || !utf8.ValidString(name) {
			return
		}
		if got, want := Match(pattern, name), oracle.MatchString(name); got != want {
			t.Errorf("Match(%q, %q) = %v", pattern, name, got)
		}
	})
}
