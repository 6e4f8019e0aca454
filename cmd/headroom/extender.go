package main

import (
	"log/slog"

	"github.com/spf13/cobra"

	"headroom.dev/headroom/clients/extender"
	"headroom.dev/headroom/internal/flagtype"
	"headroom.dev/headroom/internal/gctune"
	"headroom.dev/headroom/internal/process"
)

func extenderCommand() *cobra.Command {
	opts := extender.DefaultOptions()
	var level slog.Level
	cmd := &cobra.Command{
		Use:     "extender",
		Short:   "Run the scheduler extender that places pods by forecast",
		Example: "  headroom extender --server headroom-server.headroom:9470 --threshold cpu=75%",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			opts.Logger = process.NewLogger(level)
			// Calls are slow during a collection, and the heap is small.
			gctune.SetHeapGrowth(300)
			return extender.Run(cmd.Context(), opts)
		},
	}
	f := cmd.Flags()
	flagtype.AddServers(f, &opts.Servers, opts.Servers, (*flagtype.Credentials)(&opts.Credentials))
	f.StringVar(&opts.Listen, "listen", opts.Listen, "the `address` for the scheduler's calls")
	f.StringVar(&opts.HTTPListen, "http-listen", opts.HTTPListen, "the `address` for /metrics and probes")
	addClusterFlags(f, &opts.Kubeconfig, &opts.KubeContext, &opts.Namespace)
	f.Var((*flagtype.Shares)(&opts.Threshold), "threshold", "the share of a node's capacity that its bound may reach")
	f.BoolVar(&opts.Strict, "strict", false, "leave a pod waiting when every node would pass the threshold; no autoscaler will add one for it")
	f.Var((*flagtype.Duration)(&opts.StaleAfter), "stale-after", "how long forecasts are trusted without an update from a server")
	f.BoolVar(&opts.DryRun, "dry-run", false, "log refusals and scores, and leave every decision to the scheduler")
	f.TextVar(&level, "log-level", level, "the lowest `level` to log: debug, info, warn or error")
	return cmd
}
