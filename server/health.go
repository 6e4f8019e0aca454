package server

import (
	"context"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"
)

const (
	// liveness is the name for probes that restart the server, which must not follow readiness.
	liveness = "liveness"
	// healthEvery is how often a watch looks at readiness.
	healthEvery = time.Second
)

// healthService answers as /readyz does. The stock one would hold a copy that lags, and its watches would delay shutdown.
type healthService struct {
	healthv1.UnimplementedHealthServer
	names    []string
	ready    func() bool
	stopping <-chan struct{}

	// Every agent watches, and a look at readiness goes over every node. So watches share one.
	mu       sync.Mutex
	looked   time.Time
	wasReady bool
}

func (h *healthService) recentlyReady() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if time.Since(h.looked) > healthEvery/10 {
		h.looked, h.wasReady = time.Now(), h.ready()
	}
	return h.wasReady
}

func (h *healthService) status(name string, ready func() bool) healthv1.HealthCheckResponse_ServingStatus {
	select {
	case <-h.stopping:
		return healthv1.HealthCheckResponse_NOT_SERVING
	default:
	}
	switch {
	case !slices.Contains(h.names, name):
		return healthv1.HealthCheckResponse_SERVICE_UNKNOWN
	case name == liveness || ready():
		return healthv1.HealthCheckResponse_SERVING
	default:
		return healthv1.HealthCheckResponse_NOT_SERVING
	}
}

func (h *healthService) Check(_ context.Context, req *healthv1.HealthCheckRequest) (*healthv1.HealthCheckResponse, error) {
	if !slices.Contains(h.names, req.GetService()) {
		return nil, status.Errorf(codes.NotFound, "there is no service %.80q; there are %q", req.GetService(), h.names)
	}
	return &healthv1.HealthCheckResponse{Status: h.status(req.GetService(), h.ready)}, nil
}

func (h *healthService) List(context.Context, *healthv1.HealthListRequest) (*healthv1.HealthListResponse, error) {
	all := map[string]*healthv1.HealthCheckResponse{}
	for _, name := range h.names {
		all[name] = &healthv1.HealthCheckResponse{Status: h.status(name, h.ready)}
	}
	return &healthv1.HealthListResponse{Statuses: all}, nil
}

func (h *healthService) Watch(req *healthv1.HealthCheckRequest, stream healthv1.Health_WatchServer) error {
	sent := healthv1.HealthCheckResponse_UNKNOWN
	for stopped := false; ; {
		if now := h.status(req.GetService(), h.recentlyReady); now != sent {
			if err := stream.Send(&healthv1.HealthCheckResponse{Status: now}); err != nil {
				return err
			}
			sent = now
		}
		if stopped {
			return status.Error(codes.Unavailable, "the server is shutting down")
		}
		select {
		case <-h.stopping:
			stopped = true
		case <-stream.Context().Done():
			return status.FromContextError(stream.Context().Err()).Err()
		case <-time.After(healthEvery):
		}
	}
}
