package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"headroom.dev/headroom/bench/internal/testbed"
)

func sharePlan(name, spec string) string {
	return fmt.Sprintf("apiVersion: headroom.dev/v1alpha1\nkind: SharePlan\nmetadata: {name: %s}\nspec: {%s}\n", name, spec)
}

// plansBed is a cluster without a kubelet, and a server that keeps its plans there.
type plansBed struct {
	*testbed.Cluster
	server *testbed.Server
}

// awaitKubectl waits until a command's output has every part.
func (b plansBed) awaitKubectl(t *testing.T, command string, parts ...string) {
	t.Helper()
	testbed.Eventually(t, "kubectl "+command, func() error {
		out, err := b.TryKubectl(t, "", strings.Fields(command)...)
		if err != nil {
			return err
		}
		return lacksPart(out, parts...)
	})
}

func (b plansBed) awaitPage(t *testing.T, path string, parts ...string) {
	t.Helper()
	b.server.Await(t, path, func() error {
		_, body := b.server.Get(t, path)
		return lacksPart(body, parts...)
	})
}

// lacksPart takes any run of white space for one space.
func lacksPart(text string, parts ...string) error {
	for _, part := range parts {
		if !strings.Contains(strings.Join(strings.Fields(text), " "), part) {
			return fmt.Errorf("%q is missing from:\n%s", part, text)
		}
	}
	return nil
}

func wantParts(t *testing.T, text string, parts ...string) {
	t.Helper()
	if err := lacksPart(text, parts...); err != nil {
		t.Error(err)
	}
}

func TestLendPlans(t *testing.T) {
	testbed.WithCluster(t, testbed.ClusterOptions{NoNode: true, Takes: time.Minute}, func(c *testbed.Cluster) {
		c.Install(t, "lending.enabled=true", "server.yaml", "controller.yaml")
		b := plansBed{c, testbed.StartServer(t,
			"--plans", "kubernetes", "--kubeconfig", c.Kubeconfig(t, "headroom", "headroom-server"), "--poll-interval", "0", "--quota-ttl", "3s")}

		// Their agents' silence runs beside the other steps.
		b.addNodes(t)
		c.StartController(t, "--features=lending", "--server", b.server.GRPC)
		b.awaitPage(t, "/readyz", "[!] plans: the cluster does not know share plans")
		if code, body := b.server.Get(t, "/v1/nodes/a/quota"); code == http.StatusOK {
			t.Errorf("got a quota without the CRD: %s", body)
		}
		c.Install(t, testbed.Everything, "crds/*")
		b.awaitPage(t, "/v1/nodes/a/quota", "LENDING_STATE_CLOSED", "no share plan selects the node")

		t.Run("bad plans", b.badPlans)
		t.Run("status", b.status)
		t.Run("edits", b.edits)
		t.Run("dead agents", b.deadAgents)
		t.Run("deleted nodes", b.deletedNodes)
		t.Run("outage", b.outage)
	})
}

// addNodes makes nodes with batch resources, and neither a kubelet nor an agent. Only "live" sends samples.
func (b plansBed) addNodes(t *testing.T) {
	go b.sendSamples(t.Context(), "live")
	for _, name := range []string{"live", "a", "b"} {
		b.Apply(t, fmt.Sprintf("apiVersion: v1\nkind: Node\nmetadata: {name: %s, labels: {pool: %[1]s}}", name))
		resources := `{"cpu": "8", "memory": "16Gi", "pods": "10", "headroom.dev/batch-cpu": "4000", "headroom.dev/batch-memory": "8Gi"}`
		b.Kubectl(t, "patch", "node", name, "--subresource=status", "--type=merge",
			"--patch", fmt.Sprintf(`{"status": {"capacity": %s, "allocatable": %[1]s}}`, resources))
	}
	b.Apply(t, `
apiVersion: v1
kind: Pod
metadata: {name: running}
spec:
  nodeName: a
  containers:
    - {name: app, image: none, resources: {limits: {headroom.dev/batch-cpu: 1500, headroom.dev/batch-memory: 1Gi}}}
`)
}

