package report

import (
	"context"
	"fmt"
	"math"
	"testing"
	"time"

	"headroom.dev/headroom/clients/cli/internal/backtest"
	"headroom.dev/headroom/internal/source"
	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
)

var start = time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC)

// threeNodes use more each day. Only the first has a capacity, of 32 cores.
type threeNodes struct{}

func (threeNodes) Read(_ context.Context, sink source.Sink) (source.Report, error) {
	for step := range 10 * 288 {
		for n := range 3 {
			s := series.Sample{Time: start.Add(time.Duration(step) * series.BucketLength), Node: fmt.Sprint("node-", n)}
			s.Usage = s.Usage.With(units.CPU, units.Core+units.Amount(step))
			if n == 0 {
				s.Capacity = s.Capacity.With(units.CPU, 32*units.Core)
			}
			_ = sink.Sample(s)
		}
	}
	return source.Report{}, nil
}

func TestAmountsAndSharesAreOfTheSameNodesAndHours(t *testing.T) {
	recording, err := backtest.Record(t.Context(), threeNodes{}, start.AddDate(1, 0, 0), nil)
	if err != nil {
		t.Fatal(err)
	}
	opts := backtest.DefaultOptions()
	opts.Horizon = 6 * 24 * time.Hour
	replay, err := backtest.Run(t.Context(), recording, opts)
	if err != nil {
		t.Fatal(err)
	}
	s := newSection(replay.Summary().Resources[0], replay)
	if s.Idle == 0 || s.Capacity != 32 || math.Abs(s.Idle/s.Capacity-s.IdleShare) > 1e-9 {
		t.Errorf("%g of %g cores are idle, which it gives as %g", s.Idle, s.Capacity, s.IdleShare)
	}
	if want := "The 1 of the 3 nodes whose capacity is known, together"; s.TotalTitle != want {
		t.Errorf("the chart is of %q, want %q", s.TotalTitle, want)
	}
	if peak := replay.Lenders(units.CPU).Points[0].Peak; peak > 4 {
		t.Errorf("one node's peak is %g cores", peak)
	}
}
