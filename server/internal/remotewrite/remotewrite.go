// Package remotewrite takes Prometheus' remote write 1.0, and makes the samples that an import would.
// docs/prometheus.md describes it.
package remotewrite

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"mime"
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"headroom.dev/headroom/internal/wire"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
)

const (
	// maxRequests bounds the memory of bodies. Others wait unread.
	maxRequests = 4
	// readWithin keeps a stalled sender from holding its turn.
	readWithin = 30 * time.Second
)

// Options connect a receiver to the server.
type Options struct {
	// Write returns once the samples that it takes are on disk.
	Write func([]*headroomv1.Sample) (*headroomv1.Receipt, error)
	// MaxSeries is the most Prometheus series to follow at once.
	MaxSeries int
	Clock     func() time.Time
	Logger    *slog.Logger
	Registry  prometheus.Registerer
}

type receiver struct {
	*assembler
	turns    chan struct{}
	requests *prometheus.CounterVec
}

// New makes the handler. It checks no credentials.
func New(opts Options) http.Handler {
	metrics := promauto.With(opts.Registry)
	rc := &receiver{assembler: newAssembler(opts), turns: make(chan struct{}, maxRequests), requests: metrics.NewCounterVec(prometheus.CounterOpts{
		Name: "headroom_remote_write_requests_total", Help: "Remote write requests, by HTTP status.",
	}, []string{"code"})}
	metrics.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "headroom_remote_write_series", Help: "Prometheus series that remote write follows.",
	}, func() float64 { return float64(rc.count.Load()) })
	return rc
}

// A refusal is the sender's fault, so that Prometheus logs it and does not try again.
type refusal struct {
	status int
	cause  string
}

func (r *refusal) Error() string { return r.cause }

func refuse(status int, format string, args ...any) error {
	return &refusal{status, fmt.Sprintf(format, args...)}
}

func (rc *receiver) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	status, err := http.StatusNoContent, rc.receive(w, r)
	if refused, ok := errors.AsType[*refusal](err); ok {
		status = refused.status
	} else if err != nil {
		status = http.StatusServiceUnavailable
		rc.opts.Logger.WarnContext(r.Context(), "remote write failed", "error", err)
	}
	rc.requests.WithLabelValues(strconv.Itoa(status)).Inc()
	if err != nil {
		http.Error(w, err.Error(), status)
		return
	}
	w.WriteHeader(status)
}

func (rc *receiver) receive(w http.ResponseWriter, r *http.Request) error {
	if err := checkFormat(r.Header); err != nil {
		return err
	}
	select {
	case rc.turns <- struct{}{}:
		defer func() { <-rc.turns }()
	case <-r.Context().Done():
		return r.Context().Err()
	}
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(readWithin)) // Every real connection supports it.
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, wire.MaxMessageBytes))
	if _, large := errors.AsType[*http.MaxBytesError](err); large {
		return tooLarge("%d MiB", wire.MaxMessageBytes>>20)
	} else if err != nil {
		return fmt.Errorf("reading the body: %w", err)
	}
	updates, err := decode(body)
	if err != nil {
		return err
	}
	return rc.take(updates)
}

// checkFormat answers 415, on which a sender of a later protocol may fall back.
func checkFormat(h http.Header) error {
	const protobuf, message = "application/x-protobuf", "prometheus.WriteRequest"
	media, params, err := mime.ParseMediaType(cmp.Or(h.Get("Content-Type"), protobuf))
	if err != nil || media != protobuf || cmp.Or(params["proto"], message) != message || cmp.Or(h.Get("Content-Encoding"), "snappy") != "snappy" {
		return refuse(http.StatusUnsupportedMediaType, "only remote write 1.0 is taken: a %s as %s, compressed with snappy", message, protobuf)
	}
	return nil
}

func tooLarge(limit string, n int) error {
	return refuse(http.StatusRequestEntityTooLarge, "the request has more than "+limit+"; lower max_samples_per_send", n)
}
