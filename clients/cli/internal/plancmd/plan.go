// Package plancmd is "headroom plan", which lists and changes share plans.
package plancmd

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"headroom.dev/headroom/clients/cli/internal/cmdline"
	"headroom.dev/headroom/clients/cli/internal/connect"
	"headroom.dev/headroom/clients/cli/internal/display"
	"headroom.dev/headroom/clients/sdk"
	"headroom.dev/headroom/deploy/api/v1alpha1"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
)

// New returns the command.
func New() *cobra.Command {
	// Without a subcommand, it lists.
	cmd := listPlansCommand()
	cmd.Use = "plan"
	cmd.Aliases = []string{"plans"}
	cmd.Short = "List and change the share plans: which nodes lend, how much, and when"
	cmd.Long = "A share plan says which nodes lend idle capacity, how much at most, and when. With no plan, nothing is lent.\n" +
		"Where plans overlap, a blackout stops lending, and otherwise the most cautious of the open plans holds."
	cmd.Example = `  headroom plan create nights --slot "Mon-Fri 22:00-06:00" --time-zone Europe/Berlin --max-cpu 50%
  headroom plan
  headroom plan get nights
  headroom plan edit nights --add-blackout "2027-11-26=Black Friday"
  headroom plan disable nights`
	cmd.AddCommand(listPlansCommand(), getPlanCommand(), createPlanCommand(), editPlanCommand(),
		switchPlanCommand("enable", "Switch share plans on", true),
		switchPlanCommand("disable", "Switch share plans off; batch pods that no other plan allows get their grace period", false),
		deletePlanCommand())
	return cmd
}

func listPlansCommand() *cobra.Command {
	var conn connect.Connection
	var output planFormat
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the share plans, whether each is open now, and when that changes",
		Example: "  headroom plan list\n  headroom plan list -o yaml >plans.yaml",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return conn.Run(cmd.Context(), func(ctx context.Context, client *sdk.Client) error {
				all, err := client.Plans(ctx)
				switch {
				case err != nil:
					return err
				case output.Format == display.JSON:
					return display.PrintJSON(cmd.OutOrStdout(), display.Message{Message: &headroomv1.ListPlansResponse{Plans: all}})
				case len(all) == 0:
					cmd.PrintErrln(`There is no share plan, so nothing is lent. See "headroom plan create --help".`)
					return nil
				case output.Format == formatYAML:
					return printManifests(cmd.OutOrStdout(), all...)
				}
				return printPlans(cmd.OutOrStdout(), all)
			})
		},
	}
	conn.AddFlags(cmd)
	output.AddFlags(cmd)
	return cmd
}

func getPlanCommand() *cobra.Command {
	var conn connect.Connection
	var output planFormat
	cmd := &cobra.Command{
		Use:               "get NAME",
		Short:             "Show one share plan",
		Example:           "  headroom plan get nights\n  headroom plan get nights -o yaml >nights.yaml",
		Args:              cmdline.Takes(1, "the NAME of one plan"),
		ValidArgsFunction: conn.CompletePlans,
		RunE: func(cmd *cobra.Command, args []string) error {
			return conn.Run(cmd.Context(), func(ctx context.Context, client *sdk.Client) error {
				plan, err := client.Plan(ctx, args[0])
				switch {
				case err != nil:
					return err
				case output.Format == display.JSON:
					return display.PrintJSON(cmd.OutOrStdout(), display.Message{Message: plan})
				case output.Format == formatYAML:
					return printManifests(cmd.OutOrStdout(), plan)
				}
				return describePlan(cmd.OutOrStdout(), plan)
			})
		},
	}
	conn.AddFlags(cmd)
	output.AddFlags(cmd)
	return cmd
}

var errNoName = errors.New(`give the NAME of a plan; "headroom plan list" lists them`)

func switchPlanCommand(verb, short string, enabled bool) *cobra.Command {
	var conn connect.Connection
	cmd := &cobra.Command{
		Use:               verb + " NAME...",
		Short:             short,
		Example:           "  headroom plan " + verb + " nights",
		ValidArgsFunction: conn.CompletePlans,
		RunE: func(cmd *cobra.Command, names []string) error {
			if len(names) == 0 {
				return errNoName
			}
			return eachPlan(cmd, &conn, names, func(client *sdk.Client, name string) error {
				plan, err := editPlan(cmd.Context(), client, name, func(spec *v1alpha1.SharePlanSpec) error {
					spec.Enabled = &enabled
					return nil
				})
				return reportPlan(cmd, verb+"d", plan, explainFlags(err))
			})
		},
	}
	conn.AddFlags(cmd)
	return cmd
}

// eachPlan goes on after a failure, so that one misspelt name does not keep the other plans from being disabled or deleted.
func eachPlan[T any](cmd *cobra.Command, conn *connect.Connection, plans []T, act func(*sdk.Client, T) error) error {
	return conn.Run(cmd.Context(), func(_ context.Context, client *sdk.Client) error {
		var errs []error
		said := map[string]bool{}
		for _, plan := range plans {
			if err := conn.Explain(act(client, plan)); err != nil && !said[err.Error()] {
				errs = append(errs, err)
				said[err.Error()] = true
			}
		}
		return errors.Join(errs...)
	})
}
