// Package assesscmd is "headroom assess".
package assesscmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"headroom.dev/headroom/clients/cli/internal/assess"
	"headroom.dev/headroom/clients/cli/internal/assess/report"
	"headroom.dev/headroom/clients/cli/internal/clusterfile"
	"headroom.dev/headroom/clients/cli/internal/connect"
	"headroom.dev/headroom/clients/cli/internal/display"
	"headroom.dev/headroom/clients/cli/internal/sourceflags"
	"headroom.dev/headroom/internal/flagtype"
)

// An assessor is one run of the command.
type assessor struct {
	input     sourceflags.Flags
	cluster   connect.Cluster
	dumps     []string
	output    display.FormatWithCSV
	htmlFile  string
	publisher publisher
	opts      assess.Options
	// whyNoObjects is the reason that the default cluster was not read.
	whyNoObjects error
}

// repackFlags are those that "headroom repack" must be given too, to end as the assessment does.
var repackFlags = []string{"threshold", "move-single-replicas", "delete-emptydir-data"}

// New returns the command.
func New() *cobra.Command {
	a := assessor{opts: assess.DefaultOptions()}
	cmd := &cobra.Command{
		Use:   "assess {PATH | --prometheus URL}",
		Short: "Show what a cluster costs, what it could cost, and the steps that get there",
		Long: `Show what a cluster costs, what it could cost, and the steps that get there.

It needs no server, and changes nothing in the cluster. PATH is anything that "headroom import" reads.
It also reads the cluster of your kubeconfig, or a dump that this writes:
  ` + assess.DumpCommand + `
Without prices from the flags, the chart or OpenCost, it answers in nodes and cores.`,
		Example: `  headroom assess --prometheus http://localhost:9090 --report savings.html
  headroom assess usage.csv --dump cluster.json --price cpu=0.03,memory=0.004 --currency USD
  headroom assess --prometheus http://localhost:9090 --price-file prices.yaml --team-label team --patches overlays/headroom
  headroom assess --prometheus http://localhost:9090 --publish --in-cluster`,
		Args: sourceflags.CheckPaths,
		RunE: a.run,
	}
	f := cmd.Flags()
	f.SortFlags = false
	f.StringVar(&a.htmlFile, "report", "", "write a page with charts to this HTML `file`")
	f.StringVar(&a.opts.PatchFolder, "patches", "", "write a Kustomize patch for each workload into this `folder`; it needs the cluster")
	a.output.AddFlags(cmd)
	a.publisher.addFlags(cmd)
	flagtype.AddPrices(f, &a.opts.Plan.Prices)
	f.StringVar(&a.opts.TeamLabel, "team-label", "", "the `label` of workloads, pods or namespaces that names their team; it needs the cluster (default the namespace)")
	a.cluster.AddFlags(cmd)
	f.StringArrayVar(&a.dumps, "dump", nil, "read this `path` in place of the cluster: JSON or YAML, a folder or an archive (repeatable)")
	f.Var((*flagtype.Shares)(&a.opts.Threshold), "threshold", "the share of a node's capacity that its bound may reach after the repack")
	flagtype.AddLeaveToMove(f, &a.opts.Plan)
	f.Var((*flagtype.Ratios)(&a.opts.MaxRatio), "max-ratio", flagtype.MaxRatioOfWebhook)
	a.input.AddFlags(cmd)
	a.input.PreferCoarse(cmd)
	f.Lookup("time-zone").Usage = "the `zone` that daily cycles follow, and that of a file's times without an offset (default UTC)"
	return cmd
}

