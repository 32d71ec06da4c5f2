package doctor

import (
	"context"
	"fmt"

	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func (e *examination) endpoints(ctx context.Context) error {
	if _, err := e.cluster.Typed.CoreV1().Services(e.namespace).Get(ctx, name, metav1.GetOptions{}); apierrors.IsNotFound(err) {
		e.report(Fail, reinstall, "Service %s/%s does not exist", e.namespace, name)
		return nil
	} else if err != nil {
		return err
	}
	slices, err := e.cluster.Typed.DiscoveryV1().EndpointSlices(e.namespace).List(ctx, metav1.ListOptions{LabelSelector: discoveryv1.LabelServiceName + "=" + name})
	if err != nil {
		return err
	}
	// A dual-stack pod is in two slices.
	ready := map[string]bool{}
	for _, slice := range slices.Items {
		for _, endpoint := range slice.Endpoints {
			id := fmt.Sprint(endpoint.Addresses)
			if endpoint.TargetRef != nil {
				id = endpoint.TargetRef.Name
			}
			if endpoint.Conditions.Ready == nil || *endpoint.Conditions.Ready {
				ready[id] = true
			}
		}
	}
	pods := fmt.Sprintf("see why the pods are not ready: kubectl -n %s describe pods -l %s", e.namespace, ourLabel)
	switch {
	case len(ready) == 0 && e.answered:
		e.report(Warn, "unless the server runs outside the cluster, "+pods, "the Service has no ready endpoint, yet the webhook answers")
	case len(ready) == 0:
		e.report(Fail, pods, "the Service has no ready endpoint")
	case len(ready) == 1:
		e.report(Warn, "set replicas to 2; if it is, "+pods, "only one replica is ready, so new VMs are refused whenever it restarts")
	default:
		e.report(OK, "", "%d replicas are ready", len(ready))
	}
	return nil
}
