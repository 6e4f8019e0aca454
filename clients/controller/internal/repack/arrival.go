package repack

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"headroom.dev/headroom/clients/controller/internal/clustercache"
	"headroom.dev/headroom/clients/internal/marks"
	"headroom.dev/headroom/deploy/api/v1alpha1"
	"headroom.dev/headroom/internal/workload"
	plans "headroom.dev/headroom/predictor/repack"
	"headroom.dev/headroom/predictor/reserved"
)

// This file has the stages in which the replacements come to their nodes.

// replacedWithin is how long an owner has to make a replacement. It is short, since the other pods of a swap wait meanwhile.
const replacedWithin = 20 * time.Second

// place brings the replacements to their nodes one after another, in the order of the plan.
func (s *step) place(ctx context.Context) error {
	err := s.placeOne(ctx, s.moves[s.placed])
	if err != nil {
		return err
	}
	s.placed++
	switch {
	case s.placed < len(s.moves):
		// Each replacement has the stage's whole timeout.
		s.enter(v1alpha1.StagePlacing)
	case s.startsFirst:
		s.enter(v1alpha1.StageStarting)
	default:
		s.enter(v1alpha1.StageTerminating)
	}
	return nil
}

// placeOne gives nil once the scheduler has bound a move's replacement to its node.
func (s *step) placeOne(ctx context.Context, m move) error {
	pod := m.replacement()
	switch {
	case pod == nil && s.elapsed() > replacedWithin:
		return abort("%s has not been replaced, as when its workload shrinks, rolls out or has reached a quota", m)
	case pod == nil:
		return cmp.Or(m.checkNoneEscaped(s.object.Status.Current.Start), fmt.Errorf("%s has not been replaced", m))
	case marks.Gated(pod):
		err := s.checkRoom(ctx, pod, m.to)
		if err != nil {
			return err
		}
		err = marks.Steer(ctx, s.Client, pod, m.to, m.UID, s.Clock.Now())
		return cmp.Or(err, fmt.Errorf("%s/%s keeps its gate", pod.Namespace, pod.Name))
	case pod.Spec.NodeName == "":
		why := cmp.Or(workload.Condition(pod, corev1.PodScheduled).Message, "it gives no reason")
		return fmt.Errorf("the scheduler does not bind %s/%s to %s: %s", pod.Namespace, pod.Name, m.to, why)
	case pod.Spec.NodeName != m.to:
		return abort("%s/%s was bound to %s, not %s", pod.Namespace, pod.Name, pod.Spec.NodeName, m.to)
	}
	return nil
}

// checkRoom stops the repack if a node cannot take a pod. Sent to it, the pod would go elsewhere, or preempt others.
func (s *step) checkRoom(ctx context.Context, pod *corev1.Pod, name string) error {
	var node corev1.Node
	err := s.Cache.Get(ctx, client.ObjectKey{Name: name}, &node)
	if client.IgnoreNotFound(err) != nil {
		return err
	}
	if err != nil || node.Spec.Unschedulable || plans.BeingRemoved(&node) {
		return abort("%s/%s cannot go to %s: it is cordoned, being removed or gone", pod.Namespace, pod.Name, name)
	}
	residents, err := clustercache.PodsOn(ctx, s.Cache, name)
	if err != nil {
		return err
	}
	residents = slices.DeleteFunc(residents, workload.Finished)
	for _, arriving := range s.othersGoingTo(name) {
		if !slices.ContainsFunc(residents, func(r *corev1.Pod) bool { return r.UID == arriving.UID }) {
			residents = append(residents, arriving)
		}
	}
	requests := reserved.ByPod(pod)
	for _, resource := range slices.Sorted(maps.Keys(requests)) {
		total := requests[resource].DeepCopy()
		if total.IsZero() {
			continue
		}
		for _, resident := range residents {
			total.Add(reserved.ByPod(resident)[resource])
		}
		if total.Cmp(node.Status.Allocatable[resource]) > 0 {
			return abort("%s/%s cannot go to %s: it has too little %s", pod.Namespace, pod.Name, name, resource)
		}
	}
	return nil
}

// othersGoingTo gives the replacements that the wave's other steps have yet to bring to a node.
func (s *step) othersGoingTo(node string) (pods []*corev1.Pod) {
	for _, other := range s.steps {
		for _, m := range other.moves {
			pod := m.replacement()
			if other != s && m.to == node && pod != nil && pod.Spec.NodeName == "" {
				pods = append(pods, pod)
			}
		}
	}
	return pods
}

func (s *step) awaitReadiness(context.Context) error {
	var names []string
	for _, m := range s.moves {
		name, err := m.readyReplacement()
		if err != nil {
			return err
		}
		names = append(names, name)
	}
	if s.startsFirst && s.moves[0].original != nil {
		s.enter(v1alpha1.StageRetiring)
		return nil
	}
	s.replacements = names
	return nil
}