func (b plansBed) sendSamples(ctx context.Context, node string) {
	for ; ctx.Err() == nil; time.Sleep(time.Second) {
		body := fmt.Sprintf(`{"samples": [{"time": %q, "node": %q, "usage": {"cpuCores": 1, "memoryBytes": 1e9},
			"capacity": {"cpuCores": 8, "memoryBytes": 16e9}}]}`, time.Now().Format(time.RFC3339), node)
		// If this fails, the node counts as silent, and the test says so.
		if resp, err := http.Post("http://"+b.server.HTTP+"/v1/samples", "application/json", strings.NewReader(body)); err == nil {
			resp.Body.Close()
		}
	}
}

func (b plansBed) badPlans(t *testing.T) {
	table, err := os.ReadFile(testbed.Path(t, "server", "internal", "plans", "testdata", "bad-plans.txt"))
	if err != nil {
		t.Fatal(err)
	}
	var refused, fields []string
	for i, line := range strings.Split(strings.TrimSpace(string(table)), "\n")[1:] {
		row, name := strings.Split(line, " | "), fmt.Sprintf("bad-%d", i)
		if len(row) == 2 {
			refused, fields = append(refused, sharePlan(name, row[1])), append(fields, fmt.Sprintf("%q is invalid: ", name), "spec."+row[0])
			continue
		}
		b.Apply(t, sharePlan(name, row[1]))
		b.awaitKubectl(t, "get shareplan "+name+" --output=wide", "Invalid", "spec."+row[0])
		if row[0] == "nodeSelector" {
			b.awaitPage(t, "/v1/nodes/live/quota", "LENDING_STATE_CLOSED", "no share plan selects the node")
		} else {
			b.awaitPage(t, "/v1/nodes/live/quota", "LENDING_STATE_CLOSING", name+" selects the node, and is not valid")
		}
		wantParts(t, b.server.Run(t, "plan"), name+" is not valid: --")
		b.server.Run(t, "plan", "disable", name)
		b.server.Run(t, "plan", "delete", name)
	}
	// One call is much quicker than fifty. It reports each object on a line of its own.
	_, err = b.TryKubectl(t, strings.Join(refused, "---\n"), "create", "--filename", "-")
	for i := 0; i < len(fields); i += 2 {
		_, rest, _ := strings.Cut(fmt.Sprint(err), fields[i])
		if problem, _, _ := strings.Cut(rest, " is invalid: "); !strings.Contains(problem, fields[i+1]) {
			t.Errorf("got %q, want a mistake in %s of:\n%s", problem, fields[i+1], refused[i/2])
		}
	}
	if _, err := b.TryKubectl(t, sharePlan("typo", "slot: []"), "create", "--filename", "-"); !strings.Contains(fmt.Sprint(err), `unknown field "spec.slot"`) {
		t.Errorf("a misspelt field gave %v", err)
	}
	bytes := sharePlan("bytes", `max: {memory: 1048576}, pageCacheReserve: "0", ioLimit: {bytesPerSecond: "4096"}`)
	if _, err := b.TryKubectl(t, bytes, "create", "--dry-run=server", "--filename", "-"); err != nil {
		t.Errorf("numbers that need no unit gave %v", err)
	}
	if left := b.Kubectl(t, "get", "shareplans", "--output=name"); left != "" {
		t.Errorf("the API server took %s", left)
	}
}

func (b plansBed) status(t *testing.T) {
	for _, name := range []string{"nights", "database"} {
		b.Kubectl(t, "apply", "--filename", testbed.Path(t, "deploy", "examples", "plan-"+name+".yaml"))
		b.Kubectl(t, "wait", "--for=condition=Valid", "shareplan/"+name)
	}
	b.Apply(t, sharePlan("always", `nodeSelector: {matchLabels: {pool: a}}, max: {cpu: 2}, gracePeriod: 7s, blackouts: [{start: 2020-02-29}]`))
	b.awaitKubectl(t, "get shareplans", "NAME STATE SELECTED LENDING NEXT CHANGE AGE", "always Open 1 0")
	var got struct{ Quota struct{ State string } }
	_, body := b.server.Get(t, "/v1/nodes/a/quota")
	if err := json.Unmarshal([]byte(body), &got); err != nil || got.Quota.State != "LENDING_STATE_OPEN" {
		t.Errorf("node a has the quota %s", body)
	}
	wantParts(t, body, `"7s"`, `"3s"`)
	b.awaitPage(t, "/v1/nodes/b/quota", "LENDING_STATE_CLOSED")

	// The other plans' statuses are worked out again with this one's, and must not be written again.
	version := func() string {
		return b.Kubectl(t, "get", "shareplan", "database", "--output=jsonpath={.metadata.resourceVersion}")
	}
	before := version()
	b.Kubectl(t, "patch", "shareplan", "always", "--type=merge", "--patch", `{"spec": {"enabled": false}}`)
	b.awaitKubectl(t, "get shareplans", "always Disabled 1 0")
	b.awaitPage(t, "/v1/nodes/a/quota", "LENDING_STATE_CLOSED", "the share plan always is disabled", `"7s"`)
	if after := version(); after != before {
		t.Errorf("an unchanged plan went from version %s to %s", before, after)
	}
}

