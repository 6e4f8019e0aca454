package repack

import (
	"errors"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"headroom.dev/headroom/clients/controller/internal/fakecluster"
	"headroom.dev/headroom/clients/internal/marks"
	"headroom.dev/headroom/clients/internal/repackstore"
	"headroom.dev/headroom/deploy/api/v1alpha1"
)

const (
	cartSet = "cart-abc"
	// oldCart is where it was before the repack, and newCart where it is to be.
	oldCart, newCart = "cart@a", "cartx@b"
)

func cartPod(name, node string) *corev1.Pod {
	pod := fakecluster.Pod(name, cartSet, node)
	pod.Labels = map[string]string{appsv1.DefaultDeploymentUniqueLabelKey: "abc"}
	return pod
}

func cartDeployment() *appsv1.Deployment {
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "cart", UID: "deployment"},
		Spec:       appsv1.DeploymentSpec{Strategy: appsv1.DeploymentStrategy{Type: appsv1.RollingUpdateDeploymentStrategyType}},
	}
}

// newSurgeBed has the only pod of a Deployment on a, and a plan that moves it to b. After each pass, it fails the test unless a pod serves.
func newSurgeBed(t *testing.T) *bed {
	b := &bed{t: t, leading: true, Cluster: fakecluster.New(t,
		fakecluster.Node("a"), fakecluster.Node("b"), fakecluster.Node("c"), cartDeployment(), cartPod("cart", "a"),
	)}
	b.afterPass = b.playReplicaSet
	o := b.newRepack(request.Name)
	o.Spec.Steps = []v1alpha1.RepackStep{{For: "a", Moves: []v1alpha1.RepackMove{{Pod: "shop/cart", From: "a", To: "b", StartsFirst: true}}}}
	b.Must(b.Create(t.Context(), o))
	b.restart()
	return b
}

// playReplicaSet keeps one pod. Of two it deletes the newer, as the real one does if that is not ready or has been for less long.
func (b *bed) playReplicaSet() {
	var own []*corev1.Pod
	serving := false
	for _, pod := range b.Pods() {
		serving = serving || pod.Status.Phase == corev1.PodRunning
		if metav1.GetControllerOf(&pod).UID == cartSet {
			own = append(own, &pod)
		}
	}
	switch {
	case !serving:
		b.t.Fatalf("no pod serves, with the status %+v", b.status())
	case len(own) > 1:
		b.Must(b.Delete(b.t.Context(), own[1]))
	case len(own) == 0 && !b.quotaReached:
		replacement := cartPod("cartx", "")
		replacement.CreationTimestamp = metav1.NewTime(b.Clock.Now())
		if !b.webhookDown {
			marks.Gate(replacement, b.Clock.Now())
		}
		b.Must(b.Create(b.t.Context(), replacement))
	}
}

// wantCart checks that one pod is left, and that its ReplicaSet controls it.
func (b *bed) wantCart(place string) {
	b.t.Helper()
	b.playReplicaSet()
	pods := b.Pods()
	if len(pods) != 1 || pods[0].Name+"@"+pods[0].Spec.NodeName != place || metav1.GetControllerOf(&pods[0]).UID != cartSet || marks.IsAside(&pods[0]) {
		b.t.Fatalf("want %s, got %+v", place, pods)
	}
}

func (b *bed) wantCartMoved() {
	b.t.Helper()
	b.wantEnd(v1alpha1.RepackSucceeded, "Freed 1 nodes in 1 moves.", "cart")
	b.wantCart(newCart)
}

func (b *bed) pod(name string) *corev1.Pod {
	pod := &corev1.Pod{}
	b.Must(b.Get(b.t.Context(), client.ObjectKey{Namespace: "shop", Name: name}, pod))
	return pod
}

// releaseAll is what the sweeper does to expired marks.
func (b *bed) releaseAll() {
	for _, pod := range b.Pods() {
		b.Must(marks.Release(b.t.Context(), b, &pod))
	}
}

func TestTheOldPodGoesOnlyWhenTheNewOneHasBeenReadyForAWhile(t *testing.T) {
	for minReady, wait := range map[int32]time.Duration{0: settleFor, 90: 90 * time.Second} {
		b := newSurgeBed(t)
		b.changeDeployment(func(d *appsv1.Deployment) { d.Spec.MinReadySeconds = minReady })
		b.runTo(v1alpha1.StageRetiring)
		ready := b.Clock.Now()
		b.runUntil(func(v1alpha1.RepackStatus) bool {
			if until, _ := marks.Until(&b.Pods()[0]); until.Before(b.Clock.Now()) {
				t.Fatal("the mark has expired")
			}
			return len(b.evicted) > 0
		})
		if waited := b.Clock.Since(ready); waited < wait-time.Second || waited > wait+3*time.Second {
			t.Errorf("it waited %s, not %s", waited, wait)
		}
		b.run()
		b.wantCartMoved()
		if b.Count("SetAside") != 1 || b.Count("Repacked") != 1 {
			t.Errorf("the Events are %q", b.Events)
		}
	}
}

func (b *bed) changeDeployment(change func(*appsv1.Deployment)) {
	d := cartDeployment()
	b.Must(b.Get(b.t.Context(), client.ObjectKeyFromObject(d), d))
	change(d)
	b.Must(b.Update(b.t.Context(), d))
}

func TestACrashAfterAnyWriteOfASurgeIsResumed(t *testing.T) {
	for name, meanwhile := range map[string]func(*bed){
		"soon": func(b *bed) { b.Clock.Step(20 * time.Second) },
		"after the marks have expired": func(b *bed) {
			b.Clock.Step(2 * marks.Life)
			b.releaseAll()
			b.playReplicaSet()
		},
	} {
		t.Run(name, func(t *testing.T) { resumeAfterEachWrite(t, newSurgeBed, 15, meanwhile, (*bed).wantCartMoved) })
	}
}

