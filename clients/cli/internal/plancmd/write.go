package plancmd

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"headroom.dev/headroom/clients/cli/internal/connect"
	"headroom.dev/headroom/clients/sdk"
	"headroom.dev/headroom/deploy/api/v1alpha1"
	"headroom.dev/headroom/internal/wire"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
)

func createPlanCommand() *cobra.Command {
	var conn connect.Connection
	var flags planFlags
	var disabled bool
	cmd := &cobra.Command{
		Use:   "create (NAME | -f FILE)",
		Short: "Add a share plan, from flags or from SharePlan manifests",
		Long:  "Add a share plan, from flags or from SharePlan manifests.\nWith just a name, it lends all idle capacity of every node at all times.",
		Example: `  headroom plan create nights -l pool=web --max-cpu 50% --max-memory 64Gi \
    --time-zone Europe/Berlin --slot "Mon-Fri 22:00-06:00" --slot Sat,Sun \
    --blackout "2027-11-26..2027-11-29T06:00=Black Friday"
  headroom plan create database -l role=postgres --max-cpu 4 --risk cpu=0.1% \
    --watermark cpu.target=50,cpu.throttle=60 --page-cache-reserve 25% --disabled
  headroom plan create -f plans.yaml`,
		RunE: func(cmd *cobra.Command, args []string) error {
			plans, err := flags.manifests(cmd, args)
			if err != nil {
				return err
			}
			if plans == nil {
				plans = make([]v1alpha1.SharePlan, 1)
				plans[0].Name = args[0]
				if err := flags.apply(&plans[0].Spec); err != nil {
					return err
				}
			}
			return eachPlan(cmd, &conn, plans, func(client *sdk.Client, plan v1alpha1.SharePlan) error {
				if disabled {
					plan.Spec.Enabled = new(false)
				}
				created, err := sendPlan(cmd.Context(), client.CreatePlan, plan.Name, "", plan.Spec)
				if len(flags.files) == 0 {
					err = explainFlags(err)
				}
				return reportPlan(cmd, "created", created, err)
			})
		},
	}
	flags.addFlags(cmd)
	cmd.Flags().BoolVar(&disabled, "disabled", false, "create it switched off, to see which nodes it selects")
	conn.AddFlags(cmd)
	return cmd
}

func editPlanCommand() *cobra.Command {
	var conn connect.Connection
	var flags planFlags
	var force bool
	cmd := &cobra.Command{
		Use:   "edit (NAME | -f FILE)",
		Short: "Change a share plan, by flags or from SharePlan manifests",
		Long: "Change a share plan. Flags leave the rest of it as it is, and a manifest replaces all of it.\n" +
			"--slot and --blackout replace the plan's lists, and --add-slot and --add-blackout extend them.\n" +
			`A manifest from "headroom plan get -o yaml" is refused if the plan has changed since.`,
		Example: `  headroom plan edit nights --max-cpu 8 --slot "Mon-Fri 20:00-07:00"
  headroom plan edit nights --add-blackout "2027-12-24..2027-12-26=Christmas"
  headroom plan edit nights --clear max-cpu,blackout
  headroom plan get nights -o yaml >nights.yaml && $EDITOR nights.yaml && headroom plan edit -f nights.yaml`,
		ValidArgsFunction: conn.CompletePlans,
		RunE: func(cmd *cobra.Command, args []string) error {
			plans, err := flags.manifests(cmd, args)
			switch {
			case err != nil:
				return err
			case plans != nil:
				return eachPlan(cmd, &conn, plans, func(client *sdk.Client, plan v1alpha1.SharePlan) error {
					version := versionReadFrom(plan)
					if force {
						version = ""
					}
					edited, err := sendPlan(cmd.Context(), client.UpdatePlan, plan.Name, version, plan.Spec)
					return reportPlan(cmd, "edited", edited, explainStaleFile(plan.Name, err))
				})
			case force:
				return errors.New("--force goes only with -f; flags never overwrite the rest of a plan")
			case !flags.given():
				return errors.New(`give what to change, such as --max-cpu 50%; see "headroom plan edit --help"`)
			}
			return conn.Run(cmd.Context(), func(ctx context.Context, client *sdk.Client) error {
				edited, err := editPlan(ctx, client, args[0], flags.apply)
				return reportPlan(cmd, "edited", edited, explainFlags(err))
			})
		},
	}
	flags.addFlags(cmd)
	flags.addEditFlags(cmd)
	cmd.Flags().BoolVar(&force, "force", false, "with -f, replace a plan even if it has changed since the manifest was written")
	conn.AddFlags(cmd)
	return cmd
}

type planWriter func(context.Context, *headroomv1.Plan) (*headroomv1.Plan, error)

func sendPlan(ctx context.Context, write planWriter, name, version string, spec v1alpha1.SharePlanSpec) (*headroomv1.Plan, error) {
	m, err := wire.PlanSpec(spec)
	if err != nil {
		return nil, err
	}
	return write(ctx, &headroomv1.Plan{Name: name, Version: version, Spec: m})
}

// editAttempts is how often an edit starts again because someone else's came between its read and its write.
const editAttempts = 10

func editPlan(ctx context.Context, client *sdk.Client, name string, change func(*v1alpha1.SharePlanSpec) error) (*headroomv1.Plan, error) {
	for attempt := 1; ; attempt++ {
		plan, err := client.Plan(ctx, name)
		if err != nil {
			return nil, err
		}
		spec, err := wire.FromPlanSpec[v1alpha1.SharePlanSpec](plan.GetSpec())
		if err != nil {
			return nil, err
		}
		if err := change(&spec); err != nil {
			return nil, err
		}
		plan, err = sendPlan(ctx, client.UpdatePlan, name, plan.GetVersion(), spec)
		if status.Code(err) != codes.Aborted || attempt == editAttempts {
			return plan, err
		}
	}
}

// reportPlan says what a write did. There is both a plan and an error if only some replicas took it.
func reportPlan(cmd *cobra.Command, done string, plan *headroomv1.Plan, err error) error {
	if plan == nil {
		return err
	}
	if err != nil {
		return fmt.Errorf("%s: %s, but not on every replica; repeat this once all answer\nCause: %s", plan.GetName(), done, status.Convert(err).Message())
	}
	state := plan.GetStatus().GetState()
	if next := planChange(plan); next != "-" {
		state += ", " + next
	}
	_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s: %s. State: %s. Nodes selected: %d.\n", plan.GetName(), done, state, plan.GetStatus().GetSelectedNodes())
	return err
}
