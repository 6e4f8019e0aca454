package repack

import (
	"context"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"headroom.dev/headroom/clients/internal/evict"
	"headroom.dev/headroom/clients/internal/repackstore"
	"headroom.dev/headroom/clients/internal/snapshot"
	"headroom.dev/headroom/deploy/api/v1alpha1"
	"headroom.dev/headroom/internal/kube"
	plans "headroom.dev/headroom/predictor/repack"
	"headroom.dev/headroom/predictor/units"
)

// This file has the stages that a wave goes through as a whole, before any of its pods departs.

// check validates the wave against the cluster as it is now, and tries its evictions as a dry run.
// Only its first step must pass. A later one that does not is left for the next wave, with those after it.
func (p *pass) check(ctx context.Context) error {
	wave, err := p.validate(ctx)
	if err != nil {
		return err
	}
	current := &v1alpha1.RepackProgress{Start: metav1.NewTime(p.Clock.Now()).Rfc3339Copy()}
	done := int(p.object.Status.Done)
	var described []string
	for i, step := range wave {
		pods, err := p.rehearse(ctx, step)
		if err != nil && i == 0 {
			return err
		}
		if err != nil {
			break
		}
		current.Pods = append(current.Pods, pods...)
		described = append(described, fmt.Sprintf("Step %d: %s.", done+i+1, repackstore.Describe(step.Moves)))
	}
	// The moves are counted before any pod departs, so that a crash cannot hide one from the hourly budget.
	moves := len(current.Pods)
	for _, step := range p.object.Spec.Steps[:done] {
		moves += len(step.Moves)
	}
	p.progress = nil
	return p.update(ctx, func(s *v1alpha1.RepackStatus) {
		s.Current = current
		s.Moves = int32(moves)
		s.Message = strings.Join(described, " ")
		p.begin(s, v1alpha1.StageGating)
	})
}

// validate gives those of the wave's steps that can be made now and at the same time, or says why the first cannot.
func (p *pass) validate(ctx context.Context) ([]plans.Step, error) {
	cluster, err := p.gather(ctx)
	if err != nil {
		return nil, err
	}
	spec := p.object.Spec
	opts := plans.Options{Goal: plans.Goal(spec.Goal), MoveSingleReplicas: spec.MoveSingleReplicas, DeleteEmptyDirData: spec.DeleteEmptyDirData}
	_, rest := p.stepsForNode()
	err = cluster.Check(rest, opts)
	if err != nil || len(p.wave) == 1 {
		return p.wave, err
	}
	return p.wave[:max(cluster.CountIndependent(p.wave, opts), 1)], nil
}

func (p *pass) gather(ctx context.Context) (*snapshot.Gatherer, error) {
	opts := snapshot.Options{Namespace: p.Snapshot.Namespace, Clock: p.Clock}
	if threshold := p.object.Spec.Threshold; threshold != nil {
		opts.Server = p.Snapshot.Server
		for _, r := range units.Resources() {
			opts.Threshold[r] = threshold[r.String()]
		}
	}
	cluster, err := snapshot.New(ctx, opts)
	if err != nil {
		return nil, fmt.Errorf("the server gives no forecasts: %w", err)
	}
	return cluster, cluster.ReadCache(ctx, p.Cache)
}

// rehearse evicts a step's pods as a dry run, and lists them.
func (p *pass) rehearse(ctx context.Context, step plans.Step) (pods []v1alpha1.RepackPod, _ error) {
	for _, m := range step.Moves {
		namespace, name, _ := strings.Cut(m.Pod, "/")
		var pod corev1.Pod
		err := p.Cache.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, &pod)
		owner := metav1.GetControllerOfNoCopy(&pod)
		if err != nil || owner == nil {
			return nil, fmt.Errorf("%s has just changed", m.Pod)
		}
		err = evict.Pod(ctx, p.Client, &pod, true)
		// A budget that refuses now may allow the eviction once the replacement is ready. Validation has seen to that.
		waitsForReplacement := m.StartsFirst && apierrors.IsTooManyRequests(err)
		if err != nil && !waitsForReplacement {
			return nil, kube.Explain("evict "+m.Pod, err)
		}
		pods = append(pods, v1alpha1.RepackPod{Namespace: namespace, Name: name, UID: pod.UID, Owner: owner.UID})
	}
	return pods, nil
}

// confirmGating writes the status until the webhook, which admits that write, answers by setting Gating.
func (p *pass) confirmGating(ctx context.Context) error {
	err := p.renew(ctx)
	if err == nil && !isGating(p.object) {
		return errors.New("the webhook does not answer, so replacements could not be steered; it must be running, and not as a dry run")
	}
	return err
}
