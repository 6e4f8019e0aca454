package metrics

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"headroom.dev/headroom/server/internal/live"
)

// A counted is a Cached whose nth renewal has n series. It needs synctest's clock.
type counted struct {
	*Cached
	snapshot atomic.Pointer[live.Snapshot]
	renewals atomic.Int32
	fails    atomic.Bool
}

func startCounted(t *testing.T, cost time.Duration) *counted {
	c := &counted{}
	opts := CacheOptions{Latest: c.snapshot.Load, Clock: time.Now, Stopwatch: time.Now, Logger: slog.New(slog.DiscardHandler)}
	c.Cached = newCached(opts, source{
		period: func(t time.Time) int64 { return t.Truncate(time.Hour).Unix() },
		maxAge: 2 * time.Hour,
		compute: func(context.Context, *live.Snapshot) (prometheus.CollectorFunc, error) {
			time.Sleep(cost)
			n := c.renewals.Add(1)
			if c.fails.Load() {
				return nil, errors.New("the disk is gone")
			}
			return func(out chan<- prometheus.Metric) {
				for range n {
					out <- nil
				}
			}, nil
		},
	})
	go c.Run(t.Context())
	return c
}

func (c *counted) refreshAfter(d time.Duration) {
	time.Sleep(d)
	snapshot := &live.Snapshot{Replaced: make(chan struct{})}
	snapshot.Now = time.Now()
	c.snapshot.Store(snapshot)
}

func (c *counted) want(t *testing.T, series int, when string) {
	t.Helper()
	out, began := make(chan prometheus.Metric, 100), time.Now()
	c.Collect(out)
	// One more says how long the renewal took.
	got := max(len(out)-1, 0)
	if got != series || time.Since(began) > patience {
		t.Errorf("%s: got %d series after %v, want %d", when, got, time.Since(began), series)
	}
}

func TestOnlyScrapesCauseWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := startCounted(t, 100*time.Millisecond)
		c.want(t, 0, "without a snapshot")
		for range 5 {
			c.refreshAfter(time.Hour)
		}
		c.want(t, 1, "at the first scrape")
		time.Sleep(time.Minute)
		c.want(t, 1, "with the same snapshot")
		c.refreshAfter(0)
		c.want(t, 2, "with a new snapshot")
		c.refreshAfter(time.Second)
		c.want(t, 2, "while resting")
		time.Sleep(2 * time.Hour)
		c.want(t, 0, "when refreshes have stopped")
		c.refreshAfter(0)
		c.want(t, 4, "when they go on")
		c.fails.Store(true)
		c.refreshAfter(time.Minute)
		c.want(t, 0, "after a failure")
	})
}

func TestSlowWorkHoldsNoScrapeUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := startCounted(t, time.Minute)
		c.refreshAfter(0)
		c.want(t, 0, "at the first scrape")
		c.want(t, 0, "during the work")
		c.refreshAfter(50 * time.Minute)
		c.want(t, 1, "while resting")
		c.refreshAfter(10 * time.Minute)
		c.want(t, 1, "at the start of a period")
		time.Sleep(time.Minute)
		c.want(t, 2, "later in that period")
	})
}