func (b plansBed) edits(t *testing.T) {
	wantParts(t, b.server.Run(t, "plan", "create", "cli", "-l", "pool!=a", "--max-cpu", "500m", "--blackout", "2020-01-01T18:00=sale"), "State: Open", "selected: 2")
	b.awaitKubectl(t, "get shareplans", "cli Open 2")
	b.Kubectl(t, "label", "shareplan", "cli", "team=data")
	b.server.Run(t, "plan", "edit", "cli", "--slot", "Mon-Fri 22:00-06:00", "--clear", "max-cpu")
	b.server.Run(t, "plan", "disable", "cli")
	b.awaitKubectl(t, "get shareplan cli --output=jsonpath={.metadata.labels.team},{.spec.max},{.spec.slots[0].end},{.status.state}", "data,,06:00,Disabled")

	// What the CLI writes, kubectl takes, and the other way round.
	manifests := b.server.Run(t, "plan", "list", "-o", "yaml")
	b.server.Run(t, "plan", "delete", "always", "cli", "database", "nights")
	if _, err := b.TryKubectl(t, manifests, "create", "--filename", "-"); err != nil {
		t.Fatal(err)
	}
	objects := filepath.Join(t.TempDir(), "plans.yaml")
	if err := os.WriteFile(objects, []byte(b.Kubectl(t, "get", "shareplans", "--output=yaml")), 0o600); err != nil {
		t.Fatal(err)
	}
	b.Kubectl(t, "delete", "shareplans", "--all")
	b.server.Run(t, "plan", "create", "-f", objects)
	if got := b.server.Run(t, "plan", "list", "-o", "yaml"); got != manifests {
		t.Errorf("got:\n%s\nwant:\n%s", got, manifests)
	}
}

func (b plansBed) deadAgents(t *testing.T) {
	const published = `get nodes --no-headers --output=custom-columns=N:.metadata.name,C:.status.capacity.headroom\.dev/batch-cpu,` +
		`A:.status.allocatable.headroom\.dev/batch-cpu,M:.status.allocatable.headroom\.dev/batch-memory`
	b.awaitKubectl(t, published, "a 1500 1500 1073741824", "b 0 0 0", "live 4k 4k 8Gi")
	b.awaitKubectl(t, "get events --field-selector=reason=AgentSilent", "node/a", "node/b")
	explained := func(parts ...string) {
		testbed.Eventually(t, "the explanation", func() error {
			if _, body := b.server.Get(t, "/v1/decisions?node=a"); !strings.Contains(body, "the agent is silent") {
				return fmt.Errorf("the decisions are %s", body)
			}
			return lacksPart(b.server.Run(t, "explain", "node", "a"), parts...)
		})
	}
	explained("the agent is silent", "+ floor 1.5 1Gi", "= published 1.5 1Gi")
	// What a pod frees must not go to another.
	b.Kubectl(t, "delete", "pod", "running", "--force")
	b.awaitKubectl(t, published, "a 0 0 0", "live 4k 4k 8Gi")
	explained("= published 0 0")
}

func (b plansBed) outage(t *testing.T) {
	b.APIServer.Kill()
	b.awaitPage(t, "/v1/nodes/a/quota", "the share plans cannot be read", "no answer from the API server")
	if code, body := b.server.Get(t, "/readyz"); code != http.StatusOK {
		t.Errorf("the server would get no samples through its Service: %s", body)
	}
}
