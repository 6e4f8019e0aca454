// Package server runs Headroom's service: ingest, storage, forecasts, and the API over gRPC and HTTP.
package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/common/model"
	"golang.org/x/sync/errgroup"

	"headroom.dev/headroom/internal/kube"
	"headroom.dev/headroom/internal/reload"
	"headroom.dev/headroom/internal/version"
	"headroom.dev/headroom/server/internal/access"
	"headroom.dev/headroom/server/internal/autoscalers"
	"headroom.dev/headroom/server/internal/cluster"
	"headroom.dev/headroom/server/internal/ingest"
	"headroom.dev/headroom/server/internal/lending"
	"headroom.dev/headroom/server/internal/live"
	"headroom.dev/headroom/server/internal/metrics"
	"headroom.dev/headroom/server/internal/overview"
	"headroom.dev/headroom/server/internal/plans"
	"headroom.dev/headroom/server/internal/remote"
	"headroom.dev/headroom/server/internal/repackreader"
	"headroom.dev/headroom/server/internal/replica"
	"headroom.dev/headroom/server/internal/savings"
	"headroom.dev/headroom/server/internal/writes"
	"headroom.dev/headroom/storage"
)

// A Server holds its store and its ports from New until Run returns.
type Server struct {
	opts                       Options
	grpcListener, httpListener net.Listener
	// startedAt and startedUptime are the readings of the two clocks in New.
	startedAt     time.Time
	startedUptime time.Duration
	registry      *prometheus.Registry
	store         *storage.Store
	ingester      *ingest.Ingester
	state         *live.State
	notifier      writes.Notifier
	poller        *cluster.Poller
	plans         *plans.Service
	lender        *lending.Lender
	ledger        *savings.Ledger
	days          *overview.Days
	repacks       repackreader.Reader
	guard         *access.Guard
	totalMetrics  *metrics.Cached
	adviceMetrics *metrics.Cached
	replica       *replica.Replica
	// remote is nil without a remote storage.
	remote *remote.Store
	// autoscalers is nil unless plans are in a cluster.
	autoscalers *autoscalers.Watch
	// certificate is nil without TLS.
	certificate *reload.Value[tls.Certificate]
	// clusterLoops run only where plans are in a cluster.
	clusterLoops                    []func(context.Context)
	refreshes, maintenance, sending outcome
}

// New checks the options, opens the store and binds the ports.
func New(opts Options) (_ *Server, err error) {
	if err := opts.validate(); err != nil {
		return nil, err
	}
	s := &Server{opts: opts, startedAt: opts.Clock(), startedUptime: opts.Uptime(), registry: prometheus.NewRegistry()}
	defer func() {
		if err != nil {
			err = errors.Join(err, s.release())
		}
	}()
	zone, err := time.LoadLocation(opts.TimeZone)
	if err = errors.Join(err, s.prepareSecurity()); err != nil {
		return nil, err
	}
	if opts.PollInterval > 0 && (opts.Kubeconfig != "" || opts.Plans == PlansKubernetes) {
		s.poller, err = cluster.New(cluster.Options{
			Kubeconfig: opts.Kubeconfig, Context: opts.KubeContext, InPod: kube.InPod(),
			Interval: opts.PollInterval, Logger: opts.Logger, Write: s.writePolled,
		})
		if err != nil {
			return nil, err
		}
	}
	s.remote, err = opts.remoteStore()
	if err != nil {
		return nil, err
	}
	if err := s.openStore(); err != nil {
		return nil, err
	}
	s.grpcListener, err = net.Listen("tcp", opts.GRPCListen)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with --grpc-listen", err)
	}
	s.httpListener, err = net.Listen("tcp", opts.HTTPListen)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with --http-listen", err)
	}
	policy := live.Policy{Zone: zone, StaleAfter: opts.StaleAfter, Risk: opts.Risk, Target: opts.TargetUtilisation}
	s.state = live.New(s.store, policy, opts.Clock, s.registry, opts.Logger)
	if s.poller != nil {
		s.state.Cluster = s.poller
	}
	if err := errors.Join(s.prepareLending(), s.prepareSavings()); err != nil {
		return nil, err
	}
	s.days = overview.NewDays(s.store, opts.Logger)
	s.notifier = writes.Notifier{ReadModel: s.state, Ledger: s.ledger}
	s.ingester = ingest.New(s.store, s.notifier, opts.MaxSeries, s.registry)
	if err := s.prepareReplica(); err != nil {
		return nil, err
	}
	s.registerMetrics()
	return s, nil
}

