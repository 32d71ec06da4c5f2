// Package version holds the release version of the running binary.
package version

// Version is set by the release build with -ldflags "-X". It has no "v" prefix.
var Version = "dev"
