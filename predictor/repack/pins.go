package repack

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// MovableAnnotation is "true" on a pod that may lose its work and its emptyDir volumes, and "false" on one that must stay.
	MovableAnnotation = "headroom.dev/movable"
	safeToEvict       = "cluster-autoscaler.kubernetes.io/safe-to-evict"
	doNotDisrupt      = "karpenter.sh/do-not-disrupt"
)

// liftedByMark are the causes that do not hold a pod which is marked as movable.
var liftedByMark = []Cause{CauseSingleReplica, CauseEmptyDir, CauseHostPath, CauseOwner}

// knownSchedulers are profiles of kube-scheduler that differ only in their scores.
var knownSchedulers = []string{"", corev1.DefaultSchedulerName, "gke.io/default-scheduler", "gke.io/optimize-utilization-scheduler"}

// pins collects the reasons that are not empty.
type pins []Pin

func (all *pins) add(cause Cause, reason string) {
	if reason != "" {
		*all = append(*all, Pin{cause, reason})
	}
}

func (all *pins) has(cause Cause) bool {
	return slices.ContainsFunc(*all, func(p Pin) bool { return p.Cause == cause })
}

func (all *pins) lift(causes ...Cause) {
	*all = slices.DeleteFunc(*all, func(p Pin) bool { return slices.Contains(causes, p.Cause) })
}

// suppose lifts some causes as their remedies would. The mark that is the remedy of two of them lifts more.
func (all *pins) suppose(causes []Cause) {
	for _, cause := range []Cause{CauseHostPath, CauseOwner} {
		if all.has(cause) && slices.Contains(causes, cause) {
			all.lift(liftedByMark...)
		}
	}
	all.lift(causes...)
}

func allowsMoves(o *corev1.Pod) bool {
	return o.Annotations[MovableAnnotation] == "true" || o.Annotations[safeToEvict] == "true"
}

func isReady(o *corev1.Pod) bool {
	return o.Spec.NodeName != "" && o.Status.Phase != corev1.PodPending &&
		!slices.ContainsFunc(o.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady && c.Status != corev1.ConditionTrue })
}

func ownerKind(o *corev1.Pod) string {
	if _, static := o.Annotations[corev1.MirrorPodAnnotationKey]; static {
		return "Node"
	}
	return cmp.Or(metav1.GetControllerOfNoCopy(o), &metav1.OwnerReference{}).Kind
}

// fixedPin is for a pod that nothing would bring back on another node. It has no cause for any other pod.
func fixedPin(o *corev1.Pod) Pin {
	switch kind := ownerKind(o); {
	case kind == "":
		return Pin{CauseOwnerless, "it has no owner to replace it"}
	case kind == "Node":
		return Pin{CauseStatic, "it is a static pod"}
	case kind == "DaemonSet":
		return Pin{CauseStatic, "it belongs to a DaemonSet"}
	case o.DeletionTimestamp != nil:
		return Pin{CauseNotReady, "it is terminating"}
	}
	return Pin{}
}

// pinsOf gives all that the pod alone tells, whether or not it is marked as movable.
func pinsOf(o *corev1.Pod) (all pins) {
	if !isReady(o) {
		all.add(CauseNotReady, "it is not ready")
	}
	switch kind := ownerKind(o); kind {
	case "ReplicaSet", "ReplicationController", "StatefulSet":
	case "Job":
		all.add(CauseOwner, "it belongs to a Job, and would lose its work")
	default:
		// Another kind of controller may not replace the pod, or not in a way that the webhook can recognise.
		all.add(CauseOwner, fmt.Sprintf("it is not known how a %s replaces pods", kind))
	}
	all.add(CauseAnnotation, forbidden(o.Annotations))
	all.add(CauseUnknownRule, unknownRule(&o.Spec))
	return append(all, storagePins(o)...)
}

// forbidden reads the annotations of a pod or a node.
func forbidden(annotations map[string]string) string {
	for _, name := range []string{MovableAnnotation, safeToEvict} {
		if value, ok := annotations[name]; ok && value != "true" {
			return fmt.Sprintf("it has the annotation %s=%.20s", name, value)
		}
	}
	for _, name := range []string{
		doNotDisrupt, "karpenter.sh/do-not-evict", "karpenter.sh/do-not-consolidate",
		"cluster-autoscaler.kubernetes.io/scale-down-disabled", "descheduler.alpha.kubernetes.io/prefer-no-eviction",
	} {
		if value, ok := annotations[name]; ok && value != "false" {
			return "it has the annotation " + name
		}
	}
	return ""
}

