package server

import (
	"context"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"headroom.dev/headroom/internal/kubeclient"
	"headroom.dev/headroom/internal/summary"
	"headroom.dev/headroom/internal/wire"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
	"headroom.dev/headroom/server/internal/overview"
	"headroom.dev/headroom/server/internal/savings"
)

// prepareSummary adds the loop that tells "headroom fleet" of this cluster.
func (s *Server) prepareSummary(config *rest.Config) error {
	core, err := kubeclient.New(config, kubeclient.NewScheme())
	if err != nil || s.opts.SummaryNamespace == "" {
		return err
	}
	var written, own time.Time
	var complete bool
	s.clusterLoops = append(s.clusterLoops, s.tend("summary", func(ctx context.Context) error {
		due := time.Since(written) >= summary.Every
		if !due && complete {
			return nil
		}
		snapshot, err := s.state.Recent(ctx)
		if err != nil {
			return err
		}
		now := s.opts.Clock()
		totals := overview.Sum(snapshot, s.lender)
		today := now.UTC().Truncate(24 * time.Hour)
		// A summary that was written before the quotas were known is written again as soon as they are.
		complete = totals.Lent.Count() > 0
		if !due && !complete {
			return nil
		}
		inDoubt := !complete || !s.ready() || s.lender.CutOff(snapshot)
		if inDoubt && s.anotherSumsUp(ctx, core, own) {
			written = time.Now()
			return nil
		}
		err = summary.Write(ctx, core, s.opts.SummaryNamespace, &headroomv1.ClusterSummary{
			Time: timestamppb.New(now), Capacity: wire.Resources(totals.Capacity), Used: wire.Resources(totals.Used),
			Idle: wire.Resources(totals.Idle), Lent: wire.Resources(totals.Lent), BatchUsed: wire.Resources(totals.BatchUsed),
			Currency: s.opts.Prices.Currency,
			Savings:  s.ledger.Report(ctx, savings.Query{First: today.AddDate(0, 0, -29), Last: today}).GetTotal(),
		})
		if err == nil {
			written = time.Now()
			own = now
		}
		return err
	}, nil))
	return nil
}

// anotherSumsUp reports whether a replica that may know more keeps the summary current. own is the time of this one's last.
func (s *Server) anotherSumsUp(ctx context.Context, core client.Reader, own time.Time) bool {
	now := s.opts.Clock()
	last, err := summary.Read(ctx, core, s.opts.SummaryNamespace, now)
	at := last.GetTime().AsTime()
	return err == nil && last.GetLent() != nil && !at.Equal(own) && now.Sub(at) < 3*summary.Every
}
