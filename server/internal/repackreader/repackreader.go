// Package repackreader shows the cluster's Repack objects, and the latest proposal.
package repackreader

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"headroom.dev/headroom/deploy/api/v1alpha1"
	"headroom.dev/headroom/internal/kube"
	"headroom.dev/headroom/internal/kubeclient"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
)

const (
	proposalName = "@proposal"
	maxListed    = 100
	callTimeout  = 10 * time.Second
)

// ErrNotFound means that there is no repack of a name.
var ErrNotFound = errors.New("there is no such repack")

var errNoCluster = errors.New("the server does not watch a cluster; serve with --plans kubernetes, as the chart does")

// A Reader calls the cluster only on request, so that a server without the right to read them logs nothing.
// The zero value has no cluster.
type Reader struct {
	cluster  client.Reader
	proposal atomic.Pointer[headroomv1.Repack]
}

// Connect gives it a cluster. It comes before any other call.
func (r *Reader) Connect(config *rest.Config) (err error) {
	config = rest.CopyConfig(config)
	config.Timeout = callTimeout
	r.cluster, err = kubeclient.New(config, kubeclient.NewScheme(v1alpha1.AddToScheme))
	return err
}

// Propose replaces the proposal.
func (r *Reader) Propose(m *headroomv1.Repack, now time.Time) {
	m.Name = proposalName
	m.Phase = "Proposed"
	m.CreateTime = timestamppb.New(now)
	m.StepsDone = 0
	m.StepsUnderWay = 0
	m.FinishedNodes = nil
	r.proposal.Store(counted(m))
}

// List gives the proposal even if it fails to give the rest.
func (r *Reader) List(ctx context.Context) (all []*headroomv1.Repack, _ error) {
	if p := r.proposal.Load(); p != nil {
		all = append(all, brief(p))
	}
	if r.cluster == nil {
		return all, errNoCluster
	}
	var list v1alpha1.RepackList
	// Pages poll this, so it is read from the API server's cache.
	if err := r.cluster.List(ctx, &list, &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: "0"}}); err != nil {
		return all, kube.Explain("list repacks", err)
	}
	slices.SortStableFunc(list.Items, func(a, b v1alpha1.Repack) int { return b.CreationTimestamp.Compare(a.CreationTimestamp.Time) })
	for i := range min(len(list.Items), maxListed) {
		all = append(all, brief(message(&list.Items[i])))
	}
	return all, nil
}

// Get gives one whole. It must not be changed.
func (r *Reader) Get(ctx context.Context, name string) (*headroomv1.Repack, error) {
	if p := r.proposal.Load(); p != nil && name == proposalName {
		return p, nil
	}
	if r.cluster == nil || name == "" || rest.IsValidPathSegmentName(name) != nil {
		return nil, ErrNotFound
	}
	var o v1alpha1.Repack
	err := r.cluster.Get(ctx, client.ObjectKey{Name: name}, &o)
	if apierrors.IsNotFound(err) {
		return nil, ErrNotFound
	}
	return message(&o), kube.Explain("get repacks", err)
}

func brief(m *headroomv1.Repack) *headroomv1.Repack {
	m = proto.CloneOf(m)
	m.Steps, m.Nodes, m.Stuck = nil, nil, nil
	return m
}

func counted(m *headroomv1.Repack) *headroomv1.Repack {
	m.StepCount = int32(len(m.GetSteps()))
	m.MoveCount = 0
	for _, s := range m.GetSteps() {
		m.MoveCount += int32(len(s.GetMoves()))
	}
	return m
}

// stepsUnderWay counts the steps of the current wave, of which the status lists only the pods.
func stepsUnderWay(o *v1alpha1.Repack) (steps int32) {
	if o.Status.Current == nil || o.Status.Phase.Final() {
		return 0
	}
	pods := len(o.Status.Current.Pods)
	for i := int(o.Status.Done); i < len(o.Spec.Steps) && pods > 0; i++ {
		pods -= len(o.Spec.Steps[i].Moves)
		steps++
	}
	return steps
}

func message(o *v1alpha1.Repack) *headroomv1.Repack {
	m := &headroomv1.Repack{
		Name: o.Name, Phase: cmp.Or(string(o.Status.Phase), "Pending"), Message: o.Status.Message, Goal: o.Spec.Goal,
		CreateTime: timestamppb.New(o.CreationTimestamp.Time), StepsDone: o.Status.Done, FinishedNodes: o.Status.Nodes,
		NodesBefore: o.Spec.Outcome.NodesBefore, NodesAfter: o.Spec.Outcome.NodesAfter, StepsUnderWay: stepsUnderWay(o),
	}
	for _, s := range o.Spec.Steps {
		step := &headroomv1.RepackStep{Node: s.For}
		for _, v := range s.Moves {
			step.Moves = append(step.Moves, &headroomv1.RepackMove{Pod: v.Pod, From: v.From, To: v.To, StartsFirst: v.StartsFirst})
		}
		m.Steps = append(m.Steps, step)
	}
	load := func(l v1alpha1.RepackLoad) *headroomv1.RepackLoad {
		return &headroomv1.RepackLoad{Pods: int32(l.Pods), Requested: l.Requested, Bound: l.Bound}
	}
	for _, n := range o.Spec.Outcome.Nodes {
		m.Nodes = append(m.Nodes, &headroomv1.RepackNode{Name: n.Name, Before: load(n.Before), After: load(n.After)})
	}
	return counted(m)
}
