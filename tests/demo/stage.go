package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
)

// A stage sends steps to a cluster.
type stage struct {
	client   client.Client
	examples string
	out      io.Writer
	warnings []string
}

func newStage(cluster *sandbox.Cluster, examples string, out io.Writer) (s *stage, err error) {
	s = &stage{examples: examples, out: out}
	config := rest.CopyConfig(cluster.Config)
	config.WarningHandler = s
	s.client, err = sandbox.NewClient(config)
	return s, err
}

// HandleWarningHeader keeps the guardrails' warnings, which start with a rule.
func (s *stage) HandleWarningHeader(_ int, _, text string) {
	if strings.HasPrefix(text, "[") {
		s.warnings = append(s.warnings, text)
	}
}

func (s *stage) play(ctx context.Context, steps []step) error {
	surprises := 0
	for _, step := range steps {
		fmt.Fprintf(s.out, "\n%s (%s)\n", step.title, filepath.Join(s.examples, step.file))
		got, message, err := s.apply(ctx, step.file)
		if err != nil {
			return err
		}
		fmt.Fprintf(s.out, "  %s\n", strings.TrimSuffix(string(got)+": "+message, ": "))
		unnamed := func(rule string) bool { return !strings.Contains(message, "["+rule+"]") }
		if got != step.want || slices.ContainsFunc(step.rules, unnamed) {
			fmt.Fprintf(s.out, "  SURPRISE: expected %s\n", strings.TrimSuffix(string(step.want)+" by "+strings.Join(step.rules, ", "), " by "))
			surprises++
		}
	}
	if surprises > 0 {
		return fmt.Errorf("%d of %d verdicts were a surprise", surprises, len(steps))
	}
	fmt.Fprintf(s.out, "\nAll %d verdicts were as expected.\n", len(steps))
	return nil
}

func (s *stage) apply(ctx context.Context, file string) (_ outcome, message string, _ error) {
	manifest, err := os.ReadFile(filepath.Join(s.examples, file))
	if err != nil {
		return "", "", err
	}
	objects, err := sandbox.Decode(string(manifest))
	if err != nil {
		return "", "", fmt.Errorf("%s: %w", file, err)
	}
	if len(objects) != 1 {
		return "", "", fmt.Errorf("%s has %d objects instead of one", file, len(objects))
	}
	s.warnings = nil
	err = s.client.Apply(ctx, client.ApplyConfigurationFromUnstructured(objects[0]), client.FieldOwner("demo"))
	switch refusal, refused := errors.AsType[*apierrors.StatusError](err); {
	case refused:
		return denied, refusal.Status().Message, nil
	case len(s.warnings) > 0:
		return warned, strings.Join(s.warnings, " | "), err
	}
	return admitted, "", err
}
