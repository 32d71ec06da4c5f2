package main

import (
	"bytes"
	"crypto/sha256"
	"debug/buildinfo"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"

	cdx "github.com/CycloneDX/cyclonedx-go"
)

// sbom lists the modules that the linker recorded in each binary, which are fewer than go.mod names.
func sbom(binaries []binary, version string) (file, error) {
	var programs []string
	var components []cdx.Component
	var dependencies []cdx.Dependency
	for _, bin := range binaries {
		info, err := buildinfo.Read(bytes.NewReader(bin.data))
		if err != nil {
			return file{}, fmt.Errorf("read the modules of %s for %s: %w", bin.command, bin.platform, err)
		}
		program := bin.command + "/" + bin.platform.String()
		components = append(components, cdx.Component{
			BOMRef: program, Type: cdx.ComponentTypeApplication, Name: bin.command, Version: version,
			Hashes: &[]cdx.Hash{{Algorithm: cdx.HashAlgoSHA256, Value: fmt.Sprintf("%x", sha256.Sum256(bin.data))}},
		})
		var uses []string
		for _, module := range append(info.Deps, &debug.Module{Path: "stdlib", Version: strings.TrimPrefix(info.GoVersion, "go")}) {
			purl := "pkg:golang/" + module.Path + "@" + strings.ReplaceAll(module.Version, "+", "%2B")
			if uses = append(uses, purl); !slices.ContainsFunc(components, func(c cdx.Component) bool { return c.BOMRef == purl }) {
				components = append(components, cdx.Component{BOMRef: purl, Type: cdx.ComponentTypeLibrary, Name: module.Path, Version: module.Version, PackageURL: purl})
			}
		}
		programs, dependencies = append(programs, program), append(dependencies, cdx.Dependency{Ref: program, Dependencies: &uses})
	}
	document := cdx.NewBOM()
	document.Metadata = &cdx.Metadata{Component: &cdx.Component{BOMRef: project, Type: cdx.ComponentTypeApplication, Name: project, Version: version}}
	document.Components, document.Dependencies = &components, new(append(dependencies, cdx.Dependency{Ref: project, Dependencies: &programs}))
	var out bytes.Buffer
	err := cdx.NewBOMEncoder(&out, cdx.BOMFileFormatJSON).SetPretty(true).EncodeVersion(document, cdx.SpecVersion1_6)
	return file{name: fmt.Sprintf("%s_%s_sbom.cdx.json", project, version), data: out.Bytes()}, err
}
