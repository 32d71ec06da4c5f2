package rules

import (
	"cmp"
	"encoding/base64"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

var vmCloudInitPassword = &Rule{
	ID:       "vm-cloud-init-password",
	Summary:  "Inline cloud-init user data, which every reader of the VM can see, holds no plain password.",
	Default:  Audit,
	NoValues: true,
	Judges:   machines,
	Reads:    []string{"spec.template.spec.volumes"},
	checker:  onMachines(counted(checkCloudInitPassword)),
}

// maxUserData is far above the 2 KiB that KubeVirt accepts inline.
const maxUserData = 16 << 10

var (
	// notPlain matches crypt(3) hashes, locked accounts, and cloud-init's requests for a random password.
	notPlain = regexp.MustCompile(`^(!?\$[0-9a-z]+\$\S+|[!*].?|R|RANDOM|)$`)
	// passwordLine is for user data that is not one YAML document, such as a MIME archive.
	passwordLine = regexp.MustCompile(`(?m)^[ \t-]*(?:password|passwd|plain_text_passwd):[ \t]*["']?([^\s"']*)`)
)

func checkCloudInitPassword(_ Input, m *object.Machine, _ *noSettings) []Finding {
	var findings []Finding
	check := func(index int, source, key, userData string) {
		if len(userData) <= maxUserData && strings.Contains(userData, "passw") && hasPlainPassword(userData) {
			findings = append(findings, Finding{
				Field: object.Indexed(m.SpecField+".volumes", index) + "." + source + "." + key, Key: "password",
				Problem: "holds a password in plain text, which everyone who can view this VM can read",
				Remedy:  "use an SSH key or a hashed password, or move the user data to a Secret",
			})
		}
	}
	checkBoth := func(index int, source string, inline *object.CloudInit) {
		if inline != nil {
			decoded, _ := base64.StdEncoding.DecodeString(inline.UserDataBase64)
			check(index, source, "userData", inline.UserData)
			check(index, source, "userDataBase64", string(decoded))
		}
	}
	for i := range m.Spec.Volumes {
		checkBoth(i, "cloudInitNoCloud", m.Spec.Volumes[i].CloudInitNoCloud)
		checkBoth(i, "cloudInitConfigDrive", m.Spec.Volumes[i].CloudInitConfigDrive)
	}
	return findings
}

func hasPlainPassword(userData string) bool {
	for _, password := range passwordsIn(userData) {
		if !notPlain.MatchString(strings.TrimSpace(password)) {
			return true
		}
	}
	return false
}

func passwordsIn(userData string) []string {
	var passwords []string
	// Nodes, unlike values, are parsed without expanding aliases.
	var document yaml.Node
	if yaml.Unmarshal([]byte(userData), &document) != nil || len(document.Content) == 0 || document.Content[0].Kind != yaml.MappingNode {
		for _, match := range passwordLine.FindAllStringSubmatch(userData, -1) {
			passwords = append(passwords, match[1])
		}
		return passwords
	}
	root := document.Content[0]
	chpasswd := member(root, "chpasswd")
	passwords = append(passwords, member(root, "password").Value)
	for _, user := range append([]*yaml.Node{member(root, "user")}, member(root, "users").Content...) {
		// passwd is meant for a hash, and a plain password there is just as readable.
		passwords = append(passwords, member(user, "plain_text_passwd").Value, member(user, "passwd").Value)
	}
	for _, user := range member(chpasswd, "users").Content {
		passwords = append(passwords, member(user, "password").Value)
	}
	list := member(chpasswd, "list")
	lines := strings.Split(list.Value, "\n")
	for _, item := range list.Content {
		lines = append(lines, resolved(item).Value)
	}
	for _, line := range lines {
		_, password, _ := strings.Cut(line, ":")
		passwords = append(passwords, password)
	}
	return passwords
}

// member returns an empty node if there is no such key, or if it is null.
func member(mapping *yaml.Node, key string) *yaml.Node {
	// Merges can form cycles, and multiply the work.
	const maxMerged = 16
	sources := []*yaml.Node{mapping}
	for i := 0; i < min(len(sources), maxMerged); i++ {
		if value := ownMember(sources[i], key); value != nil {
			if value.ShortTag() == "!!null" {
				break
			}
			return value
		}
		if merged := ownMember(sources[i], "<<"); merged != nil && merged.Kind == yaml.SequenceNode {
			sources = append(sources, merged.Content[:min(len(merged.Content), maxMerged)]...)
		} else if merged != nil {
			sources = append(sources, merged)
		}
	}
	return &yaml.Node{}
}

// ownMember takes the last of a repeated key, as cloud-init does.
func ownMember(mapping *yaml.Node, key string) *yaml.Node {
	mapping = resolved(mapping)
	for i := len(mapping.Content) - 2; mapping.Kind == yaml.MappingNode && i >= 0; i -= 2 {
		if mapping.Content[i].Value == key {
			return resolved(mapping.Content[i+1])
		}
	}
	return nil
}

func resolved(node *yaml.Node) *yaml.Node { return cmp.Or(node.Alias, node) }
