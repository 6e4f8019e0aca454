package repack_test

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"headroom.dev/headroom/predictor/repack"
)

// What follows is a second scheduler, for the rules that randomWorld uses. It shares no code with the planner.

func picks(s *metav1.LabelSelector, p *corev1.Pod) bool {
	return slices.Contains(s.MatchExpressions[0].Values, p.Labels["app"])
}

func requests(p *corev1.Pod, name corev1.ResourceName) int64 {
	of := func(l corev1.ResourceList) int64 { q := l[name]; return q.Value() }
	sum := of(p.Spec.Containers[0].Resources.Requests)
	for _, c := range p.Spec.InitContainers {
		if c.RestartPolicy != nil {
			sum += of(c.Resources.Requests)
		} else {
			sum = max(sum, of(c.Resources.Requests))
		}
	}
	return sum + of(p.Spec.Overhead) + map[corev1.ResourceName]int64{"pods": 1}[name]
}

func suits(p *corev1.Pod, n *corev1.Node) bool {
	a := p.Spec.Affinity.NodeAffinity
	return (p.Spec.NodeSelector == nil || p.Spec.NodeSelector["pool"] == n.Labels["pool"]) &&
		(a == nil || a.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms[0].MatchExpressions[0].Values[0] != n.Labels[zone])
}

// near counts the bound pods of some kind that share a node's domain.
func (w *world) near(n *corev1.Node, key string, which func(*corev1.Pod) bool) (count int) {
	for _, o := range w.pods {
		if at := w.nodes[o.Spec.NodeName]; at != nil && n.Labels[key] != "" && at.Labels[key] == n.Labels[key] && which(o) {
			count++
		}
	}
	return count
}

func (w *world) refusal(p *corev1.Pod, n *corev1.Node) string {
	all := append(w.on(n.Name), p)
	for _, name := range []corev1.ResourceName{"cpu", "memory", "pods", gpu} {
		sum, most := int64(0), n.Status.Allocatable[name]
		for _, o := range all {
			sum += requests(o, name)
		}
		if requests(p, name) > 0 && sum > most.Value() {
			return string(name)
		}
	}
	count := func(which func(*corev1.Pod) bool) int { return w.near(n, host, which) }
	claims := func(o *corev1.Pod) bool { return w.zones[o.Name] != "" }
	listens := func(o *corev1.Pod) bool { return len(o.Spec.Containers[0].Ports) > 0 }
	for rule, broken := range map[string]bool{
		"cordon":   n.Spec.Unschedulable,
		"selector": !suits(p, n),
		"taint":    len(n.Spec.Taints) > len(p.Spec.Tolerations),
		"port":     listens(p) && count(listens) > 0,
		"volume":   claims(p) && (w.zones[p.Name] != n.Labels[zone] || count(claims) >= int(w.attachable[n.Name])),
		"forecast": w.usage[p.Labels["app"]] > 0 && float64(w.used(n.Name)+w.usage[p.Labels["app"]]) > threshold*float64(n.Status.Allocatable.Cpu().Value()),
		"repelled": w.repelled(p, n),
		"alone":    w.alone(p, n),
		"skew":     w.skewed(p, n),
	} {
		if broken {
			return rule
		}
	}
	return ""
}

func (w *world) repelled(p *corev1.Pod, n *corev1.Node) bool {
	repels := func(a, b *corev1.Pod, key string) bool {
		return slices.ContainsFunc(a.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution, func(t corev1.PodAffinityTerm) bool {
			return t.TopologyKey == key && picks(t.LabelSelector, b)
		})
	}
	return slices.ContainsFunc([]string{host, zone, "rack"}, func(key string) bool {
		return w.near(n, key, func(o *corev1.Pod) bool { return repels(p, o, key) || repels(o, p, key) }) > 0
	})
}

func (w *world) alone(p *corev1.Pod, n *corev1.Node) bool {
	for _, t := range p.Spec.Affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution {
		wanted := func(o *corev1.Pod) bool { return picks(t.LabelSelector, o) }
		first := wanted(p) && !slices.ContainsFunc(slices.Collect(maps.Values(w.nodes)), func(o *corev1.Node) bool { return w.near(o, t.TopologyKey, wanted) > 0 })
		if n.Labels[t.TopologyKey] == "" || !first && w.near(n, t.TopologyKey, wanted) == 0 {
			return true
		}
	}
	return false
}

