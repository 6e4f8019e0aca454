// Package snapshot gathers what a repack is planned on, from a file or a cluster.
package snapshot

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	"headroom.dev/headroom/clients/internal/loadcache"
	"headroom.dev/headroom/clients/internal/pause"
	"headroom.dev/headroom/clients/sdk"
	"headroom.dev/headroom/internal/workload"
	"headroom.dev/headroom/predictor/forecast"
	"headroom.dev/headroom/predictor/place"
	"headroom.dev/headroom/predictor/repack"
)

// Options say what counts besides the objects.
type Options struct {
	// Namespace is where Headroom is installed.
	Namespace string
	// Server, if not nil, gives the forecasts that must stay under Threshold.
	Server    *sdk.Client
	Threshold [3]float64
	// Patience, if not zero, keeps pods with a longer grace period on their nodes.
	Patience time.Duration
	// Spared are the owners whose pods stay, because a recent repack evicted one and then failed.
	Spared map[types.UID]bool
	// Clock is the real one if nil.
	Clock clock.PassiveClock
}

// A Gatherer takes a cluster's objects one at a time.
type Gatherer struct {
	opts     Options
	snapshot repack.Snapshot
	pauses   pause.Pauses
	// kinds has the types of the objects, and namespaces those of the pods.
	kinds      map[reflect.Type]bool
	namespaces map[string]bool
	loads      *loadcache.Cache
	pods       map[string]*loadcache.Pod
	// quotasRefused says that RBAC did not allow to list them.
	quotasRefused bool
}

// New makes an empty Gatherer. It fetches the forecasts, if there is a server.
func New(ctx context.Context, opts Options) (*Gatherer, error) {
	if opts.Clock == nil {
		opts.Clock = clock.RealClock{}
	}
	g := &Gatherer{opts: opts, kinds: map[reflect.Type]bool{}, namespaces: map[string]bool{}}
	if opts.Server == nil {
		return g, nil
	}
	shapes, err := opts.Server.Shapes(ctx)
	if err != nil {
		return nil, err
	}
	g.SetShapes(shapes)
	return g, nil
}

// SetShapes gives it forecasts in place of a server's. Call it before it takes any object.
func (g *Gatherer) SetShapes(shapes sdk.ShapeUpdate) {
	g.loads = loadcache.New(forecast.DefaultStaleAfter)
	g.pods = map[string]*loadcache.Pod{}
	g.loads.SetShapes(shapes, g.opts.Clock.Now())
}

// add takes one object, which must not be changed afterwards. For a pod, pins are further reasons to stay on its node.
func (g *Gatherer) add(object runtime.Object, pins ...repack.Pin) {
	g.kinds[reflect.TypeOf(object)] = true
	switch o := object.(type) {
	case *corev1.Pod:
		g.namespaces[o.Namespace] = true
		g.snapshot.AddPod(o, slices.Concat(g.pins(o), pins)...)
		g.addLoad(o)
	case *corev1.Node:
		g.snapshot.Add(o)
		if g.loads != nil {
			g.loads.SetCapacity(o.Name, workload.Amounts(o.Status.Capacity).Or(workload.Amounts(o.Status.Allocatable)))
		}
	default:
		g.snapshot.Add(object)
	}
}

// Has reports whether it has an object of the same kind.
func (g *Gatherer) Has(kind runtime.Object) bool { return g.kinds[reflect.TypeOf(kind)] }

func (g *Gatherer) addLoad(pod *corev1.Pod) {
	if g.loads == nil {
		return
	}
	p := loadcache.PodOf(pod)
	p.Namespace = cmp.Or(p.Namespace, metav1.NamespaceDefault)
	// A file may have no UIDs, so the name stands in for one.
	name := p.Namespace + "/" + p.Name
	p.UID = types.UID(name)
	g.pods[name] = p
	if p.Node != "" && !workload.Finished(pod) {
		g.loads.SetPod(p)
	}
}

