package e2e

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"headroom.dev/headroom/bench/internal/testbed"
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
	testbed.RunBesideOthers(t, 40*time.Second)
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

	testbed.Eventually(t, "the node to go stale", func() error {
		_, body := server.Get(t, "/v1/nodes?stale=true")
		return lacksPart(body, `"db"`)
	})
	tab.Go(home)
	tab.See("No node has reported since", "--stale-after")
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

func TestDashboardCountsARolloutOnce(t *testing.T) {
	testbed.RunBesideOthers(t, 4*time.Second)
	server := testbed.StartServer(t)
	server.Write(t, rolloutSamples(time.Now()))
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
	tab.Click("For the pod's template")
	tab.See("cpu: 5000m")
	screenshot(tab, "rollout")
}
