package server

import (
	"context"
	"errors"
	"fmt"
	"time"

	"headroom.dev/headroom/internal/kube"
	"headroom.dev/headroom/server/internal/autoscalers"
	"headroom.dev/headroom/server/internal/lending"
	"headroom.dev/headroom/server/internal/nodewatch"
	"headroom.dev/headroom/server/internal/plans"
)

// tendEvery is how soon a plan's status follows the clock, and a silent agent is noticed.
const tendEvery = 5 * time.Second

func (s *Server) prepareLending() error {
	s.lender = &lending.Lender{State: s.state, TTL: s.opts.QuotaTTL, Clock: s.opts.Clock}
	open := s.clusterPlanStore
	if s.opts.Plans == PlansLocal {
		open = func() (plans.Store, error) { return plans.Local(s.store.Records()) }
	}
	store, err := open()
	s.plans = plans.NewService(store, lending.Defaults(s.opts.Risk, s.opts.TargetUtilisation))
	s.lender.Plans = s.plans
	return err
}

// clusterPlanStore also sets up all else that the server does in a cluster.
func (s *Server) clusterPlanStore() (plans.Store, error) {
	config, _, err := kube.Load(s.opts.Kubeconfig, s.opts.KubeContext)
	if err != nil {
		return nil, err
	}
	store, err := plans.NewCluster(config)
	if err = errors.Join(err, s.repacks.Connect(config), s.prepareSummary(config)); err != nil {
		return nil, err
	}
	nodes, err := nodewatch.New(config, nodewatch.Options{
		QuotaTTL: s.opts.QuotaTTL, Polled: s.poller != nil, Store: s.store, Clock: s.opts.Clock,
	})
	if err != nil {
		return nil, err
	}
	s.autoscalers, err = autoscalers.NewWatch(config, nodes.List)
	if err != nil {
		return nil, err
	}
	s.lender.Cluster = nodes
	s.state.Cluster = nodes
	s.lender.Autoscalers = s.autoscalers.Facts
	reporter := &lending.Reporter{Lender: s.lender, Store: store, Ready: s.ready}
	noteSilence := func(ctx context.Context) error {
		snapshot, err := s.state.Recent(ctx)
		if err != nil {
			return err
		}
		return nodes.Update(func(node string) (reported time.Time) {
			if n := snapshot.Node(node); n != nil {
				reported = n.Reported
			}
			return reported
		})
	}
	s.clusterLoops = append(s.clusterLoops, store.Run, nodes.Run, s.tend("plan status", reporter.Report, store.Changes()), s.tend("silent agents", noteSilence, nil))
	s.clusterLoops = append(s.clusterLoops, s.autoscalers.Run, s.tend("autoscalers", s.autoscalers.Update, nil))
	return store, nil
}

// tend makes a loop that logs changes only, as a problem may last for days.
func (s *Server) tend(task string, turn func(context.Context) error, wake <-chan struct{}) func(context.Context) {
	return func(ctx context.Context) {
		var last error
		for wait(ctx, minRest, nil) {
			err := turn(ctx)
			if err != nil && ctx.Err() == nil && !errors.Is(err, kube.ErrListing) && err.Error() != fmt.Sprint(last) {
				s.opts.Logger.WarnContext(ctx, "background task failed", "task", task, "error", err)
			}
			last = err
			wait(ctx, tendEvery, wake)
		}
	}
}
