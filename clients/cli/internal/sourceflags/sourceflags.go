// Package sourceflags has the flags that say how to read history from a file or from Prometheus.
package sourceflags

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"headroom.dev/headroom/clients/cli/internal/backfill"
	"headroom.dev/headroom/clients/cli/internal/backtest"
	"headroom.dev/headroom/clients/cli/internal/cmdline"
	"headroom.dev/headroom/clients/cli/internal/display"
	"headroom.dev/headroom/clients/cli/internal/usagefile"
	"headroom.dev/headroom/internal/source"
)

// Flags say how to read history from a file or from Prometheus.
type Flags struct {
	file       fileFlags
	prometheus prometheusFlags
}

// PrometheusOnly names the flags that have no meaning without --prometheus.
var PrometheusOnly = []string{"since", "until", "step", "header", "selector", "prometheus-token-file", "prometheus-ca-file", "prometheus-timeout"}

// AddFlags adds the flags to a command.
func (s *Flags) AddFlags(cmd *cobra.Command) {
	s.file.addFlags(cmd)
	s.prometheus.addFlags(cmd)
}

// CheckPaths checks the arguments of a command that takes one PATH at most.
func CheckPaths(_ *cobra.Command, args []string) error {
	switch {
	case len(args) > 1:
		return fmt.Errorf("got %d paths; give one at a time, and put quotes around a path or heading with spaces", len(args))
	// The URL is not repeated, since it may hold a password.
	case len(args) == 1 && (strings.HasPrefix(args[0], "http://") || strings.HasPrefix(args[0], "https://")):
		return errors.New("PATH cannot be a URL; give it to --prometheus, or download the file first")
	}
	return nil
}

// Open reads the path in args, or else Prometheus. It refuses flags that would have no effect.
func (s *Flags) Open(cmd *cobra.Command, args []string, now time.Time, fileOnly []string) (source.Source, error) {
	if len(args) == 0 {
		if flag := cmdline.ChangedFlag(cmd, fileOnly...); flag != "" {
			return nil, fmt.Errorf("--%s applies to files only, and not to --prometheus", flag)
		}
		return s.prometheus.open(now)
	}
	if flag := cmdline.ChangedFlag(cmd, PrometheusOnly...); flag != "" {
		return nil, fmt.Errorf("--%s applies to --prometheus only, and a file is read whole", flag)
	}
	opts, err := s.file.options(now)
	if err != nil {
		return nil, err
	}
	return usagefile.Open(args[0], opts)
}

// Record reads the whole history into memory, for a replay.
func (s *Flags) Record(cmd *cobra.Command, args []string, now time.Time, progress *display.Progress) (*backtest.Recording, error) {
	src, err := s.Open(cmd, args, now, Without(s.file.names, "time-zone"))
	if err != nil {
		return nil, err
	}
	update, finish := progress.Start("Reading")
	defer finish()
	return backtest.Record(cmd.Context(), src, now, update)
}

// Machines reads what Prometheus knows of the nodes at a time. A file knows nothing.
func (s *Flags) Machines(ctx context.Context, at time.Time) (map[string]*backfill.Machine, error) {
	if s.prometheus.url == "" {
		return map[string]*backfill.Machine{}, nil
	}
	opts, err := s.prometheus.options(time.Now())
	if err != nil {
		return nil, err
	}
	return backfill.Machines(ctx, opts, at)
}

// Zone gives the zone of --time-zone, or nil if that is not set.
func (s *Flags) Zone() (zone *time.Location, err error) {
	if name := s.file.opts.TimeZone; name != "" {
		zone, err = time.LoadLocation(name)
		if err != nil {
			return nil, fmt.Errorf("--time-zone %q is not an IANA name such as Europe/Berlin", name)
		}
	}
	return zone, nil
}

// TitleOf names the history in a report. It leaves out the URL, which may hold a password.
func TitleOf(args []string) string {
	if len(args) > 0 {
		return filepath.Base(args[0])
	}
	return "history from Prometheus"
}

// Without copies a list of flags, leaving some out.
func Without(names []string, some ...string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(some, name) })
}

// PrometheusURL is the value of --prometheus.
func (s *Flags) PrometheusURL() string { return s.prometheus.url }

// FileFlags names the flags that have no meaning without a file.
func (s *Flags) FileFlags() []string { return slices.Clip(s.file.names) }

// PreferCoarse has Prometheus read coarsely, unless --step is given. Call it after AddFlags.
func (s *Flags) PreferCoarse(cmd *cobra.Command) {
	s.prometheus.coarse = true
	s.prometheus.step = 0
	step := cmd.Flags().Lookup("step")
	step.DefValue = "0s"
	step.Usage = "with --prometheus: read a sample this often, from 5s to 5m, as import does; that is more exact and much slower (default the peaks of each 5m)"
}
