package repack

import (
	"fmt"
	"slices"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
)

// A rule is what keeps a pod off a node.
type rule uint8

const (
	allowed rule = iota
	ruleClosed
	ruleSelector
	ruleTaint
	rulePlatform
	ruleVolume
	ruleRoom
	ruleConflict
	ruleAffinity
	ruleSpread
	ruleApart
	ruleForecast
)

func (r rule) String() string {
	return [...]string{
		"nothing", "a node that takes no pods", "its node selector or affinity", "a taint", "another operating system or architecture",
		"its volumes' zone", "too little room", "anti-affinity or a host port", "its pod affinity", "its topology spread", "its wish to be on several nodes and zones", "the forecast",
	}[r]
}

// untolerated ignores Headroom's own hold, which a steered pod is let through.
func untolerated(spec *corev1.PodSpec, n *corev1.Node) bool {
	return slices.ContainsFunc(n.Spec.Taints, func(t corev1.Taint) bool {
		return t.Effect != corev1.TaintEffectPreferNoSchedule && t.Key != HeldTaint && !helpers.TolerationsTolerateTaint(logr.Discard(), spec.Tolerations, &t, false)
	})
}

// selects is false for a selector that cannot be read, as in the scheduler.
func selects(spec *corev1.PodSpec) func(*corev1.Node) bool {
	required := nodeaffinity.GetRequiredNodeAffinity(&corev1.Pod{Spec: *spec})
	return func(n *corev1.Node) bool {
		ok, err := required.Match(n)
		return ok && err == nil
	}
}

// nodeRulesOf is the same for pods that the same nodes suit.
func nodeRulesOf(spec *corev1.PodSpec) string {
	key, _ := (&corev1.PodSpec{NodeSelector: spec.NodeSelector, Tolerations: spec.Tolerations, Affinity: &corev1.Affinity{NodeAffinity: spec.Affinity.NodeAffinity}}).Marshal()
	return string(key)
}

// addNodeRules works a table out when it is first needed, since most pods of a large cluster never move.
func (m *model) addNodeRules() {
	tables := map[string]func(int) rule{}
	for _, c := range m.classes {
		volumes, _ := m.volumesOf(c.first)
		parts := []any{nodeRulesOf(c.first.spec), c.platform}
		for _, v := range volumes {
			parts = append(parts, v.Spec.NodeAffinity, v.Labels)
		}
		key := fmt.Sprint(parts...)
		if tables[key] == nil {
			var table []rule
			tables[key] = func(n int) rule {
				if table == nil {
					table = m.barring(c, volumes)
				}
				return table[n]
			}
		}
		c.barred = tables[key]
	}
}

func (m *model) barring(c *class, volumes []*corev1.PersistentVolume) []rule {
	spec := c.first.spec
	table, selected := make([]rule, len(m.nodes)), selects(spec)
	for i, n := range m.nodes {
		switch {
		case n.closed != "":
			table[i] = ruleClosed
		case !selected(n.Node):
			table[i] = ruleSelector
		case untolerated(spec, n.Node):
			table[i] = ruleTaint
		case !c.platform.runsOn(n.Node):
			table[i] = rulePlatform
		case slices.ContainsFunc(volumes, func(v *corev1.PersistentVolume) bool { return !reaches(v, n.Node) }):
			table[i] = ruleVolume
		}
	}
	return table
}

func reaches(v *corev1.PersistentVolume, n *corev1.Node) bool {
	if a := v.Spec.NodeAffinity; a != nil && a.Required != nil {
		if ok, err := helpers.MatchNodeSelectorTerms(n, a.Required); !ok || err != nil {
			return false
		}
	}
	return inZone(v, n)
}
