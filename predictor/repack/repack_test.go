package repack_test

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.dev/headroom/predictor/forecast"
	"headroom.dev/headroom/predictor/place"
	"headroom.dev/headroom/predictor/repack"
	"headroom.dev/headroom/predictor/units"
)

// lonely has a pod that would fit beside one that cannot move.
func lonely() (*world, *corev1.Pod) {
	w := newWorld()
	w.node("kept", 10).Labels[zone] = "a"
	w.node("lonely", 10).Labels[zone] = "b"
	w.pod("db-0", "kept", 6).OwnerReferences = nil
	return w, w.pod("web-0", "lonely", 2)
}

func TestAStuckNodeNamesItsPodAndRule(t *testing.T) {
	for _, c := range []struct {
		want   string
		change func(*world, *corev1.Pod)
	}{
		{"too little room on 1", func(_ *world, p *corev1.Pod) { p.Spec.Overhead = list("cpu", "2001m") }},
		{"its node selector", func(_ *world, p *corev1.Pod) { p.Spec.NodeSelector = map[string]string{zone: "b"} }},
		{"a taint", func(w *world, _ *corev1.Pod) {
			w.nodes["kept"].Spec.Taints = []corev1.Taint{{Key: "x", Effect: "NoExecute"}}
		}},
		{"takes no pods", func(w *world, _ *corev1.Pod) { w.nodes["kept"].Spec.Unschedulable = true }},
		{"anti-affinity", func(w *world, _ *corev1.Pod) { avoid(w.pods["ns/db-0"], host, "web") }},
		{"pod affinity", func(_ *world, p *corev1.Pod) { seek(p, zone, "cache") }},
		{"volumes' zone", func(w *world, p *corev1.Pod) { w.claim(p, "b") }},
		{"not in the snapshot", func(w *world, p *corev1.Pod) { w.claim(p, "a"); clear(w.zones) }},
		{"the forecast", func(w *world, _ *corev1.Pod) { w.usage = map[string]int{"db": 5, "web": 4} }},
		{"budget-0 allows no eviction", func(w *world, _ *corev1.Pod) { w.budget(0, "web") }},
		{"several disruption budgets", func(w *world, _ *corev1.Pod) { w.budget(1, "web"); w.budget(1, "web") }},
		{"would lose its work", func(_ *world, p *corev1.Pod) { p.OwnerReferences[0].Kind = "Job" }},
		{"local storage", func(_ *world, p *corev1.Pod) { pins["local"](p) }},
		{"on-completion", func(_ *world, p *corev1.Pod) {
			p.Annotations["cluster-autoscaler.kubernetes.io/safe-to-evict"] = "on-completion"
		}},
		{"replicas on nodes that are not in the snapshot", func(w *world, p *corev1.Pod) { avoid(p, "rack", "web"); w.pod("web-1", "unlisted", 2) }},
		{"not ready", func(_ *world, p *corev1.Pod) { p.Status.Phase = corev1.PodPending }},
		{"namespaces that are not in the snapshot", func(_ *world, p *corev1.Pod) {
			avoid(p, host, "db")
			p.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution[0].NamespaceSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"a": "b"}}
		}},
	} {
		w, p := lonely()
		c.change(w, p)
		if plan := w.plan(t); plan.Moves > 0 || len(plan.Stuck) != 1 || plan.Stuck[0].Pod != "ns/web-0" || !strings.Contains(plan.Stuck[0].Reason, c.want) {
			t.Errorf("want %q, got %+v", c.want, plan)
		}
	}
}

