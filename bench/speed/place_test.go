package speed

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"headroom.dev/headroom/bench/internal/testbed"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
)

// args, and the answers below, are the scheduler's types for an extender that takes names.
type args struct {
	Pod       json.RawMessage
	NodeNames []string
}

// noOp passes every node, and scores none.
func noOp(b *testing.B) string {
	s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var in args
		var out any = []int{}
		if json.NewDecoder(r.Body).Decode(&in) != nil {
			w.WriteHeader(http.StatusBadRequest)
		} else if strings.HasSuffix(r.URL.Path, "filter") {
			out = map[string]any{"NodeNames": in.NodeNames}
		}
		_ = json.NewEncoder(w).Encode(out)
	}))
	b.Cleanup(s.Close)
	return s.Listener.Addr().String()
}

// fleet makes nodes of which a tenth are too busy, and a server that knows them and the Deployment "web".
func fleet(b *testing.B, c *testbed.Cluster, size int) (names []string, server *testbed.Server) {
	c.Scheduler.Kill()
	c.Install(b, testbed.OwnScheduler, "extender.yaml")
	var nodes []string
	var samples []*headroomv1.Sample
	for i := range size {
		name := fmt.Sprintf("ip-10-0-%d-%d.internal", i/250, i%250)
		names, nodes = append(names, name), append(nodes, testbed.FakeNode(name, "pool: a"))
		d := testbed.Daily{Node: name, Cores: 1 + float64(i%7)/2, PeakCores: 2 + float64(i%100)/9.5, PeakIn: i % 24}
		samples = append(samples, d.Samples(3*24*time.Hour, 30*time.Minute)...)
	}
	c.Create(b, nodes...)
	server = testbed.StartServer(b, "--stale-after=1h")
	server.Write(b, append(samples, testbed.Daily{Node: names[0], Deployment: "web", Cores: 0.1, PeakCores: 0.3}.Samples(3*24*time.Hour, 30*time.Minute)...))
	return names, server
}

func webPod(i int) string {
	return fmt.Sprintf(`{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web-%d", "namespace": "default", "labels": {"pod-template-hash": "5d4f8c7b9d"},
	"ownerReferences": [{"apiVersion": "example.com/v1", "kind": "ReplicaSet", "name": "web-5d4f8c7b9d", "uid": "1", "controller": true}]},
	"spec": {"terminationGracePeriodSeconds": 0, "containers": [{"name": "app", "image": "none", "resources": {"requests": {"cpu": "10m", "memory": "10Mi"}}}]}}`, i)
}

// BenchmarkPlaceCalls times a filter and a prioritize call for 5,000 names: from the first byte sent to the last received,
// and with the encoding and decoding that the scheduler does too.
func BenchmarkPlaceCalls(b *testing.B) {
	testbed.WithCluster(b, testbed.ClusterOptions{FakeNodes: true}, func(c *testbed.Cluster) {
		names, server := fleet(b, c, 5000)
		c.StartExtender(b, "headroom-extender", server.GRPC, "ok\n")
		// Both would be on other machines.
		server.Kill()
		c.APIServer.Kill()
		// A collection of the caller's heap would pass for the extender's delay.
		defer debug.SetGCPercent(debug.SetGCPercent(1000))
		var answer bytes.Buffer
		send := func(url string, body []byte) []byte {
			resp, err := http.Post(url, "application/json", bytes.NewReader(body))
			if err != nil {
				b.Fatal(err)
			}
			defer resp.Body.Close()
			answer.Reset()
			must(answer.ReadFrom(resp.Body))(b)
			return answer.Bytes()
		}
		times, pod := map[string][]time.Duration{}, json.RawMessage(strings.Replace(webPod(0), `"name"`, `"uid":"0000", "name"`, 1))
		for name, url := range map[string]string{"headroom": "http://" + testbed.ExtenderCalls, "no-op": "http://" + noOp(b)} {
			var filter, prioritize []byte
			// Each pod is a new one, and so is charged to a node.
			renumber := func(i int, texts ...[]byte) {
				for _, text := range texts {
					copy(text[bytes.Index(text, []byte(`"uid":"`))+len(`"uid":"`):], fmt.Sprintf("%04d", i))
				}
			}
			for i := range 1000 {
				var filtered struct {
					NodeNames                  []string
					FailedAndUnresolvableNodes map[string]string
				}
				var scores []struct {
					Host  string
					Score int64
				}
				renumber(i, pod)
				start := time.Now()
				filter = must(json.Marshal(args{pod, names}))(b)
				must(0, json.Unmarshal(send(url+"/spread/filter", filter), &filtered))(b)
				prioritize = must(json.Marshal(args{pod, filtered.NodeNames}))(b)
				must(0, json.Unmarshal(send(url+"/spread/prioritize", prioritize), &scores))(b)
				times[name+"+caller"] = append(times[name+"+caller"], time.Since(start))
				if refused := len(filtered.FailedAndUnresolvableNodes); name == "headroom" && (refused == 0 || len(scores) == 0) {
					b.Fatalf("it refused %d nodes and scored %d", refused, len(scores))
				}
			}
			for i := range 2000 {
				renumber(1000+i, filter, prioritize)
				start := time.Now()
				send(url+"/spread/filter", filter)
				send(url+"/spread/prioritize", prioritize)
				times[name] = append(times[name], time.Since(start))
			}
		}
		for name, all := range times {
			slices.Sort(all)
			b.ReportMetric(all[len(all)/2].Seconds()*1000, name+"-p50-ms")
			b.ReportMetric(all[len(all)*99/100].Seconds()*1000, name+"-p99-ms")
		}
	})
}

