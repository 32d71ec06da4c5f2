package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

const (
	canaryRule = "vm-grace-period"
	canaryVM   = `{"apiVersion": "kubevirt.io/v1", "kind": "VirtualMachine", "metadata": {"name": "sandbox-canary"},
"spec": {"runStrategy": "Halted", "template": {"spec": {"terminationGracePeriodSeconds": -1, "domain": {"devices": {}}}}}}`
)

// AwaitEnforcing waits until each running replica is ready and, through the API server, objects to the dry run of
// a VM with a negative grace period in the namespace "default". If the configuration keeps that rule silent,
// it is enough that the caBundle is set and the dry run passes.
func (a *Addon) AwaitEnforcing(ctx context.Context) error {
	silent, err := a.canaryIsSilent(ctx)
	if err != nil {
		return err
	}
	return a.AwaitEach(ctx, func(ctx context.Context) error {
		if err := a.checkCABundles(ctx); err != nil {
			return err
		}
		result := a.cluster.Clientset.Discovery().RESTClient().Post().
			AbsPath("/apis/kubevirt.io/v1/namespaces/default/virtualmachines").Param("dryRun", metav1.DryRunAll).
			SetHeader("Content-Type", "application/json").Body([]byte(canaryVM)).Do(ctx)
		answer := fmt.Sprintf("error %v, warnings %v", result.Error(), result.Warnings())
		if strings.Contains(answer, "["+canaryRule+"]") || silent && result.Error() == nil {
			return nil
		}
		return fmt.Errorf("the canary VM got %s", answer)
	})
}

// AwaitEach pins the balancer to each running replica in turn, and repeats check until it passes there.
func (a *Addon) AwaitEach(ctx context.Context, check func(context.Context) error) error {
	checked := false
	for _, r := range a.Replicas {
		if !r.Running() && !r.crashed() {
			continue
		}
		checked = true
		if err := a.awaitAt(ctx, r, check); err != nil {
			return fmt.Errorf("%s: %w", r, err)
		}
	}
	if !checked {
		return errors.New("no replica is running")
	}
	return nil
}

func (a *Addon) awaitAt(ctx context.Context, r *Replica, check func(context.Context) error) error {
	if err := r.AwaitReady(ctx); err != nil {
		return err
	}
	if a.Balancer != nil {
		defer a.Balancer.Pin(a.Balancer.pinned.Load())
		a.Balancer.Pin(r)
	}
	return r.current.Load().Await(ctx, check)
}

func (a *Addon) canaryIsSilent(ctx context.Context) (bool, error) {
	configMap, err := a.cluster.Clientset.CoreV1().ConfigMaps(a.options.namespace()).Get(ctx, Name, metav1.GetOptions{})
	if err != nil {
		return false, err
	}
	var config struct {
		Mode       string
		Rules      map[string]struct{ Mode string }
		Exceptions []struct{ Rule, Namespace string }
	}
	if err := yaml.Unmarshal([]byte(configMap.Data["config.yaml"]), &config); err != nil {
		return false, fmt.Errorf("read the add-on's configuration: %w", err)
	}
	for _, exception := range config.Exceptions {
		if exception.Rule == canaryRule && (exception.Namespace == "*" || exception.Namespace == metav1.NamespaceDefault) {
			return true, nil
		}
	}
	mode := cmp.Or(config.Rules[canaryRule].Mode, config.Mode)
	return mode == "audit" || mode == "disabled", nil
}

func (a *Addon) checkCABundles(ctx context.Context) error {
	admission := a.cluster.Clientset.AdmissionregistrationV1()
	ours := metav1.ListOptions{LabelSelector: "app.kubernetes.io/name=" + Name}
	validating, err := admission.ValidatingWebhookConfigurations().List(ctx, ours)
	if err != nil {
		return err
	}
	mutating, err := admission.MutatingWebhookConfigurations().List(ctx, ours)
	if err != nil {
		return err
	}
	for _, configuration := range validating.Items {
		for _, hook := range configuration.Webhooks {
			if len(hook.ClientConfig.CABundle) == 0 {
				return fmt.Errorf("webhook %s has no caBundle", hook.Name)
			}
		}
	}
	for _, configuration := range mutating.Items {
		for _, hook := range configuration.Webhooks {
			if len(hook.ClientConfig.CABundle) == 0 {
				return fmt.Errorf("webhook %s has no caBundle", hook.Name)
			}
		}
	}
	return nil
}
