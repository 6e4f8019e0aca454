package repack_test

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"headroom.dev/headroom/predictor/repack"
)

// This file has the cases that real clusters bring: single replicas, sidecars, static pods, wishes to be apart, prices and autoscalers.

func careful(o *repack.Options) { o.MoveSingleReplicas = false }

func TestWhenASingleReplicaStartsItsReplacementFirst(t *testing.T) {
	const moves = ""
	for _, c := range []struct {
		name, stays string
		change      func(*world, *corev1.Pod, *appsv1.Deployment)
	}{
		{"the default strategy", moves, func(*world, *corev1.Pod, *appsv1.Deployment) {}},
		{"a budget that needs one pod", moves, func(w *world, _ *corev1.Pod, _ *appsv1.Deployment) {
			w.budget(0, "web")
			w.budgets[0].Spec.MaxUnavailable, w.budgets[0].Spec.MinAvailable = nil, new(intstr.FromInt(1))
		}},
		{"a claim for many nodes", moves, func(w *world, p *corev1.Pod, _ *appsv1.Deployment) {
			w.claim(p, "a")
			w.accessMode = corev1.ReadWriteMany
		}},
		{"anti-affinity on the node", moves, func(_ *world, p *corev1.Pod, _ *appsv1.Deployment) { avoid(p, host, "web") }},
		{"a budget that forbids", "allows no eviction", func(w *world, _ *corev1.Pod, _ *appsv1.Deployment) { w.budget(0, "web") }},
		{"a claim for one node", "only one node can mount", func(w *world, p *corev1.Pod, _ *appsv1.Deployment) { w.claim(p, "a") }},
		{"anti-affinity in the zone", "anti-affinity", func(w *world, p *corev1.Pod, _ *appsv1.Deployment) {
			avoid(p, zone, "web")
			w.nodes["lonely"].Labels[zone] = "a"
		}},
		{"Recreate", "Recreate", func(_ *world, _ *corev1.Pod, d *appsv1.Deployment) { d.Spec.Strategy.Type = "Recreate" }},
		{"no strategy", "not known", func(_ *world, _ *corev1.Pod, d *appsv1.Deployment) { d.Spec.Strategy.Type = "" }},
		{"another Deployment", "not known", func(_ *world, _ *corev1.Pod, d *appsv1.Deployment) { d.Name = "other" }},
		{"no surge", "maxSurge of 0", func(_ *world, _ *corev1.Pod, d *appsv1.Deployment) {
			d.Spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{MaxSurge: new(intstr.FromString("0%"))}
		}},
		{"a rollout", "rolling out", func(_ *world, _ *corev1.Pod, d *appsv1.Deployment) {
			d.Status.Replicas, d.Status.UpdatedReplicas = 2, 1
		}},
		{"a missing replica", "scaling", func(_ *world, _ *corev1.Pod, d *appsv1.Deployment) { d.Spec.Replicas = new(int32(2)) }},
		{"a named node", "sets nodeName", func(_ *world, _ *corev1.Pod, d *appsv1.Deployment) { d.Spec.Template.Spec.NodeName = "lonely" }},
		{"a StatefulSet", "starts no extra pod", func(_ *world, p *corev1.Pod, _ *appsv1.Deployment) { p.OwnerReferences[0].Kind = "StatefulSet" }},
	} {
		w, p := lonely()
		c.change(w, p, w.deployment("web"))
		plan := w.plan(t, careful)
		if c.stays == moves && (plan.Moves != 1 || !plan.Steps[0].Moves[0].StartsFirst) {
			t.Errorf("%s: got %+v", c.name, plan)
		}
		if c.stays != moves && (plan.Moves > 0 || !strings.Contains(plan.Stuck[0].Reason, c.stays)) {
			t.Errorf("%s: got %+v", c.name, plan)
		}
	}
}

func TestLeaveForDowntimeIsUsedOnlyWhereItIsNeeded(t *testing.T) {
	for strategy, startsFirst := range map[appsv1.DeploymentStrategyType]bool{"RollingUpdate": true, "Recreate": false} {
		w, _ := lonely()
		w.deployment("web").Spec.Strategy.Type = strategy
		if plan := w.plan(t); plan.Moves != 1 || plan.Steps[0].Moves[0].StartsFirst != startsFirst {
			t.Errorf("%s: got %+v", strategy, plan)
		}
	}
}

