package fallback

import (
	"fmt"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"headroom.dev/headroom/internal/flagtype"
	"headroom.dev/headroom/internal/kube"
	"headroom.dev/headroom/internal/workload"
)

// A job is the little that is kept of each Job in the cluster.
type job struct {
	metav1.ObjectMeta
	limits    Limits
	badLimits error
	evicted   []string
	fallback  string
	// live is false for a Job that is suspended or has ended, and short is true while it has fewer pods than it wants.
	live, short bool
}

// A pod is one with the batch class label.
type pod struct {
	metav1.ObjectMeta
	// job is empty unless the pod is a Job's, and batch.
	job              types.UID
	waiting, evicted bool
	// tracked says that the Job's controller will count the pod when it ends.
	tracked bool
}

func trimJob(in *batchv1.Job) *job {
	j := &job{ObjectMeta: kube.Identity(in.ObjectMeta), fallback: in.Annotations[workload.FallbackAnnotation]}
	j.limits, j.badLimits = ParseLimits(in.Annotations)
	j.evicted = strings.FieldsFunc(in.Annotations[workload.EvictedAnnotation], func(r rune) bool { return r == ',' })
	// Each of a Job's conditions means that it is suspended, ending or ended.
	j.live = in.DeletionTimestamp == nil && !slices.ContainsFunc(in.Status.Conditions, func(c batchv1.JobCondition) bool {
		return c.Status == corev1.ConditionTrue
	})
	wanted := int32(1)
	if in.Spec.Parallelism != nil {
		wanted = *in.Spec.Parallelism
	}
	switch {
	case in.Status.FailedIndexes != nil && *in.Status.FailedIndexes != "":
		wanted = min(wanted, 1)
	case in.Spec.Completions != nil:
		wanted = min(wanted, *in.Spec.Completions-in.Status.Succeeded)
	case in.Status.Succeeded > 0:
		wanted = 0
	}
	j.short = in.Status.Active < wanted
	return j
}

func trimPod(in *corev1.Pod) *pod {
	p := &pod{ObjectMeta: kube.Identity(in.ObjectMeta), tracked: slices.Contains(in.Finalizers, batchv1.JobTrackingFinalizer)}
	if owner := metav1.GetControllerOfNoCopy(in); owner != nil && owner.Kind == "Job" && workload.IsBatch(in) {
		p.job = owner.UID
	}
	// A pod that was bound just after it was untracked must go too, since its result would not count.
	p.waiting = in.DeletionTimestamp == nil && in.Status.Phase == corev1.PodPending && len(in.Spec.SchedulingGates) == 0 &&
		(in.Spec.NodeName == "" || !p.tracked)
	p.evicted = in.Spec.NodeName != "" && slices.ContainsFunc(in.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.DisruptionTarget && c.Status == corev1.ConditionTrue
	})
	return p
}

// changes gives the annotations that a Job should gain, given the evictions seen and its longest wait so far.
func (j *job) changes(evicted []string, waited time.Duration) map[string]string {
	changes := map[string]string{}
	all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(j.evicted, evicted))))
	if j.limits.Evictions > 0 && len(all) > len(j.evicted) {
		changes[workload.EvictedAnnotation] = strings.Join(all, ",")
	}
	switch {
	case j.limits.Evictions > 0 && len(all) >= j.limits.Evictions:
		changes[workload.FallbackAnnotation] = fmt.Sprintf("its evictions reached the limit of %d", j.limits.Evictions)
	case j.limits.Wait > 0 && waited >= j.limits.Wait:
		changes[workload.FallbackAnnotation] = fmt.Sprintf("a pod waited for the limit of %s", (*flagtype.Duration)(&j.limits.Wait))
	}
	return changes
}
