package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"headroom.dev/headroom/bench/internal/testbed"
)

const proxySecret = "the-secret-of-the-sign-in-proxy"

// The server's own tests try every call as each role. This tries every right, as the chart's RBAC gives it.
func TestInstallGivesEachAccountItsRights(t *testing.T) {
	testbed.WithCluster(t, testbed.ClusterOptions{FakeNodes: true, Takes: 20 * time.Second}, func(c *testbed.Cluster) {
		c.Install(t, testbed.Everything, "crds/shareplans.yaml", "crds/repacks.yaml", "server.yaml", "agent.yaml", "people.yaml", "controller.yaml")
		c.Create(t, testbed.FakeNode("a", "pool: a"), testbed.FakeNode("b", "pool: a"))
		c.Kubectl(t, "create", "clusterrolebinding", "developers", "--clusterrole=headroom-viewer", "--group=developers")
		c.Kubectl(t, "create", "clusterrole", "one-plan", "--verb=update", "--resource=shareplans.headroom.dev", "--resource-name=ours")
		c.Kubectl(t, "create", "clusterrolebinding", "one-plan", "--clusterrole=one-plan", "--group=owners")
		secretFile := filepath.Join(t.TempDir(), "secret")
		if err := os.WriteFile(secretFile, []byte(proxySecret), 0o600); err != nil {
			t.Fatal(err)
		}
		server := testbed.StartServer(t, "--kubeconfig", c.Kubeconfig(t, "headroom", "headroom-server"), "--kubernetes-auth",
			"--plans=kubernetes", "--poll-interval=0", "--proxy-secret-file", secretFile, "--log-level=debug")
		awaitReadiness(t, server, http.StatusOK, "[+] plans ok")

		callers := signIn(t, c)
		tryRights(t, server, callers)
		c.APIServer.Kill()
		if code, body := callAs(t, server, callers["agent"], "POST /v1/samples", sampleOf("a")); code != http.StatusOK {
			t.Errorf("a known agent, with the API server down: %d %s", code, body)
		}
		if code, body := callAs(t, server, bearer("a-token-not-seen-before"), "GET /v1/nodes", ""); code != http.StatusServiceUnavailable {
			t.Errorf("a stranger, with the API server down: %d %s", code, body)
		}
		if log := server.Log(); strings.Contains(log, "eyJ") || strings.Contains(log, proxySecret) || strings.Contains(log, "not-seen") {
			t.Errorf("a secret is in the log:\n%s", log)
		}
	})
}

func bearer(token string) http.Header { return http.Header{"Authorization": {"Bearer " + token}} }

func signIn(t *testing.T, c *testbed.Cluster) map[string]http.Header {
	token := func(account string, flags ...string) http.Header {
		return bearer(c.Kubectl(t, append([]string{"create", "token", "--namespace=headroom", account}, flags...)...))
	}
	person := func(groups string) http.Header {
		return http.Header{"X-Headroom-Proxy-Secret": {proxySecret}, "X-Forwarded-User": {"pat"}, "X-Forwarded-Groups": {groups}}
	}
	const ours = "--audience=headroom"
	return map[string]http.Header{
		"viewer": token("headroom-viewer", ours), "admin": token("headroom-admin"), "controller": token("headroom-controller", ours),
		"agent":     token("headroom-agent", ours, "--bound-object-kind=Node", "--bound-object-name=a"),
		"unbound":   token("headroom-agent", ours),
		"bound":     token("headroom-viewer", ours, "--bound-object-kind=Node", "--bound-object-name=a"),
		"developer": person("developers"), "owner": person("owners"), "master": person("system:masters"),
		"stranger": token("headroom-admin", "--audience=vault"),
	}
}

func sampleOf(node string) string {
	return fmt.Sprintf(`{"samples": [{"time": %q, "node": %q, "usage": {"cpuCores": 1}}]}`, time.Now().Format(time.RFC3339), node)
}

func tryRights(t *testing.T, server *testbed.Server, callers map[string]http.Header) {
	const viewers = "admin viewer bound developer"
	for _, c := range []struct{ route, body, allowed string }{
		{"GET /v1/nodes", "", viewers + " controller"},
		{"GET /metrics", "", viewers + " controller"},
		{"GET /v1/plans", "", viewers},
		{"GET /v1/repacks", "", viewers + " controller"},
		{"GET /v1/nodes/a/quota", "", viewers + " controller agent"},
		{"GET /v1/nodes/b/quota", "", viewers + " controller"},
		{"POST /v1/samples", sampleOf("a"), "admin agent"},
		{"POST /v1/samples", sampleOf("b"), "admin"},
		{"POST /v1/plans", `{"name": "ours", "spec": {}}`, "admin"},
		{"PUT /v1/plans/ours", `{"spec": {"enabled": false}}`, "admin owner"},
		{"PUT /v1/plans/ours?allowMissing=true", `{"spec": {}}`, "admin"},
		{"PUT /v1/plans/theirs", `{"spec": {}}`, "admin"},
		{"DELETE /v1/plans/ours", "", "admin"},
		{"POST /v1/exclusions", "{}", "admin"},
		{"DELETE /v1/exclusions/1", "", "admin"},
		{"PUT /v1/repack-proposal", `{"goal": "free"}`, "admin controller"},
		{"PUT /v1/savings/baseline", "{}", "admin"},
		{"PUT /v1/fleet", "{}", "admin"},
	} {
		for name, header := range callers {
			want := []int{http.StatusForbidden}
			if name == "stranger" {
				want = []int{http.StatusUnauthorized}
			} else if slices.Contains(strings.Fields(c.allowed), name) {
				want = []int{http.StatusOK, http.StatusBadRequest, http.StatusNotFound}
			}
			if code, body := callAs(t, server, header, c.route, c.body); !slices.Contains(want, code) {
				t.Errorf("%s as %s: got %d %.300s, want %v", c.route, name, code, body, want)
			}
		}
	}
}

func callAs(t *testing.T, server *testbed.Server, header http.Header, route, body string) (code int, answer string) {
	t.Helper()
	method, path, _ := strings.Cut(route, " ")
	req, err := http.NewRequestWithContext(t.Context(), method, "http://"+server.HTTP+path, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	req.Header = header
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	data, _ := io.ReadAll(resp.Body) // It is only for the message.
	return resp.StatusCode, string(data)
}