func TestWhatDoesNotKeepANodeInUse(t *testing.T) {
	for name, change := range map[string]func(*world, *corev1.Pod){
		"a daemon":       func(w *world, _ *corev1.Pod) { pins["daemon"](w.pod("logs-0", "lonely", 1)) },
		"a finished pod": func(w *world, _ *corev1.Pod) { w.pod("job-0", "lonely", 9).Status.Phase = corev1.PodSucceeded },
		"a hold": func(w *world, _ *corev1.Pod) {
			w.nodes["kept"].Spec.Taints = []corev1.Taint{{Key: repack.HeldTaint, Effect: "NoSchedule"}}
		},
		"storage that may go": func(_ *world, p *corev1.Pod) { pins["local"](p); p.Annotations["headroom.dev/movable"] = "true" },
		"GKE's scheduler":     func(_ *world, p *corev1.Pod) { p.Spec.SchedulerName = "gke.io/optimize-utilization-scheduler" },
		"a volume in reach":   func(w *world, p *corev1.Pod) { w.claim(p, "a") },
		"another namespace":   func(w *world, p *corev1.Pod) { avoid(p, host, "db"); w.pods["ns/db-0"].Namespace = "other" },
		"an earlier pin": func(_ *world, p *corev1.Pod) {
			own := notIn(zone, "c")
			own.NodeSelectorTerms[0].MatchFields = []corev1.NodeSelectorRequirement{{Key: "metadata.name", Operator: "In", Values: []string{"lonely"}}}
			p.Annotations[repack.SteeredAnnotation], p.Spec.Affinity.NodeAffinity = "lonely", &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: own}
		},
	} {
		w, p := lonely()
		change(w, p)
		if plan := w.plan(t); plan.Moves != 1 || plan.NodesAfter != 1 || plan.FreedCores != 10 {
			t.Errorf("%s: got %+v", name, plan)
		}
	}
}

func TestASingleReplicaMovesOnlyIfAllowed(t *testing.T) {
	w, p := lonely()
	if plan := w.plan(t, careful); plan.Moves > 0 || plan.Stuck[0].Reason != "it is the only replica, and its rollout strategy is not known" {
		t.Errorf("got %+v", plan)
	}
	w.pod("web-1", "kept", 1).Status.Phase = corev1.PodPending
	if plan := w.plan(t, careful); plan.Moves > 0 || plan.Stuck[0].Reason != "it is the only replica that is ready" {
		t.Errorf("got %+v", plan)
	}
	p.Annotations["headroom.dev/movable"] = "true"
	if plan := w.plan(t, careful); plan.Moves != 1 {
		t.Errorf("got %+v", plan)
	}
}

// tight has no pod that fits on another node.
func tight() *world {
	w := newWorld()
	w.node("a", 16)
	w.node("b", 16)
	w.node("small", 8)
	w.pod("seven-0", "a", 7)
	w.pod("six-0", "a", 6)
	w.pod("nine-0", "b", 9)
	w.pod("four-0", "b", 4)
	w.pod("lone-0", "small", 6)
	return w
}

func TestASwapMakesRoomWithinBudgets(t *testing.T) {
	w := tight()
	if plan := w.plan(t); plan.NodesAfter != 2 || plan.Moves != 3 || len(plan.Steps[0].Moves) != 2 {
		t.Errorf("got %+v", plan)
	}
	if plan := w.plan(t, func(o *repack.Options) { o.MaxMoves = 2 }); plan.Moves > 0 {
		t.Errorf("with two moves: %+v", plan)
	}
	w.budget(1, "seven", "six", "nine", "four", "lone")
	if plan := w.plan(t); plan.Moves > 0 {
		t.Errorf("with one budget for all: %+v", plan)
	}
}

func TestAPodOnAThirdNodeIsMovedOutOfAZone(t *testing.T) {
	w, p := lonely()
	w.node("neighbour", 10).Labels[zone] = "a"
	w.node("far", 10).Labels[zone] = "c"
	w.pod("db-1", "neighbour", 9).OwnerReferences = nil
	w.pod("db-2", "far", 9).OwnerReferences = nil
	w.pod("noisy-0", "neighbour", 1)
	avoid(p, zone, "noisy")
	if plan := w.plan(t); plan.Moves != 2 || plan.NodesAfter != 3 {
		t.Errorf("got %+v", plan)
	}
}

func TestPricesChooseTheNode(t *testing.T) {
	w := newWorld()
	for _, name := range []string{"a", "b"} {
		w.node(name, 10).Labels[corev1.LabelInstanceTypeStable] = "type-" + name
		w.pod(name+"-0", name, 2)
	}
	for _, dear := range []string{"a", "b"} {
		plan := w.plan(t, func(o *repack.Options) { o.Prices.Prices = map[string]float64{"type-" + dear: 3, "*": 1} })
		if plan.Steps[0].For != dear || *plan.Saving != 3 {
			t.Errorf("got %+v", plan)
		}
	}
	if _, err := w.snapshot().Plan(t.Context(), w.options(func(o *repack.Options) { o.Prices.Prices = map[string]float64{"a": 1} })); !strings.Contains(fmt.Sprint(err), `"type-b"`) {
		t.Errorf("got %v", err)
	}
}