// pins say why Headroom leaves a pod on its node.
func (g *Gatherer) pins(pod *corev1.Pod) (all []repack.Pin) {
	add := func(applies bool, cause repack.Cause, reason string) {
		if applies {
			all = append(all, repack.Pin{Cause: cause, Reason: reason})
		}
	}
	owner := metav1.GetControllerOfNoCopy(pod)
	grace := pod.Spec.TerminationGracePeriodSeconds
	add(workload.IsBatch(pod), repack.CauseBatch, "it is batch, and runs on what its node lends")
	// The webhook and the controller are needed for their own moves, so they must run until their replacements do.
	add(pod.Namespace == g.opts.Namespace && pod.Namespace != "", repack.CauseOwnPart, "it is in Headroom's own namespace, and its replacement cannot start first")
	add(owner != nil && g.opts.Spared[owner.UID], repack.CauseFailed, "a repack of its workload has lately failed")
	add(grace != nil && g.opts.Patience > 0 && float64(*grace) > g.opts.Patience.Seconds(), repack.CauseGracePeriod, "it may take longer to end than --step-timeout")
	return all
}

// Plan plans on all that was gathered.
func (g *Gatherer) Plan(ctx context.Context, opts repack.Options) (*repack.Plan, error) {
	plan, err := g.snapshot.Plan(ctx, g.withPausesAndForecasts(opts))
	if err != nil {
		return nil, err
	}
	plan.Notes = append(g.Notes(), plan.Notes...)
	return plan, nil
}

// Check says why the first of some steps is not valid, if so.
func (g *Gatherer) Check(steps []repack.Step, opts repack.Options) error {
	return g.snapshot.Check(steps, g.withPausesAndForecasts(opts))
}

func (g *Gatherer) withPausesAndForecasts(opts repack.Options) repack.Options {
	now := g.opts.Clock.Now()
	// A pause of the whole cluster stops a plan from being carried out, but not from being made.
	if g.pauses.Cluster(now) == nil {
		opts.Frozen = func(n *corev1.Node) string {
			if g.pauses.Node(n.Name, n.Labels, now) != nil {
				return "it is paused"
			}
			return ""
		}
	}
	if g.loads != nil {
		opts.Forecast = &repack.Forecast{
			Threshold: g.opts.Threshold,
			Node:      func(name string) *place.Node { return g.loads.Node(name, now) },
			Pod:       func(namespace, name string) *place.Pod { return g.loads.Usage(g.pods[namespace+"/"+name]) },
		}
	}
	return opts
}

// Notes say what a plan could not take into account.
func (g *Gatherer) Notes() (notes []string) {
	if g.hasOnlyDefaultDump() {
		notes = append(notes, `The snapshot has no pods outside kube-system and default. If there are others, give "kubectl cluster-info dump" the flag -A.`)
	}
	if g.Has(&corev1.Pod{}) && !g.Has(&policyv1.PodDisruptionBudget{}) {
		notes = append(notes, "The snapshot has no disruption budgets.")
	}
	if g.Has(&corev1.Pod{}) && !g.Has(&appsv1.Deployment{}) {
		notes = append(notes, "The snapshot has no Deployments, so no single replica can move without going down.")
	}
	if g.quotasRefused {
		notes = append(notes, "RBAC does not allow to list resourcequotas, so the plan may move a pod whose replacement a quota refuses.")
	}
	if g.loads == nil {
		return append(notes, "Only requests were counted. With --server, no node's forecast passes the threshold.")
	}
	for _, n := range g.loads.State(g.opts.Clock.Now()).Nodes {
		if !n.Measured {
			return append(notes, "Some nodes, such as "+n.Name+", have no recent forecast, so their requests count as used in full.")
		}
	}
	return notes
}

// hasOnlyDefaultDump reports whether the pods are those that "kubectl cluster-info dump" writes unless it is told otherwise.
func (g *Gatherer) hasOnlyDefaultDump() bool {
	others := len(g.namespaces) - 1
	if g.namespaces[metav1.NamespaceDefault] {
		others--
	}
	return g.namespaces[metav1.NamespaceSystem] && others == 0
}