func TestAPodThatMustNotGoDownIsNotSwapped(t *testing.T) {
	w := tight()
	for _, app := range []string{"seven", "six", "nine", "four", "lone"} {
		w.deployment(app)
	}
	if plan := w.plan(t, careful); plan.Moves > 0 || plan.MovablePods != 5 {
		t.Errorf("got %+v", plan)
	}
}

func TestCheckRefusesAStepThatWouldNowCauseDowntime(t *testing.T) {
	w, _ := lonely()
	d := w.deployment("web")
	steps := w.plan(t, careful).Steps
	steps[0].Moves[0].StartsFirst = false
	if err := w.snapshot().Check(steps, w.options(careful)); !strings.Contains(fmt.Sprint(err), "must not go down") {
		t.Errorf("got %v", err)
	}
	steps[0].Moves[0].StartsFirst = true
	d.Spec.Strategy.Type = "Recreate"
	if err := w.snapshot().Check(steps, w.options()); !strings.Contains(fmt.Sprint(err), "cannot start while it runs") {
		t.Errorf("got %v", err)
	}
}

func TestOnlyASidecarsScratchIsDroppedWithoutLeave(t *testing.T) {
	for mounters, moves := range map[string]int{"istio-proxy": 1, "linkerd-init linkerd-proxy": 1, "istio-proxy app": 0, "fluent-bit": 0, "": 0} {
		w, p := lonely()
		pins["local"](p)
		for name := range strings.FieldsSeq(mounters) {
			p.Spec.Containers = append(p.Spec.Containers, corev1.Container{Name: name, VolumeMounts: []corev1.VolumeMount{{Name: "scratch"}}})
		}
		withLeave := w.plan(t, func(o *repack.Options) { o.DeleteEmptyDirData = true })
		if plan := w.plan(t); plan.Moves != moves || withLeave.Moves != 1 {
			t.Errorf("mounted by %q: got %d moves, and %d with leave", mounters, plan.Moves, withLeave.Moves)
		}
	}
	w, p := lonely()
	p.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{}}}}
	if plan := w.plan(t, func(o *repack.Options) { o.DeleteEmptyDirData = true }); plan.Moves > 0 {
		t.Errorf("a hostPath was left behind: %+v", plan)
	}
}

func TestScratchInMemoryNeedsLeaveToo(t *testing.T) {
	for mounter, moves := range map[string]int{"app": 0, "istio-proxy": 1} {
		w, p := lonely()
		pins["local"](p)
		p.Spec.Volumes[0].EmptyDir.Medium = corev1.StorageMediumMemory
		p.Spec.Containers = append(p.Spec.Containers, corev1.Container{Name: mounter, VolumeMounts: []corev1.VolumeMount{{Name: "scratch"}}})
		withLeave := w.plan(t, func(o *repack.Options) { o.DeleteEmptyDirData = true })
		if plan := w.plan(t); plan.Moves != moves || withLeave.Moves != 1 {
			t.Errorf("mounted by %s: got %d moves, and %d with leave", mounter, plan.Moves, withLeave.Moves)
		}
	}
}

func TestAPodKeepsToThePlatformThatItIsKnownToRunOn(t *testing.T) {
	for _, key := range []string{corev1.LabelArchStable, corev1.LabelOSStable} {
		w, p := lonely()
		w.nodes["lonely"].Labels[key] = "one"
		if plan := w.plan(t); plan.Moves != 1 {
			t.Errorf("to a node without %s: got %+v", key, plan)
		}
		w.nodes["kept"].Labels[key] = "other"
		if plan := w.plan(t); plan.Moves > 0 || !strings.Contains(fmt.Sprint(plan.Stuck), "another operating system or architecture") {
			t.Errorf("to another %s: got %+v", key, plan)
		}
		both := corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{"one", "other"}}
		p.Spec.Affinity.NodeAffinity = &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
			NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{both}}},
		}}
		if plan := w.plan(t); plan.Moves != 1 {
			t.Errorf("with an affinity to both values of %s: got %+v", key, plan)
		}
	}
}

