// Package nodewatch follows a cluster's nodes, and notes which of their agents this server no longer hears.
// It writes nothing to the cluster. The controller asks every replica, and takes a silent agent's offer back.
package nodewatch

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"headroom.dev/headroom/internal/kubeclient"
	"headroom.dev/headroom/internal/workload"
	"headroom.dev/headroom/predictor/units"
	"headroom.dev/headroom/server/internal/autoscalers"
	"headroom.dev/headroom/storage"
)

// A DecisionStore keeps the offers that nodes have made.
type DecisionStore interface {
	Decisions(q storage.DecisionQuery, more func(storage.Decision) bool) error
	AddDecisions(decisions []storage.Decision, now time.Time) error
}

// Options configure a Watch.
type Options struct {
	QuotaTTL time.Duration
	// Polled says that samples also come from metrics-server, and so are no sign of an agent.
	Polled bool
	Store  DecisionStore
	Clock  func() time.Time
}

type nodeCache interface {
	client.Reader
	Start(context.Context) error
	Synced(...runtime.Object) bool
	Problem(...runtime.Object) error
}

// A Watch follows a cluster's nodes, and the signs of life of their agents.
type Watch struct {
	opts  Options
	cache nodeCache

	mu     sync.Mutex
	agents map[string]*agent
	// silent is what Update found at the time updated.
	silent  []string
	updated time.Time
}

// New makes a watch, which has yet to be run.
func New(config *rest.Config, opts Options) (*Watch, error) {
	cached, err := kubeclient.NewCache(config, kubeclient.NewScheme(), kubeclient.Kinds{&corev1.Node{}: {Transform: kubeclient.Trim(trim)}})
	if err != nil {
		return nil, err
	}
	return &Watch{opts: opts, cache: cached}, nil
}

func trim(n *corev1.Node) *corev1.Node {
	trimmed := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: n.Name, ResourceVersion: n.ResourceVersion, Labels: n.Labels},
		Status:     corev1.NodeStatus{Capacity: n.Status.Capacity},
	}
	autoscalers.CopyMarks(trimmed, n)
	if isTakenBack(n) {
		metav1.SetMetaDataAnnotation(&trimmed.ObjectMeta, workload.TakenBackAnnotation, "true")
	}
	return trimmed
}

func published(n *corev1.Node) units.Amounts { return workload.BatchResources(n.Status.Capacity) }

func isTakenBack(n *corev1.Node) bool {
	return metav1.HasAnnotation(n.ObjectMeta, workload.TakenBackAnnotation)
}

// Run follows the cluster until ctx ends.
func (w *Watch) Run(ctx context.Context) {
	// This fails only if it is called twice.
	_ = w.cache.Start(ctx)
}

// Current returns nil while the copy of the nodes follows the cluster.
func (w *Watch) Current() error { return w.cache.Problem() }

// Node gives a node's labels, capacity and marks of autoscalers, if the cluster has it. It does not wait for the first list.
func (w *Watch) Node(name string) (_ *corev1.Node, found bool) {
	n := &corev1.Node{}
	return n, w.cache.Synced() && w.cache.Get(context.Background(), client.ObjectKey{Name: name}, n) == nil
}

// HasNode reports whether the cluster has a node. That is not known while the copy does not follow the cluster.
func (w *Watch) HasNode(name string) (has, known bool) {
	_, has = w.Node(name)
	return has, w.Current() == nil
}

// List gives all nodes, as Node does.
func (w *Watch) List() []corev1.Node {
	var list corev1.NodeList
	if !w.cache.Synced() || w.cache.List(context.Background(), &list) != nil {
		return nil
	}
	return list.Items
}

// Nodes lists the names of all nodes.
func (w *Watch) Nodes() (names []string) {
	for _, n := range w.List() {
		names = append(names, n.Name)
	}
	return names
}

// Attended reports whether an agent has lent on the node, and the controller has not found it dead.
func (w *Watch) Attended(name string) bool {
	n, found := w.Node(name)
	return found && published(n).Count() > 0 && !isTakenBack(n)
}
