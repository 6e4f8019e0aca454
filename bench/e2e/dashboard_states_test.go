package e2e

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"headroom.dev/headroom/bench/internal/testbed"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
)

func TestDashboardKeepsNamesAsText(t *testing.T) {
	testbed.RunBesideOthers(t, 4*time.Second)
	const name = `<img src=x onerror=alert(1)> "a'/b%2F#?c:d`
	server := testbed.StartServer(t)
	usage := &headroomv1.Resources{CpuCores: new(1.0)}
	var samples []*headroomv1.Sample
	for i := range 40 {
		at := timestamppb.New(time.Now().Add(-time.Duration(i) * 5 * time.Minute))
		samples = append(samples,
			&headroomv1.Sample{Time: at, Node: name, Usage: usage, Capacity: &headroomv1.Resources{CpuCores: new(8.0)}, Labels: map[string]string{name: name}},
			&headroomv1.Sample{Time: at, Node: name, Namespace: name, Workload: "deployment/" + name, Pod: name, Container: name, Usage: usage, Requests: usage})
	}
	server.Write(t, samples)
	tab := testbed.OpenTab(t, dashboardOf(server))
	isText := func(title string) {
		tab.Until(fmt.Sprintf(`document.querySelector("h1").textContent === %q && !document.querySelector("main img, [role=alert]")`, title))
		tab.Resize(360, 740)
		tab.Until(noSidewaysScroll)
		tab.Resize(1280, 900)
	}
	tab.See(name)
	isText("Overview")
	tab.Click(name)
	tab.See(name + "=" + name)
	isText(name)
	// The node reports no memory, which must not look like none in use.
	tab.Until(`[...document.querySelectorAll('table[aria-label="Idle capacity"] td:last-child')].every(c => c.innerText === "unknown")`)
	screenshot(tab, "node-odd")
	tab.Click("deployment/" + name)
	tab.Go(tab.URL())
	tab.See("Namespace "+name, name+" · CPU")
	isText("deployment/" + name)
	tab.Click("Nodes")
	tab.Fill("q", `b%2F#?`)
	tab.See("1 node.", name)
	isText("Nodes")
	if messages := tab.Console(); len(messages) > 0 {
		t.Errorf("the console has %q", messages)
	}
}

func TestDashboardSaysWhatToDo(t *testing.T) {
	testbed.RunBesideOthers(t, 6*time.Second)
	server := testbed.StartServer(t)
	var down, slow atomic.Bool
	release := make(chan struct{})
	home := dashboardProxy(t, server, func(w http.ResponseWriter, r *http.Request) bool {
		if slow.Load() {
			select {
			case <-release:
			case <-r.Context().Done():
			}
		}
		failing := down.Load()
		if failing {
			w.WriteHeader(http.StatusBadGateway)
		}
		return failing
	})
	tab := testbed.OpenTab(t, home)
	tab.See("No nodes yet", "headroom import")
	screenshot(tab, "empty")
	for page, advice := range map[string]string{
		"Nodes": "No nodes yet", "Workloads": "No workloads yet", "Share plans": "No share plans", "Repack": "headroom repack", "Savings": "Nothing was counted",
		"Assessment": "No assessment yet",
	} {
		tab.Click(page)
		tab.See(advice)
	}
	for _, link := range []string{"#/nodes/gone", "#/workloads/a/gone", "#/plans/gone", "#/repack/gone"} {
		tab.Go(home + link)
		tab.See("Look for it in the list")
	}
	tab.Go(home + "#/nodes?q=x")
	tab.See("No nodes match")
	tab.Fill("labels", "a in")
	tab.Until(`document.querySelector("[role=alert]")?.innerText.includes("selector")`)

	down.Store(true)
	tab.Click("Workloads")
	tab.See("status 502", "Check that the server runs")
	screenshot(tab, "error")
	down.Store(false)
	slow.Store(true)
	tab.Click("Try again")
	testbed.Eventually(t, "the page to say that it loads", func() error {
		return lacksPart(testbed.Eval[string](tab, "document.body.innerText"), "Loading…")
	})
	close(release)
	tab.See("No workloads yet")
}

