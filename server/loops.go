package server

import (
	"context"
	"time"

	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/server/internal/writes"
)

const (
	// refreshEvery lets forecasts follow the clock when no samples come.
	refreshEvery = 10 * time.Second
	// Between refreshes the loop rests, and for longer after a slow one, up to a limit.
	minRest    = 500 * time.Millisecond
	restFactor = 20
	maxRest    = 30 * time.Second

	maintainEvery = time.Minute
	// clockJump is the difference between the clock and the time that passed, from which the clock counts as having been set.
	clockJump = time.Hour
)

func (s *Server) refreshLoop(ctx context.Context) {
	s.refreshes.record(ctx, s.opts.Logger, "refresh", s.state.Load(ctx))
	for rest := minRest; wait(ctx, rest, nil); {
		if s.state.Large() {
			rest = s.makeRound(ctx)
		} else if wait(ctx, refreshEvery, s.state.RefreshWanted()) {
			rest = s.refresh(ctx)
		}
	}
}

func (s *Server) makeRound(ctx context.Context) (rest time.Duration) {
	err := s.state.Round(ctx, func(d time.Duration) bool { return wait(ctx, d, nil) })
	s.refreshes.record(ctx, s.opts.Logger, "refresh", err)
	if err != nil {
		return refreshEvery
	}
	return 0
}

func (s *Server) refresh(ctx context.Context) (rest time.Duration) {
	start := time.Now()
	s.refreshes.record(ctx, s.opts.Logger, "refresh", s.state.Refresh(ctx))
	return min(max(restFactor*time.Since(start), minRest), maxRest)
}

func (s *Server) maintenanceLoop(ctx context.Context) {
	lastClock, lastUptime := s.startedAt, s.startedUptime
	// Loading the history comes first. If that fails, the refresh says so.
	_ = s.state.Load(ctx)
	for {
		now, uptime := s.opts.Clock(), s.opts.Uptime()
		passed := uptime - lastUptime
		jump := wallTime(now).Sub(wallTime(lastClock)) - passed
		if jump.Abs() >= clockJump {
			s.opts.Logger.WarnContext(ctx, "the clock has jumped; history expires only by the time that really passes", "by", jump.Round(time.Second))
		}
		lastClock, lastUptime = now, uptime

		// A day must be tallied before it expires. But on a full disk, only expiry can help.
		if err := s.ledger.Update(ctx); err != nil && ctx.Err() == nil {
			s.opts.Logger.ErrorContext(ctx, "background task failed", "task", "savings", "error", err)
		}
		// This comes before an expiry, since the writes and visits that one holds up need the cores afterwards.
		s.prepareOverview(ctx)
		err := s.store.Maintain(ctx, now, passed)
		s.notifier.Wrote(writes.Write{})
		s.maintenance.record(ctx, s.opts.Logger, "retention", err)
		if !s.awaitMaintenance(ctx, now) {
			return
		}
	}
}

// prepareOverview spares the first caller of a large cluster's overview a wait of many seconds.
func (s *Server) prepareOverview(ctx context.Context) {
	if !s.state.Large() || s.store.CheckDiskSpace() != nil {
		return
	}
	snapshot := s.state.Latest()
	// The rounds leave out the nodes that are gone, but the overview counts their scores.
	err := snapshot.Summarise(ctx)
	if err == nil {
		err = s.days.Prepare(snapshot)
	}
	if err != nil && ctx.Err() == nil {
		s.opts.Logger.WarnContext(ctx, "the overview was not prepared, so it will be slower", "error", err)
	}
}

// wallTime drops the monotonic reading that Go keeps in a time, which would hide that the clock was set.
func wallTime(t time.Time) time.Time { return t.Round(0) }

// awaitMaintenance waits for the next turn, or until the clock has moved far from some time. It reports false if ctx ends first.
func (s *Server) awaitMaintenance(ctx context.Context, last time.Time) bool {
	// A short retention is checked as often as it takes to keep it.
	due := time.Now().Add(min(maintainEvery, max(s.opts.RawRetention, time.Second)))
	for (time.Now().Before(due) || s.isRollingUp()) && wallTime(s.opts.Clock()).Sub(wallTime(last)).Abs() < clockJump {
		if !wait(ctx, minRest, nil) {
			return false
		}
	}
	return ctx.Err() == nil
}

// isRollingUp is true in the first minutes of each bucket, when a large cluster's round has the most to do.
func (s *Server) isRollingUp() bool {
	now := s.opts.Clock()
	return s.state.Large() && now.Sub(series.BucketOf(now).Time()) < 2*time.Minute
}

// wait returns after a time or a wake-up, and reports false if ctx ends first.
func wait(ctx context.Context, d time.Duration, wake <-chan struct{}) bool {
	select {
	case <-ctx.Done():
		return false
	case <-wake:
	case <-time.After(d):
	}
	return true
}

// writePolled sends the cluster's samples through the same checks as any others.
func (s *Server) writePolled(ctx context.Context, samples []series.Sample) error {
	receipt, err := s.ingester.Write(samples, s.opts.Clock())
	for _, refusal := range receipt.Refusals {
		s.opts.Logger.WarnContext(ctx, "refused values from the cluster", "count", refusal.Count, "first", refusal.Example)
	}
	return err
}
