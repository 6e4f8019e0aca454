package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"headroom.dev/headroom/bench/internal/testbed"
)

const schedulerImage = "localhost/kube-scheduler:1"

// It fails for good if an eviction counts against it.
const lastingJob = `
apiVersion: batch/v1
kind: Job
metadata: {name: lasting, labels: {headroom.dev/class: batch}}
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: app
          image: ` + testbed.Image + `
          command: [sh, -c, "trap 'exit 1' TERM; sleep 86400 & wait"]
          resources: {requests: {cpu: 50m, memory: 16Mi}, limits: {cpu: 100m, memory: 32Mi}}
`

const placedDeployment = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: placed}
spec:
  selector: {matchLabels: {app: placed}}
  template:
    metadata: {labels: {app: placed}}
    spec: {schedulerName: headroom-pack, containers: [{name: app, image: ` + testbed.Image + `}]}
`

// It stands for the Prometheus Operator's.
const podMonitorCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: podmonitors.monitoring.coreos.com}
spec:
  group: monitoring.coreos.com
  scope: Namespaced
  names: {kind: PodMonitor, plural: podmonitors}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
`

// TestInstallWithHelm follows docs/guides/install.md, with the image of "make image" on a real kubelet.
func TestInstallWithHelm(t *testing.T) {
	testbed.WithCluster(t, testbed.ClusterOptions{NodeCgroup: true, Services: true, Takes: 2 * time.Minute}, func(c *testbed.Cluster) {
		c.ImportImage(t, testbed.Path(t, "bin", "headroom-image-"+runtime.GOARCH+".tar"))
		c.LoadImage(t, schedulerImage, testbed.Program(t, "kube-scheduler"))
		c.AddVolume(t, "first")
		c.AddVolume(t, "second")
		c.Apply(t, podMonitorCRD)
		// The disk is the machine's, and may be nearly full.
		r := newRelease(t, c, testbed.ChosenHelm(), "agent.kubeletDir="+c.KubeletDir(), "placing.schedulerImage="+schedulerImage, "scheduler.replicas=1", "webhook.replicas=1",
			"agent.extraArgs={--interval=2s,--kubelet-disk-threshold=0.01%,--cgroup-root=/host-cgroup/node}")
		for _, part := range []func(){
			r.theDefaultOnlyObserves, r.anObservingAgentSeesNoSecret, r.aViewerOnlyReads, r.aTeamReachesItsNamespace, r.aPlanFromTheBrowserRunsAJob,
			r.anAgentSpeaksForItsNodeAlone, r.theWebhookAnswersNoStranger, r.prometheusCanScrape, r.theSecondSchedulerPlaces,
			r.upgradesDisturbNoPod, r.nothingIsTurnedOffWhileInUse, r.theDoctorFindsWhatIsBroken,
			// Its first measurements take as long as the uninstall.
			func() { c.StartMetricsServer(t) },
			r.uninstallingLeavesNothing, r.aRenderedChartRunsOnAStrictPlatform,
		} {
			part()
		}
	})
}

func (r *release) theDefaultOnlyObserves() {
	r.tell("the default install only observes")
	r.await("the doctor to miss it", r.says("doctor"), `(?s)install +problem .*Fix: Install the chart.*exit status 1`)
	wantParts(r.T, r.mustHelm(r.installArgs("--wait")...), "only observes")
	r.awaitHealth()
	r.Log(r.says("doctor")())
	r.await("the node", r.says("nodes"), `(?m)^real `)
	r.await("the doctor to find it elsewhere", r.says("doctor", "--namespace=headroom"), "Fix: Give --namespace "+home)
	if got := r.Kubectl(r, "get", "mutatingwebhookconfigurations,validatingadmissionpolicies", "--output=name"); got != "" {
		r.Errorf("it has %s", got)
	}
	writes := regexp.MustCompile(`(?m)^.*\[[a-z ]*(create|update|patch|delete|\*)[a-z ]*\]$`)
	harmless := regexp.MustCompile(`^(\S+\.headroom\.dev\S*|\w+reviews\.auth\S+|configmaps +\[\] +\[headroom-(summary|ca)\]|secrets +\[\] +\[headroom-server-tls\]|pods/portforward +\[\] +\[headroom-server-0\]) `)
	for account := range strings.FieldsSeq(r.get("serviceaccounts", "{.items[*].metadata.name}", "--namespace="+home)) {
		rights := r.Kubectl(r, "auth", "can-i", "--list", "--namespace="+home, "--as=system:serviceaccount:"+home+":"+account)
		// Everyone may create reviews of themselves, so an empty list means that it was misread.
		if found := writes.FindAllString(rights, -1); len(found) == 0 || len(slices.DeleteFunc(found, harmless.MatchString)) > 0 {
			r.Errorf("%s may:\n%s", account, rights)
		}
	}
}