func TestAPodIsNotEvictedWhileItsOnlySiblingIsAboutToGo(t *testing.T) {
	for name, doom := range map[string]func(*corev1.Node){
		"being removed": func(n *corev1.Node) { n.Spec.Taints = []corev1.Taint{{Key: "ToBeDeletedByClusterAutoscaler"}} },
		"not ready": func(n *corev1.Node) {
			n.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionUnknown}}
		},
	} {
		w, _ := lonely()
		doom(w.node("doomed", 10))
		w.pod("web-1", "doomed", 1)
		if plan := w.plan(t, careful); plan.Moves > 0 || !strings.Contains(fmt.Sprint(plan.Stuck), "its other replicas are on nodes") {
			t.Errorf("%s: got %+v", name, plan)
		}
		w.deployment("web")
		if plan := w.plan(t, careful); plan.Moves != 1 || !plan.Steps[0].Moves[0].StartsFirst {
			t.Errorf("%s, under a Deployment: got %+v", name, plan)
		}
	}
}

func TestAStaticPodServesOnlyItsNodeIfEveryLikeNodeHasIt(t *testing.T) {
	for _, c := range []struct {
		name, pod, on string
		// labels are given to both nodes, and then own to the lonely one.
		labels, own string
		moves       int
	}{
		{"on all", "haproxy", "kept lonely", "", "", 1},
		{"on one", "haproxy", "lonely", "", "", 0},
		{"on the only node of its role", "haproxy", "lonely", "", "node-role.kubernetes.io/edge", 0},
		{"on every control plane node", "vip", "kept lonely", "node-role.kubernetes.io/control-plane", "", 0},
		{"etcd without a role", "etcd", "kept lonely", "", "", 0},
	} {
		w, _ := lonely()
		for name := range strings.FieldsSeq(c.on) {
			pins["static"](w.pod(c.pod+"-"+name, name, 1))
			w.nodes[name].Labels[c.labels] = ""
		}
		w.nodes["lonely"].Labels[c.own] = ""
		if plan := w.plan(t); plan.Moves != c.moves || plan.Pods != 2 {
			t.Errorf("%s: got %+v", c.name, plan)
		}
	}
}

// pair has a replica of web on each of two nodes in two zones. Either node has room for both.
func pair() *world {
	w := newWorld()
	for _, name := range []string{"a", "b"} {
		w.node(name, 10).Labels[zone] = name
		w.pod("web-"+name, name, 1)
	}
	return w
}

func TestAServiceThatAsksToBeApartStaysOnSeveralNodesAndZones(t *testing.T) {
	for name, ask := range map[string]func(*corev1.Pod){
		"anti-affinity": func(p *corev1.Pod) { preferApart(p, host, "web") },
		"spread": func(p *corev1.Pod) {
			spread(p, zone, 1)
			p.Spec.TopologySpreadConstraints[0].WhenUnsatisfiable = corev1.ScheduleAnyway
		},
	} {
		w := pair()
		w.node("a2", 10).Labels[zone] = "a"
		w.pod("web-a2", "a2", 1)
		for _, p := range w.pods {
			ask(p)
		}
		plan := w.plan(t)
		if plan.NodesAfter != 2 || plan.Steps[0].For == "b" || !strings.Contains(fmt.Sprint(plan.Stuck), "several nodes and zones") {
			t.Errorf("%s: got %+v", name, plan)
		}
	}
}

func TestAServiceThatIsOnOneNodeAlreadyMayMoveToAnother(t *testing.T) {
	w, p := lonely()
	preferApart(p, host, "web")
	preferApart(w.pod("web-1", "lonely", 2), host, "web")
	plan := w.plan(t)
	if plan.Moves != 2 || len(plan.Gathered) > 0 {
		t.Fatalf("got %+v", plan)
	}
	if err := errors.Join(w.carryOut(plan.Steps[0]), w.snapshot().Check(plan.Steps[1:], w.options())); err != nil {
		t.Error(err)
	}
}

