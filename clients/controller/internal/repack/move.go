package repack

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"headroom.dev/headroom/clients/controller/internal/clustercache"
	"headroom.dev/headroom/clients/internal/marks"
	"headroom.dev/headroom/deploy/api/v1alpha1"
	"headroom.dev/headroom/internal/workload"
	plans "headroom.dev/headroom/predictor/repack"
)

// A move is one pod of a step under way, with what the cache shows of it.
type move struct {
	v1alpha1.RepackPod
	from, to string
	// original is the pod to evict, or nil once it has gone.
	original *corev1.Pod
	// siblings are all pods of its owner, the oldest first.
	siblings []*corev1.Pod
}

func observeMove(ctx context.Context, cached client.Reader, planned plans.Move, pod v1alpha1.RepackPod) (move, error) {
	m := move{RepackPod: pod, from: planned.From, to: planned.To}
	var named corev1.Pod
	err := cached.Get(ctx, client.ObjectKey{Namespace: pod.Namespace, Name: pod.Name}, &named)
	if client.IgnoreNotFound(err) != nil {
		return m, err
	}
	if err == nil && named.UID == pod.UID {
		m.original = &named
	}
	m.siblings, err = clustercache.PodsOf(ctx, cached, pod.Namespace, pod.Owner)
	return m, err
}

func (m move) String() string { return m.Namespace + "/" + m.Name }

func (m move) stillRuns() bool { return m.original != nil && m.original.DeletionTimestamp == nil }

// departed reports whether the original no longer counts for its owner, which then makes a replacement.
func (m move) departed() bool { return !m.stillRuns() || marks.IsAside(m.original) }

// replacement finds the pod that has been steered in place of the original, or else the gated pod that will be. It may give nil.
func (m move) replacement() *corev1.Pod {
	var gated *corev1.Pod
	for _, pod := range m.siblings {
		if marks.Replaces(pod) == m.UID && pod.DeletionTimestamp == nil {
			return pod
		}
		if gated == nil && marks.Gated(pod) && m.departed() && m.mayBeReplacedBy(pod) {
			gated = pod
		}
	}
	return gated
}

// readyReplacement fails with an ending if the replacement will never be ready.
func (m move) readyReplacement() (name string, _ error) {
	pod := m.replacement()
	if pod == nil || marks.Gated(pod) || pod.Status.Phase == corev1.PodFailed {
		return "", abort("the replacement of %s has ended", m)
	}
	name = pod.Namespace + "/" + pod.Name
	if workload.Condition(pod, corev1.PodReady).Status != corev1.ConditionTrue {
		return "", fmt.Errorf("%s is not ready", name)
	}
	return name, nil
}

// mayBeReplacedBy knows that a StatefulSet's replacement has the name of the original.
func (m move) mayBeReplacedBy(pod *corev1.Pod) bool {
	return pod.UID != m.UID && pod.DeletionTimestamp == nil && (pod.Name == m.Name || metav1.GetControllerOfNoCopy(pod).Kind != "StatefulSet")
}

// checkNoneEscaped looks for a replacement that the webhook has missed, or whose gate has expired.
func (m move) checkNoneEscaped(stepStart metav1.Time) error {
	for _, pod := range m.siblings {
		if m.mayBeReplacedBy(pod) && marks.Replaces(pod) == "" && !marks.Gated(pod) && !pod.CreationTimestamp.Before(&stepStart) {
			return abort("%s was replaced by %s, which could not be steered", m, pod.Name)
		}
	}
	return nil
}

// conflictsAcrossNodes reports whether a pod may be kept from any node by its predecessor on another: by a volume, or by anti-affinity.
func conflictsAcrossNodes(pod *corev1.Pod) bool {
	if slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.PersistentVolumeClaim != nil }) {
		return true
	}
	affinity := pod.Spec.Affinity
	if affinity == nil || affinity.PodAntiAffinity == nil {
		return false
	}
	return slices.ContainsFunc(affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution,
		func(t corev1.PodAffinityTerm) bool { return t.TopologyKey != corev1.LabelHostname })
}