func (r *release) aViewerOnlyReads() {
	r.tell("a person with the viewer's role reads, and changes nothing")
	r.Kubectl(r, "create", "serviceaccount", "person")
	r.Kubectl(r, "create", "rolebinding", "person", "--namespace="+home, "--role=headroom-viewer", "--serviceaccount=default:person")
	kubeconfig := r.Kubeconfig(r, "default", "person")
	testbed.Eventually(r, "the viewer to read", func() error {
		_, err := r.plugin(kubeconfig, "nodes")
		return err
	})
	out, err := r.plugin(kubeconfig, "plan", "create", "sneaky")
	r.refusal(out, err, "headroom-viewer")
}

func (r *release) aPlanFromTheBrowserRunsAJob() {
	r.tell("a plan is made in the browser, and has no effect until lending is on")
	dashboard := testbed.Start(r, filepath.Join(r.cli, "headroom"), "dashboard", "--listen=127.0.0.1:0", "--kubeconfig", r.AdminKubeconfig, "--headroom-namespace", home)
	r.await("the dashboard", dashboard.Log, `http://\S+`)
	// Neither the other tests on this machine nor the start of Headroom's own pods may stop the lending.
	testbed.MakePlanInBrowser(r, regexp.MustCompile(`http://\S+`).FindString(dashboard.Log()), "", "always", map[string]string{
		"watermarks.disk.target": "96", "watermarks.disk.throttle": "97", "watermarks.disk.eviction": "98", "watermarks.disk.critical": "99",
		"watermarks.cpu.target": "96", "watermarks.cpu.throttle": "97", "watermarks.cpu.eviction": "98", "watermarks.cpu.critical": "99",
		"risk.cpu": "50%", "risk.memory": "50%", "pressure.cpu": "99", "pressure.memory": "99", "pressure.io": "99",
	})
	dashboard.Stop(r)
	r.await("the agent's dry run", func() string { return r.Kubectl(r, "logs", "--namespace="+home, "daemonset/headroom-agent") }, `message="Lending \d.*dry_run=true`)
	r.nodesAreUntouched()
	r.awaitHealth("plans")

	r.tell("with everything on and two servers, a labelled Job runs on lent capacity")
	authority := r.authority()
	r.Kubectl(r, "label", "node/real", "node-role.kubernetes.io/control-plane=")
	r.upgrade(testbed.Everything, testbed.OwnScheduler, "monitoring.enabled=true", "server.replicas=2", "pricing.currency=EUR", "pricing.prices.cpu=0.03")
	r.await("the new prices", r.says("savings"), `the nodes cost [\d.]+ EUR`)
	if r.authority() != authority {
		r.Error("the upgrade replaced the authority")
	}
	r.Kubectl(r, "label", "namespace", "default", "headroom.dev/may-borrow=true")
	r.awaitHealth()
	r.Log(r.says("doctor")(), r.says("explain", "node", "real")())
	r.Apply(r, lastingJob)
	r.await("its pod", r.pods("lasting", `{.status.phase} {.spec.containers[0].resources.requests.headroom\.dev/batch-cpu}`), "^Running 50$")
	r.uid = r.pods("lasting", "{.metadata.uid}")()
	r.await("its memory limit", r.cgroup("memory.limit_in_bytes", "memory.max"), "^33554432$")
}

func (r *release) nodesAreUntouched() {
	r.Helper()
	if got := r.get("nodes", "{.items[*]['status.capacity', 'status.allocatable', 'metadata.annotations', 'spec']}"); strings.Contains(got, "headroom") || !strings.Contains(got, "memory") {
		r.Fatalf("the nodes have %s", got)
	}
}

