package e2e

import (
	"fmt"
	"slices"
	"syscall"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"headroom.dev/headroom/bench/internal/testbed"
	"headroom.dev/headroom/clients/sdk"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
)

const (
	silenceNotice   = "The server has not answered since"
	noSilenceNotice = `!document.querySelector(".silence")`
)

// statScript gives the figure under one of a page's labels, as a number.
func statScript(label string) string {
	return fmt.Sprintf(`parseFloat([...document.querySelectorAll(".stat")].find(s => s.firstChild.innerText === %q)
		?.querySelector("strong").innerText.replaceAll(",", ""))`, label)
}

// reloadUntil is for what a page would show only at its next refresh.
func reloadUntil(t *testing.T, tab *testbed.Tab, url, condition string) {
	t.Helper()
	testbed.Eventually(t, condition, func() error {
		tab.Go(url)
		tab.Until(`document.querySelector("h1")`)
		if !testbed.Eval[bool](tab, "Boolean("+condition+")") {
			time.Sleep(time.Second) // Loading the page without a pause would take a core from other tests.
			return fmt.Errorf("the page shows:\n%s", testbed.Eval[string](tab, "document.body.innerText"))
		}
		return nil
	})
}

// A node goes stale only as a minute ends, so the connection is put to the test meanwhile.
func TestDashboardFollowsAnAgentAndItsServer(t *testing.T) {
	giveWay := testbed.RunBesideOthers(t, 80*time.Second)
	// At this price, a second of the node costs 1 EUR.
	server := testbed.StartServer(t, "--stale-after=3s", "--price=*=3600", "--currency=EUR")
	forward := testbed.StartProxy(t, "127.0.0.1:0", server.HTTP)
	home := "http://" + forward.Address + "/"
	agent := testbed.Start(t, testbed.Headroom(t), "agent", "--host-only", "--node=db", "--interval=1s", "--http-listen=", "--server", server.GRPC)
	tab := testbed.OpenTab(t, home)
	reloadUntil(t, tab, home+"#/savings", statScript("Actual cost")+" >= 2")
	reloadUntil(t, tab, home, statScript("Costs a month")+" === 3600 * 730")
	tab.See("The cluster has not been assessed", "assess --prometheus URL --publish")
	agent.Stop(t)

	forward.Cut()
	tab.See(silenceNotice)
	screenshot(tab, "stalled")
	// This page's call is swallowed, and has to be made again.
	tab.Click("Nodes")
	forward.Mend()
	tab.Until(noSilenceNotice)
	tab.See("1 node.")

	tab.Go(home + "#/savings")
	tab.See("Actual cost")
	cost := testbed.Eval[float64](tab, statScript("Actual cost"))
	if err := syscall.Kill(server.PID(), syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	tab.See(silenceNotice)
	if err := syscall.Kill(server.PID(), syscall.SIGCONT); err != nil {
		t.Fatal(err)
	}
	tab.Until(noSilenceNotice)

	// The rest is mostly a wait for the clock, and a page that stayed open would go on polling.
	tab.Go("about:blank")
	giveWay()
	testbed.Eventually(t, "the node to go stale", func() error {
		_, body := server.Get(t, "/v1/nodes?stale=true")
		return lacksPart(body, `"db"`)
	})
	tab.Go(home)
	tab.See("This page is as of", "No node has reported since", "1 node, 0 lending")
	tab.Go(home + "#/nodes?state=stale")
	tab.Click("db")
	tab.See("Nothing is safe to lend", "No typical day yet")
	tab.Go(home + "#/savings")
	tab.See("Actual cost")
	// The 5 minutes that have a node's last sample count in full.
	if later := testbed.Eval[float64](tab, statScript("Actual cost")); later < cost || later > cost+300 {
		t.Errorf("without samples, the cost went from %v to %v", cost, later)
	}
}

// rolloutSamples has two replicas that request 5 of a node's 16 cores each, for five hours. A minute before the end, two others replace them.
func rolloutSamples(end time.Time) (samples []*headroomv1.Sample) {
	cores := func(n float64) *headroomv1.Resources { return &headroomv1.Resources{CpuCores: &n} }
	for ago := 5 * time.Hour; ago >= 0; ago -= 15 * time.Second {
		at := timestamppb.New(end.Add(-ago))
		generation := "old"
		if ago <= time.Minute {
			generation = "new"
		}
		samples = append(samples, &headroomv1.Sample{Time: at, Node: "a", Usage: cores(2), Capacity: cores(16)})
		for i := range 2 {
			pod := &headroomv1.Sample{
				Time: at, Node: "a", Namespace: "shop", Workload: "deployment/web", Pod: fmt.Sprintf("web-%s-%d", generation, i), Container: "app",
				Usage: cores(1), Requests: cores(5),
			}
			if ago == time.Hour && i == 0 {
				pod.OomKill = &headroomv1.OOMKill{Time: at, MemoryLimitBytes: new(300.0 * (1 << 20))}
			}
			samples = append(samples, pod)
		}
	}
	return samples
}

// resizesScript gives the rows of a workload's resizes, without their times.
const resizesScript = `[...document.querySelectorAll('table[aria-label="Resizes"] tbody tr')]
	.map(row => [...row.cells].slice(1).map(cell => cell.innerText))`

// recordResize reports the resize of a pod on the node "a", as the controller does.
func recordResize(t *testing.T, server *testbed.Server, at time.Time, pod, reason string) {
	t.Helper()
	client, err := sdk.New(sdk.Options{Servers: []string{server.GRPC}})
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	err = client.RecordOnAll(t.Context(), []*headroomv1.Decision{{
		Time: timestamppb.New(at), Node: "a", Kind: headroomv1.DecisionKind_DECISION_KIND_RESIZE, Reason: reason,
		Pods: []*headroomv1.DecisionPod{{Namespace: "shop", Name: pod}},
	}})
	if err != nil {
		t.Fatal(err)
	}
}

func TestDashboardCountsARolloutOnce(t *testing.T) {
	testbed.RunBesideOthers(t, 4*time.Second)
	server := testbed.StartServer(t)
	end := time.Now()
	server.Write(t, rolloutSamples(end))
	recordResize(t, server, end.Add(-time.Hour), "web-old-1", "app cpu from 6 to 5, since usage fell")
	recordResize(t, server, end.Add(-time.Minute), "another-0", "app memory from 1Gi to 2Gi, since usage rose")
	tab := testbed.OpenTab(t, dashboardOf(server))
	tab.See("63% of capacity", "The cluster has", "node-hours")
	tab.Until(`![...document.querySelectorAll("button")].some(b => b.innerText === "Disk")`)
	screenshot(tab, "unpriced")
	tab.Click("Workloads")
	tab.Fill("q", "WEB")
	tab.See("1 workload.", "Not lowered")
	tab.Click("deployment/web")
	tab.See("2 replicas", "so the request is not lowered", "300Mi")
	tab.Until(`document.querySelector('table[aria-label="Pods"]').innerText.match(/Running/g).length === 2`)
	resizes := testbed.Eval[[][]string](tab, resizesScript)
	want := [][]string{{"Resized", "shop/web-old-1", "Changed app cpu from 6 to 5, since usage fell.", "a"}}
	if !slices.EqualFunc(resizes, want, slices.Equal) {
		t.Errorf("the resizes are %q, want %q", resizes, want)
	}
	tab.Click("For the pod's template")
	tab.See("cpu: 5000m")
	screenshot(tab, "rollout")
}

func TestDashboardKeepsAnOldHistoryReadable(t *testing.T) {
	testbed.RunBesideOthers(t, 4*time.Second)
	server := testbed.StartServer(t)
	// These end before the chart's default range begins.
	samples := testbed.Daily{Node: "a", Cores: 2}.Samples(4*24*time.Hour, 5*time.Minute)
	for _, node := range samples {
		samples = append(samples, &headroomv1.Sample{
			Time: node.GetTime(), Node: "a", Namespace: "shop", Workload: "deployment/web", Pod: "web-0", Container: "app",
			Usage: &headroomv1.Resources{CpuCores: new(1.0)}, Requests: &headroomv1.Resources{CpuCores: new(5.0)},
		})
	}
	for _, sample := range samples {
		sample.Time = timestamppb.New(sample.GetTime().AsTime().Add(-3 * 24 * time.Hour))
	}
	server.Write(t, samples)
	tab := testbed.OpenTab(t, dashboardOf(server))
	const asOf = "This page is as of"
	tab.See(asOf, "1 node, 0 lending", "That was then, and is not lent")
	tab.Until(statScript("Requested") + " === 5 && Math.round(" + statScript("Used") + ") === 2")
	screenshot(tab, "old-overview")
	tab.Click("Workloads")
	tab.See(asOf, "1 workload.")
	tab.Click("deployment/web")
	tab.See(asOf, "Across 1 replica, these would free 3.", "gives 1250m: a new pod's request is divided by at most 4")
	tab.See("The bound for the 24 hours from", "Running then")
	screenshot(tab, "old-workload")
	tab.Click("Nodes")
	tab.See(asOf, "Stale", "Idle then")
	tab.Click("a")
	tab.See(asOf, "Nothing is safe to lend", "The forecast rests on 4 days")
	tab.Until(`/The bound for the 24 hours from .* is 2(\.\d+)? cores, at a risk of 1%/.test(document.body.innerText)`)
	tab.Until(`document.querySelector(".legend").innerText.includes("Mean")`)
	screenshot(tab, "old-history")
}
