package sandbox

import (
	"context"
	"fmt"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// An Account is a ServiceAccount.
type Account struct{ Namespace, Name string }

// Username returns the name that admission sees.
func (a Account) Username() string { return "system:serviceaccount:" + a.Namespace + ":" + a.Name }

// The accounts under which Harvester and its components write. In the sandbox each may do anything.
var (
	Harvester          = Account{"harvester-system", "harvester"}
	KubeVirtAPIServer  = Account{"harvester-system", "kubevirt-apiserver"}
	KubeVirtController = Account{"harvester-system", "kubevirt-controller"}
	KubeVirtHandler    = Account{"harvester-system", "kubevirt-handler"}
	CDI                = Account{"harvester-system", "cdi-sa"}
	UpgradeController  = Account{"cattle-system", "system-upgrade-controller"}
	Rancher            = Account{"cattle-system", "rancher"}
	Longhorn           = Account{"longhorn-system", "longhorn-service-account"}
	FleetAgent         = Account{"cattle-fleet-local-system", "fleet-agent"}

	platformAccounts = []Account{
		Harvester, KubeVirtAPIServer, KubeVirtController, KubeVirtHandler, CDI, UpgradeController, Rancher, Longhorn, FleetAgent,
	}
)

// The accounts of two controllers that really run, with Kubernetes' own roles.
var (
	GarbageCollector    = Account{"kube-system", "generic-garbage-collector"}
	NamespaceController = Account{"kube-system", "namespace-controller"}
)

// As returns a config that impersonates a ServiceAccount.
func (c *Cluster) As(account Account) *rest.Config { return c.AsUser(account.Username()) }

// AsUser returns a config that impersonates a user, as Rancher does for its own.
func (c *Cluster) AsUser(name string, groups ...string) *rest.Config {
	config := rest.CopyConfig(c.Config)
	config.Impersonate = rest.ImpersonationConfig{UserName: name, Groups: groups}
	return config
}

// Token returns a config that authenticates with a real token of the ServiceAccount.
func (c *Cluster) Token(ctx context.Context, account Account) (*rest.Config, error) {
	const month = 30 * 24 * 60 * 60
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(month))}}
	request, err := c.Clientset.CoreV1().ServiceAccounts(account.Namespace).CreateToken(ctx, account.Name, request, metav1.CreateOptions{})
	if err != nil {
		return nil, fmt.Errorf("request a token for %s: %w", account.Username(), err)
	}
	config := rest.CopyConfig(c.Config)
	config.BearerToken = request.Status.Token
	return config, nil
}

// Tenant creates a namespace if it is absent, and returns the config of a user who may edit workloads,
// VMs and images there and nowhere else.
func (c *Cluster) Tenant(ctx context.Context, namespace string, labels map[string]string) (*rest.Config, error) {
	user := "tenant-" + namespace
	for _, object := range []client.Object{
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace, Labels: labels}},
		&rbacv1.RoleBinding{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "tenant"},
			RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: "edit"},
			Subjects:   []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: user}},
		},
	} {
		if err := client.IgnoreAlreadyExists(c.Client.Create(ctx, object)); err != nil {
			return nil, err
		}
	}
	err := Eventually(ctx, func(ctx context.Context) error {
		allowed, err := c.Can(ctx, user, authorizationv1.ResourceAttributes{
			Namespace: namespace, Verb: "create", Group: "kubevirt.io", Resource: "virtualmachines",
		})
		if err == nil && !allowed {
			return fmt.Errorf("%s may not create VMs yet", user)
		}
		return err
	})
	return c.AsUser(user), err
}

// Can asks the API server whether a user may do something.
func (c *Cluster) Can(ctx context.Context, user string, action authorizationv1.ResourceAttributes) (bool, error) {
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{User: user, ResourceAttributes: &action}}
	err := c.Client.Create(ctx, review)
	return review.Status.Allowed, err
}