func (w *world) skewed(p *corev1.Pod, n *corev1.Node) bool {
	for _, c := range p.Spec.TopologySpreadConstraints {
		counted := func(o *corev1.Pod) bool { return picks(c.LabelSelector, o) && suits(p, w.nodes[o.Spec.NodeName]) }
		for _, o := range w.nodes {
			if n.Labels[c.TopologyKey] == "" ||
				o.Labels[c.TopologyKey] != "" && suits(p, o) && w.near(n, c.TopologyKey, counted)+1-w.near(o, c.TopologyKey, counted) > int(c.MaxSkew) {
				return true
			}
		}
	}
	return false
}

// checkDowntime places the replacement of a pod that starts it first, while the pod still runs.
func (w *world) checkDowntime(step repack.Step) error {
	for _, m := range step.Moves {
		p := w.pods[m.Pod]
		if m.StartsFirst && (len(step.Moves) > 1 || p.Labels["pod-template-hash"] == "" || w.zones[p.Name] != "" || w.refusal(p, w.nodes[m.To]) != "") {
			return fmt.Errorf("%s cannot run twice", m.Pod)
		}
		if !m.StartsFirst && p.Labels["single"] != "" {
			return fmt.Errorf("%s goes down", m.Pod)
		}
	}
	return nil
}

// apart lists the apps that ask to be apart, with each key by which they are in several domains.
func (w *world) apart() map[string]bool {
	found := map[string]bool{}
	for _, p := range w.pods {
		for _, t := range p.Spec.Affinity.PodAntiAffinity.PreferredDuringSchedulingIgnoredDuringExecution {
			for _, key := range []string{host, zone, t.PodAffinityTerm.TopologyKey} {
				for _, o := range w.pods {
					if o.Labels["app"] == p.Labels["app"] && w.nodes[o.Spec.NodeName].Labels[key] != w.nodes[p.Spec.NodeName].Labels[key] {
						found[p.Labels["app"]+" "+key] = true
					}
				}
			}
		}
	}
	return found
}

// carryOutSafely also checks what Headroom promises beyond the scheduler's rules. before is what was apart at the start.
func (w *world) carryOutSafely(step repack.Step, before map[string]bool) error {
	if err := errors.Join(w.checkDowntime(step), w.carryOut(step)); err != nil {
		return err
	}
	after := w.apart()
	for service := range before {
		if !after[service] {
			return fmt.Errorf("%s comes into one domain", service)
		}
	}
	return nil
}

func (w *world) carryOut(step repack.Step) error {
	nodes := map[string]bool{}
	for _, m := range step.Moves {
		p := w.pods[m.Pod]
		if p.Spec.NodeName != m.From || m.From == m.To || p.Labels["stays"] != "" {
			return fmt.Errorf("%s is on %s, with the labels %v", m.Pod, p.Spec.NodeName, p.Labels)
		}
		p.Spec.NodeName, nodes[m.From], nodes[m.To] = "", true, true
	}
	if len(nodes) != 2 || len(step.Moves) > 8 {
		return errors.New("it is too wide")
	}
	for _, b := range w.budgets {
		if down := slices.DeleteFunc(w.on(""), func(p *corev1.Pod) bool { return !picks(b.Spec.Selector, p) }); len(down) > b.Spec.MaxUnavailable.IntValue() {
			return errors.New("it breaks " + b.Name)
		}
	}
	for _, m := range step.Moves {
		if rule := w.refusal(w.pods[m.Pod], w.nodes[m.To]); rule != "" {
			return fmt.Errorf("%s is refused: %s", m.Pod, rule)
		}
		w.pods[m.Pod].Spec.NodeName = m.To
	}
	return nil
}

func (w *world) inUse() map[string]bool {
	nodes := map[string]bool{}
	for _, p := range w.pods {
		if p.Labels["stays"] != "daemon" {
			nodes[p.Spec.NodeName] = true
		}
	}
	return nodes
}

