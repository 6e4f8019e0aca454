package metrics

import (
	"context"
	"path"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"google.golang.org/grpc"
	"google.golang.org/grpc/status"
)

// Calls returns the options that make a gRPC server count its calls, and time those that are no streams.
// It also gives the means to count a request that is refused before it becomes a call.
func Calls(registry prometheus.Registerer) (_ []grpc.ServerOption, refused func(error)) {
	calls := promauto.With(registry).NewCounterVec(prometheus.CounterOpts{
		Name: "headroom_calls_total", Help: "Finished API calls, over gRPC or HTTP.",
	}, []string{"method", "code"})
	seconds := promauto.With(registry).NewHistogramVec(prometheus.HistogramOpts{
		Name: "headroom_call_duration_seconds", Help: "Time taken by API calls that are no streams.",
		Buckets: prometheus.ExponentialBuckets(0.001, 4, 8),
	}, []string{"method"})
	count := func(method string, err error) error {
		calls.WithLabelValues(path.Base(method), status.Code(err).String()).Inc()
		return err
	}
	return []grpc.ServerOption{
		grpc.ChainUnaryInterceptor(func(ctx context.Context, req any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
			defer prometheus.NewTimer(seconds.WithLabelValues(path.Base(info.FullMethod))).ObserveDuration()
			resp, err := handle(ctx, req)
			return resp, count(info.FullMethod, err)
		}),
		grpc.ChainStreamInterceptor(func(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
			return count(info.FullMethod, handle(service, stream))
		}),
	}, func(err error) { _ = count("HTTP", err) }
}
