package harvester

import (
	"regexp"
	"strings"
)

var (
	yamlBlock = regexp.MustCompile("(?s)```yaml\n(.*?)```")
	isVM      = regexp.MustCompile(`(?m)^kind: VirtualMachine$`)
)

// VMsIn returns the VMs of a YAML file, or of a Markdown file's YAML blocks.
func VMsIn(file, text string) (vms []string) {
	streams := []string{text}
	if strings.HasSuffix(file, ".md") {
		streams = nil
		for _, block := range yamlBlock.FindAllStringSubmatch(text, -1) {
			streams = append(streams, block[1])
		}
	}
	for _, stream := range streams {
		for document := range strings.SplitSeq(stream, "\n---\n") {
			if isVM.MatchString(document) {
				vms = append(vms, document)
			}
		}
	}
	return vms
}
