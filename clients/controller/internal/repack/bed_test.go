package repack

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"headroom.dev/headroom/clients/controller/internal/fakecluster"
	"headroom.dev/headroom/clients/internal/marks"
	"headroom.dev/headroom/clients/internal/snapshot"
	"headroom.dev/headroom/deploy/api/v1alpha1"
	plans "headroom.dev/headroom/predictor/repack"
)

var (
	errDown   = errors.New("the API server is down")
	errBudget = apierrors.NewTooManyRequests("it would violate the pod's disruption budget", 0)
	request   = reconcile.Request{NamespacedName: client.ObjectKey{Name: "test"}}
)

// A bed is an executor in a cluster whose webhook, ReplicaSets, scheduler and kubelets it plays.
// The plan frees the node a: it swaps web-1 on a with api-1 on b, and then moves api-1 on to c.
type bed struct {
	*fakecluster.Cluster
	t        *testing.T
	executor *Executor
	starts   int
	leading  bool
	// webhookDown and schedulerDown stop those parts.
	webhookDown, schedulerDown bool
	// afterPass, if not nil, plays the ReplicaSet in place of admitEviction. With quotaReached, it can make no pod.
	afterPass    func()
	quotaReached bool
	// refuse may refuse an eviction, and failStatus a write of the status.
	refuse     func(pod string, dryRun bool) error
	failStatus func(v1alpha1.RepackStatus) error
	// writesLeft counts down to a crash, if it is positive. From then on, every write fails.
	writesLeft int
	crashed    bool
	// reads counts those of the Repack from the API server.
	reads    int
	evicted  []string
	observed *v1alpha1.Repack
}

func newBed(t *testing.T) *bed {
	b := &bed{t: t, leading: true, Cluster: fakecluster.New(t,
		fakecluster.Node("a"), fakecluster.Node("b"), fakecluster.Node("c"),
		fakecluster.Pod("web-1", "web", "a"), fakecluster.Pod("web-2", "web", "c"),
		fakecluster.Pod("api-1", "api", "b"), fakecluster.Pod("api-2", "api", "c"),
	)}
	b.Must(b.Create(t.Context(), b.newRepack(request.Name)))
	b.restart()
	return b
}

func (b *bed) newRepack(name string) *v1alpha1.Repack {
	return &v1alpha1.Repack{
		ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name)},
		Spec: v1alpha1.RepackSpec{
			Goal: string(plans.Free), Deadline: metav1.NewTime(b.Clock.Now().Add(time.Hour)),
			StepTimeout: metav1.Duration{Duration: 100 * time.Second}, KeepEmpty: metav1.Duration{Duration: time.Hour}, StepsAtOnce: 8,
			Steps: []v1alpha1.RepackStep{
				{For: "a", Moves: []v1alpha1.RepackMove{{Pod: "shop/web-1", From: "a", To: "b"}, {Pod: "shop/api-1", From: "b", To: "a"}}},
				{For: "a", Moves: []v1alpha1.RepackMove{{Pod: "shop/api-1", From: "a", To: "c"}}},
			},
		},
	}
}

// restart replaces the executor by one that remembers nothing.
func (b *bed) restart() {
	b.starts++
	b.crashed = false
	b.executor = &Executor{
		Client: interceptor.NewClient(b.WithWatch, interceptor.Funcs{
			Get: func(ctx context.Context, c client.WithWatch, key client.ObjectKey, o client.Object, _ ...client.GetOption) error {
				if _, isRepack := o.(*v1alpha1.Repack); isRepack {
					b.reads++
				}
				return c.Get(ctx, key, o)
			},
			SubResourceCreate: b.admitEviction,
			SubResourceUpdate: b.admitStatus,
			SubResourcePatch: func(ctx context.Context, c client.Client, _ string, o client.Object, patch client.Patch, _ ...client.SubResourcePatchOption) error {
				return b.write(func() error { return c.Status().Patch(ctx, o, patch) })
			},
			Patch: func(ctx context.Context, c client.WithWatch, o client.Object, patch client.Patch, opts ...client.PatchOption) error {
				return b.write(func() error { return c.Patch(ctx, o, patch, opts...) })
			},
		}),
		Cache: b, Snapshot: snapshot.Options{Namespace: fakecluster.Namespace}, Identity: fmt.Sprint("process-", b.starts),
		Leading: func() bool { return b.leading }, Observe: func(o *v1alpha1.Repack) { b.observed = o }, Events: b.Record, Clock: b.Clock,
	}
}

