package repack

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"headroom.dev/headroom/clients/internal/marks"
	"headroom.dev/headroom/clients/internal/pausestore"
	"headroom.dev/headroom/clients/internal/repackstore"
	"headroom.dev/headroom/deploy/api/v1alpha1"
	"headroom.dev/headroom/internal/kube"
	plans "headroom.dev/headroom/predictor/repack"
)

// These are waits before the next pass.
const (
	atOnce  = time.Millisecond
	minPoll = 50 * time.Millisecond
	maxPoll = time.Second
	// webhookLag is how long a webhook may go on gating pods after a repack has ended.
	webhookLag = time.Second
	// queuedPoll is for a Repack that waits for another to finish.
	queuedPoll = 5 * time.Second
)

// renewEvery is well within marks.Abandoned.
const renewEvery = 5 * time.Second

// A pass is one call of Reconcile. Its methods that give a duration say when the next pass is due.
type pass struct {
	*Executor
	// object is the Repack as the API server last gave it.
	object *v1alpha1.Repack
	// written says that this pass has written it.
	written bool
	// wave has the steps under way or, until they are checked, those that may be. steps is empty until then.
	wave  []plans.Step
	steps []*step
	// failedStep is the index in the wave of the step that ends the repack.
	failedStep int
}

func (p *pass) advance(ctx context.Context) (time.Duration, error) {
	status := p.object.Status
	switch {
	case status.Ending != "":
		return p.finish(ctx)
	case int(status.Done) >= len(p.object.Spec.Steps):
		return p.succeed(ctx)
	case p.object.Spec.Cancel:
		return p.end(ctx, &ending{v1alpha1.RepackEnded, "it was cancelled"})
	case status.Holder != p.Identity || p.sinceRenewal() > marks.Abandoned:
		return p.takeUp(ctx)
	}
	if p.sinceRenewal() > renewEvery {
		err := p.renew(ctx)
		if err != nil {
			return 0, err
		}
	}
	wait, err := p.runWave(ctx)
	if end, ended := errors.AsType[*ending](err); ended {
		return p.end(ctx, end)
	}
	return wait, err
}

func (p *pass) sinceRenewal() time.Duration { return p.Clock.Since(p.object.Status.Renewed.Time) }

func (p *pass) sinceStageBegan() time.Duration { return p.Clock.Since(p.object.Status.Since.Time) }

// takeUp starts a Repack, or resumes one that another process has left.
func (p *pass) takeUp(ctx context.Context) (time.Duration, error) {
	reason := "Resumed"
	if p.object.Status.Phase == "" {
		reason = "Started"
		next, err := repackstore.Next(ctx, p.Client)
		if err != nil {
			return 0, err
		}
		// The marks of a Repack that was deleted must be removed first, or those of this one would go with them.
		if next == nil || next.UID != p.object.UID || p.busyWithAnother() {
			return queuedPoll, nil
		}
	}
	spec := p.object.Spec
	if spec.Threshold != nil && p.Snapshot.Server == nil && p.Clock.Now().Before(spec.Deadline.Time) {
		return 0, fmt.Errorf("the repack %s was planned with forecasts; give a --server", p.object.Name)
	}
	p.progress = nil
	err := p.checkResumable(ctx)
	if end, ended := errors.AsType[*ending](err); ended {
		return p.end(ctx, end)
	}
	if err != nil {
		return 0, err
	}
	err = p.update(ctx, func(s *v1alpha1.RepackStatus) {
		if slices.ContainsFunc(p.steps, (*step).underWay) {
			s.Since = metav1.NewMicroTime(p.Clock.Now())
			return
		}
		// The cluster may have changed since the wave was checked.
		s.Current = nil
		p.begin(s, v1alpha1.StageChecking)
	})
	if err != nil {
		return 0, err
	}
	p.Events.Inform(p.reference(), reason, fmt.Sprintf("%s carries it out from step %d.", p.Identity, p.object.Status.Done+1))
	return atOnce, nil
}

func (p *pass) busyWithAnother() bool {
	active := p.active.Load()
	return active != nil && active.UID != p.object.UID
}

