package repack

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"headroom.dev/headroom/clients/internal/marks"
	"headroom.dev/headroom/deploy/api/v1alpha1"
	plans "headroom.dev/headroom/predictor/repack"
)

// cleanWithin is how long an ending repack tries to remove its marks, before it leaves them to expire.
const cleanWithin = 10 * time.Second

// An ending is an error that ends the repack at once.
type ending struct {
	phase  v1alpha1.RepackPhase
	reason string
}

func (e *ending) Error() string { return e.reason }

// abort stops a repack because the cluster is not as planned.
func abort(format string, args ...any) *ending {
	return &ending{v1alpha1.RepackStopped, fmt.Sprintf(format, args...)}
}

func (p *pass) freesNodes() bool { return p.object.Spec.Goal == string(plans.Free) }

func (p *pass) succeed(ctx context.Context) (time.Duration, error) {
	verb := "Relieved"
	if p.freesNodes() {
		verb = "Freed"
	}
	status := p.object.Status
	return p.storeEnding(ctx, v1alpha1.RepackSucceeded, fmt.Sprintf("%s %d nodes in %d moves.", verb, len(status.Nodes), status.Moves))
}

func (p *pass) end(ctx context.Context, end *ending) (time.Duration, error) {
	if p.object.Status.Phase == "" {
		// It has never started, so any marks in the cluster belong to another Repack.
		return 0, p.storeFinal(ctx, end.phase, p.describe(end))
	}
	return p.storeEnding(ctx, end.phase, p.describe(end))
}

func (p *pass) describe(end *ending) string {
	return fmt.Sprintf("%s at step %d: %s.", end.phase, int(p.object.Status.Done)+p.failedStep+1, end.reason)
}

// storeEnding comes before any mark is removed. It has the webhook stop gating, and whoever takes over after a crash go on with finish.
func (p *pass) storeEnding(ctx context.Context, phase v1alpha1.RepackPhase, message string) (time.Duration, error) {
	return atOnce, p.update(ctx, func(s *v1alpha1.RepackStatus) {
		if phase == v1alpha1.RepackStopped {
			s.Spoiled = p.evictedInVain()
		}
		s.Ending = phase
		s.Message = message
		s.Current = nil
		p.begin(s, "")
	})
}

// evictedInVain gives the owners of the steps that have begun to move pods, and will not finish.
func (p *pass) evictedInVain() (owners []types.UID) {
	for _, s := range p.steps {
		if s.finished() || !s.underWay() {
			continue
		}
		for _, m := range s.moves {
			owners = append(owners, m.Owner)
		}
	}
	return owners
}

// finish removes the marks, and then stores the final phase.
func (p *pass) finish(ctx context.Context) (time.Duration, error) {
	status := p.object.Status
	// Pods that were evicted in vain may need the nodes that this repack has freed.
	reopen := func(node string) bool { return len(status.Spoiled) > 0 && slices.Contains(status.Nodes, node) }
	cleaned, err := marks.Clean(ctx, p.Client, reopen)
	mayGateMore := len(cleaned) > 0 && status.Ending != v1alpha1.RepackSucceeded
	if (err != nil || mayGateMore) && p.sinceStageBegan() < cleanWithin {
		return webhookLag, nil
	}
	message := status.Message
	if err != nil {
		message += fmt.Sprintf(" Some marks are left to expire: %v.", err)
	}
	return 0, p.storeFinal(ctx, status.Ending, message)
}

func (p *pass) storeFinal(ctx context.Context, phase v1alpha1.RepackPhase, message string) error {
	err := p.update(ctx, func(s *v1alpha1.RepackStatus) {
		s.Phase = phase
		s.Ending = ""
		s.Message = message
	})
	if err != nil {
		return err
	}
	if phase == v1alpha1.RepackStopped {
		p.Events.Warn(p.reference(), string(phase), message)
	} else {
		p.Events.Inform(p.reference(), string(phase), message)
	}
	return nil
}