// write makes a change, unless the process has crashed. It crashes before it hears the answer to its last write.
func (b *bed) write(change func() error) error {
	if b.crashed {
		return errDown
	}
	err := change()
	b.writesLeft--
	if b.writesLeft == 0 {
		b.crashed = true
		return errDown
	}
	return err
}

func (b *bed) admitStatus(ctx context.Context, c client.Client, _ string, object client.Object, _ ...client.SubResourceUpdateOption) error {
	o := object.(*v1alpha1.Repack)
	if b.failStatus != nil {
		err := b.failStatus(o.Status)
		if err != nil {
			return err
		}
	}
	if seen := b.status().Current; seen != nil && o.Status.Current != nil && !b.webhookDown {
		o.Status.Current.Gating = slices.Equal(seen.Pods, o.Status.Current.Pods)
	}
	return b.write(func() error { return c.Status().Update(ctx, o) })
}

func (b *bed) admitEviction(ctx context.Context, c client.Client, _ string, pod, eviction client.Object, _ ...client.SubResourceCreateOption) error {
	options := eviction.(*policyv1.Eviction).DeleteOptions
	dryRun := len(options.DryRun) > 0
	var err error
	if b.refuse != nil {
		err = b.refuse(pod.GetName(), dryRun)
	}
	if err != nil || dryRun {
		return err
	}
	return b.write(func() error {
		b.Must(c.Get(ctx, client.ObjectKeyFromObject(pod), pod))
		if version := options.Preconditions.ResourceVersion; version != nil && *version != pod.GetResourceVersion() {
			return apierrors.NewConflict(corev1.Resource("pods"), pod.GetName(), errors.New("it has changed"))
		}
		current := b.status().Current
		if current == nil || !current.Gating || b.status().Moves <= int32(len(b.evicted)) {
			b.t.Errorf("%s was evicted with the status %+v", pod.GetName(), b.status())
		}
		b.evicted = append(b.evicted, pod.GetName())
		if b.afterPass != nil {
			return c.Delete(ctx, pod)
		}
		replacement := fakecluster.Pod(pod.GetName()+"x", pod.GetOwnerReferences()[0].Name, "")
		replacement.CreationTimestamp = metav1.NewTime(b.Clock.Now())
		if !b.webhookDown {
			marks.Gate(replacement, b.Clock.Now())
		}
		return errors.Join(c.Delete(ctx, pod), c.Create(ctx, replacement))
	})
}

func (b *bed) schedule() {
	for _, pod := range b.Pods() {
		if node := pod.Status.NominatedNodeName; node != "" && !marks.Gated(&pod) && pod.Spec.NodeName == "" && !b.schedulerDown {
			pod.Spec.NodeName = node
			b.Must(b.Update(b.t.Context(), &pod))
			pod.Status = fakecluster.Ready()
			b.Must(b.Status().Update(b.t.Context(), &pod))
		}
	}
}

func (b *bed) object() *v1alpha1.Repack {
	o := &v1alpha1.Repack{}
	b.Must(client.IgnoreNotFound(b.Get(b.t.Context(), request.NamespacedName, o)))
	return o
}

func (b *bed) status() v1alpha1.RepackStatus { return b.object().Status }

// pass reconciles once, and lets the time go by that the executor asks for.
func (b *bed) pass() (reconcile.Result, error) {
	result, err := b.executor.Reconcile(b.t.Context(), request)
	b.Clock.Step(result.RequeueAfter)
	if b.afterPass != nil {
		b.afterPass()
	}
	b.schedule()
	return result, err
}

// runUntil makes passes until done holds, the executor asks for no more, or it crashes.
func (b *bed) runUntil(done func(v1alpha1.RepackStatus) bool) {
	b.t.Helper()
	for range 500 {
		result, err := b.pass()
		if b.crashed {
			return
		}
		b.Must(err)
		if result.IsZero() || done(b.status()) {
			return
		}
	}
	b.t.Fatalf("it does not get on: %+v", b.status())
}

