package repack

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

const rolePrefix = "node-role.kubernetes.io/"

// The static pods of a control plane serve the whole cluster, though each of its nodes has them.
var (
	controlPlaneRoles = []string{"control-plane", "controlplane", "master", "etcd"}
	controlPlanePods  = []string{"etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"}
)

// isResident reports whether the pod alone shows that it does not keep its node in use. Some providers run kube-proxy as a static pod.
func isResident(o *corev1.Pod) bool {
	kind := ownerKind(o)
	return kind == "DaemonSet" || o.DeletionTimestamp != nil || kind == "Node" && cmp.Or(o.Labels["component"], o.Labels["k8s-app"]) == "kube-proxy"
}

// staticName gives the name in a static pod's manifest, to which the kubelet adds that of the node. It is empty for other pods.
func staticName(o *corev1.Pod) string {
	name := strings.TrimSuffix(o.Name, "-"+o.Spec.NodeName)
	if ownerKind(o) != "Node" || slices.ContainsFunc(controlPlanePods, func(part string) bool { return strings.HasPrefix(name, part) }) {
		return ""
	}
	return namespaceOf(o) + "/" + name
}

// likenesses name the groups of like nodes that a node is in: those of its roles and system, and those among them of its type.
func likenesses(n *corev1.Node) []string {
	traits := []string{n.Labels[corev1.LabelOSStable]}
	for _, key := range slices.Sorted(maps.Keys(n.Labels)) {
		role, isRole := strings.CutPrefix(key, rolePrefix)
		if isRole && slices.Contains(controlPlaneRoles, role) {
			return nil
		}
		if isRole {
			traits = append(traits, role)
		}
	}
	group := strings.Join(traits, ",")
	return []string{group, group + "/" + n.Labels[corev1.LabelInstanceTypeStable]}
}

// findResidents also counts a static pod that every like node has, since it serves only its node.
func (m *model) findResidents() {
	type presence struct{ group, pod string }
	groups := make([][]string, len(m.nodes))
	sizes, copies := map[string]int{}, map[presence]int{}
	for n, node := range m.nodes {
		// A node that is starting may not show its static pods yet.
		if isNodeReady(node.Node) {
			groups[n] = likenesses(node.Node)
		}
		for _, group := range groups[n] {
			sizes[group]++
		}
	}
	for _, p := range m.pods {
		for _, group := range groups[p.home] {
			if p.static != "" {
				copies[presence{group, p.static}]++
			}
		}
	}
	for i := range m.pods {
		p := &m.pods[i]
		p.resident = p.alwaysResident || p.static != "" && slices.ContainsFunc(groups[p.home], func(group string) bool {
			return sizes[group] > 1 && copies[presence{group, p.static}] >= sizes[group]
		})
	}
}

// MustStay reports whether a node has to stay even when it is empty: it is of the control plane, or has an annotation that says so.
func MustStay(n *corev1.Node) bool { return likenesses(n) == nil || forbidden(n.Annotations) != "" }
