package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"sync/atomic"

	"headroom.dev/headroom/server/internal/ingest"
	"headroom.dev/headroom/storage"
)

// An outcome is the result of a loop's latest turn.
type outcome struct{ err atomic.Pointer[error] }

func (o *outcome) record(ctx context.Context, logger *slog.Logger, task string, err error) {
	if ctx.Err() != nil {
		return
	}
	if o.err.Store(&err); err != nil {
		logger.ErrorContext(ctx, "background task failed", "task", task, "error", err)
	}
}

func (o *outcome) last() error {
	if err := o.err.Load(); err != nil {
		return *err
	}
	return nil
}

// readiness reports on each check. A lack of samples is told but does not fail, or none could ever be sent.
func (s *Server) readiness() (report string, ready bool) {
	var b strings.Builder
	ready = true
	check := func(name string, err error) {
		if err != nil {
			ready = false
			fmt.Fprintf(&b, "[-] %s: %v\n", name, err)
		} else {
			fmt.Fprintf(&b, "[+] %s ok\n", name)
		}
	}
	snapshot, forecasts := s.state.Latest(), s.refreshes.last()
	if snapshot == nil && forecasts == nil {
		forecasts = errors.New("history is still loading")
	}
	// A server that is not ready is not read from either, so neither a full disk nor a peer that is away may fail.
	warn := func(name string, err error) {
		if err != nil {
			fmt.Fprintf(&b, "[!] %s: %v\n", name, err)
		}
	}
	if err := cmp.Or(s.maintenance.last(), s.store.Room()); errors.Is(err, storage.ErrFull) {
		warn("storage", err)
	} else {
		check("storage", err)
	}
	if s.replica.Behind() {
		check("history", cmp.Or(s.replica.Problem(), ingest.ErrCatchingUp))
		return b.String(), ready
	}
	warn("history", s.replica.Problem())
	warn("remote storage", s.sending.last())
	check("forecasts", forecasts)
	if s.opts.Plans == PlansKubernetes {
		// Without its plans the server still takes samples, and a Service must go on sending them.
		if _, err := s.plans.Current(); err != nil {
			fmt.Fprintf(&b, "[!] plans: %v\n", err)
		} else {
			check("plans", nil)
		}
	}
	if s.poller != nil {
		check("cluster", s.poller.Ready())
	}
	if snapshot == nil {
		return b.String(), ready
	}
	stale := 0
	for _, n := range snapshot.Nodes {
		if n.Stale {
			stale++
		}
	}
	switch {
	case len(snapshot.Nodes) == 0:
		b.WriteString(`[!] samples: none yet; run "headroom import", or serve with --kubeconfig` + "\n")
	case stale > 0:
		fmt.Fprintf(&b, "[!] samples: none in the last %v from %d of %d nodes\n", s.opts.StaleAfter, stale, len(snapshot.Nodes))
	default:
		check("samples", nil)
	}
	return b.String(), ready
}

func (s *Server) ready() bool {
	_, ready := s.readiness()
	return ready
}

func (s *Server) serveReadiness(w http.ResponseWriter, _ *http.Request) {
	report, ready := s.readiness()
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	if !ready {
		w.WriteHeader(http.StatusServiceUnavailable)
	}
	_, _ = io.WriteString(w, report)
}
