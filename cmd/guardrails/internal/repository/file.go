package repository

import (
	"bytes"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/holder"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/manifest"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/terraform"
)

type fileContents struct {
	manifest.Set
	skipped []manifest.Problem
	// foreign says that the file is someone else's, and has nothing to do with VMs.
	foreign          bool
	isPlan           bool
	prior, destroyed []*manifest.Document
}

var (
	terraformVM = regexp.MustCompile(`(?m)^\s*resource\s+"(harvester_virtualmachine|harvester_image|harvester_volume|kubevirt_virtual_machine)"|^\s*harvester_config\s*\{`)

	topLevelType     = regexp.MustCompile(`(?m)^(\{.*|\s*")?(apiVersion|kind)"?\s*:`)
	topLevelMetadata = regexp.MustCompile(`(?m)^(\{.*|\s*")?(metadata|items)"?\s*:`)
	topLevelContent  = regexp.MustCompile(`(?im)^(\{.*|\s*")?(kind|spec|value|items)"?\s*:`)
	encrypted        = regexp.MustCompile(`(?m)^(apiVersion|kind): ENC\[|^\s*"(apiVersion|kind)": "ENC\[`)
	templateControl  = regexp.MustCompile(`(?m)^\s*(\{\{|\{%|%\{)`)
	shellVariable    = regexp.MustCompile(`\$\{\w(?:[^{}]|\{[^{}]*\})*\}`)
	templateValue    = regexp.MustCompile(`\{\{|\{%|\$\{|<%`)
)

const (
	noManifest = "it holds a VM, and is no manifest; check the VM as a file of its own, or exclude this one"
	unreadable = " is not substituted, and the document cannot be read without it"
)

func mentionsVM(text []byte) bool {
	return holder.Mentions(text) || terraformVM.Match(text)
}

func anyMentionsVM(paths []string) bool {
	return slices.ContainsFunc(paths, func(path string) bool {
		text, _ := loadText(path) // What cannot be read fails where it is needed.
		return mentionsVM(text)
	})
}

// readFile reads a file that no kustomization uses. besideOne says that its folder has one, and so does not deploy it.
func readFile(f file, stdin io.Reader, besideOne bool) (read fileContents) {
	name, data, err := manifest.Load(f.path, stdin)
	if err != nil {
		read.Problems = []manifest.Problem{manifest.FileProblem(name, err)}
		return read
	}
	// Most files need no second look at their text. Parsing reports one that cannot be converted.
	text := func() []byte {
		converted, _ := manifest.Text(data)
		return converted
	}
	passOver := func(why string) fileContents {
		if text := text(); mentionsVM(text) {
			if terraformVM.Match(text) {
				why = "it describes a VM, a volume or an image; check the plan, from: terraform show -json PLAN"
			}
			return fileContents{skipped: []manifest.Problem{{File: name, Message: why}}}
		}
		return fileContents{foreign: manifest.HasManifestName(name) && !besideOne && !isChart(filepath.Dir(name))}
	}
	switch {
	case f.found && !manifest.HasManifestName(name):
		return passOver("it holds a VM, and has to be rendered first")
	case f.found && besideOne:
		return passOver("it holds a VM, and the kustomization beside it does not use it")
	case f.found:
		read.Set = manifest.ParseFound(name, data)
	default:
		read.Set = manifest.Parse(name, data)
	}
	if len(read.Documents) > 0 && len(read.Problems) == 0 {
		if name == manifest.Stdin {
			pointAtSources(read.Documents)
		}
		return read
	}
	switch text := text(); {
	case terraform.Is(text):
		plan := terraform.Read(name, text)
		return fileContents{Set: plan.Set, skipped: plan.Skipped, isPlan: true, prior: plan.Prior, destroyed: plan.Destroyed}
	case !f.found || bytes.IndexByte(text, 0) >= 0:
		return withoutVariableErrors(read, text)
	case len(read.Problems) == 0:
		return passOver(noManifest)
	case topLevelType.Match(text) && !templateControl.Match(text) && len(withoutVariableErrors(read, text).Problems) == 0:
		return withoutVariableErrors(read, text)
	case encrypted.Match(text) || isTemplate(read.Problems, text):
		// The documents that could be read stand.
		rest := passOver("it holds a VM, and has to be rendered or decrypted first")
		if len(read.Documents) > 0 {
			rest.Documents, rest.foreign = read.Documents, false
			if read := slices.DeleteFunc(slices.Clone(read.Documents), func(d *manifest.Document) bool { return !holder.Mentions(d.JSON) }); len(read) >= holder.Count(text) {
				rest.skipped = nil
			}
		}
		return rest
	case topLevelType.Match(text) && (topLevelMetadata.Match(text) && topLevelContent.Match(text) || mentionsVM(text)),
		slices.ContainsFunc(read.Documents, func(d *manifest.Document) bool { return d.Name != "" }):
		return read
	}
	return passOver(noManifest)
}

// linesOf returns a function that finds a line by its number, or nil.
func linesOf(text []byte) func(number int) []byte {
	lines := bytes.Split(text, []byte("\n"))
	return func(number int) []byte {
		if number < 1 || number > len(lines) {
			return nil
		}
		return lines[number-1]
	}
}

// isTemplate goes by where the errors are, since cloud-init data often has braces of its own.
func isTemplate(problems []manifest.Problem, text []byte) bool {
	line, variables := linesOf(text), variablesByLine(text)
	return templateControl.Match(text) ||
		slices.ContainsFunc(problems, func(p manifest.Problem) bool { return templateValue.Match(line(p.Line)) || variables[p.Line] != "" })
}

// variablesByLine gives a variable for each line where it can cause a syntax error. One that stands for whole lines of
// YAML is only noticed on the next.
func variablesByLine(text []byte) map[int]string {
	variables, line, counted := map[int]string{}, 1, 0
	for _, at := range shellVariable.FindAllIndex(text, -1) {
		line, counted = line+bytes.Count(text[counted:at[0]], []byte("\n")), at[0]
		last := line + bytes.Count(text[at[0]:at[1]], []byte("\n"))
		if bytes.HasSuffix(bytes.TrimRight(text[:at[0]], " "), []byte("\n")) {
			last++
		}
		first, _, _ := bytes.Cut(text[at[0]:at[1]], []byte("\n"))
		for i := line; i <= last; i++ {
			variables[i] = fmt.Sprintf("%.80s", bytes.TrimSpace(first))
		}
	}
	return variables
}

// withoutVariableErrors excuses the documents that are YAML only once a variable has been substituted.
func withoutVariableErrors(read fileContents, text []byte) fileContents {
	variables := variablesByLine(text)
	read.Problems = slices.DeleteFunc(slices.Clone(read.Problems), func(p manifest.Problem) bool {
		variable := variables[p.Line]
		if variable != "" {
			p.Message = variable + unreadable
			read.skipped = append(read.skipped, p)
		}
		return variable != ""
	})
	return read
}
