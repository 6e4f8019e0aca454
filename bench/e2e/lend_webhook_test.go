package e2e

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"headroom.dev/headroom/bench/internal/testbed"
)

// A tenant is one namespace of the cluster that the webhook's tests share.
type tenant struct {
	t    *testing.T
	c    *testbed.Cluster
	name string
}

const (
	mayBorrow  = `headroom.dev/may-borrow: "true"`
	classBatch = "headroom.dev/class: batch"

	halfCore     = "containers: [{name: app, image: none, resources: {requests: {cpu: 500m, memory: 64Mi}, limits: {cpu: 1, memory: 128Mi}}}]"
	halfCoreLent = "BestEffort headroom-batch app=0/0+500/64Mi"
	halfCoreOwn  = "Burstable app=500m/64Mi"
)

func newTenant(t *testing.T, c *testbed.Cluster, name, labels string) tenant {
	t.Helper()
	c.Apply(t, fmt.Sprintf("apiVersion: v1\nkind: Namespace\nmetadata: {name: %s, labels: {%s}}", name, labels))
	c.Await(t, "get", "serviceaccount", "default", "--namespace", name)
	return tenant{t, c, name}
}

func (n tenant) kubectl(args ...string) string {
	n.t.Helper()
	return n.c.Kubectl(n.t, append([]string{"--namespace", n.name}, args...)...)
}

// send gives a manifest to a kubectl command, and returns its output and its warnings or error.
func (n tenant) send(manifest string, args ...string) (stdout, stderr string, err error) {
	n.t.Helper()
	cmd := exec.CommandContext(n.t.Context(), testbed.Program(n.t, "kubectl"), append(args,
		"--kubeconfig", n.c.AdminKubeconfig, "--cache-dir", "/run/kubectl", "--namespace", n.name, "--validate=false", "--filename", "-")...)
	var out, errOut strings.Builder
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(manifest), &out, &errOut
	err = cmd.Run()
	return out.String(), errOut.String(), err
}

func (n tenant) apply(manifest string, flags ...string) (warnings string) {
	n.t.Helper()
	_, warnings, err := n.send(manifest, append([]string{"apply"}, flags...)...)
	if err != nil {
		n.t.Fatalf("%v: %s", err, warnings)
	}
	return warnings
}

// await waits for a kubectl command to print a text.
func (n tenant) await(want string, args ...string) {
	n.t.Helper()
	testbed.Eventually(n.t, fmt.Sprintf("kubectl %v to print %q", args, want), func() error {
		got, err := n.c.TryKubectl(n.t, "", append([]string{"--namespace", n.name}, args...)...)
		if err == nil && !strings.Contains(got, want) {
			return fmt.Errorf("it prints %q", got)
		}
		return err
	})
}

type admittedPod struct {
	Metadata struct {
		Name        string
		Annotations map[string]string
	}
	Spec struct {
		PriorityClassName          string
		Priority                   int32
		Containers, InitContainers []struct {
			Name      string
			Resources struct{ Requests map[string]string }
		}
	}
	Status struct{ QOSClass string }
}

// String gives the QoS and priority classes, and each container's requests as name=cpu/memory+batch CPU/batch memory.
func (p admittedPod) String() string {
	words := strings.Fields(p.Status.QOSClass + " " + p.Spec.PriorityClassName)
	for _, c := range append(p.Spec.InitContainers, p.Spec.Containers...) {
		r := c.Resources.Requests
		s := fmt.Sprintf("%s=%s/%s", c.Name, r["cpu"], r["memory"])
		if lent := r["headroom.dev/batch-cpu"] + "/" + r["headroom.dev/batch-memory"]; lent != "/" {
			s += "+" + lent
		}
		words = append(words, s)
	}
	return strings.Join(words, " ")
}

func webhookPod(labels, spec string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: Pod\nmetadata: {name: p, labels: {%s}}\nspec: {%s}", labels, spec)
}