// traits each give an app a rule.
var traits = []func(w *world, p *corev1.Pod, other, key string){
	func(_ *world, p *corev1.Pod, _, key string) { avoid(p, key, p.Labels["app"]) },
	func(_ *world, p *corev1.Pod, other, key string) { avoid(p, key, other) },
	func(_ *world, p *corev1.Pod, other, key string) { seek(p, key, other) },
	func(_ *world, p *corev1.Pod, _, key string) { seek(p, key, p.Labels["app"]) },
	func(_ *world, p *corev1.Pod, _, key string) { spread(p, key, 1) },
	func(_ *world, p *corev1.Pod, _, key string) { spread(p, key, 2) },
	func(_ *world, p *corev1.Pod, _, _ string) { p.Spec.NodeSelector = map[string]string{"pool": "0"} },
	func(_ *world, p *corev1.Pod, _, _ string) {
		p.Spec.Affinity.NodeAffinity = &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: notIn(zone, "0")}
	},
	func(_ *world, p *corev1.Pod, _, _ string) {
		p.Spec.Tolerations = []corev1.Toleration{{Key: "special", Operator: corev1.TolerationOpExists}}
	},
	func(_ *world, p *corev1.Pod, _, _ string) {
		p.Spec.Containers[0].Ports = []corev1.ContainerPort{{HostPort: 80}}
	},
	func(_ *world, p *corev1.Pod, _, _ string) {
		maps.Copy(p.Spec.Containers[0].Resources.Requests, list(gpu, 1))
	},
	func(_ *world, p *corev1.Pod, _, _ string) { p.Spec.Overhead = list("cpu", 1, "memory", 20) },
	func(_ *world, p *corev1.Pod, _, _ string) {
		p.Spec.InitContainers = []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: list("memory", 45)}}}
	},
	func(_ *world, p *corev1.Pod, _, _ string) {
		p.Spec.InitContainers = []corev1.Container{{RestartPolicy: new(corev1.ContainerRestartPolicyAlways), Resources: corev1.ResourceRequirements{Requests: list("cpu", 2)}}}
	},
	func(_ *world, p *corev1.Pod, _, key string) { preferApart(p, key, p.Labels["app"]) },
	func(w *world, p *corev1.Pod, _, _ string) { w.claim(p, "1") },
}

var pins = map[string]func(*corev1.Pod){
	"daemon":    func(p *corev1.Pod) { p.OwnerReferences[0].Kind = "DaemonSet" },
	"static":    func(p *corev1.Pod) { p.Annotations[corev1.MirrorPodAnnotationKey] = "x" },
	"ownerless": func(p *corev1.Pod) { p.OwnerReferences = nil },
	"local": func(p *corev1.Pod) {
		p.Spec.Volumes = append(p.Spec.Volumes, corev1.Volume{Name: "scratch", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}})
	},
	"autoscaler": func(p *corev1.Pod) { p.Annotations["cluster-autoscaler.kubernetes.io/safe-to-evict"] = "false" },
	"karpenter":  func(p *corev1.Pod) { p.Annotations["karpenter.sh/do-not-disrupt"] = "true" },
	"claims":     func(p *corev1.Pod) { p.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "x"}} },
	"scheduler":  func(p *corev1.Pod) { p.Spec.SchedulerName = "volcano" },
}

func randomNodes(w *world, r *rand.Rand) {
	for i := range 3 + r.IntN(10) {
		n := w.node(fmt.Sprint("n", i), 8<<r.IntN(2))
		maps.Copy(n.Status.Allocatable, list("pods", 3+r.IntN(6), gpu, r.IntN(3)))
		n.Labels["pool"], n.Labels[zone], w.attachable[n.Name] = fmt.Sprint(r.IntN(2)), fmt.Sprint(r.IntN(3)), int32(1+r.IntN(2))
		if r.IntN(5) > 0 {
			n.Labels["rack"] = fmt.Sprint(r.IntN(5))
		}
		n.Spec.Unschedulable = r.IntN(15) == 0
		if r.IntN(8) == 0 {
			n.Spec.Taints = []corev1.Taint{{Key: "special", Effect: corev1.TaintEffectNoSchedule}}
		}
	}
}

func randomWorld(r *rand.Rand) *world {
	w := newWorld()
	randomNodes(w, r)
	if r.IntN(3) == 0 {
		w.usage = map[string]int{}
	}
	for a := range 2 + r.IntN(2*len(w.nodes)) {
		app, other, key, cores := fmt.Sprint("a", a), fmt.Sprint("a", r.IntN(a+1)), []string{host, host, zone, "rack"}[r.IntN(4)], 1+r.IntN(6)
		chosen := r.Perm(len(traits))[:r.IntN(3)]
		if w.usage != nil {
			w.usage[app] = r.IntN(5)
		}
		if r.IntN(4) == 0 {
			w.budget(r.IntN(3), app, other)
		}
		for i := range 1 + r.IntN(4) {
			p := w.pod(fmt.Sprint(app, "-", i), "", cores)
			for _, k := range chosen {
				traits[k](w, p, other, key)
			}
			if r.IntN(15) == 0 {
				p.Labels["stays"] = slices.Sorted(maps.Keys(pins))[r.IntN(len(pins))]
				pins[p.Labels["stays"]](p)
			}
			w.schedule(p, r)
		}
		if r.IntN(2) == 0 {
			w.deployment(app)
		}
	}
	return w
}

