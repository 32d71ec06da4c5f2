package sandbox

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox/tools"
)

var controllers = []string{
	"clusterrole-aggregation", "deployment", "disruption", "garbagecollector", "namespace", "pv-protection",
	"pvc-protection", "replicaset", "resourcequota", "serviceaccount", "validatingadmissionpolicy-status-controller",
}

const (
	servingCertFile = "apiserver.crt"
	servingKeyFile  = "apiserver.key"
	signingKeyFile  = "service-accounts.key"
	tokenFile       = "tokens.csv"
)

type controlPlane struct {
	kubernetes                   tools.Tool
	etcdAddress, etcdPeerAddress string
	etcd, controllerManager      *Process
	apiServers                   []apiServer
}

type apiServer struct {
	address string
	process *Process
}

func (c *Cluster) startControlPlane(ctx context.Context) (err error) {
	if c.plane.kubernetes, err = tools.Kubernetes(c.options.Kubernetes); err != nil {
		return err
	}
	c.progress("Starting %s and %s", tools.Etcd, c.plane.kubernetes)
	c.plane.apiServers = make([]apiServer, max(c.options.APIServers, 1))
	addresses := []*string{&c.plane.etcdAddress, &c.plane.etcdPeerAddress}
	for i := range c.plane.apiServers {
		addresses = append(addresses, &c.plane.apiServers[i].address)
	}
	if err := c.site.assign(addresses...); err != nil {
		return err
	}
	if err := c.writeCredentials(); err != nil {
		return err
	}
	if err := c.connect(); err != nil {
		return err
	}
	if err := c.startEtcd(ctx); err != nil {
		return err
	}
	return c.startAPIServers(ctx)
}

func (c *Cluster) run(ctx context.Context, tool tools.Tool, program string, args ...string) (*Process, error) {
	path, err := tool.Path(ctx, program)
	if err != nil {
		return nil, err
	}
	// Fewer collections make the start markedly cheaper, for memory that a test machine has.
	environment := []string{"GOGC=300"}
	if c.options.DefaultGC {
		environment = nil
	}
	process, err := startProcess(c.site.path(program+".log"), environment, path, args)
	if err != nil {
		return nil, err
	}
	c.onClose(process.Kill)
	return process, nil
}

func (c *Cluster) writeCredentials() error {
	servingCert, servingKey, err := cert.GenerateSelfSignedCertKey(c.site.host(), nil, nil)
	if err != nil {
		return err
	}
	signingKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return err
	}
	c.Config = &rest.Config{
		Host:            "https://" + c.plane.apiServers[0].address,
		BearerToken:     rand.Text(),
		TLSClientConfig: rest.TLSClientConfig{CAData: servingCert},
		QPS:             -1,
		WarningHandler:  rest.NoWarnings{},
	}
	c.Kubeconfig = c.site.path("kubeconfig")
	return errors.Join(
		os.WriteFile(c.site.path(servingCertFile), servingCert, 0o600),
		os.WriteFile(c.site.path(servingKeyFile), servingKey, 0o600),
		os.WriteFile(c.site.path(signingKeyFile), signingKey, 0o600),
		os.WriteFile(c.site.path(tokenFile), []byte(c.Config.BearerToken+",admin,admin,system:masters\n"), 0o600),
		WriteKubeconfig(c.Config, c.Kubeconfig),
	)
}

// WriteKubeconfig saves one of the sandbox's configs for another program to use.
func WriteKubeconfig(config *rest.Config, path string) error {
	const name = "sandbox"
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters: map[string]*clientcmdapi.Cluster{name: {Server: config.Host, CertificateAuthorityData: config.CAData}},
		AuthInfos: map[string]*clientcmdapi.AuthInfo{name: {
			Token: config.BearerToken, Impersonate: config.Impersonate.UserName, ImpersonateGroups: config.Impersonate.Groups,
		}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	}, path)
}

// Configs returns the administrator's config for each API server. The first is Config.
func (c *Cluster) Configs() []*rest.Config {
	var configs []*rest.Config
	// The other fields may be changing, since API servers start at the same time.
	for i := range c.plane.apiServers {
		config := rest.CopyConfig(c.Config)
		config.Host = "https://" + c.plane.apiServers[i].address
		configs = append(configs, config)
	}
	return configs
}

