// Package backtestcmd is "headroom backtest".
package backtestcmd

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"headroom.dev/headroom/clients/cli/internal/backtest"
	"headroom.dev/headroom/clients/cli/internal/backtest/report"
	"headroom.dev/headroom/clients/cli/internal/cmdline"
	"headroom.dev/headroom/clients/cli/internal/connect"
	"headroom.dev/headroom/clients/cli/internal/display"
	"headroom.dev/headroom/clients/cli/internal/sourceflags"
	"headroom.dev/headroom/internal/flagtype"
	"headroom.dev/headroom/internal/gctune"
	"headroom.dev/headroom/predictor/series"
)

// A backtester is one run of the backtest command.
type backtester struct {
	conn                    connect.Connection
	input                   sourceflags.Flags
	output                  display.Format
	opts                    backtest.Options
	exclude                 []string
	forecastsFile, htmlFile string

	progress *display.Progress
	// title names the history in the report, and notes say how it was read.
	title string
	notes []string
}

// New returns the command.
func New() *cobra.Command {
	b := backtester{opts: backtest.DefaultOptions()}
	cmd := &cobra.Command{
		Use:   "backtest {PATH | --prometheus URL | --server ADDRESS}",
		Short: "Check the forecasts and recommended requests on your own history, compared with other systems' rules",
		Long: `Check the forecasts and recommended requests on your own history, compared with other systems' rules.

At each hour, every node gets a bound from the samples before it, which is then compared with the
real peak. Once a day, every container gets requests, which are compared with the next day.
PATH is anything that "headroom import" reads. Nothing is stored or changed.`,
		Example: `  headroom backtest --prometheus http://localhost:9090 --since 14d --report backtest.html
  headroom backtest traces/last-month --horizon 6h --risk 1% --forecasts bounds.csv`,
		Args: sourceflags.CheckPaths,
		RunE: b.run,
	}
	f := cmd.Flags()
	f.SortFlags = false
	f.Var((*flagtype.Duration)(&b.opts.Horizon), "horizon", "the length of each window, a multiple of 5m up to 7d")
	f.Var((*flagtype.Shares)(&b.opts.Risk), "risk", "the probability that a peak exceeds its bound, for all resources or for each")
	f.Var((*flagtype.Shares)(&b.opts.Target), "target-utilisation", "the share of capacity that protected and batch usage may fill")
	f.Var((*flagtype.Duration)(&b.opts.WarmUp), "warm-up", "the length of the history before the first forecast, at least 1h")
	f.Var((*flagtype.Duration)(&b.opts.StaleAfter), "stale-after", "skip a window if the node's last sample before it is older than this")
	f.StringArrayVar(&b.exclude, "exclude", nil, "do not learn from this period, given as `START/END` (repeatable)")
	f.BoolVar(&b.opts.Calibrate, "calibration", false, "also show the miss rates at 15m, 1h, 6h and 24h, as the report does")
	f.StringVar(&b.htmlFile, "report", "", "write a page with charts to this HTML `file`")
	f.StringVar(&b.forecastsFile, "forecasts", "", "write every bound to this CSV `file`")
	b.output.AddFlags(cmd)
	f.StringSliceVar(&b.conn.Servers, "server", nil, "read the history of the server at this gRPC `address`")
	f.BoolVar(&b.conn.InCluster, "in-cluster", false, "read the history of the server that is installed in the cluster, through the Kubernetes API")
	flagtype.AddCredentials(f, (*flagtype.Credentials)(&b.conn.Credentials))
	b.conn.AddTunnelFlags(cmd)
	b.input.AddFlags(cmd)
	f.Lookup("time-zone").Usage = "the `zone` that daily cycles follow, and that of a file's times without an offset (default UTC, or the server's)"
	for _, name := range []string{"since", "until"} {
		f.Lookup(name).Usage = strings.Replace(f.Lookup(name).Usage, "--prometheus", "--prometheus or --server", 1)
	}
	since := f.Lookup("since")
	since.Usage += " (default 14d, or all that a server has)"
	since.DefValue = ""
	return cmd
}

func (b *backtester) run(cmd *cobra.Command, args []string) error {
	now := time.Now()
	if err := b.check(args, now); err != nil {
		return err
	}
	defer gctune.SetHeapGrowth(25)()
	b.progress = display.NewProgress(cmd.ErrOrStderr())
	history, err := b.read(cmd, args, now)
	if err != nil {
		return err
	}
	update, finish := b.progress.Start("Replaying")
	b.opts.Progress = update
	b.opts.Calibrate = b.opts.Calibrate || b.htmlFile != ""
	replay, err := backtest.Run(cmd.Context(), history, b.opts)
	finish()
	if err != nil {
		return err
	}
	summary := replay.Summary()
	for i, e := range b.opts.Exclusions[:len(b.exclude)] {
		if !e.End.After(summary.Start) || e.End.After(summary.End) {
			b.notes = append(b.notes, fmt.Sprintf("--exclude %s had no effect, since it does not end within the history.", b.exclude[i]))
		}
	}
	summary.Notes = append(summary.Notes, b.notes...)
	if len(summary.Resources) == 0 {
		return errors.New("no node has samples both just before and during a window after the warm-up, so there is nothing to score; " +
			"if samples are far apart, set --stale-after to their spacing")
	}
	if b.output == display.JSON {
		err = display.PrintJSON(cmd.OutOrStdout(), summary)
	} else {
		err = report.Text(cmd.OutOrStdout(), summary)
	}
	return errors.Join(err, display.WriteFile("--forecasts", b.forecastsFile, replay.WriteForecasts),
		display.WriteFile("--report", b.htmlFile, func(w io.Writer) error { return report.HTML(w, b.title, summary, replay) }))
}

// check finds what is wrong with the flags before the slow part starts.
func (b *backtester) check(args []string, now time.Time) error {
	errs := []error{b.opts.Validate()}
	if b.opts.StaleAfter <= 0 {
		errs = append(errs, errors.New("--stale-after must be above zero"))
	}
	zone, err := b.input.Zone()
	b.opts.Zone = zone
	errs = append(errs, err)
	for _, period := range b.exclude {
		from, to, cut := strings.Cut(period, "/")
		start, end, err := cmdline.ParsePeriod(from, to, now)
		if !cut {
			err = errors.New("give START/END, such as 2026-03-01T14:00:00Z/2026-03-01T16:00:00Z")
		}
		b.opts.Exclusions = append(b.opts.Exclusions, series.Exclusion{Start: start, End: end})
		if err != nil {
			errs = append(errs, fmt.Errorf("--exclude %s: %w", period, err))
		}
	}
	if b.htmlFile != "" && filepath.Clean(b.htmlFile) == filepath.Clean(b.forecastsFile) {
		errs = append(errs, errors.New("--report and --forecasts name the same file"))
	}
	input := append(args, "")[0]
	return errors.Join(append(errs, display.CheckFile("--forecasts", b.forecastsFile, input), display.CheckFile("--report", b.htmlFile, input))...)
}
