package querycmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/durationpb"

	"headroom.dev/headroom/clients/cli/internal/cmdline"
	"headroom.dev/headroom/clients/cli/internal/connect"
	"headroom.dev/headroom/clients/cli/internal/display"
	"headroom.dev/headroom/clients/sdk"
	"headroom.dev/headroom/internal/flagtype"
	"headroom.dev/headroom/internal/wire"
	"headroom.dev/headroom/predictor/units"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
)

const (
	defaultHorizon = flagtype.Duration(24 * time.Hour)
	defaultStep    = flagtype.Duration(time.Hour)
)

type forecastOptions struct {
	conn           connect.Connection
	output         display.Format
	choice         nodeChoice
	workload       subject
	horizon, step  flagtype.Duration
	risk           flagtype.Share
	resource, zone string
}

// A subject is a node or a workload.
type subject struct {
	Node      string `json:"node,omitempty"`
	Namespace string `json:"namespace,omitempty"`
	Workload  string `json:"workload,omitempty"`
	Container string `json:"container,omitempty"`
}

func (s subject) String() string {
	if s.Container != "" {
		return s.Workload + " (" + s.Container + ")"
	}
	return s.Node + s.Workload
}

// An outlook is the forecast and the peak hours of one subject.
type outlook struct {
	subject
	forecast *headroomv1.GetForecastResponse
	peaks    *headroomv1.GetPeakHoursResponse
}

