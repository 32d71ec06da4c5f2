package main

import (
	"errors"
	"flag"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
)

const placeholderChartRepository = "https://charts.example.com/harvester-guardrails"

// versionPattern is SemVer without build metadata, which an image tag cannot hold.
var versionPattern = regexp.MustCompile(`^(0|[1-9]\d*)\.(0|[1-9]\d*)\.(0|[1-9]\d*)(-[0-9A-Za-z-]+(\.[0-9A-Za-z-]+)*)?$`)

type platform struct{ os, arch string }

func (p platform) String() string { return p.os + "/" + p.arch }

var (
	imagePlatforms = []platform{{"linux", "amd64"}, {"linux", "arm64"}}
	cliPlatforms   = []platform{{"linux", "amd64"}, {"linux", "arm64"}, {"darwin", "arm64"}, {"windows", "amd64"}}
)

type options struct {
	source, out     string
	version         string
	imageRepository string
	chartRepository string
	platforms       []platform
	push            bool
}

func parseOptions(args []string) (options, error) {
	opts := options{platforms: cliPlatforms}
	flags := flag.NewFlagSet("dist", flag.ContinueOnError)
	flags.StringVar(&opts.source, "source", ".", "root of the checkout")
	flags.StringVar(&opts.out, "out", "dist", "directory to write to")
	flags.StringVar(&opts.version, "version", "", "release version, such as 1.2.3 (default: the chart's)")
	flags.StringVar(&opts.imageRepository, "image-repository", "", "image name with its registry and no tag (default: the chart's)")
	flags.StringVar(&opts.chartRepository, "chart-repository", placeholderChartRepository, "URL that will serve the output directory")
	flags.BoolVar(&opts.push, "push", false, "push the server's image to --image-repository, and the CLI's to that name with -cli")
	flags.Func("platforms", fmt.Sprintf("comma-separated subset of %v (default: all)", cliPlatforms), func(list string) (err error) {
		opts.platforms, err = parsePlatforms(list)
		return err
	})
	if err := flags.Parse(args); err != nil {
		return opts, err
	}
	if flags.NArg() > 0 {
		return opts, fmt.Errorf("unexpected argument %q", flags.Arg(0))
	}
	return opts, opts.validate()
}

func parsePlatforms(list string) ([]platform, error) {
	wanted := strings.Split(list, ",")
	for _, text := range wanted {
		if !slices.ContainsFunc(cliPlatforms, func(p platform) bool { return p.String() == text }) {
			return nil, fmt.Errorf("unknown platform %q; choose from %v", text, cliPlatforms)
		}
	}
	// Keep our order, so that the order of the flag cannot change a digest.
	return slices.DeleteFunc(slices.Clone(cliPlatforms), func(p platform) bool { return !slices.Contains(wanted, p.String()) }), nil
}

func (o options) validate() error {
	if o.version != "" && !versionPattern.MatchString(o.version) {
		return fmt.Errorf("--version %q is not like 1.2.3 or 1.2.3-rc.1", o.version)
	}
	if o.imageRepository != "" {
		if _, err := name.NewRepository(o.imageRepository, name.StrictValidation); err != nil {
			return fmt.Errorf("--image-repository %q must name a registry and a path, with no tag: %w", o.imageRepository, err)
		}
	} else if o.push {
		return errors.New("--push needs --image-repository")
	}
	repo, err := url.Parse(o.chartRepository)
	if err != nil || (repo.Scheme != "http" && repo.Scheme != "https") || repo.Host == "" {
		return fmt.Errorf("--chart-repository %q is not an http or https URL", o.chartRepository)
	}
	if !slices.ContainsFunc(o.platforms, hasImage) {
		return fmt.Errorf("--platforms needs one of %v for the image", imagePlatforms)
	}
	return nil
}

func hasImage(p platform) bool { return slices.Contains(imagePlatforms, p) }
