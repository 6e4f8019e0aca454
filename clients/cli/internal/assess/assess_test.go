package assess

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"headroom.dev/headroom/clients/cli/internal/backfill"
	"headroom.dev/headroom/clients/cli/internal/clusterfile"
	"headroom.dev/headroom/predictor/idle"
	"headroom.dev/headroom/predictor/price"
	"headroom.dev/headroom/predictor/units"
)

var everyNode = []int{0, 1, 2, 3}

// padded fills four nodes with requests, and uses a tenth of them.
func padded(more ...app) world {
	return world{nodes: 4, apps: append([]app{{name: "web", nodes: everyNode, cores: 10, uses: 1}}, more...)}
}

func wantNodes(t *testing.T, r *Result, want int) {
	t.Helper()
	if r.After.Count != want {
		t.Fatalf("%d nodes stay, want %d: %s %s %v", r.After.Count, want, r.Fit.Summary, r.Repack.Summary, r.Repack.Blockers)
	}
}

func hasNote(notes []string, text string) bool {
	return slices.ContainsFunc(notes, func(note string) bool { return strings.Contains(note, text) })
}

func TestFittingLetsNodesGo(t *testing.T) {
	r := padded().assess(t)
	wantNodes(t, r, 1)
	if *r.Fit.Saving != 0 || !near(*r.Repack.Saving, 300) || r.Repack.WithoutFitting.Count != 4 {
		t.Errorf("fitting saves %g and the repack %g, or alone %v", *r.Fit.Saving, *r.Repack.Saving, r.Repack.WithoutFitting)
	}
	if want := "It could cost 100 EUR a month, on 1 node. That saves 300 EUR, or 75%."; r.Headline[1] != want {
		t.Errorf("got %q, want %q", r.Headline[1], want)
	}
	// The pods use 4 cores of the node that stays.
	if lent := r.Lend.Idle; lent.Cores < 3 || lent.Cores > 16*idle.DefaultTarget(units.CPU)-4 || *r.Lend.Worth >= 100 {
		t.Errorf("%v are idle, and worth %g", lent, *r.Lend.Worth)
	}
}

func TestFreedRequestsAreNoMoneyWhileNoNodeCanGo(t *testing.T) {
	w := padded(app{name: "cache", nodes: everyNode, cores: 1, uses: 1, spec: "volumes: [{name: data, emptyDir: {}}]"})
	r := w.assess(t)
	wantNodes(t, r, 4)
	if *r.Saving != 0 || !near(*r.Teams[0].Saving, 0) || r.Teams[0].After.Cores >= r.Teams[0].Now.Cores {
		t.Errorf("the cluster saves %g, and the team %+v", *r.Saving, r.Teams[0])
	}
	if b := r.Repack.Blockers[0]; b.Remedy != "--delete-emptydir-data" || b.Gain.Nodes != 3 {
		t.Errorf("the blocker is %+v", b)
	}
	wantNodes(t, w.assess(t, func(o *Options) { o.Plan.DeleteEmptyDirData = true }), 1)
}

func TestTheNodesThatStayHoldTheBusiestTime(t *testing.T) {
	hpa := "{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {namespace: shop, name: api}, spec: {scaleTargetRef: {kind: Deployment, name: api}, maxReplicas: 9}}"
	for name, w := range map[string]world{
		"a CronJob": padded(app{name: "report", kind: "CronJob", atNight: everyNode, cores: 5, uses: 4.5}),
		"an HPA":    padded(app{name: "api", nodes: []int{0}, atNight: []int{1, 2, 3}, cores: 5, uses: 4.5}),
	} {
		w.more = []string{hpa}
		for _, changes := range [][]func(*Options){nil, {withoutObjects}} {
			r := w.assess(t, changes...)
			if r.Repack.NodesInUse != 1 || r.After.Count < 2 || r.After.Count > 3 || r.Repack.NodesForPeaks != r.After.Count-1 {
				t.Errorf("%s: %d nodes are in use: %s", name, r.Repack.NodesInUse, r.Repack.Summary)
			}
		}
	}
}

