// Package unguarded takes back the batch resources that dead agents have left on their nodes.
package unguarded

import (
	"context"
	"log/slog"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"headroom.dev/headroom/internal/kube"
	"headroom.dev/headroom/internal/workload"
	"headroom.dev/headroom/predictor/units"
	"headroom.dev/headroom/storage"
)

// These hold however short quotas are.
const (
	// minSilence outlasts an agent's restart.
	minSilence = 30 * time.Second
	// minSampleGap outlasts an agent's longest interval.
	minSampleGap = 90 * time.Second
)

// Options configure a Watch.
type Options struct {
	QuotaTTL time.Duration
	// Polled says that samples also come from metrics-server, and so are no sign of an agent.
	Polled bool
	// Store takes the decisions.
	Store  *storage.Store
	Clock  func() time.Time
	Logger *slog.Logger
}

// A Watch follows a cluster's nodes, and the signs of life of their agents.
type Watch struct {
	opts  Options
	core  rest.Interface
	nodes *kube.Mirror[*node]
	// asked holds when each node's quota was last asked for.
	asked sync.Map
	// absent has the nodes whose agents have missed a roll call.
	absent sync.Map
	// agents belongs to Sweep.
	agents map[string]*agent
}

// A node is what is kept of a Node.
type node struct {
	metav1.ObjectMeta
	published units.Amounts
	rollCall  string
}

// New makes a watch, which has yet to be run.
func New(config *rest.Config, opts Options) (*Watch, error) {
	core, err := kube.NewClient(config, corev1.SchemeGroupVersion, corev1.AddToScheme)
	if err != nil {
		return nil, err
	}
	trim := func(object any) (any, error) {
		n, ok := object.(*corev1.Node)
		if !ok {
			return object, nil
		}
		return &node{
			ObjectMeta: metav1.ObjectMeta{Name: n.Name, ResourceVersion: n.ResourceVersion, Labels: n.Labels},
			published:  workload.BatchResources(n.Status.Capacity), rollCall: n.Annotations[workload.RollCallAnnotation],
		}, nil
	}
	return &Watch{opts: opts, core: core, nodes: kube.NewMirror[*node](core, kube.MirrorOptions{Resource: "nodes", Example: &corev1.Node{}, Trim: trim})}, nil
}

// Run follows the cluster until ctx ends.
func (w *Watch) Run(ctx context.Context) { w.nodes.Run(ctx) }

// Current returns nil while the copy of the nodes follows the cluster.
func (w *Watch) Current() error { return w.nodes.Current() }

// Labels gives those of a node, if the cluster has it.
func (w *Watch) Labels(name string) (map[string]string, bool) {
	n, ok := w.nodes.Get("", name)
	if !ok {
		return nil, false
	}
	return n.Labels, true
}

// Nodes lists the names of all nodes.
func (w *Watch) Nodes() (names []string) {
	for _, n := range w.nodes.Items() {
		names = append(names, n.Name)
	}
	return names
}

// Asked notes that a node's quota was asked for.
func (w *Watch) Asked(name string) {
	if _, ok := w.nodes.Get("", name); ok {
		w.asked.Store(name, w.opts.Clock())
	}
}
