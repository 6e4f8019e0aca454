// Package recommendcmd is "headroom recommend".
package recommendcmd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/durationpb"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"headroom.dev/headroom/clients/cli/internal/connect"
	"headroom.dev/headroom/clients/cli/internal/display"
	"headroom.dev/headroom/clients/cli/internal/fitplan"
	"headroom.dev/headroom/clients/sdk"
	"headroom.dev/headroom/internal/flagtype"
	"headroom.dev/headroom/internal/labelselector"
	"headroom.dev/headroom/predictor/advice"
	"headroom.dev/headroom/predictor/fit"
	"headroom.dev/headroom/predictor/series"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
)

// A command is one run of it.
type command struct {
	conn                connect.Connection
	output              display.FormatWithCSV
	namespace, selector string
	top                 int
	patches             string
	risk                flagtype.Share
	horizon             flagtype.Duration
	maxRatio            [3]float64
}

// New returns the command.
func New() *cobra.Command {
	c := command{horizon: flagtype.Duration(advice.DefaultHorizon), maxRatio: fit.DefaultMaxRatio()}
	cmd := &cobra.Command{
		Use:   "recommend [WORKLOAD]",
		Short: "Recommend requests for each workload and container, and write them as patches",
		Long: `Recommend requests for each workload and container, for steady running and for start-up. The largest saving comes first.

CPU covers the 95th percentile of the busiest replica, and memory its highest peak, each with a margin.
A request is never lowered on less than 60 hours of history or 3 runs of a job, nor if usage was capped.
Each row also says what fitting would do. For that it reads the cluster, if there is one. It changes nothing there.`,
		Example: `  headroom recommend --top 10
  headroom recommend -n shop -l team=checkout --patches overlays/headroom
  headroom recommend deployment/web --horizon 7d --risk 5%`,
		Args: cobra.MaximumNArgs(1),
		RunE: c.run,
	}
	c.conn.AddFlags(cmd)
	c.output.AddFlags(cmd)
	cmd.ValidArgsFunction = c.conn.CompleteWorkloads
	f := cmd.Flags()
	f.StringVarP(&c.namespace, "namespace", "n", "", "only workloads in this `namespace`")
	f.StringVarP(&c.selector, "selector", "l", "", "only workloads whose own or whose pods' labels match this `selector`; it needs the cluster")
	f.IntVar(&c.top, "top", 0, "show and patch only this `number` of workloads, those that save most; totals still count all (default all)")
	f.StringVar(&c.patches, "patches", "", "write a Kustomize patch for each workload into this `folder`; it needs the cluster")
	f.Var(&c.horizon, "horizon", "how far ahead the request has to suffice, up to 7d")
	f.Var(&c.risk, "risk", "choose requests that an hour's peak exceeds with this probability, such as 0.05 or 5% (default each resource's own rule)")
	f.Var((*flagtype.Ratios)(&c.maxRatio), "max-ratio", flagtype.MaxRatioOfWebhook)
	return cmd
}

func (c *command) run(cmd *cobra.Command, args []string) error {
	selector, err := labelselector.Parse(c.selector)
	if err != nil {
		return fmt.Errorf("--selector: %w", err)
	}
	if c.top < 0 {
		return errors.New("--top must not be negative")
	}
	all, err := c.fetch(cmd.Context(), append(args, "")[0])
	if err != nil {
		return err
	}
	cluster, err := c.readCluster(cmd.Context(), all)
	if err != nil {
		return err
	}
	all = slices.DeleteFunc(all, func(m *headroomv1.Recommendation) bool { return !selector.Matches(cluster.Labels(workloadOf(m))) })
	now := time.Now()
	r := newReport(all, cluster, c.maxRatio, c.top, now)
	if len(all) == 0 && c.output.Format == display.Table {
		cmd.PrintErrln(c.nothingFound())
		return nil
	}
	err = r.print(cmd.OutOrStdout(), c.output.Format)
	for _, note := range cluster.Notes {
		cmd.PrintErrln(display.Plain(note))
	}
	if err != nil || c.patches == "" {
		return err
	}
	return writePatches(cmd.Context(), cmd.ErrOrStderr(), c.patches, cluster, r.shown, now)
}

func workloadOf(m *headroomv1.Recommendation) series.Workload {
	return series.Workload{Namespace: m.GetNamespace(), Name: m.GetWorkload()}
}

func (c *command) fetch(ctx context.Context, workload string) (all []*headroomv1.Recommendation, _ error) {
	err := c.conn.Run(ctx, func(ctx context.Context, client *sdk.Client) (err error) {
		all, err = connect.Collect(client.Recommendations(ctx, &headroomv1.ListRecommendationsRequest{
			Namespace: c.namespace, Workload: workload, Horizon: durationpb.New(time.Duration(c.horizon)), Risk: float64(c.risk),
		}))
		return err
	})
	if err == nil && len(all) == 0 && workload != "" {
		err = fmt.Errorf(`there is no workload %q, or it is batch or has ended; "headroom workloads" lists them`, workload)
	}
	return all, err
}

// readCluster does without a cluster that the user did not ask for, if that cannot be read or is not the server's.
func (c *command) readCluster(ctx context.Context, all []*headroomv1.Recommendation) (*fitplan.Cluster, error) {
	if len(all) == 0 {
		return &fitplan.Cluster{}, nil
	}
	cluster, err := c.conn.Cluster.ReadFitting(ctx, onlyNamespace(all), c.conn.Namespace)
	if err == nil && !slices.ContainsFunc(all, func(m *headroomv1.Recommendation) bool { return cluster.Has(workloadOf(m)) }) {
		err = errors.New("the cluster has none of these workloads; choose the right one with --kubeconfig or --context")
	}
	if apierrors.IsForbidden(err) && onlyNamespace(all) == "" {
		err = fmt.Errorf("%w; with -n, the right to view one namespace is enough", err)
	}
	switch {
	case err == nil:
		return cluster, nil
	case c.patches != "":
		return nil, fmt.Errorf("--patches needs the cluster's templates, HPAs, LimitRanges and quotas: %w", err)
	case c.selector != "":
		return nil, fmt.Errorf("--selector needs the cluster's labels: %w", err)
	case c.conn.Cluster.Given() && cluster == nil || ctx.Err() != nil:
		return nil, err
	}
	return &fitplan.Cluster{Notes: []string{fmt.Sprintf("Fitting was worked out as if there were no HPAs, LimitRanges or JVMs: %v.", err)}}, nil
}

// onlyNamespace is empty if the workloads are in several. A team may have the right to read only its own.
func onlyNamespace(all []*headroomv1.Recommendation) string {
	namespace := all[0].GetNamespace()
	if slices.ContainsFunc(all, func(m *headroomv1.Recommendation) bool { return m.GetNamespace() != namespace }) {
		return ""
	}
	return namespace
}

func (c *command) nothingFound() string {
	switch {
	case c.selector != "":
		return fmt.Sprintf("No protected workloads match %q.", c.selector)
	case c.namespace != "":
		return fmt.Sprintf("No protected workloads found in the namespace %q.", c.namespace)
	}
	return "No protected workloads found. They come from samples that name a pod."
}
