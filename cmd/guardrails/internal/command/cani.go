package command

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/access"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/kubeclient"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/manifest"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/report"
)

type canIOptions struct {
	kube              kubeFlags
	output, operation *choice
	files             []string
}

func newCanI() *cobra.Command {
	o := &canIOptions{}
	cmd := &cobra.Command{
		Use:   "can-i -f FILE [--as USER]",
		Short: "Ask whether a user can apply a manifest, and which stage refuses",
		Long: `Ask whether a user can apply a manifest, and which stage refuses.

It makes an access review, which asks every authorizer, and then a server-side
dry run, which asks every webhook and policy. Nothing is stored.

Exit status: 0 yes to all, 1 no to some, 2 the question could not be put.`,
		Example: `  guardrails can-i -f vm.yaml --as alice --as-group developers
  guardrails can-i -f vm.yaml --operation delete`,
		Args: cobra.NoArgs,
		RunE: o.run,
	}
	cmd.Flags().StringArrayVarP(&o.files, "filename", "f", nil, "file, folder, or - for standard input (repeatable)")
	o.output, o.operation = addOutput(cmd), addChoice(cmd, "operation", "", "what to ask about", access.Apply, access.Create, access.Delete)
	o.kube = addKubeFlags(cmd, "namespace of objects that name none (default the context's)", "as", "as-group")
	return cmd
}

func (o *canIOptions) run(cmd *cobra.Command, _ []string) error {
	if len(o.files) == 0 {
		return errors.New("name the manifests with -f")
	}
	set, err := readSome(cmd, o.files)
	if err != nil {
		return err
	}
	asker, err := o.asker()
	if err != nil {
		return err
	}
	answers, no := []access.Answer{}, false
	for _, d := range set.Documents {
		answer, err := asker.Ask(cmd.Context(), d, o.operation.value)
		if problem, ok := errors.AsType[manifest.Problem](err); ok {
			set.Problems = append(set.Problems, problem)
			continue
		} else if err != nil {
			return err
		}
		answers, no = append(answers, answer), no || !answer.Allowed
		if o.output.value == "text" {
			writeAnswer(cmd.OutOrStdout(), answer)
		}
	}
	if o.output.value == "json" {
		if err := report.JSON(cmd.OutOrStdout(), answers); err != nil {
			return err
		}
	}
	for _, problem := range set.Problems {
		note(cmd, "error: %v", problem)
	}
	return outcome(len(set.Problems) > 0, no)
}

func (o *canIOptions) asker() (asker access.Asker, err error) {
	if asker.User, asker.Namespace, err = o.kube.connect(); err != nil {
		return asker, err
	}
	config, err := o.kube.restConfig()
	if err != nil {
		return asker, err
	}
	if *o.kube.Impersonate != "" {
		config.Impersonate = rest.ImpersonationConfig{}
	}
	asker.Observer, err = kubeclient.New(config)
	return asker, err
}

func writeAnswer(w io.Writer, a access.Answer) {
	word := "no"
	if a.Allowed {
		word = "yes"
	}
	fmt.Fprintf(w, "%s: %s %s\n", word, a.Verb, report.Name(a.Kind, a.Namespace, a.Name))
	if !a.Allowed {
		fmt.Fprintf(w, "  %s\n", report.Plain(a.String()))
	}
	if a.Authorizer != "" {
		fmt.Fprintf(w, "  authorizer: %s\n", report.Plain(a.Authorizer))
	}
	for _, warning := range a.Warnings {
		fmt.Fprintf(w, "  warning: %s\n", report.Plain(warning))
	}
}