func unknownRule(spec *corev1.PodSpec) string {
	switch name := spec.SchedulerName; {
	case !slices.Contains(knownSchedulers, name) && !strings.HasPrefix(name, "headroom-"):
		return fmt.Sprintf("the rules of its scheduler %s are not known", name)
	case len(spec.ResourceClaims) > 0:
		return "its resource claims are not understood"
	case spec.SchedulingGroup != nil:
		return "it is scheduled as part of a group"
	}
	return ""
}

// A census counts the pods of one owner.
type census struct {
	ready, unready int
	// doomed are those of the ready ones whose nodes are being removed or are not ready, so that they may go at any moment.
	doomed int
}

// pin decides for each pod whether it may move, and how.
func (m *model) pin() {
	owners, shared := map[string]census{}, m.sharedClaims()
	for _, p := range m.pods {
		c := owners[p.owner]
		if p.ready && !p.leaving {
			c.ready++
			if home := m.nodes[p.home].Node; BeingRemoved(home) || !isNodeReady(home) {
				c.doomed++
			}
		} else {
			c.unready++
		}
		owners[p.owner] = c
	}
	m.pins = make([]pins, len(m.pods))
	for i := range m.pods {
		p := &m.pods[i]
		all := slices.Clone(p.ownPins)
		if !p.fixed {
			all.add(CauseVolume, cmp.Or(p.volumeProblem, shared[p.record]))
			m.addPinsOfOthers(&all, p, owners[p.owner])
			m.liftPins(&all, p)
			p.settleDowntime(&all)
			p.settleQuota(&all)
		}
		if kept := m.nodes[p.home].kept; kept != "" {
			all = pins{{CauseNode, "its node is left alone, as " + kept}}
		}
		if len(all) > 0 {
			m.pins[i] = all
			p.stays = all[0].Reason
		}
	}
}

// addPinsOfOthers adds the reasons to stay that depend on other objects than the pod.
func (m *model) addPinsOfOthers(all *pins, p *pod, siblings census) {
	all.add(CauseUnknownRule, p.unclear)
	all.add(CauseBudget, p.blockedByBudgets())
	if m.rollouts[p.namespace+"/"+p.deployment].namesNode {
		all.add(CauseNodeName, "its Deployment sets nodeName, so a replacement would come to the same node")
	}
	if m.astray[p.owner] > 0 && p.countsOthers() {
		all.add(CauseUnknownRule, "its rules count replicas on nodes that are not in the snapshot")
	}
	if siblings.unready > 0 && strings.Contains(p.owner, "/StatefulSet/") {
		all.add(CauseNotReady, "its StatefulSet might not replace it while another pod is not ready")
	}
	noSecondPod := m.whyNoSecondPod(p.record, siblings)
	p.mayStartFirst = noSecondPod == ""
	p.single = siblings.ready-siblings.doomed < 2
	switch {
	case !p.single || !p.ready || all.has(CauseOwner):
	case siblings.unready > 0:
		all.add(CauseSingleReplica, "it is the only replica that is ready")
	case siblings.doomed > 0:
		all.add(CauseSingleReplica, "its other replicas are on nodes that are being removed or are not ready")
	default:
		all.add(CauseSingleReplica, "it is the only replica, and "+cmp.Or(noSecondPod, "its replacement has to start first"))
	}
}

// liftPins takes out those that the options or the pod's mark give leave for.
func (m *model) liftPins(all *pins, p *pod) {
	if p.marked {
		all.lift(liftedByMark...)
	}
	if m.opts.MoveSingleReplicas {
		all.lift(CauseSingleReplica)
	}
	if m.opts.DeleteEmptyDirData {
		all.lift(CauseEmptyDir)
	}
	all.suppose(m.opts.supposed)
}

// settleDowntime takes out the pins that only guard against downtime, if the pod can move without any. It then has to move in that way.
func (p *pod) settleDowntime(all *pins) {
	if !p.mayStartFirst {
		return
	}
	before := len(*all)
	all.lift(CauseSingleReplica, CauseOwnPart)
	if p.single && len(p.budgets) == 1 && p.budgets[0].allowsWithExtraPod {
		all.lift(CauseBudget)
	}
	p.mustStartFirst = len(*all) < before
}