func TestOtherServicesAreGatheredOnlyToFreeANode(t *testing.T) {
	w := pair()
	for _, p := range w.pods {
		preferApart(p, host, "another")
	}
	plan := w.plan(t)
	if plan.NodesAfter != 1 || !reflect.DeepEqual(plan.Gathered, []repack.Gathered{{Owner: "ns/ReplicaSet/web", Node: plan.Steps[0].Moves[0].To, Pods: 2}}) {
		t.Errorf("got %+v", plan)
	}
	// The pod fits best beside its sibling, and next best in that one's zone.
	w.pod("db-a", "a", 8).OwnerReferences = nil
	for name, cores := range map[string]int{"a2": 8, "c": 1} {
		w.node(name, 10).Labels[zone] = name[:1]
		w.pod("db-"+name, name, cores).OwnerReferences = nil
	}
	if plan := w.plan(t); plan.Moves != 1 || plan.Steps[0].Moves[0].To != "c" || len(plan.Gathered) > 0 {
		t.Errorf("got %+v", plan)
	}
}

// priced has a node for each size and type, which is "cores type". Those of the type dear have pods of 2 cores.
func priced(pods int, nodes ...string) *world {
	w := newWorld()
	for i, text := range nodes {
		var cores int
		var kind string
		_, _ = fmt.Sscan(text, &cores, &kind)
		name := fmt.Sprint(kind, i)
		w.node(name, cores).Labels[corev1.LabelInstanceTypeStable] = kind
		for k := 0; k < pods && kind == "dear"; k++ {
			w.pod(fmt.Sprint("app", k, "-", name), name, 2)
		}
	}
	return w
}

func prices(o *repack.Options) {
	o.Prices.Prices = map[string]float64{"dear": 4, "cheap": 1, "fair": 3, "big": 6}
}

func TestPricesMovePodsToEmptyNodesIfThatSaves(t *testing.T) {
	for _, c := range []struct {
		nodes        []string
		freed, after int
		saving       float64
	}{
		{[]string{"8 dear", "8 fair", "8 cheap"}, 1, 1, 3},
		{[]string{"8 dear", "4 cheap", "4 cheap", "4 cheap"}, 1, 2, 2},
		{[]string{"8 dear", "8 dear", "16 big"}, 2, 1, 2},
		{[]string{"8 dear", "16 big"}, 0, 1, 0},
		{[]string{"8 dear", "4 fair", "4 fair"}, 0, 1, 0},
	} {
		w := priced(3, c.nodes...)
		if plan := w.plan(t, prices); plan.NodesFreed != c.freed || plan.NodesAfter != c.after || *plan.Saving != c.saving || plan.Moves != 3*c.freed {
			t.Errorf("%v: got %+v, which saves %g", c.nodes, plan, *plan.Saving)
		}
		if plan := w.plan(t); plan.Moves > 0 {
			t.Errorf("%v without prices: got %+v", c.nodes, plan)
		}
	}
}

func TestASmallerTypeIsNamedIfItWouldDo(t *testing.T) {
	w := priced(2, "8 dear", "2 cheap", "4 fair")
	w.pod("db-0", "cheap1", 2).OwnerReferences = nil
	w.pod("db-1", "fair2", 4).OwnerReferences = nil
	if got := w.plan(t, prices).Smaller; !reflect.DeepEqual(got, []repack.Smaller{{Node: "dear0", Type: "fair", Saving: 1}}) {
		t.Errorf("got %+v", got)
	}
	if got := w.plan(t, prices, func(o *repack.Options) { o.Prices.Prices["fair"] = 0 }).Smaller; len(got) > 0 {
		t.Errorf("with a type that is paid for: %+v", got)
	}
	w.usage = map[string]int{"app0": 2, "app1": 2}
	if got := w.plan(t, prices).Smaller; len(got) > 0 {
		t.Errorf("with a forecast that fills it: %+v", got)
	}
	w.usage = nil
	pins["daemon"](w.pod("logs-0", "dear0", 1))
	if got := w.plan(t, prices).Smaller; len(got) > 0 {
		t.Errorf("with a DaemonSet's pod that does not fit: %+v", got)
	}
}

