package rules

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func FuzzMultusSelection(f *testing.F) {
	for _, seed := range []string{"", "lan", " a/lan@eth1 , dmz", "a/b/c", "x@a/b", `[{"name":"lan","NameSpace":"a"}]`, "[null]", "[{"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		networks, ok := parseMultusSelection(value, "own")
		if !ok {
			return
		}
		var selections []map[string]string
		for _, network := range networks {
			namespace, name, _ := strings.Cut(network, "/")
			if namespace == "" || strings.Count(network, "/") != 1 {
				t.Fatalf("%q is not namespace/name", network)
			}
			selections = append(selections, map[string]string{"namespace": namespace, "name": name})
		}
		encoded, err := json.Marshal(selections)
		if err != nil || len(networks) == 0 || strings.ToValidUTF8(value, "") != value {
			return
		}
		if again, _ := parseMultusSelection(string(encoded), "other"); !slices.Equal(again, networks) {
			t.Errorf("%q reads as %q, and in JSON as %q", value, networks, again)
		}
	})
}

func FuzzCloudInit(f *testing.F) {
	for _, seed := range []string{
		"hunter2", "password: x", "&a {<<: [*a, *a], users: [*a]}", "chpasswd: {list: [a, {b: c}], users: x}", "#!/bin/sh\npasswd -d root", "- ? [\n",
	} {
		f.Add(seed)
	}
	word := regexp.MustCompile(`^[a-z][a-z0-9]*$`)
	f.Fuzz(func(t *testing.T, text string) {
		if hasPlainPassword(text) && !strings.Contains(text, "passw") && !strings.ContainsAny(text, "\\\x00") {
			t.Errorf("%q names no password", text)
		}
		if word.MatchString(text) && !hasPlainPassword("#cloud-config\npassword: '"+text+"'\n") {
			t.Errorf("%q passes for a hash", text)
		}
	})
}
