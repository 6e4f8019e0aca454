// Package fleet reads many clusters, and ranks them by what a repack would gain. It changes nothing.
package fleet

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/types/known/timestamppb"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"

	"headroom.dev/headroom/clients/internal/snapshot"
	"headroom.dev/headroom/internal/kube"
	"headroom.dev/headroom/internal/kubeclient"
	"headroom.dev/headroom/internal/summary"
	"headroom.dev/headroom/predictor/repack"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
)

const (
	// The first calls to a cluster are cheap. Many are made at once, so that the waits for unreachable clusters overlap.
	callers      = 128
	answerWithin = 10 * time.Second
	// maxProblem is the length at which an error is cut for the report.
	maxProblem = 300
)

// scheme is shared, since a fleet may have thousands of clusters.
var scheme = kubeclient.NewScheme()

// A Cluster is read with its config. Without one, Problem says why.
type Cluster struct {
	Name    string
	Config  *rest.Config
	Problem error
}

// Options say how to read each cluster.
type Options struct {
	// Namespace is where Headroom is installed.
	Namespace string
	Plan      repack.Options
	// Parallel clusters are in memory at a time, each for Timeout at most.
	Parallel int
	Timeout  time.Duration
	Clock    clock.PassiveClock
}

// Survey reads the clusters, and puts those that would gain most first. A cluster's failure goes into its row, so Survey fails only if ctx ends.
func Survey(ctx context.Context, clusters []Cluster, opts Options) (*headroomv1.Fleet, error) {
	report := &headroomv1.Fleet{Time: timestamppb.New(opts.Clock.Now()), Clusters: make([]*headroomv1.FleetCluster, len(clusters))}
	if prices := opts.Plan.Prices; !prices.Empty() {
		report.SavingUnit = strings.TrimSpace(prices.Currency + " per " + string(prices.Period))
	}
	var calls, plans errgroup.Group
	calls.SetLimit(callers)
	plans.SetLimit(opts.Parallel)
	for i, c := range clusters {
		calls.Go(func() error {
			row := firstContact(ctx, c, opts)
			report.Clusters[i] = row
			if row.GetUnreachable() == "" {
				plans.Go(func() error {
					addGain(ctx, row, c.Config, opts)
					return nil
				})
			}
			return nil
		})
	}
	// Neither group gives an error.
	_ = calls.Wait()
	_ = plans.Wait()
	slices.SortFunc(report.Clusters, func(a, b *headroomv1.FleetCluster) int {
		return cmp.Or(slices.Compare(rank(b), rank(a)), cmp.Compare(a.GetName(), b.GetName()))
	})
	return report, ctx.Err()
}

// rank is higher for a cluster that would gain more. Those without a plan come next, and unreachable ones last.
func rank(c *headroomv1.FleetCluster) []float64 {
	g := c.GetGain()
	switch {
	case c.GetUnreachable() != "":
		return []float64{-2}
	case g == nil:
		return []float64{-1}
	default:
		return []float64{g.GetSaving(), g.GetFreeableCores(), float64(g.GetFreeableNodes())}
	}
}

// within returns after a time limit even if f ignores its context, as when a kubeconfig's command waits for someone to sign in.
func within[T any](ctx context.Context, limit time.Duration, f func(context.Context) (T, error)) (none T, _ error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	var value T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = f(ctx)
		done <- err
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
		return none, fmt.Errorf("no answer within %v", limit)
	}
}

func brief(err error) string {
	return fmt.Sprintf("%.*s", maxProblem, strings.ToValidUTF8(err.Error(), ""))
}

// firstContact finds out whether a cluster answers, and reads its summary.
func firstContact(ctx context.Context, c Cluster, opts Options) *headroomv1.FleetCluster {
	row, err := within(ctx, answerWithin, func(ctx context.Context) (*headroomv1.FleetCluster, error) {
		if c.Problem != nil {
			return nil, c.Problem
		}
		reader, err := kubeclient.New(c.Config, scheme)
		if err != nil {
			return nil, err
		}
		versions, err := discovery.NewDiscoveryClientForConfig(c.Config)
		if err != nil {
			return nil, err
		}
		// Every user may ask for the version, so a failure means that the cluster is out of reach.
		if _, err := versions.ServerVersionWithContext(ctx); err != nil {
			return nil, kube.Explain("reach it", err)
		}
		row := &headroomv1.FleetCluster{Name: c.Name}
		row.Summary, err = summary.Read(ctx, reader, opts.Namespace, opts.Clock.Now())
		if err != nil {
			row.Notes = append(row.Notes, brief(err))
		}
		return row, nil
	})
	if err != nil {
		return &headroomv1.FleetCluster{Name: c.Name, Unreachable: brief(err)}
	}
	return row
}

func addGain(ctx context.Context, row *headroomv1.FleetCluster, config *rest.Config, opts Options) {
	plan, err := within(ctx, opts.Timeout, func(ctx context.Context) (*repack.Plan, error) {
		reader, err := kubeclient.New(config, scheme)
		if err != nil {
			return nil, err
		}
		cluster, err := snapshot.New(ctx, snapshot.Options{Namespace: opts.Namespace, Clock: opts.Clock})
		if err != nil {
			return nil, err
		}
		if err := cluster.List(ctx, reader); err != nil {
			return nil, err
		}
		return cluster.Plan(ctx, opts.Plan)
	})
	if err != nil {
		row.Notes = append(row.Notes, "no repack was planned: "+brief(err))
		return
	}
	row.Gain = &headroomv1.FleetGain{
		Nodes: int32(plan.NodesBefore), FreeableNodes: int32(plan.NodesFreed), FreeableCores: plan.FreedCores,
		Moves: int32(plan.Moves), Saving: plan.Saving,
	}
}
