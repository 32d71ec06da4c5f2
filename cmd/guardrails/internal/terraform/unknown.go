package terraform

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

type configModule struct {
	Resources []struct {
		Address     string         `json:"address"`
		Expressions map[string]any `json:"expressions"`
	} `json:"resources"`
	Calls map[string]struct {
		Module configModule `json:"module"`
	} `json:"module_calls"`
}

var instanceKey = regexp.MustCompile(`\[(\d+|"(\\.|[^"\\])*")\]`)

// find returns the arguments that a resource's block sets. Their shape is the provider's.
func (m configModule) find(address string) map[string]any {
	address = instanceKey.ReplaceAllString(address, "")
	if rest, nested := strings.CutPrefix(address, "module."); nested {
		name, inner, _ := strings.Cut(rest, ".")
		return m.Calls[name].Module.find(inner)
	}
	for _, r := range m.Resources {
		if r.Address == address {
			return r.Expressions
		}
	}
	return nil
}

var (
	// computed are unknown in a plan even when they are not set, and then the provider or Harvester chooses.
	computed = []string{
		"machine_type", "hostname", "requests", "bus", "auto_delete", "hot_plug", "storage_class_name", "volume_mode", "access_mode",
		"volume_name", "type", "mac_address", "cpu", "memory",
	}
	// texts can hold a variable.
	texts = []string{
		"name", "namespace", "description", "cpu", "cpu_model", "memory", "reserved_memory", "machine_type", "hostname", "size", "bus", "image",
		"existing_volume_name", "container_image_name", "storage_class_name", "volume_mode", "access_mode", "volume_name", "model", "mac_address",
		"network_name", "user_data", "user_data_base64", "backend", "display_name", "url", "checksum", "source_type",
	}
	// switches decide the shape of the object, so nothing can be said of it without them.
	switches = []string{
		"disk", "network_interface", "cloudinit", "tpm", "type", "hot_plug", "run_strategy", "start", "efi", "secure_boot", "cpu_pinning",
		"isolate_emulator_thread", "node_selector", "labels", "tags", "requests",
	}
)

// withVariables returns a resource's values with a variable, such as ${disk[0].image}, for each text that is known only
// after apply. unknownSwitch names another such value, if the object cannot be made without it.
func withVariables(c change, configured map[string]any) (values jsontext.Value, unknownSwitch string, err error) {
	var after, unknown map[string]any
	if err := cmp.Or(json.Unmarshal(c.Change.After, &after), json.Unmarshal(or(c.Change.Unknown, "{}"), &unknown)); err != nil {
		return nil, "", err
	}
	var fill func(path string, after, unknown, configured map[string]any, dynamic bool)
	fill = func(path string, after, unknown, configured map[string]any, dynamic bool) {
		for key, marks := range unknown {
			// A plan does not show what a dynamic block sets. Only a class that an image does not decide is worth the doubt.
			set := configured[key] != nil || dynamic && key == "storage_class_name" && after["image"] == nil && after["existing_volume_name"] == nil && after["container_image_name"] == nil
			switch marks := marks.(type) {
			case bool:
				if !marks || !set && slices.Contains(computed, key) && (path != "" || key != "cpu" && key != "memory") {
					continue
				}
				if slices.Contains(texts, key) || slices.Contains([]string{"labels.", "tags.", "node_selector."}, path) {
					after[key] = "${" + path + key + "}"
				} else if slices.Contains(switches, key) {
					unknownSwitch = max(unknownSwitch, path+key)
				}
			case map[string]any:
				if inner, ok := after[key].(map[string]any); ok {
					fill(path+key+".", inner, marks, nil, false)
				}
			case []any:
				blocks, _ := after[key].([]any)
				written, _ := configured[key].([]any)
				for i := range min(len(blocks), len(marks)) {
					block, _ := blocks[i].(map[string]any)
					blockMarks, _ := marks[i].(map[string]any)
					var arguments map[string]any
					if len(written) == len(blocks) {
						arguments, _ = written[i].(map[string]any)
					}
					if block != nil {
						fill(fmt.Sprintf("%s%s[%d].", path, key, i), block, blockMarks, arguments, arguments == nil)
					}
				}
			}
		}
	}
	if after != nil {
		fill("", after, unknown, configured, false)
	}
	values, err = json.Marshal(after)
	return values, unknownSwitch, err
}

func or(value jsontext.Value, fallback string) jsontext.Value {
	if len(value) == 0 {
		return jsontext.Value(fallback)
	}
	return value
}