// Only a cluster has running repacks, so a proxy plays one here.
func TestDashboardFollowsARepack(t *testing.T) {
	testbed.RunBesideOthers(t, 4*time.Second)
	const step = `{"node": "a", "moves": [{"pod": "shop/web-1", "from": "a", "to": "b"}]}`
	const node = `{"name": "a", "before": {"pods": 3, "requested": 0.4, "bound": 0.25}, "after": {}}`
	var progress atomic.Value
	progress.Store(`"phase": "Running", "stepsDone": 1, "stepsUnderWay": 1`)
	tab := testbed.OpenTab(t, dashboardProxy(t, testbed.StartServer(t), func(w http.ResponseWriter, r *http.Request) bool {
		if r.URL.Path != "/v1/repacks/tonight" {
			return false
		}
		fmt.Fprintf(w, `{"repack": {"name": "tonight", %s, "nodesBefore": 3, "nodesAfter": 2, "stepCount": 3, "moveCount": 3,
			"nodes": [%s], "steps": [%s, %[3]s, %[3]s]}}`, progress.Load(), node, step)
		return true
	})+"#/repack/tonight")
	tab.See("Running", "Done", "Under way", "Waiting", "0 nodes freed", "3 pods · 40% requested · bound 25%", "Empty")
	screenshot(tab, "repack-running")
	progress.Store(`"phase": "Succeeded", "stepsDone": 3, "finishedNodes": ["a"]`)
	tab.See("Succeeded", "1 node freed", "Freed")
}

// The server has no bounds of the hours before it started, so a proxy plays them.
func TestDashboardMarksMissesAndStaleNodes(t *testing.T) {
	testbed.RunBesideOthers(t, 4*time.Second)
	hour := time.Now().Truncate(time.Hour).Add(-5 * time.Hour).UTC()
	server := testbed.StartServer(t)
	var samples []*headroomv1.Sample
	for i, cores := range []float64{1, 1, 3, 1} {
		samples = append(samples, &headroomv1.Sample{
			Time: timestamppb.New(hour.Add(time.Duration(i) * 15 * time.Minute)), Node: "a",
			Usage: &headroomv1.Resources{CpuCores: &cores}, Capacity: &headroomv1.Resources{CpuCores: new(4.0)},
		})
	}
	server.Write(t, append(samples, testbed.Daily{Node: "b", Cores: 1}.Samples(0, time.Minute)...))
	answers := map[string]string{
		"/v1/score":    `{"bounds": [{"time": %q, "bound": {"cpuCores": 2}, "misses": [{"resource": "RESOURCE_CPU", "time": %[1]q, "peak": 3}]}]}`,
		"/v1/heat-map": `{"start": %q, "totalSize": 1, "rows": [{"node": "a", "peaks": [75, 0, -1], "misses": [0]}]}`,
	}
	tab := testbed.OpenTab(t, dashboardProxy(t, server, func(w http.ResponseWriter, r *http.Request) bool {
		answer, ok := answers[r.URL.Path]
		if ok {
			fmt.Fprintf(w, answer, hour.Format(time.RFC3339))
		}
		return ok
	}))
	tab.See("The totals leave out 1 stale node")
	tab.Until(`[...document.querySelectorAll(".heat i")].map(i => i.title.split(": ")[1]).join("|") === "75%, over the bound|0%|unknown"`)
	screenshot(tab, "stale-overview")
	tab.Click("1 stale node")
	tab.See("1 node.")
	tab.Click("a")
	tab.See("This node is stale", "Over the bound")
	screenshot(tab, "stale-node")
}

// The server records a node's first bound at once, at whatever minute of the hour that is.
func TestDashboardMarksARealMiss(t *testing.T) {
	testbed.RunBesideOthers(t, 4*time.Second)
	server := testbed.StartServer(t)
	server.Write(t, testbed.Daily{Node: "a", Cores: 2}.Samples(4*24*time.Hour, 5*time.Minute))
	testbed.Eventually(t, "the first bound", func() error {
		_, body := server.Get(t, "/v1/score?node=a")
		return lacksPart(body, "cpuCores")
	})
	server.Write(t, []*headroomv1.Sample{{Time: timestamppb.Now(), Node: "a", Usage: &headroomv1.Resources{CpuCores: new(12.0)}}})
	tab := testbed.OpenTab(t, "about:blank")
	reloadUntil(t, tab, dashboardOf(server), `document.querySelector(".heat .miss")?.title.endsWith("75%, over the bound")`)
	tab.Click("a")
	tab.Until(`document.querySelector(".chart .legend")?.innerText.includes("Over the bound")`)
	screenshot(tab, "real-miss")
}
