package main

import (
	"log/slog"

	"github.com/spf13/cobra"

	"headroom.dev/headroom/clients/controller"
	"headroom.dev/headroom/internal/flagtype"
	"headroom.dev/headroom/internal/process"
)

func controllerCommand() *cobra.Command {
	opts := controller.DefaultOptions()
	var level slog.Level
	cmd := &cobra.Command{
		Use:     "controller",
		Short:   "Run the controller that carries repacks out, resizes pods, has Jobs fall back and takes back stale offers",
		Example: `  headroom controller --repack --window "Mon-Fri 22:00-06:00" --time-zone Europe/Berlin --moves-per-hour 30`,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			opts.Logger = process.NewLogger(level)
			return controller.Run(cmd.Context(), opts)
		},
	}
	f := cmd.Flags()
	f.StringSliceVar(&opts.Features, "features", opts.Features, "the `features` to serve: repacking carries repacks out and removes expired marks; lending has Jobs fall back and takes back dead agents' offers; fitting resizes pods in the namespaces that opt in; the last two need --server")
	f.Var((*flagtype.Duration)(&opts.ResizeStep), "resize-step", "how long one replica runs with a lower request before the others follow; a pod counts as calm, or as throttled, after half of it")
	f.BoolVar(&opts.Repack, "repack", false, "make plans too, and not only carry out those that others create")
	f.BoolVar(&opts.Propose, "propose", false, "show on the server's dashboard what a repack would do; with --dry-run, that is all it does")
	f.StringArrayVar(&opts.Windows, "window", nil, "`when` to repack, such as \"Mon-Fri 22:00-06:00\"; may be repeated (default always)")
	f.StringVar(&opts.TimeZone, "time-zone", opts.TimeZone, "the IANA `zone` of the windows")
	f.IntVar(&opts.MovesPerHour, "moves-per-hour", opts.MovesPerHour, "the highest `number` of moves in any hour")
	f.Var((*flagtype.Duration)(&opts.Every), "every", "how often to look for a plan")
	flagtype.AddRepack(f, &opts.Plan, &opts.Threshold, &opts.StepTimeout, &opts.KeepEmpty, &opts.StepsAtOnce)
	flagtype.AddServers(f, &opts.Servers, nil, (*flagtype.Credentials)(&opts.Credentials))
	addClusterFlags(f, &opts.Kubeconfig, &opts.KubeContext, &opts.Namespace)
	f.StringVar(&opts.HTTPListen, "http-listen", opts.HTTPListen, "the `address` for /metrics and probes")
	f.BoolVar(&opts.DryRun, "dry-run", false, "log what it would do, and change nothing")
	f.TextVar(&level, "log-level", level, "the lowest `level` to log: debug, info, warn or error")
	return cmd
}
