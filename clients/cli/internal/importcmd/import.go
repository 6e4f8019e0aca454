// Package importcmd is "headroom import".
package importcmd

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/timestamppb"

	"headroom.dev/headroom/clients/cli/internal/connect"
	"headroom.dev/headroom/clients/cli/internal/display"
	"headroom.dev/headroom/clients/cli/internal/sourceflags"
	"headroom.dev/headroom/clients/sdk"
	"headroom.dev/headroom/internal/source"
	"headroom.dev/headroom/predictor/series"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
)

// An importer is one run of the import command.
type importer struct {
	connection connect.Connection
	output     display.Format
	input      sourceflags.Flags
	endNow     bool
	dryRun     bool
	nodePrefix string

	now      time.Time
	progress *display.Progress
	survey   importSurvey
	summary  importSummary
}

// New returns the command.
func New() *cobra.Command {
	var im importer
	cmd := &cobra.Command{
		Use:   "import {PATH | --prometheus URL}",
		Short: "Load history from a CSV file, a trace folder or Prometheus",
		Long: `Load history from a CSV file, a trace folder or Prometheus.

PATH is a trace folder, a wide or long CSV file, a Grafana CSV export, Prometheus' JSON, a log of
"kubectl top", or the output of "headroom export".
It is checked in full before anything is sent. Importing twice changes nothing.`,
		Example: `  headroom import traces/last-month --end-now
  headroom import grafana.csv --resource memory --capacity memory=32Gi --time-zone Europe/Berlin
  headroom import --prometheus http://localhost:9090 --since 14d`,
		Args: sourceflags.CheckPaths,
		RunE: im.run,
	}
	f := cmd.Flags()
	f.SortFlags = false
	im.connection.AddFlags(cmd)
	im.output.AddFlags(cmd)
	f.BoolVar(&im.dryRun, "dry-run", false, "read and summarise, and send nothing")
	f.BoolVar(&im.endNow, "end-now", false, "shift the data in time so that it ends now")
	f.StringVar(&im.nodePrefix, "node-prefix", "", "put this `text` before each node's name, to keep imports apart")
	im.input.AddFlags(cmd)
	return cmd
}

func (im *importer) run(cmd *cobra.Command, args []string) error {
	im.now = time.Now()
	src, err := im.open(cmd, args)
	if err != nil {
		return err
	}
	im.progress = display.NewProgress(cmd.ErrOrStderr())
	if err := im.transfer(cmd.Context(), src, len(args) > 0); err != nil {
		if im.summary.Stored > 0 {
			return fmt.Errorf("the import stopped part way, and is safe to run again: %w", err)
		}
		return err
	}
	im.summary.DryRun = im.dryRun
	im.summary.describe(&im.survey, im.nodePrefix, im.now)
	im.summary.advise(im.now, len(args) > 0, im.endNow)
	if im.output == display.JSON {
		err = display.PrintJSON(cmd.OutOrStdout(), im.summary)
	} else {
		err = im.summary.print(cmd.OutOrStdout())
	}
	return errors.Join(err, im.summary.failure())
}

func (im *importer) open(cmd *cobra.Command, args []string) (source.Source, error) {
	if !utf8.ValidString(im.nodePrefix) || strings.ContainsFunc(im.nodePrefix, unicode.IsControl) {
		return nil, errors.New("--node-prefix must be printable text")
	}
	if isFile := len(args) > 0; isFile == (im.input.PrometheusURL() != "") {
		return nil, errors.New(`give either a PATH or --prometheus URL; see "headroom import --help"`)
	}
	return im.input.Open(cmd, args, im.now, append(im.input.FileFlags(), "end-now"))
}

// transfer reads a file twice, so that a broken one is refused before anything is sent. Prometheus is read once.
func (im *importer) transfer(ctx context.Context, src source.Source, isFile bool) error {
	if isFile || im.dryRun {
		err := im.read(ctx, src, "Checking", source.Sink{Sample: func(s series.Sample) error {
			im.survey.add(&s)
			return nil
		}})
		if err != nil || im.dryRun || im.survey.samples == 0 {
			return err
		}
	}
	return im.connection.Run(ctx, func(ctx context.Context, client *sdk.Client) error {
		if im.endNow {
			if err := im.align(ctx, client); err != nil {
				return err
			}
		}
		return im.send(ctx, client, src, !isFile)
	})
}

func (im *importer) read(ctx context.Context, src source.Source, stage string, sink source.Sink) error {
	update, finish := im.progress.Start(stage)
	defer finish()
	sink.Progress = update
	var err error
	im.summary.report, err = src.Read(ctx, sink)
	return err
}

func (im *importer) align(ctx context.Context, client *sdk.Client) error {
	_, end := im.survey.span.Bounds(im.now)
	resp, err := client.AlignImport(ctx, &headroomv1.AlignImportRequest{
		Fingerprint: im.survey.fingerprint(im.nodePrefix),
		End:         timestamppb.New(end),
	})
	im.summary.ShiftSeconds = resp.GetShift().GetSeconds()
	im.summary.Repeated = resp.GetRepeated()
	return err
}

func (im *importer) send(ctx context.Context, client *sdk.Client, src source.Source, survey bool) error {
	writer, err := client.NewWriter(ctx, im.summary.addReceipt)
	if err != nil {
		return err
	}
	batches := newBatcher(im.nodePrefix, im.summary.ShiftSeconds, writer.Send)
	batches.shifted = im.endNow
	sink := source.Sink{Sample: func(s series.Sample) error {
		if survey {
			im.survey.add(&s)
		}
		if im.endNow {
			// A file may give a capacity only once. The server needs it on every day, to notice history that belongs to another machine of that name.
			s.Capacity = s.Capacity.Or(im.survey.nodes[s.Node])
		}
		return batches.add(&s)
	}}
	// With a prefix, nodes of another cluster cannot be confused with the server's own, so the cluster is not checked.
	if im.nodePrefix == "" {
		sink.Cluster = func(labels map[string]string) error { return client.ClaimCluster(ctx, labels) }
	}
	err = im.read(ctx, src, "Importing", sink)
	if err == nil {
		err = batches.flush()
	}
	// A broken stream fails both calls with the same cause, which should be reported only once.
	if closeErr := writer.Close(); err == nil {
		return closeErr
	}
	return err
}