func (c *Cluster) startAPIServers(ctx context.Context) error {
	var starting errgroup.Group
	for index := range c.plane.apiServers {
		starting.Go(func() error { return c.startAPIServer(ctx, index) })
	}
	return starting.Wait()
}

// StartAPIServer starts the first API server after KillAPIServer, on the same address and data, and waits until it is ready.
func (c *Cluster) StartAPIServer(ctx context.Context) error { return c.startAPIServer(ctx, 0) }

func (c *Cluster) startAPIServer(ctx context.Context, index int) error {
	server := &c.plane.apiServers[index]
	host, port, err := net.SplitHostPort(server.address)
	if err != nil {
		return err
	}
	args := []string{
		"--etcd-servers=http://" + c.plane.etcdAddress,
		"--bind-address=" + host, "--secure-port=" + port,
		"--tls-cert-file=" + c.site.path(servingCertFile), "--tls-private-key-file=" + c.site.path(servingKeyFile),
		"--token-auth-file=" + c.site.path(tokenFile),
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file=" + c.site.path(signingKeyFile),
		"--service-account-signing-key-file=" + c.site.path(signingKeyFile),
		// These three make the API server call a Service at a ClusterIP on which a local process can listen.
		"--service-cluster-ip-range=" + c.site.subnet + ".0/24", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none",
		"--allow-privileged",
	}
	if !slices.Contains(c.options.APIServerArgs, "--enable-admission-plugins=ServiceAccount") {
		// Tests would otherwise have to wait for a new namespace's default account before creating a pod.
		args = append(args, "--disable-admission-plugins=ServiceAccount")
	}
	if !slices.ContainsFunc(c.options.APIServerArgs, func(arg string) bool { return strings.HasPrefix(arg, "--authorization-") }) {
		args = append(args, "--authorization-mode=RBAC")
	}
	if server.process, err = c.run(ctx, c.plane.kubernetes, "kube-apiserver", append(args, c.options.APIServerArgs...)...); err != nil {
		return err
	}
	client, err := discovery.NewDiscoveryClientForConfig(c.Configs()[index])
	if err != nil {
		return err
	}
	return server.process.Await(ctx, func(ctx context.Context) error {
		return client.RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error()
	})
}

// KillAPIServer ends the first API server with SIGKILL.
func (c *Cluster) KillAPIServer() { c.APIServer().Kill() }

// RestartAPIServer is KillAPIServer followed by StartAPIServer.
func (c *Cluster) RestartAPIServer(ctx context.Context) error { return c.RestartAPIServerAt(ctx, 0) }

// RestartAPIServerAt is RestartAPIServer for any of them, in the order of Configs.
func (c *Cluster) RestartAPIServerAt(ctx context.Context, index int) error {
	c.plane.apiServers[index].process.Kill()
	return c.startAPIServer(ctx, index)
}

// APIServer returns the first API server's current process.
func (c *Cluster) APIServer() *Process { return c.plane.apiServers[0].process }

// ControllerManager returns the controller manager's current process.
func (c *Cluster) ControllerManager() *Process { return c.plane.controllerManager }

// startControllers must follow the CRDs: the garbage collector looks for new kinds only every 30 seconds.
func (c *Cluster) startControllers(ctx context.Context) (err error) {
	running := slices.DeleteFunc(slices.Clone(controllers), func(name string) bool { return c.options.KeepOrphans && name == "garbagecollector" })
	c.plane.controllerManager, err = c.run(ctx, c.plane.kubernetes, "kube-controller-manager", append([]string{
		"--kubeconfig=" + c.Kubeconfig, "--secure-port=0", "--leader-elect=false",
		"--controllers=" + strings.Join(running, ","),
		"--use-service-account-credentials", // webhooks see each controller under its real name
		"--kube-api-qps=500", "--kube-api-burst=1000",
	}, c.options.ControllerArgs...)...)
	return err
}

// awaitControllers waits for the aggregated role that tenants are given.
func (c *Cluster) awaitControllers(ctx context.Context) error {
	return c.plane.controllerManager.Await(ctx, func(ctx context.Context) error {
		role, err := c.Clientset.RbacV1().ClusterRoles().Get(ctx, "edit", metav1.GetOptions{})
		if err == nil && len(role.Rules) == 0 {
			return fmt.Errorf("ClusterRole %s is not aggregated yet", role.Name)
		}
		return err
	})
}
