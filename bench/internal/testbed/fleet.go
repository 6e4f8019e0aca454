package testbed

import (
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"headroom.dev/headroom/internal/kube"
)

// A Fleet is real control planes without kubelets, and an API server for Karmada's kinds.
type Fleet struct {
	// Hub has no controllers, as Karmada's API server has none for workloads.
	Hub     *Cluster
	Members map[string]*Cluster
}

// WithFleet is WithCluster for a fleet with members of these names.
func WithFleet(t *testing.T, takes time.Duration, names []string, body func(*Fleet)) {
	t.Helper()
	if os.Getenv(stateEnv) == "" {
		RunBesideOthers(t, takes)
	}
	inSandbox(t, func(state string) {
		certFile, keyFile := writeCertificate(t, state)
		startEtcd(t)
		opts := ClusterOptions{FakeNodes: true}
		start := func(index int) *Cluster {
			c := &Cluster{index: index, state: filepath.Join(state, fmt.Sprint(index)), CertFile: certFile, KeyFile: keyFile}
			c.startAPIServer(t, opts)
			return c
		}
		f := &Fleet{Hub: start(0), Members: map[string]*Cluster{}}
		for i, name := range names {
			f.Members[name] = start(i + 1)
			f.Members[name].startControllers(t, opts)
		}
		for _, c := range f.Members {
			c.Await(t, "get", "serviceaccount", "default")
		}
		body(f)
	})
}

// ownPort moves one of the fixed addresses out of the way of the fleet's other clusters.
func (c *Cluster) ownPort(address string) string {
	a := netip.MustParseAddrPort(address)
	return netip.AddrPortFrom(a.Addr(), a.Port()+uint16(100*c.index)).String()
}

// Admin is the administrator's configuration, for a test that calls often.
func (c *Cluster) Admin(t testing.TB) *rest.Config {
	t.Helper()
	config, _, err := kube.Load(c.AdminKubeconfig, "")
	check(t, err)
	config.QPS = -1
	return config
}

// KubeconfigAt is Kubeconfig for something that stands before the API server.
func (c *Cluster) KubeconfigAt(t testing.TB, url, namespace, serviceAccount string) string {
	t.Helper()
	return c.kubeconfigAt(t, url, c.Kubectl(t, "create", "token", "--namespace", namespace, serviceAccount))
}
