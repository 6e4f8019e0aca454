// Package karmada shares idle capacity across Karmada's members. It is experimental: see docs/karmada.md.
package karmada

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"k8s.io/apimachinery/pkg/util/wait"

	"headroom.dev/headroom/clients/internal/lease"
	"headroom.dev/headroom/clients/internal/serving"
	"headroom.dev/headroom/clients/karmada/internal/estimator"
	"headroom.dev/headroom/clients/karmada/internal/members"
	"headroom.dev/headroom/clients/karmada/internal/mover"
	"headroom.dev/headroom/internal/kube"
	"headroom.dev/headroom/internal/reload"
)

const turnEvery = time.Second

// Run works until ctx ends. It outlasts every failure of Karmada and the members.
// Of several, the one with the Lease labels and moves. All estimate, since each sees every placement in Karmada.
func Run(ctx context.Context, opts Options) error {
	if err := opts.validate(); err != nil {
		return err
	}
	config, _, err := kube.Load(opts.Kubeconfig, opts.KubeContext)
	if err != nil {
		return err
	}
	fleet, err := members.New(config)
	if err != nil {
		return err
	}
	registry := serving.NewRegistry()
	moves := promauto.With(registry).NewCounterVec(prometheus.CounterOpts{Name: "headroom_karmada_moves_total", Help: "Moves, by where they led."}, []string{"to"})
	work, workErr := mover.New(config, mover.Options{
		Policy: mover.Policy{StrandedAfter: opts.StrandedAfter, ReturnAfter: opts.ReturnAfter, LeaveUnreachable: opts.LeaveUnreachable},
		Fleet:  fleet, Namespace: opts.Namespace, Margin: opts.SlotMargin, Settle: opts.Settle, DryRun: opts.DryRun, Logger: opts.Logger,
		Moved: func(to string) { moves.WithLabelValues(to).Inc() },
	})
	clusters, clustersErr := newClusterKeeper(config, fleet, opts, registry)
	server, err := opts.grpcServer()
	if err = errors.Join(workErr, clustersErr, err); err != nil {
		return err
	}
	estimator.Estimator{Fleet: fleet, Margin: opts.SlotMargin, Logger: opts.Logger}.Register(server)
	calls, err := net.Listen("tcp", opts.Listen)
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	defer calls.Close()
	probes, err := net.Listen("tcp", opts.HTTPListen)
	if err != nil {
		return fmt.Errorf("--http-listen: %w", err)
	}
	defer probes.Close()
	candidate, err := lease.New(config, lease.Options{
		Namespace: opts.Namespace, Name: "headroom-karmada", Bound: probes.Addr(), DryRun: opts.DryRun, Registry: registry, Logger: opts.Logger,
	})
	if err != nil {
		return err
	}

	group, ctx := errgroup.WithContext(logr.NewContextWithSlogLogger(ctx, opts.Logger))
	labelling, moving := &loop{Options: opts, turn: clusters.turn}, &loop{Options: opts, turn: work.Turn}
	for _, run := range []func(context.Context){fleet.Run, work.Run, clusters.services.Run} {
		group.Go(func() error { run(ctx); return nil })
	}
	group.Go(func() error {
		candidate.Lead(ctx, func(ctx context.Context) {
			var loops sync.WaitGroup
			loops.Go(func() { labelling.run(ctx); clusters.forget() })
			loops.Go(func() { moving.run(ctx); work.Forget() })
			loops.Wait()
		})
		return nil
	})
	defer context.AfterFunc(ctx, server.GracefulStop)()
	group.Go(func() error { return server.Serve(calls) })
	group.Go(func() error {
		return serving.Serve(ctx, probes, serving.Probes(registry, func() (string, error) {
			return cmp.Or(candidate.Problem(), labelling.problem()+moving.problem()), fleet.Problem()
		}), opts.Logger)
	})
	opts.Logger.Info("serving", "estimator", calls.Addr(), "http", probes.Addr(), "dry_run", opts.DryRun)
	return group.Wait()
}

func (o Options) grpcServer() (*grpc.Server, error) {
	if o.TLSCertFile == "" {
		return grpc.NewServer(), nil
	}
	files := []string{o.TLSCertFile, o.TLSKeyFile}
	if o.ClientCAFile != "" {
		files = append(files, o.ClientCAFile)
	}
	latest, err := reload.New(func(pem ...[]byte) (*tls.Config, error) {
		certificate, err := tls.X509KeyPair(pem[0], pem[1])
		config := &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}
		if err == nil && len(pem) > 2 {
			config.ClientAuth = tls.RequireAndVerifyClientCert
			config.ClientCAs, err = reload.Authorities(pem[2])
		}
		return config, err
	}, files...)
	if err != nil {
		return nil, err
	}
	latest.Failed = func(err error) { o.Logger.Warn("the earlier certificate stays in use", "error", err) }
	return grpc.NewServer(grpc.Creds(credentials.NewTLS(&tls.Config{
		GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return latest.Get(), nil },
	}))), nil
}

// A loop logs a problem when it is new, as one may last for days.
type loop struct {
	Options
	turn func(context.Context, time.Time) error
	last atomic.Value
}

func (l *loop) run(ctx context.Context) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		var text string
		err := l.turn(ctx, time.Now())
		if err != nil {
			text = fmt.Sprintf("%.2000s\n", err)
		}
		if l.last.Swap(text) != text && err != nil && ctx.Err() == nil && !errors.Is(err, kube.ErrListing) {
			l.Logger.Warn("there is a problem", "error", text)
		}
	}, turnEvery)
	l.last.Store("")
}

func (l *loop) problem() string {
	text, _ := l.last.Load().(string)
	return text
}