// BenchmarkPlaceThroughput has a real scheduler bind 2,000 waiting pods on 1,000 nodes, in turns with each extender.
func BenchmarkPlaceThroughput(b *testing.B) {
	const pods, warmUp, rounds = 2000, 200, 3
	testbed.WithCluster(b, testbed.ClusterOptions{FakeNodes: true}, func(c *testbed.Cluster) {
		_, server := fleet(b, c, 1000)
		own := c.SchedulerConfig(b, "spread.yaml", ", qps: 5000, burst: 10000")
		peer := strings.NewReplacer(testbed.ExtenderCalls, noOp(b), "bindVerb: bind", "").Replace(own)
		rate := func(config string) float64 {
			var manifests []string
			for i := range pods {
				manifests = append(manifests, "# "+fmt.Sprint(i)+"\n"+strings.ReplaceAll(webPod(i), "\t", " "))
			}
			c.Create(b, manifests...)
			defer c.Kubectl(b, "delete", "--raw", "/api/v1/namespaces/default/pods")
			watch := exec.CommandContext(b.Context(), testbed.Program(b, "kubectl"), "--kubeconfig", c.AdminKubeconfig,
				"get", "--raw", "/api/v1/pods?watch=1&timeoutSeconds=180&fieldSelector=spec.nodeName!=")
			events := bufio.NewScanner(must(watch.StdoutPipe())(b))
			must(0, watch.Start())(b)
			defer func() { _, _ = watch.Process.Kill(), watch.Wait() }()
			defer c.StartScheduler(b, config).Kill()
			var start time.Time
			for bound := range pods {
				if !events.Scan() {
					b.Fatalf("only %d pods were bound", bound)
				} else if bound == warmUp {
					start = time.Now()
				}
			}
			return (pods - warmUp) / time.Since(start).Seconds()
		}
		var ours, theirs float64
		for range rounds {
			extender := c.StartExtender(b, "headroom-extender", server.GRPC, "ok\n")
			a := rate(own)
			extender.AwaitPage(b, testbed.ExtenderHTTP+"/metrics", fmt.Sprintf(`{outcome="passed"} %d`, pods))
			extender.Kill()
			z := rate(peer)
			b.Logf("%.0f pods a second, and %.0f with the no-op", a, z)
			ours, theirs = ours+a/rounds, theirs+z/rounds
		}
		b.ReportMetric(ours, "headroom-pods/s")
		b.ReportMetric(theirs, "no-op-pods/s")
		b.ReportMetric(100*ours/theirs, "%-of-no-op")
	})
}