func TestPendingPodsTakeTheRoomThatFittingFrees(t *testing.T) {
	w := padded()
	for i := range 2 {
		w.more = append(w.more, fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {namespace: shop, name: big-%d, ownerReferences: [{kind: StatefulSet, name: big, controller: true}]},
  spec: {containers: [{name: app, resources: {requests: {cpu: 10}}}]}}`, i))
	}
	if r := w.assess(t); r.After.Count < 2 || r.Repack.WithoutFitting.Count != 4 {
		t.Errorf("two pods of 10 cores wait, but: %s", r.Repack.Summary)
	}
}

func TestARunOfAJobThatWillEndKeepsNoNode(t *testing.T) {
	w := padded(app{name: "report", kind: "Job", nodes: everyNode, cores: 0.5, uses: 0.4})
	wantNodes(t, w.assess(t), 4)
	w.apps[1].fromHour = 11
	wantNodes(t, w.assess(t), 1)
}

func TestOnlyWhatIsKnownAndOpenIsLent(t *testing.T) {
	alone := world{nodes: 1, apps: []app{{name: "web", nodes: []int{0}, cores: 2, uses: 1}}}
	most := alone.assess(t).Lend.Idle.Cores
	const node = "{apiVersion: v1, kind: Node, metadata: {name: new, labels: {node-role.kubernetes.io/control-plane: ''}}, spec: {%s}, status: {capacity: &size {cpu: 16, memory: 64Gi}, allocatable: *size}}"
	for name, more := range map[string][]string{
		"a tainted node": {fmt.Sprintf(node, "taints: [{key: control-plane, effect: NoSchedule}]")},
		"a full node without history": {
			fmt.Sprintf(node, ""),
			"{apiVersion: v1, kind: Pod, metadata: {namespace: shop, name: db}, spec: {nodeName: new, containers: [{name: db, resources: {requests: {cpu: 15}}}]}}",
		},
	} {
		alone.more = more
		if r := alone.assess(t, func(o *Options) { o.Plan.Prices.Set("node-0", 0) }); r.Lend.Idle.Cores > most+1 {
			t.Errorf("with %s, %v are lent, and without it %g cores", name, r.Lend.Idle, most)
		}
	}
}

func TestAHistoryOfOnlyCPUIsADoubtAndNoSmallerCluster(t *testing.T) {
	w := padded()
	w.days = 7
	w.onlyCPU = true
	if got, want := w.assess(t).Headline[2], "Confidence is medium: the history has no memory usage."; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAClusterThatChangedItsSizeIsADoubt(t *testing.T) {
	w := padded()
	objects := w.objects(t)
	w.nodes = 6
	if r := w.assess(t, func(o *Options) { o.Objects = objects }); !strings.Contains(r.Headline[2], "had 150% of that size on average, which would cost 600 EUR a month") {
		t.Errorf("got %q", r.Headline[2])
	}
}

func TestItSaysWhatADumpAndAPriceListLack(t *testing.T) {
	r := padded().assess(t, func(o *Options) { o.Plan.Prices.Prices = map[string]float64{price.Core: 1, "ram": 1} })
	if !hasNote(r.Assumptions, "disruption budgets") || !hasNote(r.Notes, "counts as free") {
		t.Errorf("it assumed %v, and notes %v", r.Assumptions, r.Notes)
	}
}

func TestAPoolStaysForTheJobsThatNeedIt(t *testing.T) {
	w := padded(app{name: "report", kind: "CronJob", atNight: []int{4}, cores: 1, uses: 1, spec: "nodeSelector: {pool: jobs}, tolerations: [{operator: Exists}]"})
	w.apps[0].spec = "nodeSelector: {pool: web}"
	w.nodes = 6
	w.nodeLabels = map[int]string{0: "pool: web", 1: "pool: web", 2: "pool: web", 3: "pool: web", 4: "pool: jobs", 5: "pool: jobs"}
	wantNodes(t, w.assess(t), 2)
}

func TestUsageAndNotOnlyRequestsLimitsTheRepack(t *testing.T) {
	// By requests two pods would share a node, and use 94% of it.
	w := world{nodes: 4, apps: []app{{name: "web", nodes: everyNode, cores: 7.8, uses: 7.5}}}
	wantNodes(t, w.assess(t), 4)
}

func TestRequestsThatAreTooLowCostMore(t *testing.T) {
	r := world{nodes: 1, apps: []app{{name: "web", nodes: []int{0, 0, 0}, cores: 1, uses: 5.2}}}.assess(t)
	wantNodes(t, r, 2)
	if !strings.Contains(r.Headline[1], "use more than they request") || *r.Saving >= 0 {
		t.Errorf("it saves %g: %s", *r.Saving, r.Headline[1])
	}
}

func TestARequestThatKEDAScalesByStays(t *testing.T) {
	w := padded()
	w.more = []string{`{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {namespace: shop, name: web, ownerReferences: [{kind: ScaledObject, name: web, controller: true}]},
  spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 70}}}]}}`}
	r := w.assess(t)
	wantNodes(t, r, 4)
	if !strings.Contains(r.Workloads[0].Reason, "ScaledObject") {
		t.Errorf("the reason is %q", r.Workloads[0].Reason)
	}
}

func TestAGPUNodeIsPricedAndStays(t *testing.T) {
	w := padded()
	w.nodes = 5
	w.nodeResources = map[int]string{4: "nvidia.com/gpu: 2"}
	w.nodeLabels = map[int]string{4: "node.kubernetes.io/instance-type: g5"}
	r := w.assess(t, func(o *Options) {
		o.Plan.Prices = price.List{Period: price.Month, Prices: map[string]float64{price.Core: 1, price.GPU: 500}}
	})
	if i := slices.IndexFunc(r.After.Types, func(t NodeType) bool { return t.Type == "g5" }); i < 0 || !near(*r.After.Types[i].Cost, 1016) {
		t.Errorf("the nodes that stay are %+v", r.After.Types)
	}
	if command := commandsOf(r.Repack.Step); !strings.Contains(command, "g5/on-demand=0") {
		t.Errorf("%q may empty the GPU node", command)
	}
}

func TestTheCheaperNodesStay(t *testing.T) {
	w := padded()
	w.nodeLabels = map[int]string{2: "node.kubernetes.io/instance-type: m5, karpenter.sh/capacity-type: spot", 3: "node.kubernetes.io/instance-type: m5"}
	r := w.assess(t, func(o *Options) { o.Plan.Prices.Set("m5/spot", 30) })
	if !near(*r.Now.Cost, 330) || !near(*r.After.Cost, 30) || !strings.Contains(r.Repack.Summary, "1 × m5 spot") {
		t.Errorf("the cost goes from %g to %g: %s", *r.Now.Cost, *r.After.Cost, r.Repack.Summary)
	}
}

func TestTeamsSharedAndIdleAreApart(t *testing.T) {
	w := padded(
		app{namespace: "data", name: "db", nodes: []int{0, 1}, cores: 1, uses: 0.95},
		app{name: "cart", nodes: []int{2, 3}, cores: 2, uses: 0.1, labels: "team: checkout"},
		app{name: "logs", kind: "DaemonSet", nodes: everyNode, cores: 1, uses: 0.95},
	)
	w.more = []string{"{apiVersion: v1, kind: Namespace, metadata: {name: data, labels: {team: analytics}}}"}
	names := func(r *Result) (all []string) {
		for _, team := range r.Teams {
			all = append(all, fmt.Sprint(team.Name, " ", team.Now.Cores))
		}
		return all
	}
	r := w.assess(t)
	if got, want := names(r), []string{"shop 44", "data 2"}; !slices.Equal(got, want) || r.Shared.Now.Cores != 4 || r.Idle.Now.Cores != 14 {
		t.Errorf("got %v, %v shared and %v idle, want %v, 4 and 14", got, r.Shared.Now, r.Idle.Now, want)
	}
	if r.Workloads[0].Name != "shop/deployment/web" || r.Workloads[1].Name != "shop/deployment/cart" {
		t.Errorf("the first workloads are %+v", r.Workloads[:2])
	}
	r = w.assess(t, func(o *Options) { o.TeamLabel = "team" })
	if got, want := names(r), []string{"(no label) 40", "checkout 4", "analytics 2"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestWithoutPricesThereIsNoMoney(t *testing.T) {
	r := padded().assess(t, withoutPrices)
	wantNodes(t, r, 1)
	text, err := json.Marshal(r)
	if err != nil {
		t.Fatal(err)
	}
	for _, key := range []string{`"cost`, `"saving"`, `"worth"`, `"currency"`, "a month"} {
		if strings.Contains(string(text), key) {
			t.Errorf("it has %s: %s", key, text)
		}
	}
}

