package plancmd

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"headroom.dev/headroom/clients/cli/internal/connect"
	"headroom.dev/headroom/clients/sdk"
	"headroom.dev/headroom/deploy/api/v1alpha1"
)

func deletePlanCommand() *cobra.Command {
	var conn connect.Connection
	var files []string
	cmd := &cobra.Command{
		Use:     "delete (NAME... | -f FILE)",
		Aliases: []string{"remove"},
		Short:   "Remove share plans",
		Long: "Remove share plans. By NAME, a plan goes as it is now.\n" +
			`With a manifest from "headroom plan get -o yaml", it is kept if it has changed since, so the file is a true copy of what went.`,
		Example: `  headroom plan delete nights
  headroom plan get nights -o yaml >nights.yaml && headroom plan delete -f nights.yaml`,
		ValidArgsFunction: conn.CompletePlans,
		RunE: func(cmd *cobra.Command, names []string) error {
			plans, err := plansToDelete(cmd, names, files)
			if err != nil {
				return err
			}
			return eachPlan(cmd, &conn, plans, func(client *sdk.Client, plan v1alpha1.SharePlan) error {
				if err := client.DeletePlanVersion(cmd.Context(), plan.Name, versionReadFrom(plan)); err != nil {
					return explainStaleDelete(plan.Name, err)
				}
				_, err := fmt.Fprintf(cmd.OutOrStdout(), "%s: deleted\n", plan.Name)
				return err
			})
		},
	}
	addFilesFlag(cmd, &files)
	conn.AddFlags(cmd)
	return cmd
}

func plansToDelete(cmd *cobra.Command, names, files []string) ([]v1alpha1.SharePlan, error) {
	switch {
	case len(names) > 0 && len(files) > 0:
		return nil, errors.New("a manifest holds the name, so -f does not go with a NAME")
	case len(files) > 0:
		return readPlanFiles(files, cmd.InOrStdin())
	case len(names) == 0:
		return nil, errNoName
	}
	plans := make([]v1alpha1.SharePlan, len(names))
	for i, name := range names {
		plans[i].Name = name
	}
	return plans, nil
}
