package repack

import (
	"context"
	"fmt"

	"headroom.dev/headroom/clients/internal/evict"
	"headroom.dev/headroom/clients/internal/recorder"
	"headroom.dev/headroom/deploy/api/v1alpha1"
	"headroom.dev/headroom/internal/kube"
)

// This file has the stages in which a step's pods leave their nodes.

func (s *step) reportEviction(m move) {
	s.Events.Inform(recorder.Pod(m.original), "Repacked", fmt.Sprintf("Evicted by the repack %s, to go from %s to %s.", s.object.Name, m.from, m.to))
}

func (s *step) evict(ctx context.Context) error {
	err := s.renew(ctx)
	if err != nil {
		return err
	}
	for i, m := range s.moves {
		if !m.stillRuns() {
			continue
		}
		if !s.Leading() {
			return ErrNotLeading
		}
		err := evict.Pod(ctx, s.Client, m.original, false)
		if err != nil {
			return kube.Explain("evict "+m.String(), err)
		}
		// If a later eviction stops the repack in this pass, this pod counts as evicted.
		s.moves[i].original = nil
		s.reportEviction(m)
	}
	s.enter(v1alpha1.StageVacating)
	return nil
}

// awaitRoom waits for the evicted pods to end. A replacement that was released any sooner would find no room, and might preempt others.
// A step with one move need not wait, since its replacement goes to another node, unless a volume or anti-affinity ties the two.
func (s *step) awaitRoom(context.Context) error {
	if len(s.moves) == 1 {
		replacement := s.moves[0].replacement()
		if replacement != nil && !conflictsAcrossNodes(replacement) {
			s.enter(v1alpha1.StagePlacing)
			return nil
		}
	}
	return s.enterOnceEnded(v1alpha1.StagePlacing)
}

func (s *step) awaitTermination(context.Context) error {
	return s.enterOnceEnded(v1alpha1.StageStarting)
}

func (s *step) enterOnceEnded(next v1alpha1.RepackStage) error {
	var waiting error
	for _, m := range s.moves {
		if m.replacement() == nil {
			err := m.checkNoneEscaped(s.object.Status.Current.Start)
			if err != nil {
				return err
			}
		}
		if m.original != nil {
			waiting = fmt.Errorf("%s has not ended", m)
		}
	}
	if waiting != nil {
		return waiting
	}
	s.enter(next)
	return nil
}