// call reaches one replica of the server, and checks its certificate as a client does.
func (r *release) call(replica int, token, path, body string) string {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(r.authority()))
	client := http.Client{Timeout: time.Minute, Transport: &http.Transport{
		DisableKeepAlives: true, TLSClientConfig: &tls.Config{RootCAs: roots, ServerName: "headroom-server." + home + ".svc"},
	}}
	method, address := http.MethodGet, r.get(fmt.Sprint("pod/headroom-server-", replica), "{.status.podIP}", "--namespace="+home)
	if body != "" {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(r.Context(), method, "https://"+address+":9471"+path, strings.NewReader(body))
	r.check(err)
	request.Header.Set("Content-Type", "application/json")
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := client.Do(request)
	r.check(err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	r.check(err)
	return fmt.Sprint(response.StatusCode, " ", string(answer))
}

// TestInstallKeepsAgentsToTheirNodes has the other refusals, with tokens that are bound to nodes in place of pods.
func (r *release) anAgentSpeaksForItsNodeAlone() {
	r.tell("the token of the agent's pod is good for its own node only")
	pod := r.get("pods", "{.items[0].metadata.name}", "--namespace="+home, "--selector=app.kubernetes.io/name=headroom-agent")
	token := func(flags ...string) string {
		return r.Kubectl(r, append([]string{"create", "token", "headroom-agent", "--namespace=" + home, "--bound-object-kind=Pod", "--bound-object-name=" + pod}, flags...)...)
	}
	r.Apply(r, "apiVersion: v1\nkind: Node\nmetadata: {name: other}")
	r.refusal("", newCaller(r.T, r.KubeconfigOf(r, token())).patch("nodes", "other", offerPatch), "only the node that its token is bound to")
	r.Kubectl(r, "delete", "node/other")

	forServer := token("--audience=headroom")
	sample := fmt.Sprintf(`{"samples": [{"time": %q, "node": "other", "usage": {"cpuCores": 0}}]}`, time.Now().Format(time.RFC3339))
	for _, c := range [][3]string{{"/v1/samples", sample, "403 "}, {"/v1/nodes/other/quota", "", "403 "}, {"/v1/nodes", "", "403 "}, {"/v1/nodes/real/quota", "", "200 "}} {
		if got := r.call(0, forServer, c[0], c[1]); !strings.HasPrefix(got, c[2]) {
			r.Errorf("%s: %s", c[0], got)
		}
	}
}

func (r *release) prometheusCanScrape() {
	r.tell("both servers have the node's samples, and show them only for the PodMonitor's token")
	const endpoint = "{.spec.podMetricsEndpoints[0]['authorization.credentials.name', 'tlsConfig.serverName', 'tlsConfig.ca.configMap.name']}"
	if got := r.get("podmonitor/headroom-server", endpoint, "--namespace="+home); got != "headroom-metrics headroom-server."+home+".svc headroom-ca" {
		r.Errorf("the PodMonitor names %s", got)
	}
	token, err := base64.StdEncoding.DecodeString(r.get("secret/headroom-metrics", "{.data.token}", "--namespace="+home))
	r.check(err)
	for replica := range 2 {
		r.await("the metrics", func() string { return r.call(replica, string(token), "/metrics", "") }, `(?s)^200 .*node="real"`)
		r.await("a refusal", func() string { return r.call(replica, "", "/metrics", "") }, "^401 ")
		// A replica that could not ask its peer would say so here.
		if got := r.call(replica, "", "/readyz", ""); !strings.HasPrefix(got, "200 ") || strings.Contains(got, "history") {
			r.Errorf("replica %d: %s", replica, got)
		}
	}
}

func (r *release) theSecondSchedulerPlaces() {
	r.tell("the extender leaves the control plane's loopback for the second scheduler, which places a pod")
	r.await("the first extender", func() string { return r.Kubectl(r, "logs", "--namespace="+home, "daemonset/headroom-extender") }, testbed.ExtenderCalls)
	r.upgrade("placing.secondScheduler=true")
	r.Apply(r, placedDeployment)
	r.Await(r, "wait", "--for=condition=Available", "deployment/placed")
	pod := r.get("pods", "{.items[0].metadata.name}", "--namespace="+home, "--selector=app.kubernetes.io/name=headroom-scheduler")
	r.await("the extender's count", func() string {
		return r.Kubectl(r, "get", "--raw", "/api/v1/namespaces/"+home+"/pods/"+pod+":9474/proxy/metrics")
	}, `headroom_extender_filtered_pods_total\{outcome="(passed|least_bad)"\} [1-9]`)
}