func webhookJob(name, metadata, restart string) string {
	return fmt.Sprintf(`
apiVersion: batch/v1
kind: Job
metadata: {name: %s, %s}
spec: {backoffLimit: 0, template: {spec: {restartPolicy: %s, %s}}}`, name, metadata, restart, halfCore)
}

// try makes a dry run of a pod, and gives what the pod became and any warning or error.
func (n tenant) try(manifest string) (admittedPod, string) {
	n.t.Helper()
	var pod admittedPod
	stdout, stderr, err := n.send(manifest, "create", "--dry-run=server", "--output=json")
	if err == nil {
		if err := json.Unmarshal([]byte(stdout), &pod); err != nil {
			n.t.Fatal(err)
		}
	}
	return pod, stderr
}

// admits waits for a pod to become want, since every party learns of new rules through a watch. An empty want is a refusal.
func (n tenant) admits(manifest, want, warning string) (pod admittedPod) {
	n.t.Helper()
	testbed.Eventually(n.t, fmt.Sprintf("a pod to become %q with the warning %q", want, warning), func() error {
		var said string
		pod, said = n.try(manifest)
		if pod.String() != want || !strings.Contains(said, warning) || warning == "" && said != "" {
			return fmt.Errorf("it became %q, with %q", pod, said)
		}
		return nil
	})
	return pod
}

// awaitPod waits until a selector matches one pod that has not ended, and that pod is like want.
func (n tenant) awaitPod(selector, want string) (pod admittedPod) {
	n.t.Helper()
	testbed.Eventually(n.t, fmt.Sprintf("the pod of %s to be %q", selector, want), func() error {
		var list struct{ Items []admittedPod }
		err := json.Unmarshal([]byte(n.kubectl("get", "pods", "--selector", selector, "--field-selector=status.phase=Pending", "--output=json")), &list)
		if err != nil || len(list.Items) != 1 || list.Items[0].String() != want {
			return fmt.Errorf("there are %v (%w)", list.Items, err)
		}
		pod = list.Items[0]
		return nil
	})
	return pod
}

func TestLendWebhook(t *testing.T) {
	testbed.WithCluster(t, testbed.ClusterOptions{NoNode: true, Takes: 75 * time.Second}, func(c *testbed.Cluster) {
		// The certificate rotates under all of the subtests, and a second replica races for every write.
		first := c.StartWebhook(t, "--certificate-lifetime", "30s")
		// The first certificate is served at once, so the API server may call before it has read the new bundle.
		// Only a rotation can give it notice.
		atStart := len(first.Log())
		second := c.StartWebhookReplica(t, "127.0.0.1:9445", "127.0.0.1:9446", "--certificate-lifetime", "30s")
		c.Install(t, "lending.enabled=true", "controller.yaml")
		c.StartController(t, "--features=lending", "--server", testbed.StartServer(t).GRPC)
		for _, sub := range []struct {
			name string
			run  func(*testing.T, *testbed.Cluster)
		}{
			{"Pods", webhookConvertsPods},
			{"Injection", webhookConvertsInjectedContainers},
			{"LimitRangeAndQuota", webhookSatisfiesLimits},
			{"Namespaces", webhookKeepsToNamespaces},
			{"Workloads", webhookCarriesLabels},
			{"CustomOwner", webhookFindsCustomOwners},
			{"Jobs", webhookPreparesJobs},
			{"Fallback", webhookFallsBack},
			{"Pause", webhookPauses},
			{"Rotation", webhookRotates},
		} {
			t.Run(sub.name, func(t *testing.T) { sub.run(t, c) })
		}
		second.Stop(t)
		if log := first.Log()[atStart:] + second.Log(); strings.Contains(log, "bad certificate") {
			t.Errorf("the API server refused a certificate:\n%s", log)
		}
		first.Stop(t)
		t.Run("Down", func(t *testing.T) { webhookIsDown(t, c) })
	})
}
