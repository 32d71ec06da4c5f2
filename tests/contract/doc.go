// Package contract holds our partial types and our constants against the real ones of Harvester and KubeVirt.
//
// It is a module of its own because Harvester's resolves only with replace and exclude lines,
// which in the main module would break `go install`.
package contract