func TestPricesComeFromTheFlagsTheChartOrOpenCost(t *testing.T) {
	openCost := func(o *Options) {
		o.Machines = map[string]*backfill.Machine{"node-0": {Hourly: new(1.0)}, "node-1": {Hourly: new(3.0)}}
	}
	w := padded()
	if r := w.assess(t, withoutPrices, openCost); !near(*r.Now.Cost, 8*price.HoursInMonth) || !hasNote(r.Notes, "no price for 2 nodes") {
		t.Errorf("by OpenCost, it costs %g: %v", *r.Now.Cost, r.Notes)
	}
	w.more = []string{`{apiVersion: v1, kind: ConfigMap, metadata: {namespace: headroom, name: headroom-prices}, data: {prices.yaml: "{period: month, prices: {cpu: 2}}"}}`}
	if r := w.assess(t, withoutPrices, openCost); !near(*r.Now.Cost, 128) {
		t.Errorf("by the chart, it costs %g", *r.Now.Cost)
	}
	if r := w.assess(t, openCost); !near(*r.Now.Cost, 400) {
		t.Errorf("by the flags, it costs %g", *r.Now.Cost)
	}
	_, err := w.try(t, func(o *Options) { o.Plan.Prices = price.List{Prices: map[string]float64{"node-0": 1}} })
	if !strings.Contains(fmt.Sprint(err), `"node-1"`) {
		t.Errorf("a node without a price gave %v", err)
	}
}

