package querycmd

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"headroom.dev/headroom/clients/sdk"
)

// Overview prints a chart of the first node's CPU, and then the forecasts and idle capacity of all nodes that are not stale. There must be one.
func Overview(ctx context.Context, cmd *cobra.Command, client *sdk.Client) error {
	out := cmd.OutOrStdout()
	var current nodeChoice
	all, err := current.nodes(ctx, client)
	if err != nil {
		return err
	}
	for _, n := range all {
		if !n.GetStale() {
			current.named = append(current.named, n.GetName())
		}
	}
	forecasts := forecastOptions{choice: current, horizon: defaultHorizon, step: defaultStep, resource: "cpu"}
	subjects, err := forecasts.subjects(ctx, client)
	if err != nil {
		return err
	}
	first, err := forecasts.fetch(ctx, client, subjects[0])
	if err != nil {
		return err
	}
	if err := forecasts.printCharts(ctx, out, client, first); err != nil {
		return err
	}
	if err := forecasts.run(ctx, cmd, client); err != nil {
		return err
	}
	fmt.Fprintln(out)
	idle := idleOptions{choice: current, window: defaultWindow}
	return idle.run(ctx, cmd, client)
}
