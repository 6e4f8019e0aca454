package members

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"

	"headroom.dev/headroom/clients/karmada/internal/room"
	"headroom.dev/headroom/deploy/api/v1alpha1"
	"headroom.dev/headroom/internal/kube"
	"headroom.dev/headroom/internal/workload"
	"headroom.dev/headroom/predictor/share"
)

// A Member is a copy of one cluster's nodes, batch pods and share plans. All that it knows is what agents and servers have published there.
type Member struct {
	core, batch rest.Interface
	nodes       *kube.Mirror[*corev1.Node]
	pods        *kube.Mirror[*Pod]
	plans       *kube.Mirror[*v1alpha1.SharePlan]
	stop        context.CancelFunc
	// ready is what Karmada says. It notices a cluster that hangs, which a watch does not.
	ready atomic.Bool
}

func newMember(config *rest.Config) (*Member, error) {
	core, coreErr := kube.NewClient(config, corev1.SchemeGroupVersion, corev1.AddToScheme)
	batch, batchErr := kube.NewClient(config, batchv1.SchemeGroupVersion, batchv1.AddToScheme)
	api, err := kube.NewClient(config, v1alpha1.SchemeGroupVersion, v1alpha1.AddToScheme)
	if err = errors.Join(coreErr, batchErr, err); err != nil {
		return nil, err
	}
	return &Member{
		core: core, batch: batch,
		nodes: kube.NewMirror[*corev1.Node](core, kube.MirrorOptions{Resource: "nodes", Example: &corev1.Node{}, Trim: trimNode}),
		pods: kube.NewMirror[*Pod](core, kube.MirrorOptions{
			Resource: "pods", Example: &corev1.Pod{}, LabelSelector: workload.ClassLabel + "=" + workload.ClassBatch, Trim: trimPod,
		}),
		plans: kube.NewMirror[*v1alpha1.SharePlan](api, kube.MirrorOptions{Resource: "shareplans", Example: &v1alpha1.SharePlan{}}),
	}, nil
}

func (m *Member) start(ctx context.Context, workers *sync.WaitGroup) {
	ctx, m.stop = context.WithCancel(ctx)
	for _, run := range []func(context.Context){m.nodes.Run, m.pods.Run, m.plans.Run} {
		workers.Go(func() { run(ctx) })
	}
}

// Problem is nil while the copy follows the cluster. A cluster without Headroom has none, and does not lend.
func (m *Member) Problem() error {
	if !m.ready.Load() {
		return errors.New("it is not Ready in Karmada")
	}
	plans := m.plans.Current()
	if apierrors.IsNotFound(plans) {
		plans = nil
	}
	return cmp.Or(m.nodes.Current(), m.pods.Current(), plans)
}

// lenders are the nodes that lend now, by a plan that stays open until some time.
func (m *Member) lenders(until time.Time) []*corev1.Node {
	if m.Problem() != nil {
		return nil
	}
	var open []labels.Selector
	for _, p := range m.plans.Items() {
		selector, err := metav1.LabelSelectorAsSelector(&p.Spec.NodeSelector)
		if err == nil && p.Status.State == share.Open.String() && (p.Status.NextChange == nil || p.Status.NextChange.After(until)) {
			open = append(open, selector)
		}
	}
	return slices.DeleteFunc(m.nodes.Items(), func(n *corev1.Node) bool {
		cpu, memory := n.Status.Allocatable[workload.BatchCPU], n.Status.Allocatable[workload.BatchMemory]
		return n.Spec.Unschedulable || cpu.IsZero() || memory.IsZero() ||
			!slices.ContainsFunc(open, func(s labels.Selector) bool { return s.Matches(labels.Set(n.Labels)) })
	})
}

// Lends reports whether any node does until then, full or not.
func (m *Member) Lends(until time.Time) bool { return len(m.lenders(until)) > 0 }

// room is what the lenders have left once the pods that are waiting have been served.
func (m *Member) room(until time.Time, pods []*Pod) *room.Room {
	var r room.Room
	for _, n := range m.lenders(until) {
		r.Add(n)
	}
	waiting := map[string][]*Pod{}
	for _, p := range pods {
		if p.Waiting() && room.IsBatch(p.needs) {
			waiting[p.Namespace+"/"+p.owner] = append(waiting[p.Namespace+"/"+p.owner], p)
		} else if !p.finished {
			r.Bind(p.node, p.needs.Requests)
		}
	}
	for _, owner := range slices.Sorted(maps.Keys(waiting)) {
		r.Take(waiting[owner][0].needs, int32(len(waiting[owner])))
	}
	return &r
}

// Pods gives those of a workload that have not finished.
func (m *Member) Pods(w corev1.ObjectReference) []*Pod {
	return slices.DeleteFunc(m.pods.Items(), func(p *Pod) bool { return p.finished || !p.of(w) })
}

// Gone asks the cluster itself whether nothing of a Job or CronJob is left that runs, or could start a pod.
func (m *Member) Gone(ctx context.Context, w corev1.ObjectReference) (bool, error) {
	var cronJobs batchv1.CronJobList
	var jobs batchv1.JobList
	var pods corev1.PodList
	// Owners come first, or one could make its child and vanish between two calls.
	err := cmp.Or(
		kube.Explain("list cronjobs", m.batch.Get().Namespace(w.Namespace).Resource("cronjobs").Param("fieldSelector", "metadata.name="+w.Name).Do(ctx).Into(&cronJobs)),
		kube.Explain("list jobs", m.batch.Get().Namespace(w.Namespace).Resource("jobs").Do(ctx).Into(&jobs)),
		kube.Explain("list pods", m.core.Get().Namespace(w.Namespace).Resource("pods").Param("labelSelector", batchv1.JobNameLabel).Do(ctx).Into(&pods)),
	)
	left := w.Kind == "CronJob" && len(cronJobs.Items) > 0 || slices.ContainsFunc(jobs.Items, func(j batchv1.Job) bool {
		owner := metav1.GetControllerOfNoCopy(&j)
		return w.Kind == "Job" && j.Name == w.Name || owner != nil && owner.Kind == w.Kind && owner.Name == w.Name
	}) || slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool {
		p := podOf(&pod)
		return !p.finished && p.of(w)
	})
	return !left && err == nil, err
}
