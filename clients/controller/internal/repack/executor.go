// Package repack carries Repacks out. It is the only code that evicts pods for a repack; the CLI runs it too if no controller does.
//
// A Repack is a state machine that works on one wave at a time: the next steps that do not depend on each other. The wave is checked as a
// whole, and then each of its steps goes through its own stages. The status says which pods the wave has, and the pods show how far each
// step has got. So any process that holds the controller's Lease can go on where another has stopped.
//
// The API server handles the whole plan at each read and write, which takes it a tenth of a second for a long one. So a wave writes the
// status only to begin, to have the webhook confirm, and to end, and the Repack is read only when someone else has changed it.
// Every write is conditional on the version that was last seen, and one comes before each round of evictions.
package repack

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"headroom.dev/headroom/clients/controller/internal/clustercache"
	"headroom.dev/headroom/clients/internal/marks"
	"headroom.dev/headroom/clients/internal/recorder"
	"headroom.dev/headroom/clients/internal/snapshot"
	"headroom.dev/headroom/deploy/api/v1alpha1"
	"headroom.dev/headroom/internal/kube"
)

// Deleted is the message of a Repack that was deleted before it finished.
const Deleted = "Ended: it was deleted."

// ErrNotLeading means that this process no longer holds the Lease.
var ErrNotLeading = errors.New("this process does not hold the Lease")

// An Executor reconciles Repacks. Only Busy may be called concurrently.
type Executor struct {
	// Client reads from the API server.
	Client client.Client
	Cache  clustercache.Reader
	// Snapshot has the namespace of the pause switch, and the server for a plan that was made with forecasts.
	Snapshot snapshot.Options
	// Identity names this process in a Repack's status. A restart must change it.
	Identity string
	// Leading reports whether this process still holds the Lease.
	Leading func() bool
	// Observe is told of each state that this process stores, and of a deletion.
	Observe func(*v1alpha1.Repack)
	Events  recorder.Recorder
	Clock   clock.PassiveClock

	// active is the Repack under way, as this process last wrote it.
	active atomic.Pointer[v1alpha1.Repack]
	// writeFailed says that the API server may have another version of it.
	writeFailed bool
	// progress is that of each step of its wave.
	progress []*progress
}

// Busy reports whether a Repack is under way. A deleted one counts until Observe has been told of the deletion.
func (e *Executor) Busy() bool { return e.active.Load() != nil }

// Watch says what the executor reacts to. Its own writes of a status do not count, as each pass says when the next is due.
func Watch(mgr manager.Manager) *builder.Builder {
	unfinished := predicate.NewPredicateFuncs(func(o client.Object) bool { return !o.(*v1alpha1.Repack).Status.Phase.Final() })
	return builder.ControllerManagedBy(mgr).For(&v1alpha1.Repack{}, builder.WithPredicates(unfinished, predicate.GenerationChangedPredicate{}))
}

// Reconcile makes one pass. It asks for another until the Repack has finished.
func (e *Executor) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	if !e.Leading() {
		return reconcile.Result{}, ErrNotLeading
	}
	object, err := e.read(ctx, request.NamespacedName)
	if client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, kube.Explain("get repacks", err)
	}
	active := e.active.Load()
	wasActive := active != nil && active.Name == request.Name
	var wait time.Duration
	switch {
	case wasActive && active.UID != object.UID:
		wait, err = e.cleanUpDeleted(ctx)
	case apierrors.IsNotFound(err):
		return reconcile.Result{}, nil
	case object.Status.Phase.Final():
		if wasActive {
			e.active.Store(nil)
		}
	default:
		wait, err = (&pass{Executor: e, object: object}).advance(ctx)
	}
	if apierrors.IsConflict(err) {
		return reconcile.Result{RequeueAfter: minPoll}, nil
	}
	return reconcile.Result{RequeueAfter: wait}, err
}

// read asks the API server, unless the cache shows that nobody else has changed the active Repack. The result must not be changed.
// A cache that lags does no harm, since a write of an old version fails.
func (e *Executor) read(ctx context.Context, key client.ObjectKey) (*v1alpha1.Repack, error) {
	active := e.active.Load()
	if active != nil && active.Name == key.Name && !e.writeFailed && e.cacheHasNothingNewer(ctx, active) {
		return active, nil
	}
	object := &v1alpha1.Repack{}
	return object, e.Client.Get(ctx, key, object)
}

func (e *Executor) cacheHasNothingNewer(ctx context.Context, known *v1alpha1.Repack) bool {
	cached := &v1alpha1.Repack{}
	if e.Cache.Problem(cached) != nil || e.Cache.Get(ctx, client.ObjectKeyFromObject(known), cached) != nil {
		return false
	}
	order, err := resourceversion.CompareResourceVersion(cached.ResourceVersion, known.ResourceVersion)
	return err == nil && order <= 0 && cached.UID == known.UID
}

// cleanUpDeleted removes the marks of the active Repack, and keeps the nodes that it has freed.
func (e *Executor) cleanUpDeleted(ctx context.Context) (time.Duration, error) {
	cleaned, err := marks.Clean(ctx, e.Client, func(string) bool { return false })
	if err != nil {
		return 0, err
	}
	if len(cleaned) > 0 {
		return webhookLag, nil
	}
	deleted := e.active.Load().DeepCopy()
	deleted.Status.Phase = v1alpha1.RepackEnded
	deleted.Status.Message = Deleted
	e.Observe(deleted)
	e.active.Store(nil)
	// Another Repack may have taken the name.
	return atOnce, nil
}
