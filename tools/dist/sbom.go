package main

import (
	"bytes"
	"crypto/sha256"
	"debug/buildinfo"
	"encoding/json"
	"fmt"
	"maps"
	"runtime/debug"
	"slices"
	"strings"
)

// These types are the part of CycloneDX 1.6 that we fill in.
type (
	bom struct {
		Format       string       `json:"bomFormat"`
		SpecVersion  string       `json:"specVersion"`
		Version      int          `json:"version"`
		Metadata     bomMetadata  `json:"metadata"`
		Components   []component  `json:"components"`
		Dependencies []dependency `json:"dependencies"`
	}
	bomMetadata struct {
		Component component `json:"component"`
	}
	component struct {
		Ref     string `json:"bom-ref"`
		Type    string `json:"type"`
		Name    string `json:"name"`
		Version string `json:"version"`
		PURL    string `json:"purl,omitempty"`
		Hashes  []hash `json:"hashes,omitempty"`
	}
	hash struct {
		Algorithm string `json:"alg"`
		Content   string `json:"content"`
	}
	dependency struct {
		Ref       string   `json:"ref"`
		DependsOn []string `json:"dependsOn"`
	}
)

// sbom lists the modules that the linker recorded in each binary, which are
// fewer than go.mod names.
func sbom(binaries []binary, version string) (file, error) {
	document := bom{
		Format: "CycloneDX", SpecVersion: "1.6", Version: 1,
		Metadata: bomMetadata{component{Ref: project, Type: "application", Name: project, Version: version}},
	}
	root := dependency{Ref: project}
	libraries := map[string]component{}
	for _, bin := range binaries {
		info, err := buildinfo.Read(bytes.NewReader(bin.data))
		if err != nil {
			return file{}, fmt.Errorf("read the modules of %s for %s: %w", bin.command, bin.platform, err)
		}
		program := component{
			Ref: bin.command + "/" + bin.platform.String(), Type: "application", Name: bin.command, Version: version,
			Hashes: []hash{{"SHA-256", fmt.Sprintf("%x", sha256.Sum256(bin.data))}},
		}
		uses := dependency{Ref: program.Ref}
		for _, module := range append(info.Deps, &debug.Module{Path: "stdlib", Version: strings.TrimPrefix(info.GoVersion, "go")}) {
			purl := "pkg:golang/" + module.Path + "@" + strings.ReplaceAll(module.Version, "+", "%2B")
			libraries[purl] = component{Ref: purl, Type: "library", Name: module.Path, Version: module.Version, PURL: purl}
			uses.DependsOn = append(uses.DependsOn, purl)
		}
		root.DependsOn = append(root.DependsOn, program.Ref)
		document.Components = append(document.Components, program)
		document.Dependencies = append(document.Dependencies, uses)
	}
	document.Dependencies = append(document.Dependencies, root)
	for _, purl := range slices.Sorted(maps.Keys(libraries)) {
		document.Components = append(document.Components, libraries[purl])
	}
	data, err := json.MarshalIndent(document, "", "  ")
	return file{name: fmt.Sprintf("%s_%s_sbom.cdx.json", project, version), data: append(data, '\n')}, err
}