func (a *assessor) run(cmd *cobra.Command, args []string) error {
	ctx := cmd.Context()
	a.opts.Now = time.Now()
	a.opts.FromFile = len(args) > 0
	a.opts.ObjectsNamed = a.cluster.Given() || len(a.dumps) > 0
	if err := a.check(cmd, args); err != nil {
		return err
	}
	// The cluster comes first, so that a mistake there is found before the slow part.
	if err := a.readObjects(ctx, cmd.InOrStdin()); err != nil {
		return err
	}
	progress := display.NewProgress(cmd.ErrOrStderr())
	recording, err := a.input.Record(cmd, args, a.opts.Now, progress)
	if err != nil {
		return err
	}
	_, end := recording.Span()
	a.opts.Machines, err = a.input.Machines(ctx, end)
	if err != nil {
		return err
	}
	a.opts.Stage = progress.Start
	result, err := assess.Run(ctx, recording, a.opts)
	if errors.Is(err, assess.ErrOtherCluster) {
		if err := a.doWithoutObjects(err); err != nil {
			return err
		}
		result, err = assess.Run(ctx, recording, a.opts)
	}
	if err != nil {
		return err
	}
	if a.whyNoObjects != nil {
		result.Notes = append(result.Notes, fmt.Sprintf("The cluster's objects were not read: %v.", a.whyNoObjects))
	}
	writePage := func(w io.Writer) error { return report.HTML(w, nameOf(args), result) }
	return errors.Join(a.print(cmd.OutOrStdout(), result), display.WriteFile("--report", a.htmlFile, writePage), a.publisher.publish(ctx, a.cluster, result))
}

func nameOf(args []string) string {
	if len(args) == 0 {
		return "the cluster"
	}
	return sourceflags.TitleOf(args)
}

func (a *assessor) check(cmd *cobra.Command, args []string) (err error) {
	if (len(args) > 0) == (a.input.PrometheusURL() != "") {
		return errors.New(`give either a PATH or --prometheus URL; see "headroom assess --help"`)
	}
	a.opts.Zone, err = a.input.Zone()
	errs := []error{err, a.opts.Plan.Validate(), a.publisher.check(cmd)}
	if len(a.dumps) > 0 && a.cluster.Given() {
		errs = append(errs, errors.New("give either --dump, or --kubeconfig and --context"))
	}
	if label := a.opts.TeamLabel; label != "" && validation.IsQualifiedName(label) != nil {
		errs = append(errs, fmt.Errorf("--team-label %q is not the key of a label", label))
	}
	for _, input := range append(slices.Concat(args, a.dumps), "") {
		if err := display.CheckFile("--report", a.htmlFile, input); err != nil {
			errs = append(errs, err)
			break
		}
	}
	for _, name := range repackFlags {
		if flag := cmd.Flags().Lookup(name); flag.Changed {
			a.opts.RepackFlags = append(a.opts.RepackFlags, "--"+name+"="+flag.Value.String())
		}
	}
	return errors.Join(errs...)
}

func (a *assessor) readObjects(ctx context.Context, stdin io.Reader) (err error) {
	own := connect.DefaultNamespace()
	if len(a.dumps) > 0 {
		a.opts.Objects, err = assess.ReadDump(ctx, clusterfile.Reader{Stdin: stdin}, a.dumps, own)
		if err == nil && a.opts.PatchFolder != "" {
			err = a.opts.Objects.CheckPatchable()
		}
		if err != nil {
			return fmt.Errorf("--dump: %w", err)
		}
		return nil
	}
	reader, _, err := a.cluster.Client()
	if err == nil {
		a.opts.Objects, err = assess.ReadObjects(ctx, reader, own)
	}
	if err != nil && ctx.Err() == nil {
		return a.doWithoutObjects(err)
	}
	return err
}

// doWithoutObjects fails if the user has named a cluster, or asked for something that needs one.
func (a *assessor) doWithoutObjects(reason error) error {
	switch {
	case a.opts.ObjectsNamed:
		return fmt.Errorf("the cluster: %w", reason)
	case a.opts.PatchFolder != "":
		return fmt.Errorf("--patches needs the cluster's templates, HPAs, LimitRanges and quotas: %w", reason)
	case a.opts.TeamLabel != "":
		return fmt.Errorf("--team-label needs the cluster's labels: %w", reason)
	}
	a.opts.Objects = nil
	a.whyNoObjects = reason
	return nil
}

func (a *assessor) print(out io.Writer, result *assess.Result) error {
	switch a.output.Format {
	case display.JSON:
		return display.PrintJSON(out, result)
	case display.CSV:
		return report.CSV(out, result)
	}
	return report.Text(out, result)
}
