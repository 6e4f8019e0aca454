// Package assess says what a cluster costs, and what it would cost after fitting requests and repacking.
//
// It takes the steps on a copy of the cluster's objects, with the code that takes them on a real one. docs/reference/assess.md has the method.
package assess

import (
	"cmp"
	"context"
	"errors"
	"time"

	"headroom.dev/headroom/clients/cli/internal/backfill"
	"headroom.dev/headroom/clients/cli/internal/backtest"
	"headroom.dev/headroom/predictor/fit"
	"headroom.dev/headroom/predictor/place"
	"headroom.dev/headroom/predictor/price"
	"headroom.dev/headroom/predictor/repack"
	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
)

// Options say what to assess. Start from DefaultOptions.
type Options struct {
	// Objects may be nil. Nodes and pods are then made up from the end of the history.
	Objects *Objects
	// ObjectsNamed says that the user chose them, and they are not merely those of the current context.
	ObjectsNamed bool
	// Machines are what Prometheus knows of the nodes, by name.
	Machines map[string]*backfill.Machine
	// Plan has the price list, which may be empty.
	Plan repack.Options
	// Threshold is that of a repack, and MaxRatio the webhook's.
	Threshold, MaxRatio [3]float64
	// RepackFlags are added to the command that the result names for the repack.
	RepackFlags []string
	// FromFile says that the history is a file's, and not Prometheus'.
	FromFile bool
	// TeamLabel names the label that says whose a workload is. If it is empty, each namespace is a team.
	TeamLabel string
	// PatchFolder, if not empty, gets the patches that the result counts on.
	PatchFolder string
	// Zone is the one that daily cycles follow.
	Zone *time.Location
	Now  time.Time
	// Stage, if not nil, begins a stage of the work, as display.Progress.Start does.
	Stage func(name string) (update func(done float64), finish func())
}

// DefaultOptions are those of the real features.
func DefaultOptions() Options {
	return Options{Plan: repack.DefaultOptions(), Threshold: place.DefaultPolicy().Threshold, MaxRatio: fit.DefaultMaxRatio()}
}

// An assessment is one run. Each stage fills in its fields for the next.
type assessment struct {
	opts   Options
	result *Result

	history *knowledge
	cluster *cluster
	// prices is the list that the nodes were priced by.
	prices price.List
	// workloads are those of the cluster or of the history's last week, by namespace and name.
	workloads []*assessed
	// sized are the resources that the nodes have a size of, and times those that today's nodes have to suffice for.
	sized []units.Resource
	times []series.Bucket
	// pastSize is the cluster's mean size in the last week, as a multiple of today's. It is zero if the history has no sizes.
	pastSize float64
	// clusterRates price a pod that has no node, and requested adds up the requests of all.
	clusterRates price.Rates
	requested    part
}

// Run makes an assessment. It changes nothing but the folder of patches.
func Run(ctx context.Context, recording *backtest.Recording, opts Options) (*Result, error) {
	opts.Zone = cmp.Or(opts.Zone, time.UTC)
	a := &assessment{opts: opts, result: newResult(recording)}
	err := a.inStage("Learning", func(progress func(float64)) (err error) {
		a.history, err = learn(ctx, recording, opts.Zone, progress)
		return err
	})
	if err != nil {
		return nil, err
	}
	if err := a.findCluster(); err != nil {
		return nil, err
	}
	if err := a.priceNodes(); err != nil {
		return nil, err
	}
	a.sized = sizedResources(a.cluster.machines)
	a.times, a.pastSize = a.comparableTimes()
	a.clusterRates = a.meanRates(a.cluster.machines)
	var after *outcome
	err = a.inStage("Planning", func(func(float64)) (err error) {
		if err := a.fitWorkloads(ctx); err != nil {
			return err
		}
		after, err = a.repack(ctx)
		return err
	})
	if err != nil {
		return nil, err
	}
	err = a.inStage("Replaying", func(progress func(float64)) error { return a.replay(ctx, recording, after, progress) })
	if err != nil {
		return nil, err
	}
	a.shareOut(after)
	a.judgeConfidence()
	a.describe(after)
	return a.result, nil
}

func (a *assessment) inStage(name string, work func(progress func(float64)) error) error {
	progress := func(float64) {}
	if a.opts.Stage == nil {
		return work(progress)
	}
	update, finish := a.opts.Stage(name)
	defer finish()
	if update != nil {
		progress = update
	}
	return work(progress)
}

// ErrOtherCluster says that the objects and the history are not of one cluster.
var ErrOtherCluster = errors.New("the history has none of the cluster's nodes, so it seems to be of another cluster")
