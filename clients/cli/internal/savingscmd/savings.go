// Package savingscmd is "headroom savings".
package savingscmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"headroom.dev/headroom/clients/cli/internal/cmdline"
	"headroom.dev/headroom/clients/cli/internal/connect"
	"headroom.dev/headroom/clients/cli/internal/display"
	"headroom.dev/headroom/clients/sdk"
	"headroom.dev/headroom/internal/flagtype"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
)

const day = 24 * time.Hour

var splits = []string{"month", "day", "group", "namespace"}

// New returns the command.
func New() *cobra.Command {
	var conn connect.Connection
	var period days
	var output display.FormatWithCSV
	req := &headroomv1.GetSavingsRequest{}
	cmd := &cobra.Command{
		Use:   "savings",
		Short: "Show what fitting and repacking saved, and what was lent",
		Long: "Show what the nodes cost, what they would have cost without Headroom, and what was lent.\n" +
			"The days are compared with a baseline, which is the first week of history unless an admin sets another. Growth in demand is kept apart.",
		Example: `  headroom savings --by month
  headroom savings --by namespace --since 7d
  headroom savings -n shop
  headroom savings --since 2026-01-01 --by month,namespace --output csv > savings.csv`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			req.FirstDay, req.LastDay, err = period.dates(time.Now())
			if err != nil {
				return err
			}
			return conn.Run(cmd.Context(), func(ctx context.Context, client *sdk.Client) error { return show(ctx, cmd, client, req, output.Format) })
		},
	}
	f := cmd.Flags()
	f.StringVar(&period.since, "since", "", "the first UTC `day`, as a date, or as so many days that end with today, such as 7d (default 30 days or, by month, 12 months)")
	f.StringVar(&period.until, "until", "", "the last UTC `day`, which is included (default today)")
	f.StringSliceVar(&req.By, "by", []string{"day"}, "the `keys` to split by: any of month, day, group and namespace")
	f.StringVarP(&req.Namespace, "namespace", "n", "", "only the share of this `namespace`")
	output.AddFlags(cmd)
	conn.AddFlags(cmd)
	cmdline.Complete(cmd, "by", cobra.FixedCompletions(splits, cobra.ShellCompDirectiveNoFileComp))
	cmd.AddCommand(setBaseline())
	return cmd
}

func setBaseline() *cobra.Command {
	var conn connect.Connection
	cmd := &cobra.Command{
		Use:   "set-baseline FIRST-DAY LAST-DAY",
		Short: "Compare the savings with other days",
		Long: "Record some UTC days as the baseline, and count the days from the first on again. Earlier days keep their baseline.\n" +
			"The days must have ended, and their history must still be kept. Whole weeks are best.",
		Example: "  headroom savings set-baseline 2026-03-02 2026-03-08",
		Args:    cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			return conn.Run(cmd.Context(), func(ctx context.Context, client *sdk.Client) error {
				resp, err := client.SetBaseline(ctx, &headroomv1.SetBaselineRequest{FirstDay: args[0], LastDay: args[1]})
				if err == nil {
					_, err = fmt.Fprintln(cmd.OutOrStdout(), baselineLine(resp.GetBaseline()))
				}
				return err
			})
		},
	}
	conn.AddFlags(cmd)
	return cmd
}

// days are the flags --since and --until.
type days struct{ since, until string }

// dates leaves one empty if its flag is.
func (d days) dates(now time.Time) (first, last string, _ error) {
	sinceFrom := now
	var length flagtype.Duration
	if length.Set(d.since) == nil && length > 0 && time.Duration(length)%day == 0 {
		// Today is one of the days.
		sinceFrom = now.Add(day)
	}
	first, sinceErr := utcDate("--since", d.since, sinceFrom)
	last, untilErr := utcDate("--until", d.until, now)
	return first, last, errors.Join(sinceErr, untilErr)
}

func utcDate(flag, text string, now time.Time) (string, error) {
	if text == "" {
		return "", nil
	}
	t, err := flagtype.ParseTime(flag, text, now, -1)
	return t.UTC().Format(time.DateOnly), err
}

func show(ctx context.Context, cmd *cobra.Command, client *sdk.Client, req *headroomv1.GetSavingsRequest, output display.Format) error {
	if output == display.CSV {
		file, err := client.ExportSavings(ctx, &headroomv1.ExportSavingsRequest{
			FirstDay: req.GetFirstDay(), LastDay: req.GetLastDay(), By: req.GetBy(), Namespace: req.GetNamespace(),
		})
		if err == nil {
			_, err = io.WriteString(cmd.OutOrStdout(), file.GetCsv())
		}
		return err
	}
	resp, err := client.GetSavings(ctx, req)
	if err != nil {
		return err
	}
	if output == display.JSON {
		return display.PrintJSON(cmd.OutOrStdout(), display.Message{Message: resp})
	}
	r := report{GetSavingsResponse: resp, asked: req}
	if len(resp.GetRows()) == 0 && resp.GetTotal().GetNodeHours() == nil {
		cmd.PrintErrln(r.nothingFound())
		return nil
	}
	err = r.print(cmd.OutOrStdout())
	for _, note := range resp.GetNotes() {
		cmd.PrintErrln(display.Plain(note))
	}
	return err
}
