package flagtype

import (
	"fmt"
	"time"

	"github.com/spf13/pflag"

	"headroom.dev/headroom/predictor/repack"
)

// AddRepack adds the flags that say what a repack may do.
func AddRepack(f *pflag.FlagSet, opts *repack.Options, threshold *[3]float64, stepTimeout, keepEmpty *time.Duration, stepsAtOnce *int) {
	f.StringVar((*string)(&opts.Goal), "goal", string(opts.Goal), "the `goal`: free, to empty nodes, or balance, to relieve those that are forecast to pass the threshold")
	AddPlanning(f, opts)
	f.Var((*Shares)(threshold), "threshold", "with a server, the share of a node's capacity that its bound may reach")
	f.Var((*Duration)(stepTimeout), "step-timeout", "how long a step's pods have to end, and their replacements to become ready")
	f.Var((*Duration)(keepEmpty), "keep-empty", "how long a freed node stays tainted, so that an autoscaler can remove it")
	f.IntVar(stepsAtOnce, "steps-at-once", *stepsAtOnce, "the highest `number` of independent steps that a repack makes at the same time")
}

// AddPlanning adds the flags of AddRepack for a plan that frees nodes and is not carried out.
func AddPlanning(f *pflag.FlagSet, opts *repack.Options) {
	f.IntVar(&opts.MaxMoves, "max-moves", opts.MaxMoves, "the highest `number` of moves in a plan (default any)")
	f.Lookup("max-moves").DefValue = "0"
	f.IntVar(&opts.MaxMovesPerNode, "max-moves-per-node", opts.MaxMovesPerNode, "the highest `number` of moves to free or relieve one node")
	AddLeaveToMove(f, opts)
	f.Func("min-gain", fmt.Sprintf("make no plan that saves less than this `share` of the nodes, or of their cost; for the goal balance, the share of a node's capacity that is worth a move (default %g%%)", 100*opts.MinGain), func(text string) error {
		opts.MinGain = 0
		if text == "0" || text == "0%" {
			return nil
		}
		return (*Share)(&opts.MinGain).Set(text)
	})
	AddPrices(f, &opts.Prices)
}

// AddLeaveToMove adds the flags that let more pods move.
func AddLeaveToMove(f *pflag.FlagSet, opts *repack.Options) {
	f.BoolVar(&opts.MoveSingleReplicas, "move-single-replicas", false, "also move a workload's only pod if its replacement cannot start first, which leaves it down until that is ready")
	f.BoolVar(&opts.DeleteEmptyDirData, "delete-emptydir-data", false, "also move pods with emptyDir volumes, whose data is then lost")
}
