package repack

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// This file decides whether a pod can move without downtime, by starting its replacement first. It can if a rollout would do the same.

// A rollout is what is kept of a Deployment.
type rollout struct {
	replicas int
	// problem says why it must not have an extra pod now, if so.
	problem string
	// namesNode says that its pods go to one node, past the scheduler.
	namesNode bool
}

const (
	unknownStrategy = "its rollout strategy is not known"
	unsteady        = "its Deployment is rolling out or scaling"
)

func rolloutOf(o *appsv1.Deployment) rollout {
	r := rollout{replicas: int(*cmp.Or(o.Spec.Replicas, new(int32(1)))), namesNode: o.Spec.Template.Spec.NodeName != ""}
	strategy, status := o.Spec.Strategy, o.Status
	maxSurge := cmp.Or(cmp.Or(strategy.RollingUpdate, &appsv1.RollingUpdateDeployment{}).MaxSurge, new(intstr.FromString("25%")))
	extra, err := intstr.GetScaledValueFromIntOrPercent(maxSurge, r.replicas, true)
	switch {
	case strategy.Type == appsv1.RecreateDeploymentStrategyType:
		r.problem = "its rollout strategy is Recreate"
	// An API server always fills the strategy in. A file that lacks it has been cut down, and may have lost a Recreate.
	case strategy.Type != appsv1.RollingUpdateDeploymentStrategyType || err != nil:
		r.problem = unknownStrategy
	case extra < 1:
		r.problem = "its rollout strategy has a maxSurge of 0"
	case o.DeletionTimestamp != nil, status.UpdatedReplicas < status.Replicas, int(status.Replicas) > r.replicas,
		status.ObservedGeneration > 0 && status.ObservedGeneration < o.Generation:
		r.problem = unsteady
	}
	return r
}

// DeploymentOf names the Deployment behind a pod's ReplicaSet, or nothing.
func DeploymentOf(pod *corev1.Pod) string {
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil || owner.Kind != "ReplicaSet" {
		return ""
	}
	name, found := strings.CutSuffix(owner.Name, "-"+pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey])
	if !found {
		return ""
	}
	return name
}

// whyNoSecondPod says why a pod's replacement must not run beside it, if so.
func (m *model) whyNoSecondPod(r *record, siblings census) string {
	deployment, known := m.rollouts[r.namespace+"/"+r.deployment]
	switch {
	case strings.Contains(r.owner, "/StatefulSet/"):
		return "a StatefulSet starts no extra pod"
	case !known:
		return unknownStrategy
	case deployment.problem != "":
		return deployment.problem
	case siblings.ready != deployment.replicas || siblings.unready > 0:
		return unsteady
	}
	for _, v := range r.spec.Volumes {
		use := v.PersistentVolumeClaim
		if claim := m.claims[r.namespace+"/"+use.ClaimName]; claim == nil || !servesTwoNodes(claim.Spec.AccessModes, use.ReadOnly) {
			return fmt.Sprintf("only one node can mount its claim %s", use.ClaimName)
		}
	}
	return ""
}

func servesTwoNodes(modes []corev1.PersistentVolumeAccessMode, readOnly bool) bool {
	return slices.Contains(modes, corev1.ReadWriteMany) || slices.Contains(modes, corev1.ReadOnlyMany) && (readOnly || len(modes) == 1)
}

// ruleWhileItRuns gives the rule that would keep a lifted pod's replacement off a node, while the pod itself is still on another.
func (s *state) ruleWhileItRuns(p, from, n int) rule {
	c := s.pods[p].class
	if from == n || !c.countsOthers() {
		return allowed
	}
	s.shift(p, from)
	defer s.shift(p, lifted)
	return s.ruleAmongPods(c, n)
}

// canStartFirst reports whether a step that is next can be made without downtime.
func (s *state) canStartFirst(moves step) bool {
	p := &s.pods[moves[0].pod]
	return len(moves) == 1 && p.mayStartFirst && s.ruleAmongPods(p.class, moves[0].to) == allowed
}
