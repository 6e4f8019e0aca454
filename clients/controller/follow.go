package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-logr/logr"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"headroom.dev/headroom/clients/controller/internal/clustercache"
	"headroom.dev/headroom/clients/controller/internal/repack"
	"headroom.dev/headroom/clients/internal/election"
	"headroom.dev/headroom/clients/internal/evict"
	"headroom.dev/headroom/clients/internal/recorder"
	"headroom.dev/headroom/clients/internal/snapshot"
	"headroom.dev/headroom/deploy/api/v1alpha1"
	"headroom.dev/headroom/internal/kube"
)

const (
	// Each read has the API server decode the whole plan, so reading more often slows a long repack down.
	followEvery = time.Second
	// A command gives the Lease up for handOver after each commandTerm. A controller that has come back then takes it,
	// and need not wait for the whole repack before it does its other work.
	commandTerm = time.Minute
	handOver    = 5 * time.Second
	// cancelGrace is how long the leader has to end a cancelled Repack. Ending one evicts nothing, so after that anyone may.
	cancelGrace = 3 * time.Second
	// A command gives up after failing for failFor, or when nothing has written the Repack for stalledAfter.
	failFor      = 10 * time.Second
	stalledAfter = time.Minute
)

// featuresAnnotation is on a Lease that the chart has made, and lists what that has turned on.
const featuresAnnotation = "headroom.dev/features"

// CheckLease fails if the namespace lacks the controller's Lease, the caller may not read it, or it says that repacking is off.
func CheckLease(ctx context.Context, cluster client.Reader, namespace string) error {
	var lease coordinationv1.Lease
	err := cluster.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, &lease)
	if apierrors.IsNotFound(err) {
		return fmt.Errorf("the namespace %s has no Lease %s; give the right --namespace, or install the chart with repacking.enabled=true", namespace, name)
	}
	features, listed := lease.Annotations[featuresAnnotation]
	if listed && !slices.Contains(strings.Split(features, ","), Repacking) {
		return errors.New("repacking is off; upgrade the chart with repacking.enabled=true")
	}
	return kube.Explain("get the Lease "+name, err)
}

// Follow shows progress each state of a Repack, and gives the last. While no controller holds the Lease, it takes that, and runs
// the controller's executor itself. If ctx ends first, the Repack is left for another to take over.
func Follow(ctx context.Context, config *rest.Config, gather snapshot.Options, repackName string, progress func(*v1alpha1.Repack)) (*v1alpha1.Repack, error) {
	// The election would log into the command's output.
	ctx, stop := context.WithCancel(logr.NewContext(ctx, logr.Discard()))
	defer stop()
	cluster, err := evict.NewClient(config)
	if err != nil {
		return nil, err
	}
	identity := newIdentity()
	lock, err := election.NewLock(config, gather.Namespace, name, identity)
	if err != nil {
		return nil, err
	}
	cached, err := clustercache.New(ctx, config, clustercache.Options{Namespace: gather.Namespace, Repacking: true})
	if err != nil {
		return nil, err
	}
	f := &follower{
		name: repackName, progress: progress, leading: lock.Held, clock: clock.RealClock{},
		// Only a command that leads needs a copy of the cluster.
		startCache: sync.OnceFunc(func() { go cached.Start(ctx) }), //nolint:errcheck // It only fails if started twice.
		campaign: func() (func(), error) {
			// The election would create a missing Lease, which Helm would then refuse to take over.
			err := CheckLease(ctx, cluster, gather.Namespace)
			if err != nil {
				return func() {}, err
			}
			return campaign(ctx, lock)
		},
	}
	f.executor = &repack.Executor{
		Client: cluster, Cache: cached, Snapshot: gather, Identity: identity, Leading: f.mayAct, Observe: progress,
		Events: recorder.Direct(ctx, cluster, "headroom-repack"), Clock: f.clock,
	}
	return f.run(ctx)
}

// campaign stands for election in the background. Resign returns once the Lease is released.
func campaign(ctx context.Context, lock *election.Lock) (resign func(), _ error) {
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: lock, ReleaseOnCancel: true,
		LeaseDuration: election.LeaseDuration, RenewDeadline: election.RenewDeadline, RetryPeriod: election.RetryPeriod,
		Callbacks: leaderelection.LeaderCallbacks{OnStartedLeading: func(context.Context) {}, OnStoppedLeading: func() {}},
	})
	if err != nil {
		return func() {}, err
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	running.Go(func() { elector.Run(ctx) })
	return func() {
		cancel()
		running.Wait()
	}, nil
}

