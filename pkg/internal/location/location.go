// Package location compares URLs and container image references by their parsed hosts and paths.
package location

import (
	"errors"
	"net/url"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
)

// Location is a place that data comes from, or in a list all the places below it. It has no user, password or query.
type Location struct {
	// scheme is empty for a registry.
	scheme, host, port string
	segments           []string
}

var defaultPorts = map[string]string{"http": "80", "https": "443", "": "443"}

// URL reads an absolute URL. Its error completes a sentence about the text, and does not repeat it.
func URL(text string) (Location, error) {
	parsed, err := url.Parse(text)
	if err != nil || parsed.Scheme == "" || parsed.Hostname() == "" {
		return Location{}, errors.New("is not a URL with a scheme and a host")
	}
	return from(parsed), nil
}

// Image reads an image reference as containerd does, so that one without a host is on Docker Hub.
func Image(text string) (Location, error) {
	reference, err := name.ParseReference(text)
	if err != nil {
		return Location{}, errors.New("is not a container image reference")
	}
	repository := reference.Context()
	return from(&url.URL{Host: repository.RegistryStr(), Path: repository.RepositoryStr()}), nil
}

// URLPrefix reads an entry of a list of URLs.
func URLPrefix(text string) (Location, error) {
	parsed, err := url.Parse(text)
	if err != nil || parsed.Scheme == "" || !isPrefix(parsed) {
		return Location{}, errors.New(`must be scheme://host[:port][/path], where only the host may start with "*."`)
	}
	return from(parsed), nil
}

// RegistryPrefix reads an entry of a list of registries.
func RegistryPrefix(text string) (Location, error) {
	parsed, err := url.Parse("//" + text)
	if err != nil || !isPrefix(parsed) || strings.ContainsAny(parsed.Path, ":@") || strings.HasSuffix(parsed.Host, ":") {
		return Location{}, errors.New(`must be host[:port][/path] without a tag, where only the host may start with "*."`)
	}
	return from(parsed), nil
}

func isPrefix(u *url.URL) bool {
	host := strings.TrimPrefix(u.Hostname(), "*.")
	return host != "" && !strings.Contains(host+u.Path, "*") && u.User == nil && u.RawQuery == "" && u.Fragment == "" && !from(u).climbs()
}

func from(u *url.URL) Location {
	l := Location{
		scheme: u.Scheme, host: strings.TrimSuffix(strings.ToLower(u.Hostname()), "."), port: u.Port(),
		segments: strings.FieldsFunc(u.Path, func(r rune) bool { return r == '/' }),
	}
	if l.port == defaultPorts[l.scheme] {
		l.port = ""
	}
	if l.scheme == "" && l.host == name.DefaultRegistry {
		l.host = "docker.io"
	}
	return l
}

// climbs reports whether some server could take a part of the decoded path for "..". Some split a path at backslashes
// too, and some drop what follows a semicolon.
func (l Location) climbs() bool {
	for _, segment := range l.segments {
		if slices.Contains(strings.FieldsFunc(segment, func(r rune) bool { return r == '\\' || r == ';' }), "..") {
			return true
		}
	}
	return false
}

// Contains reports whether other is this location or below it.
func (l Location) Contains(other Location) bool {
	domain, anySubdomain := strings.CutPrefix(l.host, "*")
	if l.scheme != other.scheme || l.port != other.port || l.host != other.host && (!anySubdomain || !strings.HasSuffix(other.host, domain)) {
		return false
	}
	depth := len(l.segments)
	return depth == 0 || len(other.segments) >= depth && slices.Equal(l.segments, other.segments[:depth]) && !other.climbs()
}

// String is the same for every spelling of a location.
func (l Location) String() string {
	text := l.host
	if strings.Contains(text, ":") {
		text = "[" + text + "]"
	}
	if l.scheme != "" {
		text = l.scheme + "://" + text
	}
	if l.port != "" {
		text += ":" + l.port
	}
	return strings.Join(append([]string{text}, l.segments...), "/")
}
