// Package democmd is "headroom demo".
package democmd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"headroom.dev/headroom/clients/cli/internal/assess/report"
	"headroom.dev/headroom/clients/cli/internal/connect"
	"headroom.dev/headroom/clients/cli/internal/democluster"
	"headroom.dev/headroom/clients/cli/internal/querycmd"
	"headroom.dev/headroom/clients/sdk"
	"headroom.dev/headroom/predictor/price"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
)

const liveNode = "this-machine"

// ServerOptions are those in which the demo's server differs from the usual one.
type ServerOptions struct {
	Clock      func() time.Time
	GroupLabel string
	Prices     price.List
	// An address that is empty stands for the usual one or, if that is taken, for any free port.
	GRPCListen, HTTPListen string
}

// A Server starts an empty one. It runs until wait has returned, which is after ctx ends.
type Server func(ctx context.Context, opts ServerOptions) (grpcAddress, httpAddress string, wait func() error, err error)

// An Agent reports this machine to a server under a name, until ctx ends.
type Agent func(ctx context.Context, grpcAddress, node string) error

// New returns the subcommand that fills a server with a simulated cluster and shows it around.
func New(start Server, agent Agent) *cobra.Command {
	var seed uint64
	var once bool
	clock := &democluster.Clock{}
	opts := ServerOptions{
		Clock: clock.Now, GroupLabel: democluster.PoolLabel,
		Prices: price.List{Currency: "USD", Prices: map[string]float64{price.Core: 0.03, price.GiB: 0.004}},
	}
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Start a server with two weeks of a simulated cluster",
		Long: "Start a server with two weeks of a simulated cluster, which has lent capacity for the last five days.\n" +
			"On Linux, this machine is added as a live node. Nothing is kept.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, stop := context.WithCancel(cmd.Context())
			defer stop()
			grpcAddress, httpAddress, wait, err := start(ctx, opts)
			if err != nil {
				return err
			}
			conn := connect.Connection{Servers: []string{grpcAddress}}
			err = conn.Run(ctx, func(ctx context.Context, client *sdk.Client) error {
				fmt.Fprintf(cmd.OutOrStdout(), "Headroom demo. The cluster and its two weeks of usage are SIMULATED (seed %d).\n", seed)
				feed := feeder{client: client, clock: clock, seed: seed}
				if err := feed.catchUp(ctx); err != nil {
					return err
				}
				agentCtx, stopAgent := context.WithCancel(ctx)
				reporting, agentEnded := context.WithCancelCause(context.WithoutCancel(ctx))
				go func() { agentEnded(agent(agentCtx, grpcAddress, liveNode)) }()
				defer func() { stopAgent(); <-reporting.Done() }()
				d := demo{cmd: cmd, client: client, seed: seed, prices: opts.Prices, reporting: reporting}
				if err := d.show(ctx); err != nil || once {
					return err
				}
				d.printNextSteps(grpcAddress, httpAddress)
				return feed.keepFeeding(ctx)
			})
			if ctx.Err() != nil {
				err = nil // Ctrl-C is how a demo ends.
			}
			stop()
			return errors.Join(err, wait())
		},
	}
	cmd.Flags().Uint64Var(&seed, "seed", 1, "the seed of the simulated usage")
	cmd.Flags().BoolVar(&once, "once", false, "exit after printing")
	cmd.Flags().StringVar(&opts.GRPCListen, "grpc-listen", "", "the loopback `address` for gRPC (default the server's, or a free port if that is taken)")
	cmd.Flags().StringVar(&opts.HTTPListen, "http-listen", "", "the loopback `address` for the dashboard (default the server's, or a free port if that is taken)")
	return cmd
}

type demo struct {
	cmd    *cobra.Command
	client *sdk.Client
	seed   uint64
	prices price.List
	// reporting ends with the agent, and has its error as the cause.
	reporting context.Context
}

func (d demo) show(ctx context.Context) error {
	out := d.cmd.OutOrStdout()
	fmt.Fprintf(out, "%s\n\n", d.awaitLiveNode(ctx))
	if err := querycmd.Overview(ctx, d.cmd, d.client); err != nil {
		return err
	}
	result, err := assessSimulated(ctx, d.seed, d.prices)
	if err != nil {
		return err
	}
	if err := d.client.PublishAssessment(ctx, report.Message(result)); err != nil {
		return err
	}
	fmt.Fprintf(out, "\nWhat \"headroom assess\" says of the simulated cluster, at made-up prices:\n\n")
	return report.Opening(out, result)
}

// awaitLiveNode says whether this machine is among the nodes.
func (d demo) awaitLiveNode(ctx context.Context) string {
	for deadline := time.Now().Add(3 * time.Second); time.Now().Before(deadline) && ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
		if d.reporting.Err() != nil {
			return fmt.Sprintf("This machine is left out, as the agent cannot run here: %v", context.Cause(d.reporting))
		}
		if _, err := d.client.GetNode(ctx, &headroomv1.GetNodeRequest{Name: liveNode}); err == nil {
			break
		}
	}
	return fmt.Sprintf("Only the node %q is real. It needs two hours of samples before anything counts as idle.", liveNode)
}

func (d demo) printNextSteps(grpcAddress, httpAddress string) {
	server := ""
	if grpcAddress != sdk.DefaultServer {
		server = " --server " + grpcAddress
	}
	fmt.Fprintf(d.cmd.OutOrStdout(), "\nOpen the dashboard: http://%[3]s/\n\nThe server runs until Ctrl-C, and keeps nothing. In another terminal, try:\n"+
		"  %[1]s nodes%[2]s\n  %[1]s forecast simulated-4 --horizon 7d%[2]s\n  %[1]s savings%[2]s\n  curl http://%[3]s/v1/nodes\n", os.Args[0], server, httpAddress)
}
