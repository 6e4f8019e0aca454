package repack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"headroom.dev/headroom/clients/internal/marks"
	"headroom.dev/headroom/deploy/api/v1alpha1"
	plans "headroom.dev/headroom/predictor/repack"
)

// This file takes the steps of a wave through their stages, and stores that they are done.

// A wave of several steps holds at most one node in so many, so that other pods still find a place.
const nodesPerHold = 4

// progress is how far a step has got. It is not stored: after a restart, a step goes through its stages again, and each finds its work done.
type progress struct {
	stage v1alpha1.RepackStage
	// since is when the stage began, and due when it is to be tried again.
	since, due time.Time
	// placed counts the replacements that are bound to their nodes.
	placed int
	// replacements has their names once the step has finished.
	replacements []string
}

func (p *progress) finished() bool { return p.replacements != nil }

// A step is one of the wave under way, as a pass sees it.
type step struct {
	*pass
	*progress
	moves       []move
	startsFirst bool
}

func (s *step) enter(stage v1alpha1.RepackStage) {
	s.stage = stage
	s.since = s.Clock.Now()
}

func (s *step) elapsed() time.Duration { return s.Clock.Since(s.since) }

// underWay goes by the stage too, since the cache may not show a departure yet.
func (s *step) underWay() bool {
	return s.stage != s.departureStage() || slices.ContainsFunc(s.moves, move.departed)
}

// isGating reports whether the wave's pods may depart.
func isGating(o *v1alpha1.Repack) bool { return o.Status.Current != nil && o.Status.Current.Gating }

// stepsForNode gives the run of steps that free or relieve the current node, with the pods' present names.
// The wave under way is at the start of rest.
func (p *pass) stepsForNode() (done, rest []plans.Step) {
	all := p.object.Spec.Steps
	current := int(p.object.Status.Done)
	node := all[current].For
	first := current
	for first > 0 && all[first-1].For == node {
		first--
	}
	var steps []plans.Step
	for i := first; i < len(all) && all[i].For == node; i++ {
		step := plans.Step{For: node}
		for _, m := range all[i].Moves {
			m.Pod = cmp.Or(p.object.Status.Replaced[m.Pod], m.Pod)
			step.Moves = append(step.Moves, plans.Move(m))
		}
		steps = append(steps, step)
	}
	return steps[:current-first], steps[current-first:]
}

// observe fills in p.wave and p.steps. The cache must have had its first list.
func (p *pass) observe(ctx context.Context) error {
	_, rest := p.stepsForNode()
	current := p.object.Status.Current
	if current == nil {
		nodes := len(p.Cache.Objects(&corev1.Node{}))
		p.wave = plans.LongestWave(rest, int(p.object.Spec.StepsAtOnce), nodes/nodesPerHold)
		return nil
	}
	pods := current.Pods
	var steps []*step
	for i := 0; len(pods) > 0 || i == 0; i++ {
		if i == len(rest) || len(pods) < len(rest[i].Moves) {
			return abort("its status does not match its plan")
		}
		s, err := p.observeStep(ctx, i, rest[i].Moves, pods)
		if err != nil {
			return err
		}
		steps = append(steps, s)
		pods = pods[len(rest[i].Moves):]
	}
	p.steps = steps
	p.wave = rest[:len(steps)]
	return nil
}

// observeStep gives the step with an index in the wave. Its pods are the first of those given.
func (p *pass) observeStep(ctx context.Context, index int, planned []plans.Move, pods []v1alpha1.RepackPod) (*step, error) {
	if index == len(p.progress) {
		p.progress = append(p.progress, &progress{})
	}
	s := &step{pass: p, progress: p.progress[index], startsFirst: planned[0].StartsFirst}
	if s.stage == "" || !isGating(p.object) {
		s.enter(s.departureStage())
	}
	for i, m := range planned {
		observed, err := observeMove(ctx, p.Cache, m, pods[i])
		if err != nil {
			return nil, err
		}
		s.moves = append(s.moves, observed)
	}
	return s, nil
}