// checkResumable goes by the pods as well as the status, since that does not say which of them have departed.
func (p *pass) checkResumable(ctx context.Context) error {
	err := p.Cache.Problem()
	if err != nil {
		return err
	}
	err = p.observe(ctx)
	if err != nil {
		return err
	}
	var departed, all int
	for _, s := range p.steps {
		for _, m := range s.moves {
			all++
			if m.departed() {
				departed++
			}
		}
	}
	if departed > 0 && departed < all && (!isGating(p.object) || p.sinceRenewal() > marks.Abandoned) {
		return abort("it was left for too long, with only some of its pods evicted")
	}
	return nil
}

// prepare comes before every stage. It looks for a reason to end, and keeps the wave's marks from expiring.
func (p *pass) prepare(ctx context.Context) error {
	err := p.observe(ctx)
	if err != nil {
		return err
	}
	err = p.Cache.Problem()
	if err != nil {
		return err
	}
	pauses, err := pausestore.Read(ctx, p.Cache, p.Snapshot.Namespace)
	if err != nil {
		return err
	}
	if pauses.Cluster(p.Clock.Now()) != nil {
		return &ending{v1alpha1.RepackEnded, "Headroom is paused"}
	}
	if p.object.Status.Current == nil && p.Clock.Now().After(p.object.Spec.Deadline.Time) {
		return &ending{v1alpha1.RepackEnded, "its deadline has passed"}
	}
	err = p.giveWayToRemoval(ctx)
	if err != nil {
		return err
	}
	errs := []error{p.keepHolds(ctx)}
	for _, s := range p.steps {
		errs = append(errs, s.keepGates(ctx))
	}
	return errors.Join(errs...)
}

// giveWayToRemoval ends the repack if an autoscaler has begun to remove a node of a step. The two would evict the same pods, and
// compete for the same room. A step that is under way goes on: an autoscaler may well take a node as its last pod leaves.
func (p *pass) giveWayToRemoval(ctx context.Context) error {
	var names []string
	for i, planned := range p.wave {
		if i >= len(p.steps) || !p.steps[i].underWay() {
			names = append(names, planned.For, planned.Moves[0].From, planned.Moves[0].To)
		}
	}
	for _, name := range names {
		var node corev1.Node
		err := p.Cache.Get(ctx, client.ObjectKey{Name: name}, &node)
		if client.IgnoreNotFound(err) != nil {
			return err
		}
		if plans.BeingRemoved(&node) {
			return &ending{v1alpha1.RepackEnded, "an autoscaler is removing " + name}
		}
	}
	return nil
}

// update stores a change of the status. It fails with a conflict if anyone else has written the Repack since it was read.
func (p *pass) update(ctx context.Context, change func(*v1alpha1.RepackStatus)) error {
	changed := p.object.DeepCopy()
	changed.Status.Phase = v1alpha1.RepackRunning
	changed.Status.Steps = int32(len(changed.Spec.Steps))
	changed.Status.Holder = p.Identity
	changed.Status.Renewed = metav1.NewTime(p.Clock.Now())
	unfinished := slices.IndexFunc(p.progress, func(s *progress) bool { return !s.finished() })
	if unfinished >= 0 && isGating(changed) {
		changed.Status.Stage = p.progress[unfinished].stage
		changed.Status.Since = metav1.NewMicroTime(p.progress[unfinished].since)
	}
	change(&changed.Status)
	err := p.Client.Status().Update(ctx, changed)
	p.writeFailed = err != nil
	if err != nil {
		return kube.Explain("update repacks/status", err)
	}
	p.object = changed
	p.written = true
	if !changed.Status.Phase.Final() {
		p.active.Store(changed)
	} else if !p.busyWithAnother() {
		p.active.Store(nil)
	}
	p.Observe(changed)
	return nil
}

// renew writes the status, unless this pass already has. It fails if the Repack has been cancelled or taken over since it was last seen.
func (p *pass) renew(ctx context.Context) error {
	if p.written {
		return nil
	}
	return p.update(ctx, func(*v1alpha1.RepackStatus) {})
}

func (p *pass) begin(s *v1alpha1.RepackStatus, stage v1alpha1.RepackStage) {
	s.Stage = stage
	s.Since = metav1.NewMicroTime(p.Clock.Now())
}

func (p *pass) reference() corev1.ObjectReference {
	return corev1.ObjectReference{APIVersion: v1alpha1.SchemeGroupVersion.String(), Kind: "Repack", Name: p.object.Name, UID: p.object.UID}
}
