package e2e

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"headroom.dev/headroom/bench/internal/testbed"
)

// unevenHistory has a workload for each thing that a coarse read could get wrong. Each requests 4 cores and 4 GiB.
// kube-state-metrics is scraped without honor_labels, and the node has a GPU and no root cgroup.
func unevenHistory(scrapeEvery time.Duration) *history {
	const minutes = 3 * 24 * 60
	h := &history{start: time.Now().Add(-minutes * time.Minute).Truncate(time.Hour)}
	state := scrape{`pod="state-0",namespace="monitoring"`, 5 * time.Minute, 0, minutes}
	h.gauge("kube_node_status_capacity", state.with(`node="a",resource="cpu"`), 32)
	h.gauge("kube_node_status_capacity", state.with(`node="a",resource="memory"`), 64*gib)
	h.gauge("kube_node_status_capacity", state.with(`node="a",resource="nvidia_com_gpu"`), 2)
	h.gauge("kube_node_labels", state.with(`node="a",label_node_kubernetes_io_instance_type="g5",label_eks_amazonaws_com_capacity_type="SPOT"`), 1)
	host := scrape{`node="a",instance="10.0.0.1:9100"`, scrapeEvery, 0, minutes}
	h.counter("node_cpu_seconds_total", host.with(`cpu="0",mode="idle"`), 0.5)
	h.counter("node_cpu_seconds_total", host.with(`cpu="0",mode="user"`), 0.5)

	pod := func(kind, workload, name string, from, to int, cpu func(age time.Duration) float64) (cadvisor, container scrape) {
		cadvisor = scrape{fmt.Sprintf(`node="a",namespace="shop",pod=%q,container="app"`, name), scrapeEvery, from, to}
		h.write("container_cpu_usage_seconds_total", cadvisor, cpu)
		h.gauge("container_memory_working_set_bytes", cadvisor, gib)
		owned := state.during(from, to).with(fmt.Sprintf(`exported_namespace="shop",exported_pod=%q`, name))
		h.gauge("kube_pod_owner", owned.with(fmt.Sprintf("owner_kind=%q,owner_name=%q", kind, workload)), 1)
		container = owned.with(`exported_container="app"`)
		h.gauge("kube_pod_container_resource_requests", container.with(`resource="cpu"`), 4)
		h.gauge("kube_pod_container_resource_requests", container.with(`resource="memory"`), 4*gib)
		return cadvisor, container
	}
	steady := func(age time.Duration) float64 { return 1000 + 0.5*age.Seconds() }
	// It uses 2 cores for three minutes in every ten.
	pod("StatefulSet", "bursty", "bursty-0", 0, minutes, func(age time.Duration) float64 {
		return 1000 + 360*math.Floor(age.Minutes()/10) + 2*min(math.Mod(age.Seconds(), 600), 180)
	})
	// Its counter reads zero in one scrape of each hour.
	pod("StatefulSet", "dipping", "dipping-0", 0, minutes, func(age time.Duration) float64 {
		if age%time.Hour == 30*time.Minute {
			return 0
		}
		return steady(age)
	})
	cadvisor, container := pod("StatefulSet", "throttled", "throttled-0", 0, minutes, steady)
	h.gauge("kube_pod_container_resource_limits", container.with(`resource="cpu"`), 5)
	h.counter("container_cpu_cfs_periods_total", cadvisor, 10)
	h.counter("container_cpu_cfs_throttled_periods_total", cadvisor, 4)
	_, container = pod("StatefulSet", "killed", "killed-0", 0, minutes, steady)
	h.gauge("kube_pod_container_resource_limits", container.with(`resource="memory"`), 5*gib)
	h.gauge("kube_pod_container_status_last_terminated_reason", container.during(minutes-300, minutes).with(`reason="OOMKilled"`), 1)
	h.gauge("kube_pod_container_status_last_terminated_timestamp", container.during(minutes-300, minutes), float64(h.at(minutes-300).Unix()))
	for from := 100; from < minutes-60; from += 300 {
		job := fmt.Sprint("report-", h.at(from).Unix()/60)
		pod("Job", job, job+"-x2x7k", from, from+20, steady)
	}
	return h
}

func TestAssessReadsCoarselyWhatAnImportReads(t *testing.T) {
	t.Setenv("KUBECONFIG", os.DevNull)
	for _, scrapeEvery := range []time.Duration{30 * time.Second, time.Minute} {
		prometheus := testbed.StartPrometheus(t, testbed.PrometheusOptions{History: unevenHistory(scrapeEvery).String()})
		changes := func(flags ...string) map[string]string {
			out := testbed.RunHeadroom(t, append([]string{"assess", "--prometheus", prometheus.String(), "--price=g5/spot=1", "--output=json"}, flags...)...)
			var said struct {
				Workloads []struct {
					Name    string
					Changes []string
				}
			}
			if err := json.Unmarshal([]byte(out), &said); err != nil {
				t.Fatal(err)
			}
			wantParts(t, out, "costs 730 a month", "with GPUs", "node exporter")
			byName := map[string]string{}
			for _, w := range said.Workloads {
				byName[w.Name] = strings.Join(w.Changes, ", ")
			}
			return byName
		}
		coarse, exact := changes(), changes("--step=1m")
		if !reflect.DeepEqual(coarse, exact) || len(coarse) != 5 {
			t.Errorf("with a scrape every %s, the changes are\n%v\nand by an import's reading\n%v", scrapeEvery, coarse, exact)
		}
		wantParts(t, coarse["shop/statefulset/bursty"], "cpu from 4 to 2100m")
		wantParts(t, coarse["shop/statefulset/dipping"], "cpu from 4 to 5")
		wantParts(t, coarse["shop/statefulset/killed"], "memory from 4Gi to 6")
		wantParts(t, coarse["shop/cronjob/report"], "cpu from 4 to 5")
		if strings.Contains(coarse["shop/statefulset/throttled"], "cpu from 4 to 5") {
			t.Errorf("a throttled container's CPU is lowered: %v", coarse)
		}
	}
}
