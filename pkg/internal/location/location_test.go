package location

import (
	"strings"
	"testing"
)

func TestContains(t *testing.T) {
	for _, c := range []struct {
		entry           string
		inside, outside []string
	}{
		{"https://a.test", []string{"https://a.test", "HTTPS://A.Test.:443/x?y=z", "https://user:word@a.test/x/../y"},
			[]string{"http://a.test", "https://a.test:8443", "https://a.test.b.test", "https://ba.test", "https://a.test@b.test", "https://b.test/a.test", "https://b.test#@a.test", "https://x.a.test"}},
		{"https://a.test/os/", []string{"https://a.test/os", "https://a.test//os/x..y", "https://a.test/%6fs/x"},
			[]string{"https://a.test/os2", "https://a.test/OS", "https://a.test?/os", "https://a.test/os/../x", "https://a.test/os/%2E%2e%2fx", `https://a.test/os/..\x`, "https://a.test/os/..;a/x"}},
		{"https://*.a.test", []string{"https://x.a.test", "https://y.x.a.test/z"}, []string{"https://a.test", "https://xa.test", "https://x.a.test.b.test"}},
		{"http://[fd00::1]:8080", []string{"http://[FD00::1]:8080/x"}, []string{"http://[fd00::1]/x"}},
		{"a.test/os", []string{"a.test/os", "A.test:443/os/x:1", "a.test/os/x@sha256:" + strings.Repeat("0", 64)},
			[]string{"a.test/os2", "a.test:5000/os", "b.test/a.test/os", "a.test/os/../x", "os/xy"}},
		{"a.test:5000", []string{"a.test:5000/os"}, []string{"a.test/os", "a.test:5000"}},
		{"localhost", []string{"localhost/os"}, []string{"localhost"}},
		{"docker.io/library", []string{"cirros", "library/cirros:1", "index.docker.io/library/cirros", "docker.io/cirros"}, []string{"someone/cirros", "a.test/library/cirros"}},
	} {
		parseEntry, parse := RegistryPrefix, Image
		if strings.Contains(c.entry, "://") {
			parseEntry, parse = URLPrefix, URL
		}
		entry, err := parseEntry(c.entry)
		if err != nil {
			t.Fatalf("%s %v", c.entry, err)
		}
		for want, texts := range map[bool][]string{true: c.inside, false: c.outside} {
			for _, text := range texts {
				if source, err := parse(text); err != nil || entry.Contains(source) != want {
					t.Errorf("%s contains %s, read as %s: want %t; error %v", c.entry, text, source, want, err)
				}
			}
		}
	}
}

func TestEntriesThatCouldMisleadAreRefused(t *testing.T) {
	for _, text := range []string{"", "a.test", "https://", "https://*", "https://a*.test", "https://a.test/*", "https://u:p@a.test", "https://a.test?x", "https://a.test/a/.."} {
		if _, err := URLPrefix(text); err == nil {
			t.Errorf("%q passes for a URL", text)
		}
	}
	for _, text := range []string{"", "*", "https://a.test", "docker://a.test", "a.test/os:1", "a.test/os@sha256", "a.test/*", "a.test:x"} {
		if _, err := RegistryPrefix(text); err == nil {
			t.Errorf("%q passes for a registry", text)
		}
	}
}