// Forecast returns the command "headroom forecast".
func Forecast() *cobra.Command {
	o := forecastOptions{horizon: defaultHorizon, step: defaultStep}
	cmd := &cobra.Command{
		Use:   "forecast [NODE...]",
		Short: "Show forecasts and peak hours, with a chart for one node or workload",
		Example: "  headroom forecast\n  headroom forecast node-1 --horizon 7d\n" +
			"  headroom forecast --workload deployment/web -n shop --resource memory",
		RunE: func(cmd *cobra.Command, args []string) error {
			o.choice.named = append(o.choice.named, args...)
			return o.conn.Run(cmd.Context(), func(ctx context.Context, client *sdk.Client) error { return o.run(ctx, cmd, client) })
		},
	}
	o.conn.AddFlags(cmd)
	o.output.AddFlags(cmd)
	o.choice.addFlags(cmd, &o.conn)
	f := cmd.Flags()
	f.StringVarP(&o.workload.Workload, "workload", "w", "", "forecast one replica of this `workload`, such as deployment/web")
	f.StringVarP(&o.workload.Namespace, "namespace", "n", "", "the workload's `namespace`")
	f.StringVarP(&o.workload.Container, "container", "c", "", "one `container` of the workload")
	f.Var(&o.horizon, "horizon", "how far to look ahead, up to 7d")
	f.Var(&o.step, "step", "the length of each point, a multiple of 5m")
	f.Var(&o.risk, "risk", riskUsage)
	f.StringVar(&o.resource, "resource", "", "show only cpu, memory or disk in tables and charts")
	f.StringVar(&o.zone, "time-zone", "", "the IANA `zone` of peak hours and charts (default the server's)")
	cmdline.Complete(cmd, "workload", o.conn.CompleteWorkloads)
	cmdline.Complete(cmd, "resource", cobra.FixedCompletions([]string{"cpu", "memory", "disk"}, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

func (o *forecastOptions) subjects(ctx context.Context, client *sdk.Client) ([]subject, error) {
	if o.workload != (subject{}) {
		if o.workload.Workload == "" || len(o.choice.named) > 0 || o.choice.selector != "" {
			return nil, errors.New("choose either nodes, or a --workload with its optional --namespace and --container")
		}
		return []subject{o.workload}, nil
	}
	nodes, err := o.choice.nodes(ctx, client)
	subjects := make([]subject, len(nodes))
	for i, n := range nodes {
		subjects[i].Node = n.GetName()
	}
	return subjects, err
}

func (o *forecastOptions) run(ctx context.Context, cmd *cobra.Command, client *sdk.Client) error {
	if _, err := flagtype.ParseResource(o.resource); err != nil && o.resource != "" {
		return fmt.Errorf("--resource: %w", err)
	}
	subjects, err := o.subjects(ctx, client)
	if err != nil {
		return err
	}
	outlooks := make([]outlook, len(subjects))
	for i, s := range subjects {
		outlooks[i], err = o.fetch(ctx, client, s)
		if err != nil {
			return err
		}
	}
	w := cmd.OutOrStdout()
	switch {
	case o.output == display.JSON:
		return printOutlooksJSON(w, outlooks)
	case len(outlooks) == 0:
		return o.choice.explainNone(cmd)
	case len(outlooks) == 1:
		if err := o.printCharts(ctx, w, client, outlooks[0]); err != nil {
			return err
		}
	}
	return o.printSummary(cmd.OutOrStdout(), outlooks)
}

func (o *forecastOptions) fetch(ctx context.Context, client *sdk.Client, s subject) (out outlook, err error) {
	out.subject = s
	out.forecast, err = client.GetForecast(ctx, &headroomv1.GetForecastRequest{
		Node: s.Node, Namespace: s.Namespace, Workload: s.Workload, Container: s.Container,
		Horizon: durationpb.New(time.Duration(o.horizon)), Step: durationpb.New(time.Duration(o.step)), Risk: float64(o.risk),
	})
	if err != nil {
		return out, err
	}
	out.peaks, err = client.GetPeakHours(ctx, &headroomv1.GetPeakHoursRequest{
		Node: s.Node, Namespace: s.Namespace, Workload: s.Workload, Container: s.Container, TimeZone: o.zone,
	})
	return out, err
}

func printOutlooksJSON(w io.Writer, outlooks []outlook) error {
	type entry struct {
		subject
		Forecast  display.Message `json:"forecast"`
		PeakHours display.Message `json:"peakHours"`
	}
	entries := make([]entry, len(outlooks))
	for i, out := range outlooks {
		entries[i] = entry{out.subject, display.Message{Message: out.forecast}, display.Message{Message: out.peaks}}
	}
	return display.PrintJSON(w, map[string]any{"forecasts": entries})
}

func (o *forecastOptions) resources(out outlook) []units.Resource {
	if r, err := flagtype.ParseResource(o.resource); err == nil {
		return []units.Resource{r}
	}
	return display.ResourcesIn(out.forecast.GetBound())
}

func (o *forecastOptions) printSummary(w io.Writer, outlooks []outlook) error {
	header := []string{
		"NODE", "RESOURCE", "PEAK HOURS (" + outlooks[0].peaks.GetTimeZone() + ")", "TYPICAL PEAK",
		"BOUND (" + display.ExactDuration(time.Duration(o.horizon)) + ")", "RISK", "BASED ON",
	}
	if outlooks[0].Node == "" {
		header[0] = "WORKLOAD"
	}
	rows := [][]string{header}
	var notes display.Footnotes
	for _, out := range outlooks {
		for _, r := range o.resources(out) {
			e := display.ForResource(out.forecast.GetEvidence(), r)
			peaks := display.ForResource(out.peaks.GetPeaks(), r)
			typical := "-"
			if hour := int(peaks.GetBusiestHour()); hour < len(out.peaks.GetTypicalPeaks()) {
				typical = display.Amount(out.peaks.GetTypicalPeaks()[hour], r)
			}
			rows = append(rows, []string{out.String(), r.String(), hourRanges(out.peaks, r), typical, display.Amount(out.forecast.GetBound(), r), display.Risk(e), display.Basis(e)})
			notes.Add(out.String(), r, e)
		}
	}
	if err := display.PrintTable(w, rows); err != nil {
		return err
	}
	_, err := fmt.Fprint(w, &notes)
	return err
}

// hourRanges writes hours as "09:00-12:00, 22:00-02:00".
func hourRanges(day *headroomv1.GetPeakHoursResponse, r units.Resource) string {
	peaks := display.ForResource(day.GetPeaks(), r)
	if peaks == nil {
		return "no typical day yet"
	}
	hours := peaks.GetHours()
	var ranges []string
	for _, start := range hours {
		if slices.Contains(hours, (start+23)%24) {
			continue
		}
		end := start
		for slices.Contains(hours, end%24) {
			end++
		}
		ranges = append(ranges, fmt.Sprintf("%02d:00-%02d:00", start, (end-1)%24+1))
	}
	if slices.ContainsFunc(day.GetTypicalPeaks(), func(m *headroomv1.Resources) bool { return wire.Value(m, r) == nil }) {
		// The real peak may be in an hour that was never measured.
		return cmp.Or(strings.Join(ranges, ", "), "none") + " (so far)"
	}
	return cmp.Or(strings.Join(ranges, ", "), "none (flat)")
}
