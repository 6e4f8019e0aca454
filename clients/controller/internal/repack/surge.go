package repack

import (
	"context"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"headroom.dev/headroom/clients/internal/evict"
	"headroom.dev/headroom/clients/internal/marks"
	"headroom.dev/headroom/clients/internal/recorder"
	"headroom.dev/headroom/deploy/api/v1alpha1"
	"headroom.dev/headroom/internal/kube"
	plans "headroom.dev/headroom/predictor/repack"
)

// This file has the stages that only a step has whose replacement starts first. Until its last one, the old pod serves, and any ending
// gives it back to its ReplicaSet.

// settleFor is how long a replacement must have been ready before the old pod goes, so that proxies and load balancers have heard of it.
const settleFor = 5 * time.Second

// departureStage is the one that follows Gating.
func (s *step) departureStage() v1alpha1.RepackStage {
	if s.startsFirst {
		return v1alpha1.StageSettingAside
	}
	return v1alpha1.StageEvicting
}

func (s *step) setAside(ctx context.Context) error {
	err := s.renew(ctx)
	if err != nil {
		return err
	}
	m := s.moves[0]
	if m.departed() {
		s.enter(v1alpha1.StagePlacing)
		return nil
	}
	var deployment appsv1.Deployment
	err = s.Cache.Get(ctx, client.ObjectKey{Namespace: m.Namespace, Name: plans.DeploymentOf(m.original)}, &deployment)
	if err != nil {
		return fmt.Errorf("the Deployment of %s cannot be found: %w", m, err)
	}
	if !s.Leading() {
		return ErrNotLeading
	}
	err = marks.SetAside(ctx, s.Client, m.original, &deployment, s.Clock.Now())
	if err != nil {
		return err
	}
	s.Events.Inform(recorder.Pod(m.original), "SetAside", fmt.Sprintf("The repack %s starts a replacement on %s. This pod serves until that is ready.", s.object.Name, m.to))
	s.enter(v1alpha1.StagePlacing)
	return nil
}

// retire evicts the old pod. If that has been given back, its ReplicaSet may be deleting the replacement, so both would go.
func (s *step) retire(ctx context.Context) error {
	m := s.moves[0]
	if !m.stillRuns() {
		s.enter(v1alpha1.StageTerminating)
		return nil
	}
	if !marks.IsAside(m.original) {
		return abort("%s was given back to its ReplicaSet", m)
	}
	_, err := m.readyReplacement()
	if err != nil {
		return abort("%v, so %s stays", err, m)
	}
	if wait := s.timeToSettle(ctx, m); s.elapsed() < wait {
		return fmt.Errorf("the replacement of %s has not been ready for %s", m, wait)
	}
	err = s.renew(ctx)
	if err != nil {
		return err
	}
	aside, err := marks.ConfirmAside(ctx, s.Client, m.original, s.Clock.Now())
	if err != nil {
		return err
	}
	if !s.Leading() {
		return ErrNotLeading
	}
	err = evict.Unchanged(ctx, s.Client, aside)
	if err != nil {
		return kube.Explain("evict "+m.String(), err)
	}
	s.reportEviction(m)
	s.enter(v1alpha1.StageTerminating)
	return nil
}

// timeToSettle is at least what a rollout would wait.
func (s *step) timeToSettle(ctx context.Context, m move) time.Duration {
	var deployment appsv1.Deployment
	// If the Deployment has gone, its pods are about to go too.
	_ = s.Cache.Get(ctx, client.ObjectKey{Namespace: m.Namespace, Name: plans.DeploymentOf(m.replacement())}, &deployment)
	return max(settleFor, time.Duration(deployment.Spec.MinReadySeconds)*time.Second)
}