func TestASmallGainIsNoPlan(t *testing.T) {
	w := newWorld()
	for i := range 150 {
		w.node(fmt.Sprint("n", i), 10)
		size := 9
		if i < 2 {
			size = 5
		}
		w.pod(fmt.Sprint("web-", i), fmt.Sprint("n", i), size)
	}
	if plan := w.plan(t); plan.Moves > 0 || !strings.Contains(plan.Dropped, "0.67%") {
		t.Errorf("got %d moves, and %q", plan.Moves, plan.Dropped)
	}
	if plan := w.plan(t, func(o *repack.Options) { o.MinGain = 0 }); plan.Moves != 1 {
		t.Errorf("got %d moves", plan.Moves)
	}
	// A small first plan is made if more would follow.
	w.pod("web-2", "n2", 5)
	w.pod("web-3", "n3", 5)
	if plan := w.plan(t, func(o *repack.Options) { o.MaxMoves = 1 }); plan.Moves != 1 {
		t.Errorf("got %d moves, and %q", plan.Moves, plan.Dropped)
	}
}

func TestBalanceSwapsAHotPodForACoolOne(t *testing.T) {
	w := newWorld()
	w.usage = map[string]int{"hot": 5, "warm": 4, "cool": 1}
	w.node("a", 10)
	w.node("b", 10)
	w.pod("hot-0", "a", 5)
	w.pod("warm-0", "a", 5)
	w.pod("cool-0", "b", 5)
	w.pod("cool-1", "b", 5)
	balance := func(o *repack.Options) { o.Goal = repack.Balance }
	plan := w.plan(t, balance)
	if len(plan.Steps) != 1 || plan.Moves != 2 || len(plan.Stuck) > 0 || plan.Nodes[0].Before.Bound < 0.89 || max(plan.Nodes[0].After.Bound, plan.Nodes[1].After.Bound) > 0.61 {
		t.Fatalf("got %+v", plan)
	}
	if err := w.carryOut(plan.Steps[0]); err != nil || w.plan(t, balance).Moves > 0 {
		t.Errorf("got %v, and then %+v", err, w.plan(t, balance))
	}
}

func TestRequestsAloneMakeNoNodeHot(t *testing.T) {
	w := newWorld()
	w.usage = map[string]int{"web": 2}
	w.node("a", 10)
	w.node("b", 10)
	w.pod("web-0", "a", 1)
	w.pod("web-1", "a", 1)
	plan := w.plan(t, func(o *repack.Options) {
		measured := o.Forecast.Node
		o.Goal, o.Forecast.Node = repack.Balance, func(name string) *place.Node {
			n := measured(name)
			n.Add(place.NewPod(place.PodOptions{Requests: units.Amounts{}.With(units.CPU, 5000)}))
			return n
		}
	})
	if plan.Nodes[0].Before.Bound < threshold || plan.Moves > 0 {
		t.Errorf("got %+v", plan)
	}
}

func TestCheckNamesWhatHasChanged(t *testing.T) {
	for want, change := range map[string]func(*world){
		"<nil>":                    func(*world) {},
		"no longer on lonely":      func(w *world) { delete(w.pods, "ns/web-0") },
		"too little room":          func(w *world) { w.pod("new-0", "kept", 3) },
		"new-0 has come to lonely": func(w *world) { w.pod("new-0", "lonely", 1) },
		"cordoned":                 func(w *world) { w.nodes["kept"].Spec.Unschedulable = true },
		"no other node kept":       func(w *world) { delete(w.nodes, "kept") },
		"allows no eviction":       func(w *world) { w.budget(0, "web") },
	} {
		w, _ := lonely()
		steps := w.plan(t).Steps
		change(w)
		if err := w.snapshot().Check(steps, w.options()); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestRequestsAreNotGivenAsABound(t *testing.T) {
	w, _ := lonely()
	w.usage = map[string]int{"web": 1}
	plan := w.plan(t, func(o *repack.Options) {
		measured := o.Forecast.Node
		o.Forecast.Node = func(name string) *place.Node {
			if name == "lonely" {
				return measured(name)
			}
			unmeasured := place.NewNode(units.Amounts{}.With(units.CPU, 10_000), forecast.Shape{})
			unmeasured.Add(place.NewPod(place.PodOptions{Requests: units.Amounts{}.With(units.CPU, 5000)}))
			return unmeasured
		}
	})
	for _, n := range plan.Nodes {
		if (n.Before.Bound > 0) != (n.Name == "lonely") {
			t.Errorf("got %+v", n)
		}
	}
}
