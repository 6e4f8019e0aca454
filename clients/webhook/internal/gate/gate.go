// Package gate keeps new pods from being scheduled while a repack is replacing a pod of the same owner.
package gate

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"

	"headroom.dev/headroom/clients/internal/marks"
	"headroom.dev/headroom/clients/webhook/internal/admit"
	"headroom.dev/headroom/deploy/api/v1alpha1"
)

// A Rule gates pods, and confirms to a Repack that it will.
type Rule struct {
	// Repacks gives the last that were seen, and whether that copy follows the cluster.
	Repacks func(context.Context) (_ []v1alpha1.Repack, current bool)
	Clock   clock.PassiveClock
}

// Admit is an admit.Rule.
func (rule Rule) Admit(ctx context.Context, r *admit.Request) {
	all, current := rule.Repacks(ctx)
	for _, seen := range all {
		if !rule.isReplacing(seen) {
			continue
		}
		switch o := r.Object.(type) {
		case *v1alpha1.Repack:
			// The executor evicts nothing until this copy has the same pods.
			if current && o.Name == seen.Name && o.Status.Current != nil {
				o.Status.Current.Gating = slices.Equal(seen.Status.Current.Pods, o.Status.Current.Pods)
			}
		case *corev1.Pod:
			// The API server refuses a gate on a pod that has a node.
			if o.Spec.NodeName == "" && sharesOwner(o, r.Namespace, seen.Status.Current.Pods) {
				marks.Gate(o, rule.Clock.Now())
			}
		}
	}
}

func (rule Rule) isReplacing(o v1alpha1.Repack) bool {
	return o.Status.Current != nil && !o.Spec.Cancel && rule.Clock.Since(o.Status.Renewed.Time) < marks.Abandoned
}

func sharesOwner(pod *corev1.Pod, namespace string, moved []v1alpha1.RepackPod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	return owner != nil && slices.ContainsFunc(moved, func(p v1alpha1.RepackPod) bool { return p.Owner == owner.UID && p.Namespace == namespace })
}