// runWave tries the current stage of the wave, or that of each of its steps.
func (p *pass) runWave(ctx context.Context) (time.Duration, error) {
	blocked := p.prepare(ctx)
	if _, ended := errors.AsType[*ending](blocked); ended {
		return 0, blocked
	}
	if !p.stepsMayRun() {
		wait, err := p.openingStage().attempt(ctx, p.sinceStageBegan(), blocked)
		// If the webhook has just confirmed, the steps begin in this pass, which saves them a write before their evictions.
		if err != nil || !p.stepsMayRun() {
			return wait, err
		}
	}
	if slices.ContainsFunc(p.steps, func(s *step) bool { return !s.finished() }) {
		return p.runSteps(ctx, blocked)
	}
	last := slices.MaxFunc(p.steps, func(a, b *step) int { return a.since.Compare(b.since) })
	long, _ := p.timeouts()
	return stage{run: p.completeWave, timeout: long}.attempt(ctx, last.elapsed(), blocked)
}

func (p *pass) stepsMayRun() bool { return isGating(p.object) && len(p.steps) > 0 }

// runSteps lets each step go at its own pace, so that a pod which is slow to end keeps no other's replacement waiting.
func (p *pass) runSteps(ctx context.Context, blocked error) (time.Duration, error) {
	soonest := maxPoll
	for i, s := range p.steps {
		if s.finished() {
			continue
		}
		if !p.Clock.Now().Before(s.due) {
			wait, err := s.currentStage().attempt(ctx, s.elapsed(), blocked)
			if err != nil {
				p.failedStep = i
				return 0, err
			}
			s.due = p.Clock.Now().Add(wait)
		}
		soonest = min(soonest, s.due.Sub(p.Clock.Now()))
	}
	return max(soonest, atOnce), nil
}

func (p *pass) completeWave(ctx context.Context) error {
	_, rest := p.stepsForNode()
	node := rest[0].For
	lastForNode := len(rest) == len(p.steps)
	if lastForNode && p.freesNodes() {
		err := p.keepEmpty(ctx, node)
		if err != nil {
			return err
		}
	}
	first := int(p.object.Status.Done)
	err := p.update(ctx, func(s *v1alpha1.RepackStatus) {
		s.Replaced = p.namesForLaterSteps()
		if lastForNode && !slices.Contains(s.Nodes, node) {
			s.Nodes = append(s.Nodes, node)
		}
		s.Done += int32(len(p.steps))
		s.Current = nil
		p.begin(s, v1alpha1.StageChecking)
	})
	if err != nil {
		return err
	}
	for i, s := range p.steps {
		message := fmt.Sprintf("Step %d is done, for %s: its pods are now %s.", first+i+1, node, strings.Join(s.replacements, ", "))
		p.Events.Inform(p.reference(), "StepDone", message)
		s.releaseSiblings(ctx)
	}
	return nil
}

// namesForLaterSteps gives the present name of each pod that has moved, and will again after this wave.
// It leaves the others out, or the status would grow with every step.
func (p *pass) namesForLaterSteps() map[string]string {
	ahead := p.object.Spec.Steps[p.object.Status.Done:]
	justMoved := map[string]string{}
	for i, s := range p.steps {
		for j, m := range ahead[i].Moves {
			justMoved[m.Pod] = s.replacements[j]
		}
	}
	names := map[string]string{}
	for _, later := range ahead[len(p.steps):] {
		for _, m := range later.Moves {
			if name := cmp.Or(justMoved[m.Pod], p.object.Status.Replaced[m.Pod]); name != "" {
				names[m.Pod] = name
			}
		}
	}
	return names
}

// keepEmpty taints a freed node, so that an autoscaler has time to remove it.
func (p *pass) keepEmpty(ctx context.Context, name string) error {
	keep := p.object.Spec.KeepEmpty.Duration
	var node corev1.Node
	err := p.Cache.Get(ctx, client.ObjectKey{Name: name}, &node)
	if err != nil || keep <= 0 || plans.BeingRemoved(&node) {
		return client.IgnoreNotFound(err)
	}
	return marks.Taint(ctx, p.Client, &node, plans.EmptiedTaint, p.Clock.Now().Add(keep))
}