func (b *bed) run() {
	b.t.Helper()
	b.runUntil(func(v1alpha1.RepackStatus) bool { return false })
}

// runTo goes by the first step's stage in the executor's memory, since the status has only some.
func (b *bed) runTo(stage v1alpha1.RepackStage) {
	b.t.Helper()
	b.runUntil(func(s v1alpha1.RepackStatus) bool {
		if s.Current != nil && s.Current.Gating && len(b.executor.progress) > 0 {
			return b.executor.progress[0].stage == stage
		}
		return s.Stage == stage
	})
}

// resumeAfterEachWrite crashes a new bed after its first write, another after its second, and so on. There must be at least so many.
func resumeAfterEachWrite(t *testing.T, start func(*testing.T) *bed, atLeast int, meanwhile, wantDone func(*bed)) {
	for writes := 1; ; writes++ {
		b := start(t)
		b.writesLeft = writes
		b.run()
		if !b.crashed {
			if writes < atLeast {
				t.Errorf("only %d writes were tried", writes)
			}
			return
		}
		t.Log("crashed after write", writes)
		meanwhile(b)
		b.restart()
		b.run()
		wantDone(b)
	}
}

// staleRepack is a cache that has stopped following the Repack.
type staleRepack struct {
	*fakecluster.Cluster
	seen *v1alpha1.Repack
}

func (s staleRepack) Get(ctx context.Context, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	if o, isRepack := into.(*v1alpha1.Repack); isRepack {
		s.seen.DeepCopyInto(o)
		return nil
	}
	return s.Cluster.Get(ctx, key, into)
}

// dropWebhookAtEviction lets the webhook confirm, and then miss the replacement.
func (b *bed) dropWebhookAtEviction() {
	b.refuse = func(string, bool) error {
		b.webhookDown = true
		return nil
	}
}

// marked names all that has a hold or the mark of a pod.
func (b *bed) marked() (names []string) {
	for _, name := range []string{"a", "b", "c"} {
		if _, held := marks.TaintsOf(b.Node(name))[plans.HeldTaint]; held {
			names = append(names, name)
		}
	}
	for _, pod := range b.Pods() {
		if _, marked := marks.Until(&pod); marked {
			names = append(names, pod.Name)
		}
	}
	return names
}

func (b *bed) wantEnd(phase v1alpha1.RepackPhase, message string, evicted ...string) {
	b.t.Helper()
	s := b.status()
	if s.Phase != phase || !strings.Contains(s.Message, message) || !slices.Equal(b.evicted, evicted) {
		b.t.Fatalf("it evicted %v and has the status %+v\nwant %v, %s and %q", b.evicted, s, evicted, phase, message)
	}
	if marked := b.marked(); len(marked) > 0 {
		b.t.Fatalf("%v still have marks", marked)
	}
}

func (b *bed) wantSuccess() {
	b.t.Helper()
	b.wantEnd(v1alpha1.RepackSucceeded, "Freed 1 nodes in 3 moves.", "web-1", "api-1", "api-1x")
	b.wantFreed("api-1xx@c api-2@c web-1x@b web-2@c")
}

func (b *bed) places() string {
	var places []string
	for _, pod := range b.Pods() {
		places = append(places, pod.Name+"@"+pod.Spec.NodeName)
	}
	return strings.Join(places, " ")
}

// wantFreed checks where the pods are, and that a is kept empty.
func (b *bed) wantFreed(places string) {
	b.t.Helper()
	_, keptEmpty := marks.TaintsOf(b.Node("a"))[plans.EmptiedTaint]
	if got := b.places(); got != places || !keptEmpty {
		b.t.Fatalf("the pods are %s, and a has the taints %v", got, b.Node("a").Spec.Taints)
	}
}

func (b *bed) cordon(name string) {
	node := b.Node(name)
	node.Spec = corev1.NodeSpec{Unschedulable: true, Taints: node.Spec.Taints}
	b.Must(b.Update(b.t.Context(), node))
}

func (b *bed) beginRemoval(name string) {
	node := b.Node(name)
	node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: "ToBeDeletedByClusterAutoscaler", Effect: corev1.TaintEffectNoSchedule})
	b.Must(b.Update(b.t.Context(), node))
}