// openStore also puts the retention that is in force into the options.
func (s *Server) openStore() (err error) {
	o := &s.opts
	s.store, err = storage.Open(o.DataDir, storage.Options{
		RawRetention: o.RawRetention, RollupRetention: o.RollupRetention, MaxSeries: o.MaxSeries, Outbox: s.remote != nil, Logger: o.Logger,
	})
	if err != nil {
		return err
	}
	o.RawRetention = s.store.Retention().Raw
	o.RollupRetention = s.store.Retention().Rollups
	if len(o.ClusterLabels) == 0 {
		return nil
	}
	return s.store.SetCluster(o.ClusterLabels)
}

func (s *Server) registerMetrics() {
	gauge := func(name, help string, labels prometheus.Labels, value func() float64) prometheus.Collector {
		return prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help, ConstLabels: labels}, value)
	}
	cache := metrics.CacheOptions{Latest: s.state.Latest, Clock: s.opts.Clock, Stopwatch: s.opts.Stopwatch, Logger: s.opts.Logger}
	s.totalMetrics = metrics.Totals(cache, s.opts.ScaleAheadLead)
	s.adviceMetrics = metrics.Advice(cache, s.store, s.opts.AdviceMetrics)
	s.registry.MustRegister(
		collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		metrics.Nodes(s.state),
		metrics.Quotas(s.state, s.lender),
		metrics.Savings(s.ledger),
		s.totalMetrics,
		s.adviceMetrics,
		gauge("headroom_build_info", "Always 1.", prometheus.Labels{"version": version.String()}, func() float64 { return 1 }),
		gauge("headroom_storage_bytes", "Disk space that the store takes.", nil, func() float64 { return float64(s.store.Bytes()) }),
		gauge("headroom_ready", "1 if /readyz finds nothing missing.", nil, func() float64 {
			if s.ready() {
				return 1
			}
			return 0
		}),
	)
}

// GRPCAddress is where the server listens for gRPC.
func (s *Server) GRPCAddress() string { return s.grpcListener.Addr().String() }

// HTTPAddress is where the server listens for HTTP.
func (s *Server) HTTPAddress() string { return s.httpListener.Addr().String() }

// Run serves until ctx ends. Then it lets calls in progress finish, closes the store and returns nil.
func (s *Server) Run(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return s.serve(ctx) })
	group.Go(func() error {
		// The background loops start after catching up, or they would act on an incomplete history.
		s.replica.CatchUp(ctx)
		if ctx.Err() == nil {
			s.work(ctx, group)
		}
		return nil
	})
	s.opts.Logger.Info("serving", "grpc", s.GRPCAddress(), "http", s.HTTPAddress(), "tls", s.certificate != nil, "authentication", !s.guard.Open(),
		"data", s.opts.DataDir, "rawRetention", model.Duration(s.opts.RawRetention), "rollupRetention", model.Duration(s.opts.RollupRetention),
		"version", version.String())
	if err := errors.Join(group.Wait(), s.release()); err != nil {
		return err
	}
	s.opts.Logger.Info("stopped")
	return nil
}

func (s *Server) work(ctx context.Context, group *errgroup.Group) {
	for _, loop := range append(s.clusterLoops, s.refreshLoop, s.maintenanceLoop, s.replica.Run, s.totalMetrics.Run, s.adviceMetrics.Run) {
		group.Go(func() error { loop(logr.NewContextWithSlogLogger(ctx, s.opts.Logger)); return nil })
	}
	if s.remote != nil {
		group.Go(func() error { s.sendLoop(ctx); return nil })
	}
	if s.poller != nil {
		group.Go(func() error {
			if err := s.poller.Run(ctx); ctx.Err() == nil {
				return err
			}
			return nil
		})
	}
}

func (s *Server) release() error {
	if s.replica != nil {
		s.replica.Close()
	}
	for _, l := range []net.Listener{s.grpcListener, s.httpListener} {
		if l != nil {
			_ = l.Close() // Serving has closed it already, if it started.
		}
	}
	if s.store == nil {
		return nil
	}
	return s.store.Close()
}
