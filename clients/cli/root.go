// Package cli holds the subcommands of headroom that people run by hand.
package cli

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"headroom.dev/headroom/clients/cli/internal/assesscmd"
	"headroom.dev/headroom/clients/cli/internal/backtestcmd"
	"headroom.dev/headroom/clients/cli/internal/connect"
	"headroom.dev/headroom/clients/cli/internal/dashboardcmd"
	"headroom.dev/headroom/clients/cli/internal/democmd"
	"headroom.dev/headroom/clients/cli/internal/display"
	"headroom.dev/headroom/clients/cli/internal/explaincmd"
	"headroom.dev/headroom/clients/cli/internal/fleetcmd"
	"headroom.dev/headroom/clients/cli/internal/historycmd"
	"headroom.dev/headroom/clients/cli/internal/importcmd"
	"headroom.dev/headroom/clients/cli/internal/installcmd"
	"headroom.dev/headroom/clients/cli/internal/pausecmd"
	"headroom.dev/headroom/clients/cli/internal/plancmd"
	"headroom.dev/headroom/clients/cli/internal/querycmd"
	"headroom.dev/headroom/clients/cli/internal/recommendcmd"
	"headroom.dev/headroom/clients/cli/internal/repackcmd"
	"headroom.dev/headroom/clients/cli/internal/savingscmd"
	"headroom.dev/headroom/clients/cli/internal/simulatecmd"
	"headroom.dev/headroom/internal/version"
)

// Commands returns the subcommands.
func Commands() []*cobra.Command {
	return []*cobra.Command{
		assesscmd.New(), backtestcmd.New(), simulatecmd.New(), importcmd.New(), querycmd.Nodes(), querycmd.Workloads(), querycmd.Forecast(), querycmd.Idle(),
		recommendcmd.New(), querycmd.Totals(), querycmd.Score(), savingscmd.New(), dashboardcmd.New(), historycmd.Exclusions(), plancmd.New(), historycmd.Export(),
		historycmd.Delete(), historycmd.Backup(), historycmd.Restore(),
		repackcmd.New(), fleetcmd.New(), explaincmd.New(), pausecmd.Pause(), pausecmd.Resume(), installcmd.Doctor(), installcmd.Drain(), versionCommand(),
	}
}

func versionCommand() *cobra.Command {
	var output display.Format
	cmd := &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			platform := runtime.GOOS + "/" + runtime.GOARCH
			if output == display.JSON {
				return display.PrintJSON(cmd.OutOrStdout(), map[string]string{"version": version.String(), "go": runtime.Version(), "platform": platform})
			}
			_, err := fmt.Fprintf(cmd.OutOrStdout(), "headroom %s (%s, %s)\n", version.String(), runtime.Version(), platform)
			return err
		},
	}
	output.AddFlags(cmd)
	return cmd
}

// IsKubectlPlugin reports whether this program was started as "kubectl headroom".
func IsKubectlPlugin() bool { return connect.IsKubectlPlugin() }

// DemoServerOptions are what the demo asks of its server.
type DemoServerOptions = democmd.ServerOptions

// DemoCommand returns the subcommand that shows a simulated cluster. It needs a server and an agent, which the CLI does not import.
func DemoCommand(start democmd.Server, agent democmd.Agent) *cobra.Command {
	return democmd.New(start, agent)
}
