package testbed

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

const etcdURL = "http://127.0.0.1:2379"

// ClusterOptions choose the parts of a cluster.
type ClusterOptions struct {
	// NoNode leaves out containerd and the kubelet.
	NoNode bool
	// FakeNodes keeps nodes without a kubelet from being tainted, and implies NoNode.
	FakeNodes bool
	// NodeCgroup gives the node a cgroup of its own, so that an agent does not count the control plane as its usage.
	NodeCgroup bool
	// KubeletConfig is YAML to add to the top level of the KubeletConfiguration.
	KubeletConfig string
	// Services adds kube-proxy and CoreDNS, and lets pods reach the API server.
	Services bool
	// WebhookClientCertificate has the API server present CertFile to mutating webhooks. Most clusters present nothing.
	WebhookClientCertificate bool
	// Takes is about how long the test runs, and lets it run beside others. A test that needs a quiet CPU leaves it out.
	Takes time.Duration
}

// A Cluster is a real control plane with one real node. Its programs have fixed ports, on a network
// that they share only with the test and what the test starts.
type Cluster struct {
	// AdminKubeconfig is the path of a kubeconfig that may do anything.
	AdminKubeconfig string
	// CertFile and KeyFile are the one certificate that every part serves, presents and trusts.
	// It is valid for 127.0.0.1, localhost and NodeIP.
	CertFile, KeyFile string

	// These are for tests that restart a part.
	APIServer, ControllerManager, Scheduler, Kubelet *Process

	// CgroupRoot stands for the node's /sys/fs/cgroup.
	CgroupRoot string

	// index tells a fleet's clusters apart. They share a certificate and etcd.
	index      int
	state      string
	adminToken string
}

// URL is that of the API server.
func (c *Cluster) URL() string { return fmt.Sprint("https://127.0.0.1:", 6443+c.index) }

// WithCluster calls body with a new cluster. It must be all that the test does, since the test is
// run a second time, in a sandbox, and only that run calls body.
func WithCluster(t testing.TB, opts ClusterOptions, body func(*Cluster)) {
	t.Helper()
	if test, ok := t.(*testing.T); ok && opts.Takes > 0 && os.Getenv(stateEnv) == "" {
		RunBesideOthers(test, opts.Takes)
	}
	inSandbox(t, func(state string) {
		c := &Cluster{state: state}
		c.startControlPlane(t, opts)
		if !opts.NoNode && !opts.FakeNodes {
			c.startNode(t, opts)
		}
		if opts.Services {
			c.startServices(t)
		}
		// Pods are refused until their namespace has its service account.
		c.Await(t, "get", "serviceaccount", "default")
		body(c)
	})
}

func (c *Cluster) startControlPlane(t testing.TB, opts ClusterOptions) {
	t.Helper()
	c.CertFile, c.KeyFile = writeCertificate(t, c.state)
	startEtcd(t)
	c.startAPIServer(t, opts)
	c.startControllers(t, opts)
}