// schedule now and then ignores the rules, as a change of labels or usage would.
func (w *world) schedule(p *corev1.Pod, r *rand.Rand) {
	for range 4 {
		if n := w.nodes[fmt.Sprint("n", r.IntN(len(w.nodes)))]; w.refusal(p, n) == "" || r.IntN(25) == 0 {
			p.Spec.NodeName = n.Name
			return
		}
	}
	delete(w.pods, "ns/"+p.Name)
}

func (w *world) markSingles() {
	replicas := map[string]int{}
	for _, p := range w.pods {
		if len(p.OwnerReferences) > 0 && p.OwnerReferences[0].Kind == "ReplicaSet" {
			replicas[p.Labels["app"]]++
		}
	}
	for _, p := range w.pods {
		if replicas[p.Labels["app"]] < 2 {
			p.Labels["single"] = "true"
		}
	}
}

func (w *world) randomOptions(r *rand.Rand) repack.Options {
	return w.options(func(o *repack.Options) {
		o.MoveSingleReplicas = r.IntN(3) > 0
		if r.IntN(3) == 0 {
			o.MaxMoves = r.IntN(8)
		}
		if r.IntN(3) == 0 {
			o.Prices.Prices = w.randomPrices(r)
		}
		if w.usage != nil && r.IntN(2) == 0 {
			o.Goal = repack.Balance
		}
	})
}

func (w *world) randomPrices(r *rand.Rand) map[string]float64 {
	prices := map[string]float64{}
	for i := range len(w.nodes) {
		prices[fmt.Sprint("n", i)] = float64(r.IntN(6))
	}
	return prices
}

func (w *world) cost(opts repack.Options) (sum float64) {
	for name := range w.inUse() {
		sum += opts.Prices.Prices[name]
	}
	return sum
}

// replay gives the moves and the swaps.
func (w *world) replay(t *rapid.T, plan *repack.Plan, opts repack.Options) (moves, swaps int) {
	used, apart := w.inUse(), w.apart()
	for i, step := range plan.Steps {
		end := i + 1
		for end < len(plan.Steps) && plan.Steps[end].For == step.For {
			end++
		}
		if err := errors.Join(w.snapshot().Check(plan.Steps[i:end], opts), w.carryOutSafely(step, apart)); err != nil {
			t.Fatalf("step %d of %+v: %v", i+1, plan.Steps, err)
		}
		if now := w.inUse(); end == i+1 && opts.Goal == repack.Free {
			if now[step.For] || len(now) >= len(used) && opts.Prices.Prices == nil {
				t.Fatalf("after step %d of %+v, %v are in use", i+1, plan.Steps, now)
			}
			used = now
		}
		moves, swaps = moves+len(step.Moves), swaps+min(len(step.Moves)-1, 1)
	}
	return moves, swaps
}

func TestEveryStepIsValidWhenItsTurnComes(t *testing.T) {
	var worlds, moves, swaps int
	check := func(t *rapid.T, seed uint64) {
		r := rand.New(rand.NewPCG(seed, 0))
		w := randomWorld(r)
		opts := w.randomOptions(r)
		if !opts.MoveSingleReplicas {
			w.markSingles()
		}
		plan, err := w.snapshot().Plan(t.Context(), opts)
		if again, _ := w.snapshot().Plan(t.Context(), opts); err != nil || !reflect.DeepEqual(plan, again) {
			t.Fatalf("got %v, %+v and then %+v", err, plan, again)
		}
		before, cost := len(w.inUse()), w.cost(opts)
		m, s := w.replay(t, plan, opts)
		if m != plan.Moves || m > opts.MaxMoves || plan.NodesBefore != before || plan.NodesAfter != len(w.inUse()) {
			t.Fatalf("%d moves went from %d nodes to %d: %+v", m, before, len(w.inUse()), plan)
		}
		if saved := cost - w.cost(opts); plan.Saving != nil && (*plan.Saving != saved || m > 0 && saved <= 0) {
			t.Fatalf("it saves %g, and says %g: %+v", saved, *plan.Saving, plan)
		}
		worlds, moves, swaps = worlds+1, moves+m, swaps+s
	}
	rapid.Check(t, func(t *rapid.T) {
		// Small numbers are drawn most, and would repeat the same worlds.
		for r, i := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), rapid.Uint64().Draw(t, "stream"))), 0; i < 3; i++ {
			check(t, r.Uint64())
		}
	})
	t.Logf("%d clusters, %d moves, %d swaps", worlds, moves, swaps)
	if moves < worlds/2 {
		t.Error("the plans are too short to show anything")
	}
}
