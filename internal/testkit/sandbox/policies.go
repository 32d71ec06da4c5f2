package sandbox

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// sentinel refuses only a ConfigMap of its own name.
const sentinel = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: %[1]s}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps], resourceNames: [%[1]s]}]
  validations: [{expression: "false", message: in force}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: %[1]s}
spec: {policyName: %[1]s, validationActions: [Deny]}
`

// awaitPolicies waits until the API server applies every policy stored so far. It compiles them once a second,
// and sees them in order, so they are in force when a later one is.
func (c *Cluster) awaitPolicies(ctx context.Context) (err error) {
	name := "sandbox-" + strings.ToLower(rand.Text())
	objects, err := Decode(fmt.Sprintf(sentinel, name))
	if err != nil {
		return err
	}
	for _, obj := range objects {
		if err := c.Client.Create(ctx, obj); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, c.Client.Delete(ctx, obj)) }()
	}
	return Eventually(ctx, func(ctx context.Context) error {
		err := c.Client.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name}}, client.DryRunAll)
		if err != nil && strings.HasSuffix(err.Error(), "in force") {
			return nil
		}
		return errors.Join(errors.New("the API server does not apply a new policy"), err)
	})
}
