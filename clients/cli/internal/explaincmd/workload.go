package explaincmd

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"headroom.dev/headroom/clients/cli/internal/cmdline"
	"headroom.dev/headroom/clients/cli/internal/connect"
	"headroom.dev/headroom/clients/cli/internal/display"
	"headroom.dev/headroom/clients/cli/internal/fitplan"
	"headroom.dev/headroom/clients/sdk"
	"headroom.dev/headroom/internal/flagtype"
	"headroom.dev/headroom/internal/wire"
	"headroom.dev/headroom/predictor/advice"
	"headroom.dev/headroom/predictor/fit"
	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
)

type workloadExplanation struct {
	conn     connect.Connection
	output   display.Format
	maxRatio [3]float64
	workload series.Workload

	summary string
	fitting *fittingExplanation
	resizes []*headroomv1.Decision
	notes   []string
}

func explainWorkloadCommand() *cobra.Command {
	e := workloadExplanation{maxRatio: fit.DefaultMaxRatio()}
	cmd := &cobra.Command{
		Use:     "workload NAME",
		Short:   "Show what fitting has changed in a workload's pods, why, and how to opt out",
		Example: "  headroom explain workload -n shop deployment/web",
		Args:    cmdline.Takes(1, "the name of one workload"),
		RunE: func(cmd *cobra.Command, args []string) error {
			e.workload.Name = args[0]
			err := e.conn.Run(cmd.Context(), e.gather)
			if err != nil {
				return err
			}
			for _, note := range e.notes {
				cmd.PrintErrln(display.Plain(note))
			}
			return e.print(cmd.OutOrStdout())
		},
	}
	e.conn.AddFlags(cmd)
	e.output.AddFlags(cmd)
	cmd.ValidArgsFunction = e.conn.CompleteWorkloads
	cmd.Flags().StringVarP(&e.workload.Namespace, "namespace", "n", "", "the workload's `namespace`, if several have one of that name")
	cmd.Flags().Var((*flagtype.Ratios)(&e.maxRatio), "max-ratio", flagtype.MaxRatioOfWebhook)
	return cmd
}

func (e *workloadExplanation) gather(ctx context.Context, server *sdk.Client) error {
	found, err := server.GetWorkload(ctx, &headroomv1.GetWorkloadRequest{Namespace: e.workload.Namespace, Workload: e.workload.Name})
	if err != nil {
		return err
	}
	e.workload = series.Workload{Namespace: found.GetWorkload().GetNamespace(), Name: found.GetWorkload().GetName()}
	e.resizes, _ = splitResizes(found.GetDecisions())
	e.resizes = e.resizes[:min(len(e.resizes), shownDecisions)]
	advised, err := adviceFor(ctx, server, e.workload)
	if err != nil {
		return err
	}
	cluster, err := e.conn.Cluster.ReadFitting(ctx, e.workload.Namespace, e.conn.Namespace)
	if err != nil {
		return fmt.Errorf("what was written, and who has opted in, come from the cluster: %w", err)
	}
	if !cluster.Has(e.workload) {
		return fmt.Errorf(`the cluster has no workload %s; "headroom recommend" shows the advice from its history`, e.workload)
	}
	e.notes = cluster.Notes
	e.summary = summarise(e.workload, cluster)
	e.fitting = explainFitting(e.workload.Namespace, cluster.Fit(e.workload, advised, e.maxRatio, time.Now()))
	return nil
}

// adviceFor is empty for a workload that gets none.
func adviceFor(ctx context.Context, server *sdk.Client, w series.Workload) (advice.Advice, error) {
	for m, err := range server.Recommendations(ctx, &headroomv1.ListRecommendationsRequest{Namespace: w.Namespace, Workload: w.Name}) {
		if err != nil || m.GetWorkload() == w.Name {
			return wire.Advice(m), err
		}
	}
	return advice.Advice{}, nil
}

func summarise(w series.Workload, cluster *fitplan.Cluster) string {
	pods := cluster.Pods(w)
	if len(pods) == 0 {
		return fmt.Sprintf("The workload %s has no pod now.", w)
	}
	changed := 0
	for _, pod := range pods {
		if pod.Lowered() || pod.Raised() {
			changed++
		}
	}
	return fmt.Sprintf("The workload %s has %s, %d with fitted requests. The table shows the newest, %s.",
		w, units.Counted(len(pods), "pod"), changed, pods[len(pods)-1].Name)
}

func (e *workloadExplanation) print(w io.Writer) error {
	if e.output == display.JSON {
		return display.PrintJSON(w, map[string]any{"summary": e.summary, "fitting": e.fitting, "decisions": messages(e.resizes)})
	}
	fmt.Fprintln(w, e.summary)
	return e.fitting.print(w, e.resizes)
}
