// Package repackstore creates, finds and cancels Repack objects. The controller carries them out.
package repackstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"headroom.dev/headroom/clients/internal/snapshot"
	"headroom.dev/headroom/deploy/api/v1alpha1"
	"headroom.dev/headroom/internal/kube"
	"headroom.dev/headroom/predictor/repack"
	"headroom.dev/headroom/predictor/units"
)

// MaxMoves keeps a Repack well within what an API server stores.
const MaxMoves = 1000

// maxStepsAtOnce is the CRD's limit.
const maxStepsAtOnce = 32

// ErrNoCRD means that the cluster does not know Repacks.
var ErrNoCRD = errors.New("the cluster has no Repack resource; install the chart with repacking.enabled=true")

// Terms say how a plan is carried out.
type Terms struct {
	Deadline               time.Time
	StepTimeout, KeepEmpty time.Duration
	StepsAtOnce            int
}

// DefaultTerms lack a deadline. A freed node is kept empty for three times as long as cluster-autoscaler waits.
func DefaultTerms() Terms {
	return Terms{StepTimeout: 10 * time.Minute, KeepEmpty: 30 * time.Minute, StepsAtOnce: 8}
}

// Validate names what is wrong by its flag.
func (t Terms) Validate() error {
	const week = 7 * 24 * time.Hour
	if t.StepTimeout < 10*time.Second || t.StepTimeout > week || t.KeepEmpty < 0 || t.KeepEmpty > week {
		return errors.New("--step-timeout must be from 10s to 7d, and --keep-empty at most 7d")
	}
	if t.StepsAtOnce < 1 || t.StepsAtOnce > maxStepsAtOnce {
		return fmt.Errorf("--steps-at-once must be from 1 to %d", maxStepsAtOnce)
	}
	return nil
}

// Spec describes a plan that has at least one step, and at most MaxMoves. The options are those that it was made with.
func Spec(plan *repack.Plan, planned repack.Options, gathered snapshot.Options, terms Terms) v1alpha1.RepackSpec {
	spec := v1alpha1.RepackSpec{
		Goal:               string(plan.Goal),
		MoveSingleReplicas: planned.MoveSingleReplicas,
		DeleteEmptyDirData: planned.DeleteEmptyDirData,
		Deadline:           metav1.NewTime(terms.Deadline),
		StepTimeout:        metav1.Duration{Duration: terms.StepTimeout.Round(time.Second)},
		KeepEmpty:          metav1.Duration{Duration: terms.KeepEmpty.Round(time.Second)},
		StepsAtOnce:        int32(terms.StepsAtOnce),
		Outcome:            v1alpha1.RepackOutcome{NodesBefore: int32(plan.NodesBefore), NodesAfter: int32(plan.NodesAfter)},
	}
	for _, s := range plan.Steps {
		step := v1alpha1.RepackStep{For: s.For}
		for _, m := range s.Moves {
			step.Moves = append(step.Moves, v1alpha1.RepackMove(m))
		}
		spec.Steps = append(spec.Steps, step)
	}
	for _, n := range plan.Touched() {
		node := v1alpha1.RepackNode{Name: n.Name, Before: v1alpha1.RepackLoad(n.Before), After: v1alpha1.RepackLoad(n.After)}
		spec.Outcome.Nodes = append(spec.Outcome.Nodes, node)
	}
	if gathered.Server != nil {
		spec.Threshold = map[string]float64{}
		for _, r := range units.Resources() {
			spec.Threshold[r.String()] = gathered.Threshold[r]
		}
	}
	return spec
}

// Create stores a Repack.
func Create(ctx context.Context, cluster client.Writer, meta metav1.ObjectMeta, spec v1alpha1.RepackSpec) error {
	return kube.Explain("create repacks", cluster.Create(ctx, &v1alpha1.Repack{ObjectMeta: meta, Spec: spec}))
}

// List gives all Repacks, the oldest first.
func List(ctx context.Context, cluster client.Reader) ([]v1alpha1.Repack, error) {
	var list v1alpha1.RepackList
	err := cluster.List(ctx, &list)
	if apierrors.IsNotFound(err) {
		return nil, ErrNoCRD
	}
	slices.SortFunc(list.Items, func(a, b v1alpha1.Repack) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	return list.Items, kube.Explain("list repacks", err)
}

// Next gives the Repack whose turn it is, or nil. They run one at a time: the one that has started, or else the oldest.
func Next(ctx context.Context, cluster client.Reader) (*v1alpha1.Repack, error) {
	all, err := List(ctx, cluster)
	for _, phase := range []v1alpha1.RepackPhase{v1alpha1.RepackRunning, ""} {
		i := slices.IndexFunc(all, func(o v1alpha1.Repack) bool { return o.Status.Phase == phase })
		if i >= 0 {
			return &all[i], err
		}
	}
	return nil, err
}

// Cancel asks for a Repack to be ended.
func Cancel(ctx context.Context, cluster client.Writer, name string) error {
	named := &v1alpha1.Repack{ObjectMeta: metav1.ObjectMeta{Name: name}}
	return kube.Explain("patch repacks", cluster.Patch(ctx, named, client.RawPatch(types.MergePatchType, []byte(`{"spec":{"cancel":true}}`))))
}