func TestALostLeaseStopsASurgeAtOnce(t *testing.T) {
	for _, stage := range []v1alpha1.RepackStage{v1alpha1.StageGating, v1alpha1.StageRetiring} {
		b := newSurgeBed(t)
		b.runTo(stage)
		b.Clock.Step(settleFor)
		b.failStatus = func(v1alpha1.RepackStatus) error {
			b.leading = false
			return nil
		}
		_, err := b.pass()
		if !errors.Is(err, ErrNotLeading) || len(b.evicted) > 0 || marks.IsAside(b.pod("cart")) != (stage == v1alpha1.StageRetiring) {
			t.Fatalf("in %s: got %v, having evicted %v", stage, err, b.evicted)
		}
		b.failStatus = nil
		b.leading = true
		b.restart()
		b.run()
		b.wantCartMoved()
	}
}

func TestWhatEndsASurgeLeavesTheOldPodServing(t *testing.T) {
	const stopped, ended = v1alpha1.RepackStopped, v1alpha1.RepackEnded
	unready := func(b *bed) {
		pod := b.pod("cartx")
		pod.Status.Conditions = nil
		b.Must(b.Status().Update(t.Context(), pod))
	}
	for _, c := range []struct {
		at      v1alpha1.RepackStage
		happen  func(*bed)
		phase   v1alpha1.RepackPhase
		message string
	}{
		{v1alpha1.StageChecking, func(b *bed) {
			b.changeDeployment(func(d *appsv1.Deployment) { d.Spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType })
		}, stopped, "Recreate"},
		{v1alpha1.StageChecking, func(b *bed) { b.refuse = func(string, bool) error { return errDown } }, stopped, "cannot evict"},
		{v1alpha1.StageGating, func(b *bed) { b.Must(b.Delete(t.Context(), cartDeployment())) }, stopped, "cannot be found"},
		{v1alpha1.StageGating, func(b *bed) { b.beginRemoval("a") }, ended, "an autoscaler is removing a"},
		{v1alpha1.StageGating, func(b *bed) { b.quotaReached = true }, stopped, "has reached a quota"},
		{v1alpha1.StageGating, func(b *bed) {
			b.afterPass = func() {
				b.webhookDown = true
				b.playReplicaSet()
			}
		}, stopped, "could not be steered"},
		{v1alpha1.StagePlacing, func(b *bed) { b.cordon("b") }, stopped, "it is cordoned"},
		{v1alpha1.StagePlacing, func(b *bed) { b.schedulerDown = true }, stopped, "the scheduler does not bind"},
		{v1alpha1.StageStarting, unready, stopped, "shop/cartx is not ready."},
		{v1alpha1.StageStarting, func(b *bed) { b.Must(b.Delete(t.Context(), b.pod("cartx"))) }, stopped, "has ended"},
		{v1alpha1.StageStarting, func(b *bed) { b.Pause(time.Hour) }, ended, "Headroom is paused"},
		{v1alpha1.StageRetiring, unready, stopped, "so shop/cart stays"},
		{v1alpha1.StageRetiring, func(b *bed) { b.releaseAll() }, stopped, "was given back"},
		{v1alpha1.StageRetiring, func(b *bed) { b.refuse = func(string, bool) error { return errBudget } }, stopped, "disruption budget"},
		{v1alpha1.StageRetiring, func(b *bed) { b.Must(repackstore.Cancel(t.Context(), b, request.Name)) }, ended, "it was cancelled"},
	} {
		t.Run(c.message, func(t *testing.T) {
			b := newSurgeBed(t)
			b.runTo(c.at)
			c.happen(b)
			b.run()
			b.wantEnd(c.phase, c.message)
			b.wantCart(oldCart)
		})
	}
}

func TestAPodThatIsGivenBackAtTheLastMomentIsNotEvicted(t *testing.T) {
	b := newSurgeBed(t)
	b.runTo(v1alpha1.StageRetiring)
	b.refuse = func(string, bool) error {
		b.releaseAll()
		return nil
	}
	b.run()
	b.wantEnd(v1alpha1.RepackStopped, "was given back")
	b.wantCart(oldCart)
}

func TestABudgetThatWaitsForTheReplacementDoesNotStopASurge(t *testing.T) {
	b := newSurgeBed(t)
	b.refuse = func(string, bool) error {
		if len(b.Pods()) < 2 {
			return errBudget
		}
		return nil
	}
	b.run()
	b.wantCartMoved()
}

func TestDeletingTheRepackGivesThePodBack(t *testing.T) {
	b := newSurgeBed(t)
	b.runTo(v1alpha1.StageStarting)
	b.Must(b.Delete(t.Context(), b.object()))
	b.run()
	b.wantCart(oldCart)
}

func TestASurgeGoesOnIfAnAutoscalerTakesTheOldPod(t *testing.T) {
	b := newSurgeBed(t)
	b.runTo(v1alpha1.StageStarting)
	b.beginRemoval("a")
	b.Must(b.Delete(t.Context(), b.pod("cart")))
	b.run()
	b.wantEnd(v1alpha1.RepackSucceeded, "Freed 1 nodes")
	b.wantCart(newCart)
	if taints := b.Node("a").Spec.Taints; len(taints) != 1 || strings.Contains(taints[0].Key, "headroom") {
		t.Errorf("a has the taints %v", taints)
	}
}