// A follower is one call of Follow.
type follower struct {
	name       string
	progress   func(*v1alpha1.Repack)
	executor   *repack.Executor
	leading    func() bool
	campaign   func() (resign func(), _ error)
	startCache func()
	clock      clock.Clock

	last     *v1alpha1.Repack
	lastRead time.Time
	// changed is when the Repack was last seen to change, cancelled when it was first seen cancelled, and working the last pass that did not fail.
	changed, cancelled, working time.Time
	// leaseProblem is why this command cannot stand for election.
	leaseProblem error
}

func (f *follower) run(ctx context.Context) (*v1alpha1.Repack, error) {
	f.working = f.clock.Now()
	for {
		finished, led, err := f.term(ctx)
		if finished || err != nil {
			return f.last, err
		}
		if led {
			err = f.sleep(ctx, handOver)
		}
		if err != nil {
			return f.last, err
		}
	}
}

// term follows the Repack for at least commandTerm, as a candidate for the Lease.
func (f *follower) term(ctx context.Context) (finished, led bool, _ error) {
	resign, problem := f.campaign()
	defer resign()
	f.leaseProblem = problem
	for start := f.clock.Now(); f.clock.Since(start) < commandTerm || f.mustKeepLease(); {
		wait, err := f.turn(ctx)
		if err == nil || errors.Is(err, kube.ErrListing) || errors.Is(err, repack.ErrNotLeading) {
			f.working = f.clock.Now()
		} else if f.clock.Since(f.working) > failFor {
			return false, false, err
		}
		if err != nil {
			wait = followEvery
		} else if wait == 0 {
			return true, false, nil
		}
		err = f.sleep(ctx, wait)
		if err != nil {
			return false, false, err
		}
	}
	return false, f.leading(), nil
}

// mustKeepLease reports whether a hand-over now could make a stage time out.
func (f *follower) mustKeepLease() bool { return f.leading() && f.executor.NeedsPasses() }

// turn reads the Repack if that is due, and makes a pass of the executor if it may. It gives the wait for the next turn, or zero at the end.
func (f *follower) turn(ctx context.Context) (time.Duration, error) {
	err := f.read(ctx)
	if err != nil {
		return 0, err
	}
	if f.mayAct() {
		f.changed = f.clock.Now()
		if !f.last.Spec.Cancel {
			f.startCache()
		}
		result, err := f.executor.Reconcile(ctx, reconcile.Request{NamespacedName: client.ObjectKey{Name: f.name}})
		if err != nil || result.RequeueAfter > 0 {
			return result.RequeueAfter, err
		}
	}
	if f.last.Status.Phase.Final() {
		return 0, nil
	}
	if f.clock.Since(f.changed) > stalledAfter {
		return 0, fmt.Errorf("nothing carries the repack out: %w",
			cmp.Or(f.leaseProblem, errors.New("see the log of the controller that holds the Lease, which needs repacking.enabled=true")))
	}
	return followEvery, nil
}

func (f *follower) read(ctx context.Context) error {
	if f.clock.Since(f.lastRead) < followEvery {
		return nil
	}
	o := &v1alpha1.Repack{}
	err := f.executor.Client.Get(ctx, client.ObjectKey{Name: f.name}, o)
	if apierrors.IsNotFound(err) && f.last != nil {
		f.last.Status.Phase = v1alpha1.RepackEnded
		f.last.Status.Message = repack.Deleted
		return nil
	}
	if err != nil {
		return kube.Explain("get repacks", err)
	}
	if f.last == nil || o.ResourceVersion != f.last.ResourceVersion {
		f.changed = f.clock.Now()
	}
	if o.Spec.Cancel && f.cancelled.IsZero() {
		f.cancelled = f.clock.Now()
	}
	f.last = o
	f.lastRead = f.clock.Now()
	f.progress(o)
	return nil
}

func (f *follower) mayAct() bool {
	return f.leading() || f.last.Spec.Cancel && f.clock.Since(f.cancelled) > cancelGrace
}

func (f *follower) sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-f.clock.After(d):
		return nil
	}
}
