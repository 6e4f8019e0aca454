package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"headroom.dev/headroom/clients/cli"
	"headroom.dev/headroom/internal/flagtype"
	"headroom.dev/headroom/internal/gctune"
	"headroom.dev/headroom/internal/process"
	"headroom.dev/headroom/server"
)

func serveCommand() *cobra.Command {
	opts := server.DefaultOptions()
	var level slog.Level
	cmd := &cobra.Command{
		Use:     "serve",
		Short:   "Run the server",
		Example: "  headroom serve --data /var/lib/headroom\n  headroom serve --kubeconfig ~/.kube/config",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			for _, name := range []string{"raw-retention", "rollup-retention"} {
				// To the server, zero means that the flag was not given.
				if cmd.Flags().Changed(name) && cmd.Flag(name).Value.String() == "0s" {
					return fmt.Errorf("--%s must be above zero", name)
				}
			}
			go gctune.CollectEarly(cmd.Context())
			opts.Logger = process.NewLogger(level)
			s, err := server.New(opts)
			if err != nil {
				return err
			}
			return s.Run(cmd.Context())
		},
	}
	f := cmd.Flags()
	f.StringVar(&opts.DataDir, "data", opts.DataDir, "the `directory` of the store, made if missing")
	f.StringVar(&opts.GRPCListen, "grpc-listen", opts.GRPCListen, "the `address` for gRPC; port 0 picks a free one, which is logged")
	f.StringVar(&opts.HTTPListen, "http-listen", opts.HTTPListen, "the `address` for the dashboard, JSON, /metrics and probes")
	addSecurityFlags(f, &opts)
	f.Var((*flagtype.Duration)(&opts.RawRetention), "raw-retention", "how long to keep raw samples (default the store's last setting, or 2d for a new store)")
	f.Var((*flagtype.Duration)(&opts.RollupRetention), "rollup-retention", "how long to keep 5-minute rollups (default the store's last setting, or 5w for a new store)")
	f.IntVar(&opts.MaxSeries, "max-series", opts.MaxSeries, "the highest `number` of nodes and containers to accept in one UTC day")
	f.StringToStringVar(&opts.ClusterLabels, "cluster-label", nil, "accept only samples of the cluster with this `name=value` label (default the label of the first source that has one)")
	addReplicaFlags(f, &opts)
	f.StringVar(&opts.TimeZone, "time-zone", opts.TimeZone, "the IANA `zone` that daily and weekly cycles follow")
	f.Var((*flagtype.Duration)(&opts.StaleAfter), "stale-after", "the age at which a node's last sample is no longer trusted")
	f.Var((*flagtype.Shares)(&opts.Risk), "risk", "the probability that a peak exceeds its bound, from 0.01% to 50%")
	f.Var((*flagtype.Shares)(&opts.TargetUtilisation), "target-utilisation", "the share of capacity that protected and batch usage may fill")
	f.Var((*flagtype.Duration)(&opts.ScaleAheadLead), "scale-ahead-lead", "how long it takes until a new pod is ready, which the workloads' total forecasts cover")
	f.IntVar(&opts.AdviceMetrics, "advice-metrics", opts.AdviceMetrics, "the highest `number` of containers whose advice is in /metrics; the workloads that request the most come first")
	f.StringVar(&opts.Kubeconfig, "kubeconfig", "", "observe the cluster in this `file` through its metrics-server; read-only without --plans kubernetes")
	f.StringVar(&opts.KubeContext, "context", "", "the kubeconfig's `context` (default its current one)")
	f.Var((*flagtype.Duration)(&opts.PollInterval), "poll-interval", "how often to ask metrics-server, from 1s to 5m; polling faster than its --metric-resolution repeats values; 0 for never, as when agents report")
	f.StringVar(&opts.Plans, "plans", opts.Plans, "the `place` where share plans are kept: local for the server's store, or kubernetes for SharePlan objects")
	f.Var((*flagtype.Duration)(&opts.QuotaTTL), "quota-ttl", "how long a quota stays valid after an agent receives it")
	f.BoolVar(&opts.ReadOnlyPlans, "read-only-plans", false, "refuse every change to share plans, as for plans that are kept in git")
	f.StringVar(&opts.SummaryNamespace, "summary-namespace", "", "write a summary of the cluster for \"headroom fleet\" to the ConfigMap headroom-summary of this `namespace`; needs --plans kubernetes")
	flagtype.AddPrices(f, &opts.Prices)
	f.StringVar(&opts.NodeGroupLabel, "node-group-label", "", "the `label` that names a node's group in the savings (default that of its node pool)")
	f.TextVar(&level, "log-level", level, "the lowest `level` to log: debug, info, warn or error")
	return cmd
}