func TestConfidenceNamesWhatIsMissing(t *testing.T) {
	week, short := padded(), padded()
	week.days = 7
	short.days = 1
	for want, r := range map[string]*Result{
		"high: it rests on":                  week.assess(t),
		"medium: the history has only 4":     padded().assess(t),
		"low: without the cluster's objects": week.assess(t, withoutObjects),
		"low: the history has only 24 hours": short.assess(t),
	} {
		if !strings.Contains(r.Headline[2], want) {
			t.Errorf("got %q, want %q", r.Headline[2], want)
		}
	}
	if r := short.assess(t); r.Fit.Lowered > 0 || r.Backtest != nil || r.Lend.Idle != nil {
		t.Errorf("on one day: %s %s", r.Fit.Summary, r.Lend.Summary)
	}
}

func TestWithoutObjectsItSaysWhatItAssumed(t *testing.T) {
	r := padded(app{name: "logs", kind: "DaemonSet", nodes: everyNode, cores: 6, uses: 5.5}).assess(t, withoutObjects)
	// If the DaemonSet's pods had to move too, three nodes would stay.
	wantNodes(t, r, 1)
	if !hasNote(r.Assumptions, "Every pod may move") {
		t.Errorf("it assumed %v", r.Assumptions)
	}
}

func TestNodesWhosePodsAreNotKnownStay(t *testing.T) {
	w := padded()
	w.nodes = 6
	wantNodes(t, w.assess(t, withoutObjects), 3)
	wantNodes(t, w.assess(t), 1)
}

func TestObjectsOfAnotherClusterAreRefused(t *testing.T) {
	other := world{nodes: 1, apps: []app{{name: "other", nodes: []int{0}, cores: 1}}}.objects(t)
	other.nodes[0].Name = "elsewhere"
	if _, err := padded().try(t, func(o *Options) { o.Objects = other }); !errors.Is(err, ErrOtherCluster) {
		t.Errorf("got %v", err)
	}
}