func startEtcd(t testing.TB) {
	t.Helper()
	const peer = "http://127.0.0.1:2380"
	// The data is on a tmpfs, where a busy disk cannot make etcd time out.
	Start(t, Program(t, "etcd"), "--data-dir=/run/etcd", "--listen-client-urls="+etcdURL, "--advertise-client-urls="+etcdURL,
		"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer)
}

func (c *Cluster) startAPIServer(t testing.TB, opts ClusterOptions) {
	t.Helper()
	c.adminToken = rand.Text()
	c.AdminKubeconfig = c.KubeconfigOf(t, c.adminToken)
	var unadmitted string
	if opts.FakeNodes {
		unadmitted = "TaintNodesByCondition"
	}
	bind, advertise, reconciler := "127.0.0.1", "127.0.0.1", "none"
	if opts.Services {
		bind, advertise, reconciler = "0.0.0.0", NodeIP, "lease" // All addresses are the sandbox's own.
	}
	c.APIServer = Start(t, Program(t, "kube-apiserver"), "--disable-admission-plugins="+unadmitted, "--admission-control-config-file="+c.admissionConfig(t, opts),
		"--etcd-servers="+etcdURL, fmt.Sprint("--etcd-prefix=/", c.index), fmt.Sprint("--secure-port=", 6443+c.index),
		"--bind-address="+bind, "--advertise-address="+advertise,
		"--endpoint-reconciler-type="+reconciler, "--service-cluster-ip-range="+serviceRange,
		"--tls-cert-file="+c.CertFile, "--tls-private-key-file="+c.KeyFile, "--authorization-mode=RBAC", "--allow-privileged",
		"--token-auth-file="+writeFile(t, c.path("tokens.csv"), c.adminToken+",admin,admin,system:masters\n"),
		"--client-ca-file="+c.CertFile, "--service-account-issuer="+c.URL(),
		"--service-account-key-file="+c.KeyFile, "--service-account-signing-key-file="+c.KeyFile,
		"--kubelet-preferred-address-types=InternalIP",
		"--kubelet-client-certificate="+c.CertFile, "--kubelet-client-key="+c.KeyFile,
		// The rest lets it pass requests on to metrics-server.
		"--proxy-client-cert-file="+c.CertFile, "--proxy-client-key-file="+c.KeyFile,
		"--requestheader-client-ca-file="+c.CertFile, "--requestheader-username-headers=X-Remote-User",
		"--requestheader-group-headers=X-Remote-Group", "--requestheader-extra-headers-prefix=X-Remote-Extra-")
	c.APIServer.Await(t, "the API server", func() error {
		_, err := c.TryKubectl(t, "", "get", "--raw", "/readyz")
		return err
	})
}

func (c *Cluster) startControllers(t testing.TB, opts ClusterOptions) {
	t.Helper()
	var controllers string
	if opts.FakeNodes {
		controllers = ",-node-lifecycle-controller"
	}
	c.ControllerManager = Start(t, Program(t, "kube-controller-manager"), "--kubeconfig="+c.AdminKubeconfig, "--secure-port=0", "--controllers=*"+controllers,
		"--leader-elect=false", "--root-ca-file="+c.CertFile, "--service-account-private-key-file="+c.KeyFile,
		"--flex-volume-plugin-dir="+c.path("volume-plugins"), "--kube-api-qps=200", "--kube-api-burst=400",
		"--horizontal-pod-autoscaler-sync-period=1s")
	c.Scheduler = c.StartScheduler(t, fmt.Sprintf(`
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
leaderElection: {leaderElect: false}
clientConnection: {kubeconfig: %q}`, c.AdminKubeconfig))
}

// StartScheduler runs one more scheduler, with this configuration.
func (c *Cluster) StartScheduler(t testing.TB, config string, flags ...string) *Process {
	t.Helper()
	return Start(t, Program(t, "kube-scheduler"), append(flags, "--secure-port=0", "--config="+writeFile(t, filepath.Join(t.TempDir(), "config.yaml"), config))...)
}

func (c *Cluster) path(elem ...string) string {
	return filepath.Join(c.state, filepath.Join(elem...))
}

// KubeconfigOf returns the path of a new kubeconfig with a token.
func (c *Cluster) KubeconfigOf(t testing.TB, token string) string {
	t.Helper()
	return c.kubeconfigAt(t, c.URL(), token)
}

func (c *Cluster) kubeconfigAt(t testing.TB, url, token string) string {
	t.Helper()
	return c.kubeconfigWith(t, url, fmt.Sprintf("token: %q", token))
}

func (c *Cluster) kubeconfigWith(t testing.TB, url, credentials string) string {
	t.Helper()
	return writeFile(t, c.path(rand.Text()+".kubeconfig"), fmt.Sprintf(`
apiVersion: v1
kind: Config
clusters: [{name: testbed, cluster: {server: %q, certificate-authority: %q}}]
users: [{name: testbed, user: {%s}}]
contexts: [{name: testbed, context: {cluster: testbed, user: testbed}}]
current-context: testbed
`, url, c.CertFile, credentials))
}

// Kubeconfig returns the path of a kubeconfig with only the rights of a service account.
func (c *Cluster) Kubeconfig(t testing.TB, namespace, serviceAccount string) string {
	t.Helper()
	return c.KubeconfigOf(t, c.Kubectl(t, "create", "token", "--namespace", namespace, serviceAccount))
}

// AgentKubeconfig is Kubeconfig for the agent of a node, whose name is in the token.
func (c *Cluster) AgentKubeconfig(t testing.TB, namespace, node string) string {
	t.Helper()
	return c.KubeconfigOf(t, c.Kubectl(t, "create", "token", "--namespace", namespace, "headroom-agent", "--bound-object-kind=Node", "--bound-object-name", node))
}

// TryKubectl runs kubectl as the administrator, and returns its output without the last newline.
func (c *Cluster) TryKubectl(t testing.TB, stdin string, args ...string) (string, error) {
	t.Helper()
	flags := []string{"--kubeconfig", c.AdminKubeconfig, "--cache-dir", c.path("kubectl")}
	cmd := exec.CommandContext(t.Context(), Program(t, "kubectl"), append(flags, args...)...)
	cmd.Stdin = strings.NewReader(stdin)
	stdout, _, err := output(cmd)
	return strings.TrimSpace(stdout), err
}

// Kubectl is TryKubectl for a command that must succeed.
func (c *Cluster) Kubectl(t testing.TB, args ...string) string {
	t.Helper()
	stdout, err := c.TryKubectl(t, "", args...)
	check(t, err)
	return stdout
}

// Apply creates or updates the objects of a manifest.
func (c *Cluster) Apply(t testing.TB, manifest string) {
	t.Helper()
	_, err := c.TryKubectl(t, manifest, "apply", "--server-side", "--validate=false", "--filename", "-")
	check(t, err)
}

// Create creates objects, which is quicker than applying thousands.
func (c *Cluster) Create(t testing.TB, manifests ...string) {
	t.Helper()
	_, err := c.TryKubectl(t, strings.Join(manifests, "\n---\n"), "create", "--validate=false", "--filename", "-")
	check(t, err)
}

// Shipped reads a file of deploy.
func Shipped(t testing.TB, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(Path(t, append([]string{"deploy"}, path...)...))
	check(t, err)
	return string(data)
}

// Await repeats a kubectl command until it succeeds.
func (c *Cluster) Await(t testing.TB, args ...string) {
	t.Helper()
	Eventually(t, "kubectl "+strings.Join(args, " "), func() error {
		_, err := c.TryKubectl(t, "", args...)
		return err
	})
}
