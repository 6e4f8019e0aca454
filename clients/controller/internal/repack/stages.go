package repack

import (
	"context"
	"errors"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"headroom.dev/headroom/deploy/api/v1alpha1"
)

// costlyPoll is for a stage that looks at the whole cluster, or asks for evictions.
const costlyPoll = 500 * time.Millisecond

// A stage is a state of the machine.
type stage struct {
	// run enters the next stage and gives nil, or says why it cannot yet.
	run     func(context.Context) error
	timeout time.Duration
	minPoll time.Duration
}

// timeouts gives a long one for pods to end or start, and a short one for budgets, forecasts, the webhook and the scheduler to catch up.
func (p *pass) timeouts() (long, short time.Duration) {
	long = p.object.Spec.StepTimeout.Duration
	return long, min(max(long/5, 5*time.Second), 2*time.Minute)
}

// openingStage gives the stage of a wave whose pods may not depart yet.
func (p *pass) openingStage() stage {
	_, short := p.timeouts()
	if p.object.Status.Current == nil {
		return stage{run: p.check, timeout: short, minPoll: costlyPoll}
	}
	return stage{run: p.confirmGating, timeout: short}
}

func (s *step) currentStage() stage {
	long, short := s.timeouts()
	return map[v1alpha1.RepackStage]stage{
		v1alpha1.StageEvicting:     {run: s.evict, timeout: short, minPoll: costlyPoll},
		v1alpha1.StageVacating:     {run: s.awaitRoom, timeout: long},
		v1alpha1.StagePlacing:      {run: s.place, timeout: short},
		v1alpha1.StageTerminating:  {run: s.awaitTermination, timeout: long},
		v1alpha1.StageSettingAside: {run: s.setAside, timeout: short},
		v1alpha1.StageRetiring:     {run: s.retire, timeout: long, minPoll: costlyPoll},
		v1alpha1.StageStarting:     {run: s.awaitReadiness, timeout: long},
	}[s.stage]
}

// attempt runs a stage once, unless something blocks it, and says when to try again.
// What makes the stage wait becomes an ending once the stage's time is up.
func (s stage) attempt(ctx context.Context, elapsed time.Duration, blocked error) (time.Duration, error) {
	poll := min(max(elapsed/4, minPoll), maxPoll)
	err := blocked
	if err == nil {
		err = s.run(ctx)
		poll = max(poll, s.minPoll)
	}
	_, ended := errors.AsType[*ending](err)
	switch {
	case err == nil:
		return atOnce, nil
	case ended, ctx.Err() != nil, errors.Is(err, ErrNotLeading):
		return 0, err
	case elapsed > s.timeout:
		return 0, abort("%v", err)
	case apierrors.IsConflict(err):
		return minPoll, nil
	}
	return poll, nil
}

// NeedsPasses reports whether a gap between passes could use up a stage's timeout. It could not while every step waits for pods to end or start.
func (e *Executor) NeedsPasses() bool {
	active := e.active.Load()
	if active == nil || active.Status.Ending != "" {
		return false
	}
	waitsForPods := []v1alpha1.RepackStage{v1alpha1.StageVacating, v1alpha1.StageTerminating, v1alpha1.StageStarting}
	return !isGating(active) || slices.ContainsFunc(e.progress, func(p *progress) bool { return !slices.Contains(waitsForPods, p.stage) })
}