func TestTheSameWorkloadsOnOtherNodesAreTakenOnlyIfTheUserPairsThem(t *testing.T) {
	staging := strings.ReplaceAll(padded().dump(), "node-", "staging-")
	objects, err := ReadDump(t.Context(), clusterfile.Reader{Stdin: strings.NewReader(staging)}, []string{"-"}, "headroom")
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ fromFile, named bool }{{false, false}, {false, true}, {true, false}, {true, true}} {
		_, err := padded().try(t, func(o *Options) { o.Objects, o.FromFile, o.ObjectsNamed = objects, c.fromFile, c.named })
		if errors.Is(err, ErrOtherCluster) == (c.fromFile && c.named) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestThePatchesAreThoseThatItCountsOn(t *testing.T) {
	folder := t.TempDir()
	r := padded().assess(t, func(o *Options) { o.PatchFolder = folder })
	patch, err := os.ReadFile(filepath.Join(folder, "shop", "deployment-web.yaml"))
	if want := fmt.Sprintf("cpu: %.0fm", 1000*r.Fit.After.Cores/4); err != nil || !strings.Contains(string(patch), want) {
		t.Errorf("got %v, and want %q in:\n%s", err, want, patch)
	}
	if padded().objects(t).CheckPatchable() == nil {
		t.Error("a dump without HPAs may be patched")
	}
}

func TestCommandsKeepNamesAsText(t *testing.T) {
	if got, want := command("a", "--price=*=1", "$(x)'; y"), `a '--price=*=1' '$(x)'\''; y'`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestItSaysToReplacePodsThatAPatchLeavesRunning(t *testing.T) {
	w := padded()
	dump := strings.Replace(w.dump(), "replicas: 4,", "replicas: 4, paused: true,", 1)
	objects, err := ReadDump(t.Context(), clusterfile.Reader{Stdin: strings.NewReader(dump)}, []string{"-"}, "headroom")
	if err != nil {
		t.Fatal(err)
	}
	r := w.assess(t, func(o *Options) { o.Objects = objects })
	if last := r.Fit.Actions[len(r.Fit.Actions)-1].What; !strings.HasSuffix(last, "those of shop/deployment/web") {
		t.Errorf("the last action is %q", last)
	}
}

func TestAPodThatWasResizedCountsAtItsLastRequests(t *testing.T) {
	w := world{nodes: 4, apps: []app{{name: "db", kind: "StatefulSet", nodes: everyNode, coresBefore: 10, cores: 2, uses: 1}}}
	if r := w.assess(t, withoutObjects); r.Fit.Before.Cores != 8 || r.Repack.WithoutFitting.Count != 1 {
		t.Errorf("%s %s", r.Fit.Summary, r.Repack.Summary)
	}
}

func TestNoTeamSavesMoreThanTheNodesThatGo(t *testing.T) {
	for name, c := range map[string]struct{ freed, raised, saved, want float64 }{
		"no node goes":                     {freed: 20, raised: 30, saved: 0, want: 0},
		"another team takes most of it up": {freed: 20, raised: 15, saved: 5, want: 5},
		"more goes than was freed":         {freed: 20, raised: 15, saved: 30, want: 20},
	} {
		parts := []part{{cost: 40, saving: c.freed}, {cost: 10, saving: -c.raised}}
		idle := settle(parts, part{cost: 100, saving: c.saved})
		if !near(parts[0].saving, c.want) || !near(parts[0].saving+parts[1].saving+idle.saving, c.saved) {
			t.Errorf("%s: the teams have %+v and the idle rest %+v, want a saving of %g for the first", name, parts, idle, c.want)
		}
	}
}

func TestADaemonSetSavesOnlyOnTheNodesThatGo(t *testing.T) {
	w := padded(app{name: "driver", kind: "DaemonSet", nodes: []int{4}, cores: 1, uses: 0.96, spec: "nodeSelector: {pool: gpu}"})
	w.nodes = 5
	w.nodeResources = map[int]string{4: "nvidia.com/gpu: 2"}
	w.nodeLabels = map[int]string{4: "pool: gpu"}
	r := w.assess(t)
	if r.After.Count > 2 || r.Shared.After.Cores < 0.9 {
		t.Errorf("its node is among the %d that stay, but it goes from %v to %v", r.After.Count, r.Shared.Now, r.Shared.After)
	}
}
