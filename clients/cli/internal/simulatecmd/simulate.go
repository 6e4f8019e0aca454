// Package simulatecmd is "headroom simulate".
package simulatecmd

import (
	"errors"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"headroom.dev/headroom/clients/cli/internal/connect"
	"headroom.dev/headroom/clients/cli/internal/display"
	"headroom.dev/headroom/clients/cli/internal/simulate"
	"headroom.dev/headroom/clients/cli/internal/sourceflags"
	"headroom.dev/headroom/internal/flagtype"
	"headroom.dev/headroom/internal/gctune"
)

// A simulation is one run of the simulate command.
type simulation struct {
	input    sourceflags.Flags
	cluster  connect.Cluster
	output   display.Format
	opts     simulate.Options
	htmlFile string
}

// New returns the command.
func New() *cobra.Command {
	s := simulation{opts: simulate.DefaultOptions()}
	cmd := &cobra.Command{
		Use:   "simulate {PATH | --prometheus URL} --node-size SIZE",
		Short: "Show how many nodes your pods would need if placed by forecast, compared with other rules",
		Long: `Show how many nodes your pods would need if placed by forecast, compared with other rules.

It learns from the start of the history, places all pods on empty nodes in random orders, and replays
what they used next. PATH is anything that "headroom import" reads. Nothing is stored or changed.`,
		Example: `  headroom simulate traces/last-month --node-size cpu=64,memory=256Gi --history 7d
  headroom simulate --prometheus http://localhost:9090 --node-size cpu=16,memory=64Gi --report placement.html`,
		Args: sourceflags.CheckPaths,
		RunE: s.run,
	}
	f := cmd.Flags()
	f.SortFlags = false
	f.Var((*flagtype.Amounts)(&s.opts.Size), "node-size", "the size of each node, such as cpu=64,memory=256Gi,disk=1Ti; a resource that it lacks is ignored")
	f.Var((*flagtype.Duration)(&s.opts.History), "history", "the length of the history to learn from")
	f.Var((*flagtype.Duration)(&s.opts.Replay), "replay", "the length of the history after that, which is replayed")
	f.IntVar(&s.opts.Nodes, "nodes", 0, "the `number` of nodes on which to compare the strategies' spread and overload (default the fewest that the extender needs)")
	f.IntVar(&s.opts.Orders, "orders", s.opts.Orders, "the `number` of random orders in which to place the pods")
	f.Uint64Var(&s.opts.Seed, "seed", s.opts.Seed, "the `seed` of the random orders")
	f.IntVar(&s.opts.MaxPods, "max-pods", s.opts.MaxPods, "the largest `number` of pods to place; of more, a random sample is placed")
	f.Var((*flagtype.Shares)(&s.opts.Threshold), "threshold", "the share of a node's capacity that its bound may reach, as set for the extender")
	f.Var((*flagtype.Ratios)(&s.opts.MaxRatio), "max-ratio", flagtype.MaxRatioOfWebhook)
	f.StringVar(&s.htmlFile, "report", "", "write a page with charts to this HTML `file`")
	s.output.AddFlags(cmd)
	s.input.AddFlags(cmd)
	s.cluster.AddFlags(cmd)
	f.Lookup("kubeconfig").Usage = "fit requests under the HPAs, LimitRanges and JVM heaps of the cluster in this kubeconfig `file` (default none)"
	f.Lookup("time-zone").Usage = "the `zone` that daily cycles follow, and that of a file's times without an offset (default UTC)"
	return cmd
}

func (s *simulation) run(cmd *cobra.Command, args []string) (err error) {
	if (len(args) > 0) == (s.input.PrometheusURL() != "") {
		return errors.New(`give either a PATH or --prometheus URL; see "headroom simulate --help"`)
	}
	s.opts.Zone, err = s.input.Zone()
	if err := errors.Join(err, s.opts.Validate(), display.CheckFile("--report", s.htmlFile, append(args, "")[0])); err != nil {
		return err
	}
	defer gctune.SetHeapGrowth(25)()
	progress := display.NewProgress(cmd.ErrOrStderr())
	in, err := s.read(cmd, args, progress)
	if err != nil {
		return err
	}
	update, finish := progress.Start("Placing")
	s.opts.Progress = update
	result, err := simulate.Run(cmd.Context(), in, s.opts)
	finish()
	if err != nil {
		return err
	}
	if s.output == display.JSON {
		err = display.PrintJSON(cmd.OutOrStdout(), result)
	} else {
		err = result.Text(cmd.OutOrStdout())
	}
	return errors.Join(err, display.WriteFile("--report", s.htmlFile, func(w io.Writer) error { return result.HTML(w, sourceflags.TitleOf(args)) }))
}

func (s *simulation) read(cmd *cobra.Command, args []string, progress *display.Progress) (*simulate.Input, error) {
	if s.cluster.Given() {
		var err error
		s.opts.Cluster, err = s.cluster.ReadFitting(cmd.Context(), "", connect.DefaultNamespace())
		if err != nil {
			return nil, err
		}
	} else {
		s.opts.Cluster.Notes = []string{"Fitted requests as if there were no HPAs, LimitRanges or JVMs; --kubeconfig counts them."}
	}
	recording, err := s.input.Record(cmd, args, time.Now(), progress)
	if err != nil {
		return nil, err
	}
	in, err := simulate.FromHistory(cmd.Context(), recording, s.opts)
	if err == nil {
		in.Notes = slices.Concat(in.Notes, recording.Notes(), s.opts.Cluster.Notes)
	}
	return in, err
}
