package repack

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// platformLabels say what a node can run. The scheduler does not ask whether an image was built for that.
var platformLabels = [...]string{corev1.LabelOSStable, corev1.LabelArchStable}

// A platform has the values of platformLabels that a pod is known to run on. An empty one allows any.
type platform [len(platformLabels)]string

// platformOf is that of the pod's node, but for the labels that the pod's own rules decide.
func platformOf(spec *corev1.PodSpec, home *corev1.Node) (p platform) {
	for i, key := range platformLabels {
		if !requiresLabel(spec, key) {
			p[i] = home.Labels[key]
		}
	}
	return p
}

// requiresLabel reports whether every term of the pod's node affinity lists the values that it accepts for a label.
// A node selector needs no such check, since it allows only the value that the pod's node has.
func requiresLabel(spec *corev1.PodSpec, key string) bool {
	required := spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	listsValues := func(r corev1.NodeSelectorRequirement) bool {
		return r.Key == key && r.Operator == corev1.NodeSelectorOpIn
	}
	return required != nil && !slices.ContainsFunc(required.NodeSelectorTerms, func(t corev1.NodeSelectorTerm) bool {
		return !slices.ContainsFunc(t.MatchExpressions, listsValues)
	})
}

func (p platform) runsOn(n *corev1.Node) bool {
	for i, key := range platformLabels {
		if value := n.Labels[key]; p[i] != "" && value != "" && value != p[i] {
			return false
		}
	}
	return true
}
