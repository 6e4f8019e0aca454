// Package repackcmd is "headroom repack".
package repackcmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"headroom.dev/headroom/clients/cli/internal/clusterfile"
	"headroom.dev/headroom/clients/cli/internal/cmdline"
	"headroom.dev/headroom/clients/cli/internal/connect"
	"headroom.dev/headroom/clients/cli/internal/display"
	"headroom.dev/headroom/clients/internal/pricestore"
	"headroom.dev/headroom/clients/internal/repackstore"
	"headroom.dev/headroom/clients/internal/snapshot"
	"headroom.dev/headroom/clients/sdk"
	"headroom.dev/headroom/internal/flagtype"
	"headroom.dev/headroom/internal/kube"
	"headroom.dev/headroom/internal/kubeclient"
	"headroom.dev/headroom/internal/wire"
	"headroom.dev/headroom/predictor/place"
	"headroom.dev/headroom/predictor/repack"
)

// A repacking is one run of "repack" or of a subcommand.
type repacking struct {
	conn           connect.Connection
	output         display.Format
	files          []string
	apply, propose bool
	top            int
	plan           repack.Options
	gather         snapshot.Options
	terms          repackstore.Terms
	// skipped are the files that held no Kubernetes objects.
	skipped []string
}

// New returns the command.
func New() *cobra.Command {
	r := &repacking{
		plan: repack.DefaultOptions(), terms: repackstore.DefaultTerms(),
		gather: snapshot.Options{Threshold: place.DefaultPolicy().Threshold},
	}
	r.plan.FindGains = true
	cmd := &cobra.Command{
		Use:   "repack",
		Short: "Plan the moves and swaps that free nodes",
		Long: "Plan the moves and swaps that free nodes, or relieve those that run hot. Without --apply, it only prints the plan.\n" +
			"It reads the cluster, or what one of these writes:\n  " + clusterfile.Command + "\n  kubectl cluster-info dump -A",
		Example: "  headroom repack\n  headroom repack --file cluster.json.gz --max-moves 50 --output json\n  headroom repack --file dump/ --price m5.large=0.096,m5.xlarge=0.192 --currency USD\n" +
			"  headroom repack --server localhost:9470 --goal balance\n  headroom repack --max-moves 50 --apply",
		Args: func(cmd *cobra.Command, args []string) error {
			// A shell makes several arguments of a pattern after --file.
			if cmd.Flags().Changed("file") {
				return nil
			}
			return cobra.NoArgs(cmd, args)
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			r.files = append(r.files, args...)
			if err := r.check(cmd); err != nil {
				return err
			}
			return r.connected(cmd, func(ctx context.Context) error { return r.run(ctx, cmd) })
		},
	}
	f := cmd.Flags()
	f.StringArrayVarP(&r.files, "file", "f", nil, "read this `path` in place of the cluster: JSON or YAML, a folder, an archive, or - for standard input; more paths may follow")
	flagtype.AddRepack(f, &r.plan, &r.gather.Threshold, &r.terms.StepTimeout, &r.terms.KeepEmpty, &r.terms.StepsAtOnce)
	f.BoolVar(&r.apply, "apply", false, "carry the plan out")
	f.BoolVar(&r.propose, "propose", false, "show the plan on the server's dashboard")
	f.IntVar(&r.top, "top", 30, "the `number` of rows in each table; 0 for all")
	r.addClusterFlags(cmd)
	r.output.AddFlags(cmd)
	cmdline.Complete(cmd, "goal", cobra.FixedCompletions([]string{string(repack.Free), string(repack.Balance)}, cobra.ShellCompDirectiveNoFileComp))
	cmd.AddCommand(repackResumeCommand(), repackCancelCommand(), repackCleanupCommand())
	return cmd
}

func (r *repacking) addClusterFlags(cmd *cobra.Command) {
	r.conn.Cluster.AddFlags(cmd)
	r.conn.AddServerFlags(cmd, nil, false)
	cmd.Flags().StringVar(&r.gather.Namespace, "namespace", connect.DefaultNamespace(), connect.NamespaceUsage)
}