func addSecurityFlags(f *pflag.FlagSet, opts *server.Options) {
	f.BoolVar(&opts.Insecure, "insecure", false, "allow addresses other than loopback without TLS or without authentication")
	f.StringVar(&opts.TLSCertFile, "tls-cert-file", "", "serve TLS with the PEM certificate in this `file`")
	f.StringVar(&opts.TLSKeyFile, "tls-key-file", "", "the `file` with the certificate's key")
	f.BoolVar(&opts.KubernetesAuth, "kubernetes-auth", false, "accept Kubernetes tokens, and authorise them by the cluster's RBAC")
	f.StringVar(&opts.TokenFile, "token-file", "", "accept the tokens in this `file`, whose lines are token,name,role[,node]")
	f.StringVar(&opts.ProxySecretFile, "proxy-secret-file", "", "trust a sign-in proxy that sends the secret in this `file`")
	f.StringVar(&opts.ProxyUserHeader, "proxy-user-header", opts.ProxyUserHeader, "the `header` in which the proxy names the user")
	f.StringVar(&opts.ProxyGroupsHeader, "proxy-groups-header", opts.ProxyGroupsHeader, "the `header` in which the proxy lists the user's groups")
	f.StringArrayVar(&opts.ProxyAdminGroups, "proxy-admin-group", nil, "a `group`, as the proxy names it, whose members are admins; may be repeated")
	f.StringSliceVar(&opts.AllowedHosts, "allowed-host", nil, "the host `names` that HTTP requests may use, besides IP addresses and localhost")
}

func addReplicaFlags(f *pflag.FlagSet, opts *server.Options) {
	f.StringSliceVar(&opts.Peers, "peer", nil, "the gRPC `addresses` of the replicas to catch up from; this one may be among them")
	f.StringVar(&opts.PeerCAFile, "peer-ca-file", "", "call peers with TLS, and trust the authorities in this `file`")
	f.StringVar(&opts.PeerName, "peer-name", "", "the `name` in the peers' certificates (default the host of their addresses)")
	f.StringVar(&opts.PeerTokenFile, "peer-token-file", "", "the `file` with an admin's token for the peers")
	f.StringVar(&opts.StorageURL, "storage-url", "", "also keep series in the VictoriaMetrics at this `URL`, and rebuild an empty store from there; the URL ends before /api/v1, and may hold user:password@")
	f.StringVar(&opts.StorageReadURL, "storage-read-url", "", "the `URL` for queries to VictoriaMetrics, if it differs from --storage-url as in its cluster version")
	f.StringVar(&opts.StorageTokenFile, "storage-token-file", "", "the `file` with a bearer token for VictoriaMetrics, which is read again when it changes")
	f.StringVar(&opts.StorageCAFile, "storage-ca-file", "", "the `file` with the certificate authorities to trust for VictoriaMetrics (default the system's)")
	f.StringVar(&opts.StorageCluster, "storage-cluster", opts.StorageCluster, "the `name` that marks this cluster's series in VictoriaMetrics")
}

// startDemoServer serves from a temporary directory, on the usual ports if they are free.
func startDemoServer(ctx context.Context, demo cli.DemoServerOptions) (grpcAddress, httpAddress string, wait func() error, err error) {
	opts := server.DefaultOptions()
	opts.Simulated = true
	opts.Logger = process.NewLogger(slog.LevelWarn)
	opts.Clock = demo.Clock
	// The simulated clock moves in steps, which are no fault.
	started := opts.Clock()
	opts.Uptime = func() time.Duration { return opts.Clock().Sub(started) }
	opts.Prices = demo.Prices
	opts.NodeGroupLabel = demo.GroupLabel
	opts.GRPCListen = cmp.Or(demo.GRPCListen, opts.GRPCListen)
	opts.HTTPListen = cmp.Or(demo.HTTPListen, opts.HTTPListen)
	opts.DataDir, err = os.MkdirTemp("", "headroom-demo-")
	if err != nil {
		return "", "", nil, err
	}
	s, err := server.New(opts)
	if errors.Is(err, syscall.EADDRINUSE) {
		opts.GRPCListen = cmp.Or(demo.GRPCListen, "127.0.0.1:0")
		opts.HTTPListen = cmp.Or(demo.HTTPListen, "127.0.0.1:0")
		s, err = server.New(opts)
	}
	if err != nil {
		return "", "", nil, errors.Join(err, os.RemoveAll(opts.DataDir))
	}
	done := make(chan error, 1)
	go func() { done <- errors.Join(s.Run(ctx), os.RemoveAll(opts.DataDir)) }()
	return s.GRPCAddress(), s.HTTPAddress(), func() error { return <-done }, nil
}
