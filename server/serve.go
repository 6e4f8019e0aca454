package server

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"maps"
	"math"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/reflection"
	"google.golang.org/grpc/test/bufconn"
	"google.golang.org/protobuf/types/known/durationpb"

	"headroom.dev/headroom/internal/browser"
	"headroom.dev/headroom/internal/version"
	"headroom.dev/headroom/internal/wire"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
	"headroom.dev/headroom/server/internal/api"
	"headroom.dev/headroom/server/internal/dashboard"
	"headroom.dev/headroom/server/internal/entries"
	"headroom.dev/headroom/server/internal/gateway"
	"headroom.dev/headroom/server/internal/ingest"
	"headroom.dev/headroom/server/internal/metrics"
	"headroom.dev/headroom/server/internal/throttle"
)

const (
	// shutdownGrace is how long calls in progress may take to finish.
	shutdownGrace = 5 * time.Second
	// pipeBytes is how much may be under way from the gRPC server to the gateway.
	pipeBytes = 256 << 10
	// windowBytes is how much a client may send ahead. It lets an import through a port forward keep the server busy.
	windowBytes = 1 << 20
)

// serve answers gRPC and HTTP until ctx ends, and returns when no call is left.
func (s *Server) serve(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	counting, refused := metrics.Calls(s.registry)
	grpcServer := s.grpcServer(ctx, counting)

	// The gateway reaches the gRPC server in memory.
	pipe := bufconn.Listen(pipeBytes)
	conn, err := grpc.NewClient("passthrough:///gateway",
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return pipe.DialContext(ctx) }),
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		// A window that grows would buffer up to 16 MiB for each HTTP client that does not read.
		grpc.WithStaticStreamWindowSize(pipeBytes),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)))
	if err != nil {
		return err
	}
	defer conn.Close()
	remoteWrite := s.remoteWrite()
	httpServer, err := s.httpServer(ctx, conn, remoteWrite, refused)
	if err != nil {
		return err
	}

	large := throttle.New()
	group.Go(func() error {
		return ignore(grpcServer.Serve(s.secured(large.Listener(s.grpcListener), "h2")), grpc.ErrServerStopped)
	})
	group.Go(func() error { return ignore(grpcServer.Serve(pipe), grpc.ErrServerStopped) })
	group.Go(func() error {
		return ignore(httpServer.Serve(s.secured(large.Listener(s.httpListener), "h2", "http/1.1")), http.ErrServerClosed)
	})
	group.Go(func() error {
		<-ctx.Done()
		grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownGrace)
		defer cancel()
		if httpServer.Shutdown(grace) != nil {
			_ = httpServer.Close()
		}
		if err := remoteWrite.Close(); err != nil {
			s.opts.Logger.Error("the last minutes of remote write were not all stored", "error", err)
		}
		defer context.AfterFunc(grace, grpcServer.Stop)()
		grpcServer.GracefulStop()
		return nil
	})
	return group.Wait()
}

func ignore(err, expected error) error {
	if errors.Is(err, expected) {
		return nil
	}
	return err
}

func (s *Server) grpcServer(ctx context.Context, counting []grpc.ServerOption) *grpc.Server {
	checks := slices.Concat(throttle.Interceptors(), counting, s.guard.Interceptors(), entries.ServerOptions(ingest.Codec()), s.replica.Interceptors())
	server := grpc.NewServer(append(checks,
		grpc.MaxRecvMsgSize(wire.MaxMessageBytes),
		grpc.WaitForHandlers(true),
		// Each agent has a connection, which is idle most of the time. Large frames are read past the buffer.
		grpc.ReadBufferSize(512),
		// To find a window's size, gRPC would answer nearly every message with a ping.
		grpc.StaticStreamWindowSize(windowBytes),
		grpc.StaticConnWindowSize(windowBytes),
		// By default gRPC hangs up on clients that ping as often as the SDK does.
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: wire.PingAfter / 2}),
	)...)
	api.Register(s.guard.Registrar(server), api.Parts{
		Store: s.store, Ingester: s.ingester, State: s.state, Plans: s.plans, Lender: s.lender, Clock: s.opts.Clock, Stopping: ctx.Done(),
		Stopwatch: s.opts.Stopwatch, Lead: s.opts.ScaleAheadLead, Prices: s.opts.Prices,
		Notifier: s.notifier, Ledger: s.ledger, Days: s.days, Repacks: &s.repacks, Guard: s.guard, Replica: s.replica,
		Info: &headroomv1.GetServerInfoResponse{
			Version: version.String(), TimeZone: s.opts.TimeZone, Simulated: s.opts.Simulated, MaxSeries: uint32(min(s.opts.MaxSeries, math.MaxUint32)),
			RawRetention: durationpb.New(s.opts.RawRetention), RollupRetention: durationpb.New(s.opts.RollupRetention),
			ReadOnlyPlans: s.opts.ReadOnlyPlans, PlansInCluster: s.plans.Shared(),
		},
	})
	names := append([]string{"", liveness}, slices.Sorted(maps.Keys(server.GetServiceInfo()))...)
	grpc_health_v1.RegisterHealthServer(server, &healthService{names: names, ready: s.ready, stopping: ctx.Done()})
	reflection.Register(server)
	return server
}

func (s *Server) httpServer(ctx context.Context, conn *grpc.ClientConn, remoteWrite http.Handler, refused func(error)) (*http.Server, error) {
	mux := http.NewServeMux()
	dashboard.Register(mux)
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	mux.HandleFunc("GET /readyz", s.serveReadiness)
	return &http.Server{
		Handler:           throttle.Handler(browser.Guard(mux, s.opts.hostScope(), s.opts.AllowedHosts...)),
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		ErrorLog:          slog.NewLogLogger(s.opts.Logger.Handler(), slog.LevelWarn),
	}, gateway.Register(ctx, mux, conn, gateway.Options{Guard: s.guard, RemoteWrite: remoteWrite, Metrics: promhttp.HandlerFor(s.registry, promhttp.HandlerOpts{}), Refused: refused})
}
