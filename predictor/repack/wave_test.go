package repack_test

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.dev/headroom/predictor/repack"
)

// stepsOf reads steps such as "a: web-1 a b, api-1 b a", which is a swap that helps to free a.
func stepsOf(lines ...string) (steps []repack.Step) {
	for _, line := range lines {
		node, moves, _ := strings.Cut(line, ":")
		step := repack.Step{For: node}
		for move := range strings.SplitSeq(moves, ",") {
			words := strings.Fields(move)
			step.Moves = append(step.Moves, repack.Move{Pod: "ns/" + words[0], From: words[1], To: words[2]})
		}
		steps = append(steps, step)
	}
	return steps
}

func TestAWaveEndsBeforeAStepThatDependsOnItsNodes(t *testing.T) {
	for name, c := range map[string]struct {
		steps                    []repack.Step
		maxSteps, maxNodes, want int
	}{
		"from one node":               {stepsOf("a: p a b", "a: q a c", "a: r a d"), 8, 8, 3},
		"to one node":                 {stepsOf("a: p a b", "a: q a b"), 8, 8, 2},
		"into room that is made":      {stepsOf("a: p b c", "a: q a d", "a: r a b"), 8, 8, 2},
		"from a node that gets a pod": {stepsOf("a: p a b", "a: q b c"), 8, 8, 1},
		"a swap on the same node":     {stepsOf("a: p a b, q b a", "a: r a c"), 8, 8, 1},
		"a swap elsewhere":            {stepsOf("a: p b c, q c b", "a: r a d"), 8, 8, 2},
		"for the next node":           {stepsOf("a: p a b", "c: q c d"), 8, 8, 1},
		"too many steps":              {stepsOf("a: p a b", "a: q a b", "a: r a b"), 2, 8, 2},
		"too many nodes":              {stepsOf("a: p a b", "a: q a c", "a: r a d"), 8, 3, 2},
		"the first, at any limit":     {stepsOf("a: p a b", "a: q a b"), 0, 0, 1},
	} {
		if got := len(repack.LongestWave(c.steps, c.maxSteps, c.maxNodes)); got != c.want {
			t.Errorf("%s: the wave has %d steps, not %d", name, got, c.want)
		}
	}
}

func TestAWaveEndsBeforeAStepThatDependsOnItsPods(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*world)
		want   int
	}{
		"unrelated":                    {func(*world) {}, 2},
		"a budget each":                {func(w *world) { w.budget(1, "web"); w.budget(1, "api") }, 2},
		"one budget, however generous": {func(w *world) { w.budget(4, "web", "api") }, 1},
		"one owner":                    {func(w *world) { w.pods["ns/api-1"].OwnerReferences[0].Name = "web" }, 1},
		"a budget that allows nothing": {func(w *world) { w.budget(0, "api") }, 1},
		"a quota with room for both":   {func(w *world) { w.podQuota(6) }, 2},
		"a quota with room for one":    {func(w *world) { w.podQuota(5) }, 1},
		"a pod that has gone":          {func(w *world) { delete(w.pods, "ns/api-1") }, 1},
		"room for only one":            {func(w *world) { w.pod("big-1", "b", 7) }, 1},
		"a forecast for only one":      {func(w *world) { w.usage = map[string]int{"web": 4, "api": 4} }, 1},
		"one refuses the other":        {func(w *world) { avoid(w.pods["ns/web-1"], host, "api") }, 1},
		"each refuses its own kind":    {func(w *world) { avoid(w.pods["ns/web-1"], zone, "web"); avoid(w.pods["ns/api-1"], zone, "api") }, 2},
		"one follows the other":        {func(w *world) { seek(w.pods["ns/api-1"], zone, "web") }, 1},
		"each spreads itself":          {func(w *world) { spread(w.pods["ns/web-1"], zone, 9); spread(w.pods["ns/api-1"], zone, 9) }, 2},
		"a spread counts the other": {func(w *world) {
			spread(w.pods["ns/web-1"], zone, 9)
			w.pods["ns/web-1"].Spec.TopologySpreadConstraints[0].LabelSelector = apps("web", "api")
		}, 1},
	} {
		w := twoPodsOnA()
		c.change(w)
		if got := w.snapshot().CountIndependent(stepsOf("a: web-1 a b", "a: api-1 a b"), w.options()); got != c.want {
			t.Errorf("%s: %d steps are independent, not %d", name, got, c.want)
		}
	}
}

func TestAPodWaitsForOneThatLeavesItsNewZone(t *testing.T) {
	w := twoPodsOnA()
	w.pods["ns/api-1"].Spec.NodeName = "d"
	steps := stepsOf("a: api-1 d c", "a: web-1 a b")
	if got := w.snapshot().CountIndependent(steps, w.options()); got != 2 {
		t.Errorf("without a rule, %d steps are independent", got)
	}
	avoid(w.pods["ns/web-1"], zone, "api")
	if got := w.snapshot().CountIndependent(steps, w.options()); got != 1 {
		t.Errorf("with anti-affinity, %d steps are independent", got)
	}
}

func (w *world) podQuota(pods int) {
	w.others = append(w.others, &corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Namespace: "ns"}, Spec: corev1.ResourceQuotaSpec{Hard: list("pods", pods)}})
}

// twoPodsOnA has the nodes b and d in one zone, and a and c in one each.
func twoPodsOnA() *world {
	w := newWorld()
	for node, inZone := range map[string]string{"a": "east", "b": "west", "c": "north", "d": "west"} {
		w.node(node, 8).Labels[zone] = inZone
	}
	for _, app := range []string{"web", "api"} {
		w.pod(app+"-1", "a", 1)
		w.pod(app+"-2", "c", 1)
	}
	return w
}
