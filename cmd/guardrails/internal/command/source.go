package command

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/kubeclient"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/manifest"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/report"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/snapshot"
	"github.com/harvester-guardrails/harvester-guardrails/internal/audit"
)

// A source is the cluster or the dump that a command answers about.
type source struct {
	rules    *ruleFlags
	kube     kubeFlags
	complete bool

	// The rest is set by open. cluster is nil for a dump.
	*snapshot.Snapshot
	cmd       *cobra.Command
	dumps     []string
	cluster   *kubeclient.Client
	namespace string
	forbidden []error
}

// addSource hides --namespace if it is given no usage.
func addSource(cmd *cobra.Command, rules *ruleFlags, namespaceUsage string) *source {
	s := &source{rules: rules, kube: addKubeFlags(cmd, namespaceUsage), cmd: cmd}
	cmd.Flags().Lookup("namespace").Hidden = namespaceUsage == ""
	cmd.Flags().BoolVar(&s.complete, "complete", false, completeUsage)
	return s
}

// open reads the configuration, and no objects yet.
func (s *source) open(dumps []string, otherInputs ...string) (err error) {
	s.dumps, s.namespace = dumps, cmp.Or(*s.kube.Namespace, "default")
	switch flag := s.cmd.Flags().Lookup("namespace"); {
	case flag.Hidden && flag.Changed:
		return fmt.Errorf("%s is about the whole cluster, and takes no --namespace", s.cmd.Name())
	case len(dumps) == 0 && s.complete:
		return errors.New("--complete is about a dump, and none is named")
	}
	if err := stdinOnce(dumps, s.rules.policies, s.rules.config, otherInputs); err != nil {
		return err
	}
	if len(dumps) == 0 {
		if s.cluster, s.namespace, err = s.kube.connect(); err != nil {
			return err
		}
		showProgress(s.cmd, s.cluster)
	}
	s.Snapshot, err = s.rules.snapshot(s.cmd, s.cluster, s.namespace, s.namespace)
	return err
}

// From these sizes on, a dump keeps a reader waiting.
const (
	largeDump   = 8 << 20
	manyObjects = 5000
)

// load reads the dumps, or else calls fromCluster.
func (s *source) load(fromCluster func() (forbidden []error, err error)) (err error) {
	if s.cluster != nil {
		s.forbidden, err = fromCluster()
		return err
	}
	if size := sizeOf(s.dumps); size > largeDump {
		note(s.cmd, "reading %s: %d MiB", names(s.dumps), size>>20)
	}
	set := manifest.Read(s.dumps, s.cmd.InOrStdin())
	if len(set.Documents) == 0 {
		return cmp.Or(joinProblems(set.Problems), errNoObjects(s.dumps))
	}
	s.rules.noteUnusedObjects(s.cmd, set)
	total := len(set.Documents)
	s.AddDump(set, func(done int) {
		if total > manyObjects {
			note(s.cmd, "reading objects: %d of %d", done, total)
		}
	})
	if s.complete {
		s.Complete()
	}
	return nil
}

func sizeOf(paths []string) (size int64) {
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil {
			size += info.Size()
		}
	}
	return size
}

// gaps prints and returns all that could not be read.
func (s *source) gaps() (gaps []string) {
	errs := slices.Concat(s.rules.gaps, s.forbidden)
	for _, problem := range s.Problems {
		errs = append(errs, problem)
	}
	for _, err := range errs {
		if !slices.Contains(gaps, err.Error()) {
			gaps = append(gaps, err.Error())
			note(s.cmd, "error: %v", err)
		}
	}
	return gaps
}

func (s *source) describe() audit.Source {
	files := slices.DeleteFunc(slices.Clone(s.rules.config), func(path string) bool { return path == "" })
	described := audit.Source{Cluster: "the dump " + names(s.dumps), Configuration: s.rules.origin, Preview: len(files) > 0, Namespace: *s.kube.Namespace}
	if s.cluster != nil {
		described.Cluster = s.kube.describe()
	}
	if described.Preview {
		described.Configuration = strings.TrimSuffix(names(files)+" over "+s.rules.origin, " over ")
	}
	if objects := len(s.Config.Objects()); objects > 0 {
		described.Configuration += ", with " + report.Count(objects, "Guardrail object")
	}
	return described
}

func now() time.Time { return time.Now().UTC().Truncate(time.Second) }
