package planner

import (
	"context"
	"fmt"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"headroom.dev/headroom/internal/wire"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
)

const proposeTimeout = time.Minute

// A Proposer shows what a repack would do, whatever the windows and the hourly budget.
type Proposer struct {
	Settings
	// Propose sends a plan to the servers.
	Propose func(context.Context, *headroomv1.Repack) error
}

// Reconcile makes and sends one proposal. With an error too, its result says when to try again.
func (p *Proposer) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	settings := p.Settings
	// The dashboard says what each remedy would free, as the CLI does.
	settings.Plan.FindGains = true
	plan, err := settings.makePlan(ctx)
	if err != nil {
		return p.later(), err
	}
	ctx, cancel := context.WithTimeout(ctx, proposeTimeout)
	defer cancel()
	err = p.Propose(ctx, wire.Repack(plan))
	if err != nil {
		return p.later(), fmt.Errorf("the server takes no proposal: %w", err)
	}
	return reconcile.Result{RequeueAfter: p.Every}, nil
}
