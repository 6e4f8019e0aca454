// Package fleetcmd is "headroom fleet".
package fleetcmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"k8s.io/utils/clock"

	"headroom.dev/headroom/clients/cli/internal/connect"
	"headroom.dev/headroom/clients/cli/internal/display"
	"headroom.dev/headroom/clients/cli/internal/fleet"
	"headroom.dev/headroom/clients/sdk"
	"headroom.dev/headroom/internal/flagtype"
	"headroom.dev/headroom/predictor/repack"
	"headroom.dev/headroom/predictor/units"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
)

// A fleetView is one run of "fleet".
type fleetView struct {
	conn             connect.Connection
	output           display.Format
	karmada, publish bool
	every            time.Duration
	opts             fleet.Options
}

// New returns the command.
func New() *cobra.Command {
	v := &fleetView{opts: fleet.Options{Plan: repack.DefaultOptions(), Timeout: 2 * time.Minute, Clock: clock.RealClock{}}}
	cmd := &cobra.Command{
		Use:   "fleet [CLUSTER...]",
		Short: "Compare clusters: idle, lent and used capacity, savings, and the nodes that a repack would free",
		Long: "Compare clusters: idle, lent and used capacity, savings, and the nodes that a repack would free. It changes nothing.\n" +
			"The clusters are the kubeconfig's contexts, or Karmada's members. In a CLUSTER, * stands for any text.",
		Example: "  headroom fleet 'prod-*'\n  headroom fleet --karmada --context karmada-apiserver\n  headroom fleet --publish --every 10m",
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := v.check(); err != nil {
				return err
			}
			if v.every == 0 {
				return v.run(cmd, args)
			}
			return v.repeat(cmd, args)
		},
	}
	f := cmd.Flags()
	f.BoolVar(&v.karmada, "karmada", false, "treat the context as a Karmada control plane, and read its member clusters")
	f.IntVar(&v.opts.Parallel, "parallel", 4, "the `number` of clusters to hold in memory at a time")
	f.Var((*flagtype.Duration)(&v.opts.Timeout), "timeout", "how long it may take to read one cluster and plan its repack")
	f.BoolVar(&v.publish, "publish", false, "also show the report on the server's dashboard")
	f.Var((*flagtype.Duration)(&v.every), "every", "with --publish, repeat at this interval, and print no table")
	flagtype.AddPlanning(f, &v.opts.Plan)
	v.conn.AddFlags(cmd)
	v.output.AddFlags(cmd)
	return cmd
}

func (v *fleetView) check() error {
	v.opts.Namespace = v.conn.Namespace
	switch {
	case v.opts.Parallel < 1 || v.opts.Timeout == 0:
		return errors.New("--parallel and --timeout must be above zero")
	case v.every > 0 && !v.publish:
		return errors.New("--every needs --publish")
	case v.conn.Cluster.Context != "" && !v.karmada && !v.publish:
		return errors.New("--context names Karmada, with --karmada; to choose contexts, give them as arguments")
	}
	return v.opts.Plan.Validate()
}

func (v *fleetView) survey(ctx context.Context, patterns []string) (_ *headroomv1.Fleet, err error) {
	var clusters []fleet.Cluster
	if v.karmada {
		clusters, err = fleet.Members(ctx, v.conn.Cluster.Kubeconfig, v.conn.Cluster.Context)
	} else {
		clusters, err = fleet.Contexts(v.conn.Cluster.Kubeconfig)
	}
	if err == nil {
		clusters, err = fleet.Named(clusters, patterns)
	}
	if err != nil {
		return nil, err
	}
	return fleet.Survey(ctx, clusters, v.opts)
}

func (v *fleetView) run(cmd *cobra.Command, patterns []string) error {
	report, err := v.survey(cmd.Context(), patterns)
	switch {
	case err != nil || v.every > 0:
	case v.output == display.JSON:
		err = display.PrintJSON(cmd.OutOrStdout(), display.Message{Message: report})
	default:
		err = printFleet(cmd.OutOrStdout(), report, v.opts.Plan)
	}
	if err != nil || !v.publish {
		return err
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), 2*connect.ClusterTimeout)
	defer cancel()
	return v.conn.Run(ctx, func(ctx context.Context, client *sdk.Client) error { return client.ReportFleet(ctx, report) })
}

// repeat runs until it is interrupted. After a failure, it tries again within a minute.
func (v *fleetView) repeat(cmd *cobra.Command, patterns []string) error {
	for {
		rest := v.every
		if err := v.run(cmd, patterns); err != nil && cmd.Context().Err() == nil {
			cmd.PrintErrln("headroom:", err)
			rest = min(rest, time.Minute)
		}
		select {
		case <-cmd.Context().Done():
			return nil
		case <-time.After(rest):
		}
	}
}

func printFleet(w io.Writer, report *headroomv1.Fleet, planned repack.Options) error {
	priced := !planned.Prices.Empty()
	rows := [][]string{{"CLUSTER", "NODES", "FREEABLE", "CORES FREED", "IDLE", "LENT", "BATCH USES", "CORE-HOURS IN 30D", "SAVED IN 30D", "EARNED"}}
	if priced {
		rows[0][3] = strings.ToUpper(strings.TrimSpace(display.Plain(planned.Prices.Currency) + " saved per " + string(planned.Prices.Period)))
	}
	var notes []string
	for _, c := range report.GetClusters() {
		name := display.Plain(c.GetName())
		if c.GetUnreachable() != "" {
			rows = append(rows, []string{name, "unreachable", "-", "-", "-", "-", "-", "-", "-", "-"})
			notes = append(notes, name+": "+c.GetUnreachable())
			continue
		}
		rows = append(rows, slices.Concat([]string{name}, gainCells(c.GetGain(), priced), summaryCells(c.GetSummary())))
		for _, note := range c.GetNotes() {
			notes = append(notes, name+": "+note)
		}
	}
	err := display.PrintTable(w, rows)
	if len(notes) > 0 {
		fmt.Fprintln(w)
	}
	for _, note := range notes {
		fmt.Fprintln(w, display.Plain(note))
	}
	return err
}

func gainCells(g *headroomv1.FleetGain, priced bool) []string {
	if g == nil {
		return []string{"-", "-", "-"}
	}
	freed := g.GetFreeableCores()
	if priced {
		freed = g.GetSaving()
	}
	return []string{fmt.Sprint(g.GetNodes()), fmt.Sprint(g.GetFreeableNodes()), humanize.FtoaWithDigits(freed, 2)}
}

func summaryCells(s *headroomv1.ClusterSummary) []string {
	if s == nil {
		return []string{"-", "-", "-", "-", "-", "-"}
	}
	both := func(r *headroomv1.Resources) string {
		return display.Amount(r, units.CPU) + " / " + display.Amount(r, units.Memory)
	}
	earned := "-"
	if row := s.GetSavings(); row != nil && row.Earned != nil {
		earned = display.Money(row.GetEarned(), s.GetCurrency())
	}
	saved := "-"
	if money := s.GetSavings().GetMoney(); money != nil {
		saved = display.Money(money.GetSaved(), s.GetCurrency())
	} else if nodes := s.GetSavings().GetNodeHours(); nodes != nil {
		saved = display.Tenths(nodes.GetSaved()) + " node-hours"
	}
	return []string{both(s.GetIdle()), both(s.GetLent()), both(s.GetBatchUsed()), display.Tenths(s.GetSavings().GetUsedCoreHours()), saved, earned}
}