func (r *repacking) check(cmd *cobra.Command) error {
	switch {
	case len(r.files) > 0 && r.apply:
		return errors.New("--apply plans on the cluster itself, so it takes no --file")
	case cmd.Flags().Changed("file") && (len(r.files) == 0 || slices.Contains(r.files, "")):
		return errors.New("--file is empty")
	case r.plan.Goal == repack.Balance && !r.conn.Given():
		return errors.New("--goal balance needs forecasts; give a --server")
	case r.propose && !r.conn.Given():
		return errors.New("--propose needs a --server")
	case r.top < 0:
		return errors.New("--top must not be negative")
	}
	return errors.Join(r.plan.Validate(), r.terms.Validate())
}

// connected calls f, and first connects to the server if one was named.
func (r *repacking) connected(cmd *cobra.Command, f func(context.Context) error) error {
	if !r.conn.Given() && !cmd.Flags().Changed("server") {
		return f(cmd.Context())
	}
	r.conn.Namespace = r.gather.Namespace
	return r.conn.Run(cmd.Context(), func(ctx context.Context, client *sdk.Client) error {
		r.gather.Server = client
		return f(ctx)
	})
}

func (r *repacking) config() (*rest.Config, error) {
	config, _, err := kube.Load(r.conn.Cluster.Kubeconfig, r.conn.Cluster.Context)
	return config, err
}

func (r *repacking) run(ctx context.Context, cmd *cobra.Command) error {
	if !r.apply {
		_, err := r.planAndPrint(ctx, cmd)
		return err
	}
	a, err := r.newApplier(cmd.ErrOrStderr())
	if err != nil {
		return err
	}
	if err := a.checkReady(ctx); err != nil {
		return err
	}
	r.plan.MaxMoves = min(r.plan.MaxMoves, repackstore.MaxMoves)
	plan, err := r.planAndPrint(ctx, cmd)
	if err != nil || plan.Moves == 0 {
		return err
	}
	r.terms.Deadline = time.Now().Add(24 * time.Hour)
	return a.start(ctx, repackstore.Spec(plan, r.plan, r.gather, r.terms))
}

func (r *repacking) planAndPrint(ctx context.Context, cmd *cobra.Command) (*repack.Plan, error) {
	gather := r.gather
	gather.Patience = r.terms.StepTimeout
	cluster, err := snapshot.New(ctx, gather)
	if err != nil {
		return nil, err
	}
	if err := r.read(ctx, cluster, cmd.InOrStdin()); err != nil {
		return nil, err
	}
	plan, err := cluster.Plan(ctx, r.plan)
	if err != nil {
		return nil, err
	}
	plan.Notes = append(plan.Notes, r.notes(plan)...)
	if r.propose {
		if err := r.gather.Server.ProposeRepack(ctx, wire.Repack(plan)); err != nil {
			return nil, err
		}
	}
	return plan, printRepack(cmd.OutOrStdout(), r.output, plan, r.top)
}

func (r *repacking) notes(plan *repack.Plan) (notes []string) {
	if len(r.skipped) > 0 {
		notes = append(notes, fmt.Sprintf("Found no Kubernetes objects in %s.", display.FewNames(r.skipped)))
	}
	if r.apply && r.plan.MaxMoves == repackstore.MaxMoves && plan.Moves > repackstore.MaxMoves-r.plan.MaxMovesPerNode {
		notes = append(notes, fmt.Sprintf("One repack makes at most %d moves. Run it again for more.", repackstore.MaxMoves))
	}
	return notes
}

func (r *repacking) read(ctx context.Context, cluster *snapshot.Gatherer, stdin io.Reader) error {
	if len(r.files) == 0 {
		config, err := r.config()
		if err != nil {
			return fmt.Errorf("%w, or a snapshot with --file", err)
		}
		config.Timeout = connect.ClusterTimeout
		reader, err := kubeclient.New(config, kubeclient.NewScheme())
		if err != nil {
			return err
		}
		if err := cluster.List(ctx, reader); err != nil || !r.plan.Prices.Empty() {
			return err
		}
		r.plan.Prices, err = pricestore.Read(ctx, reader, r.gather.Namespace)
		return err
	}
	reader := clusterfile.Reader{Into: cluster, Stdin: stdin}
	if err := reader.ReadPaths(ctx, r.files...); err != nil {
		return err
	}
	r.skipped = reader.Skipped
	switch {
	case !cluster.Has(&corev1.Node{}):
		return errors.New("the snapshot has no Nodes; write one with: " + clusterfile.Command)
	case !cluster.Has(&corev1.Pod{}):
		return errors.New("the snapshot has no Pods; write one with: " + clusterfile.Command)
	}
	return nil
}
