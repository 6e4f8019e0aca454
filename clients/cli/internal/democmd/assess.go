package democmd

import (
	"context"
	"time"

	"headroom.dev/headroom/clients/cli/internal/assess"
	"headroom.dev/headroom/clients/cli/internal/backtest"
	"headroom.dev/headroom/clients/cli/internal/democluster"
	"headroom.dev/headroom/internal/source"
	"headroom.dev/headroom/predictor/price"
	"headroom.dev/headroom/predictor/series"
)

// A simulatedHistory is the demo's two weeks before a time.
type simulatedHistory struct {
	seed uint64
	end  time.Time
}

// Read implements source.Source.
func (h simulatedHistory) Read(ctx context.Context, sink source.Sink) (source.Report, error) {
	for at := h.end.Add(-demoHistory); !at.After(h.end) && ctx.Err() == nil; at = at.Add(series.BucketLength) {
		for _, sample := range democluster.Samples(h.seed, at) {
			if err := sink.Sample(sample); err != nil {
				return source.Report{}, err
			}
		}
	}
	return source.Report{Notes: []string{"The data is simulated."}}, ctx.Err()
}

func assessSimulated(ctx context.Context, seed uint64, prices price.List) (*assess.Result, error) {
	opts := assess.DefaultOptions()
	opts.Now = time.Now()
	opts.Plan.Prices = prices
	recording, err := backtest.Record(ctx, simulatedHistory{seed, opts.Now.Truncate(series.BucketLength)}, opts.Now, nil)
	if err != nil {
		return nil, err
	}
	return assess.Run(ctx, recording, opts)
}