func TestALimitIsBlamedForWhatOnlyItKeeps(t *testing.T) {
	for want, limit := range map[string]func(*repack.Options){
		"only --max-moves keeps it":          func(o *repack.Options) { o.MaxMoves = 2 },
		"only --max-moves-per-node keeps it": func(o *repack.Options) { o.MaxMovesPerNode = 2 },
		"only --min-gain keeps it":           func(o *repack.Options) { o.MinGain = 0.5 },
	} {
		// Only a swap makes room for the pod of the small node, which is nearly empty by its size.
		w := tight()
		w.node("small", 13)
		w.nodes["small"].Spec.Unschedulable = true
		plan := w.plan(t, limit)
		if plan.Moves > 0 || !reflect.DeepEqual(plan.Stuck, []repack.Stuck{{Node: "small", Reason: want}}) || plan.Blockers[0].Cause != repack.CauseLimit {
			t.Errorf("want %q, got %+v", want, plan)
		}
	}
}

func TestALimitIsBlamedForEachNodeThatMoreMovesCouldFree(t *testing.T) {
	// A plan can free either node, but not both.
	plan := pair().plan(t, func(o *repack.Options) { o.MaxMoves = 0 })
	if want := []repack.Stuck{{Node: "a", Reason: "only --max-moves keeps it"}, {Node: "b", Reason: "only --max-moves keeps it"}}; !slices.Equal(plan.Stuck, want) {
		t.Errorf("got %+v", plan.Stuck)
	}
}

func TestBlockersAddUpAndTheirGainsAreWhatTheRemediesFree(t *testing.T) {
	w := newWorld()
	for _, name := range []string{"kept", "single", "scratch", "both", "job"} {
		w.node(name, 10)
	}
	w.pod("db-0", "kept", 1).OwnerReferences = nil
	w.pod("one-0", "single", 1)
	w.pod("web-0", "kept", 1)
	pins["local"](w.pod("web-1", "scratch", 1))
	pins["local"](w.pod("other-0", "both", 1))
	job := w.pod("job-0", "job", 1)
	job.OwnerReferences[0].Kind = "Job"
	pins["local"](job)
	plan := w.plan(t, careful, func(o *repack.Options) { o.FindGains = true })
	var got []string
	for _, b := range plan.Blockers {
		got = append(got, fmt.Sprint(b.Cause, " ", b.Nodes, b.Pods, " ", b.Example, " ", b.Gain))
	}
	for _, together := range plan.Together {
		got = append(got, fmt.Sprint(together.Causes, together.Gain))
	}
	want := []string{
		"singleReplica 2 2 ns/one-0 &{1 0}", "emptyDir 3 3 ns/web-1 &{1 0}", "owner 1 1 ns/job-0 &{1 0}", "ownerless 1 1 ns/db-0 <nil>",
		"[singleReplica emptyDir] &{3 0}", "[singleReplica emptyDir owner] &{4 0}",
	}
	if !slices.Equal(got, want) || plan.MovablePods != 1 || plan.Pods != 6 {
		t.Errorf("got %q, and %d of %d pods may move", got, plan.MovablePods, plan.Pods)
	}
	if both := w.plan(t, func(o *repack.Options) { o.DeleteEmptyDirData = true }); both.NodesFreed != 3 {
		t.Errorf("both flags free %d nodes", both.NodesFreed)
	}
}

func TestAnAutoscalerIsLeftToRemoveItsNodes(t *testing.T) {
	taint := func(n *corev1.Node, key string) {
		n.Spec.Taints = []corev1.Taint{{Key: key, Effect: corev1.TaintEffectPreferNoSchedule}}
	}
	for _, c := range []struct {
		node, taint string
		moves       int
	}{
		{"lonely", "ToBeDeletedByClusterAutoscaler", 0},
		{"lonely", "karpenter.sh/disrupted", 0},
		{"kept", "DeletionCandidateOfClusterAutoscaler", 0},
		{"lonely", "DeletionCandidateOfClusterAutoscaler", 1},
	} {
		w, _ := lonely()
		taint(w.nodes[c.node], c.taint)
		if plan := w.plan(t); plan.Moves != c.moves {
			t.Errorf("%+v: got %+v", c, plan)
		}
	}
	// The room that the plan would use up is needed by the pods of the node that is going.
	w, _ := lonely()
	taint(w.node("going", 10), "ToBeDeletedByClusterAutoscaler")
	w.pod("api-0", "going", 4)
	if plan := w.plan(t); plan.Moves > 0 {
		t.Errorf("got %+v", plan)
	}
}
