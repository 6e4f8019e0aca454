// Package members follows Karmada's clusters and bindings, and what each cluster has room for.
package members

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"

	"headroom.dev/headroom/clients/internal/hub"
	"headroom.dev/headroom/clients/karmada/internal/room"
	"headroom.dev/headroom/internal/kube"
)

// A Fleet is safe for concurrent use.
type Fleet struct {
	ClusterAPI, BindingAPI rest.Interface
	Clusters               *kube.Mirror[*hub.Cluster]
	Bindings               *kube.Mirror[*hub.ResourceBinding]

	config *rest.Config
	placed placed

	mu      sync.RWMutex
	members map[string]*Member
}

// New does not connect.
func New(config *rest.Config) (*Fleet, error) {
	clusters, clustersErr := hub.ClusterClient(config)
	bindings, err := hub.BindingClient(config)
	if err = errors.Join(clustersErr, err); err != nil {
		return nil, err
	}
	f := &Fleet{ClusterAPI: clusters, BindingAPI: bindings, config: config, members: map[string]*Member{}}
	f.Clusters = kube.NewMirror[*hub.Cluster](clusters, kube.MirrorOptions{Resource: "clusters", Example: &hub.Cluster{}})
	f.Bindings = kube.NewMirror[*hub.ResourceBinding](bindings, kube.MirrorOptions{
		Resource: "resourcebindings", Example: &hub.ResourceBinding{},
		Trim: func(object any) (any, error) {
			if b, ok := object.(*hub.ResourceBinding); ok {
				b.Annotations, b.ManagedFields = map[string]string{hub.AppliedAnnotation: b.Annotations[hub.AppliedAnnotation]}, nil
			}
			return object, nil
		},
		Set:     func(b any) { f.placed.note(b.(*hub.ResourceBinding), f.Bindings.Synced(), time.Now()) },
		Removed: func(b any) { f.placed.forget(b.(*hub.ResourceBinding)) },
	})
	return f, nil
}

// Run follows Karmada and its members until ctx ends.
func (f *Fleet) Run(ctx context.Context) {
	var workers sync.WaitGroup
	defer workers.Wait()
	workers.Go(func() { f.Clusters.Run(ctx) })
	workers.Go(func() { f.Bindings.Run(ctx) })
	// A member that is away would fill the log with retries. The controller tells of it once.
	quiet := logr.NewContext(ctx, logr.Discard())
	wait.UntilWithContext(ctx, func(context.Context) { f.join(quiet, &workers) }, time.Second)
}

func (f *Fleet) join(ctx context.Context, workers *sync.WaitGroup) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, c := range f.Clusters.Items() {
		if f.members[c.Name] != nil {
			continue
		}
		// It differs from the config that New has accepted only by its path.
		if m, err := newMember(hub.MemberConfig(f.config, c.Name)); err == nil {
			f.members[c.Name] = m
			m.start(ctx, workers)
		}
	}
	for name, m := range f.members {
		if c, ok := f.Clusters.Get("", name); ok {
			m.ready.Store(meta.IsStatusConditionTrue(c.Status.Conditions, "Ready"))
		} else {
			m.stop()
			delete(f.members, name)
		}
	}
}

// Problem is nil while the copy follows Karmada, whatever becomes of the members.
func (f *Fleet) Problem() error {
	if err := cmp.Or(f.Clusters.Current(), f.Bindings.Current()); !apierrors.IsNotFound(err) {
		return err
	}
	return hub.ErrNoKarmada
}

// Member gives nil for a cluster that has not joined.
func (f *Fleet) Member(name string) *Member {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.members[name]
}

// Names lists the members in order.
func (f *Fleet) Names() []string {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return slices.Sorted(maps.Keys(f.members))
}

// Room is what a member can take on and keep until some time. One that is unknown or out of reach has none.
func (f *Fleet) Room(name string, until time.Time) *room.Room {
	m := f.Member(name)
	if m == nil {
		return &room.Room{}
	}
	pods := m.pods.Items()
	r := m.room(until, pods)
	for _, b := range f.placed.recent(time.Now()) {
		i := slices.IndexFunc(b.Spec.Clusters, func(t hub.Target) bool { return t.Name == name })
		if i < 0 {
			continue
		}
		missing := b.Spec.Clusters[i].Replicas
		for _, p := range pods {
			if p.of(b.Spec.Resource) && (!p.finished || b.Spec.Resource.Kind == "Job") {
				missing--
			}
		}
		r.Take(b.Spec.Requirements, missing)
	}
	return r
}

// Scheduling says that Karmada's scheduler has turned to a workload. It takes one at a time, so it has placed the one before,
// which the watch may not have shown yet. That one is read now, or twenty Jobs could all be given the room for four.
func (f *Fleet) Scheduling(ctx context.Context, w corev1.ObjectReference) error {
	return f.placed.turnTo(w, func(last corev1.ObjectReference) error {
		var b hub.ResourceBinding
		err := f.BindingAPI.Get().Namespace(last.Namespace).Resource("resourcebindings").Name(hub.BindingName(last.Kind, last.Name)).Do(ctx).Into(&b)
		if err == nil {
			f.placed.note(&b, true, time.Now())
		} else if !apierrors.IsNotFound(err) {
			return kube.Explain("get resourcebindings", err)
		}
		return nil
	})
}
