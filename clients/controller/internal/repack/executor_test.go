package repack

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"headroom.dev/headroom/clients/internal/marks"
	"headroom.dev/headroom/clients/internal/repackstore"
	"headroom.dev/headroom/deploy/api/v1alpha1"
	plans "headroom.dev/headroom/predictor/repack"
)

func TestASwapAndAMoveFreeANode(t *testing.T) {
	b := newBed(t)
	b.run()
	b.wantSuccess()
	if b.Count("Started") != 1 || b.Count("Repacked") != 3 || b.Count("StepDone") != 2 || b.Count("Succeeded") != 1 {
		t.Errorf("the Events are %q", b.Events)
	}
}

func TestACrashAfterAnyWriteIsResumed(t *testing.T) {
	resumeAfterEachWrite(t, newBed, 25, func(b *bed) { b.Clock.Step(20 * time.Second) }, (*bed).wantSuccess)
}

func TestAStatusWithoutAStageIsResumed(t *testing.T) {
	b := newBed(t)
	b.runTo(v1alpha1.StagePlacing)
	o := b.object()
	o.Status.Stage = ""
	b.Must(b.Status().Update(t.Context(), o))
	b.restart()
	b.run()
	b.wantSuccess()
}

func TestAStatusThatDoesNotMatchThePlanStopsIt(t *testing.T) {
	b := newBed(t)
	b.runTo(v1alpha1.StageGating)
	o := b.object()
	o.Status.Current.Pods = o.Status.Current.Pods[:1]
	b.Must(b.Status().Update(t.Context(), o))
	b.run()
	b.wantEnd(v1alpha1.RepackStopped, "does not match its plan")
}

func TestHalfASwapOrAWaveThatWasLeftForLongIsStopped(t *testing.T) {
	for _, b := range []*bed{newBed(t), newWaveBed(t)} {
		b.runTo(v1alpha1.StageGating)
		b.writesLeft = 2
		b.run()
		b.Clock.Step(marks.Abandoned + time.Second)
		b.restart()
		b.run()
		b.wantEnd(v1alpha1.RepackStopped, "left for too long", "web-1")
	}
}

func TestALostLeaseStopsEvictionsAtOnce(t *testing.T) {
	b := newBed(t)
	b.runTo(v1alpha1.StageGating)
	b.refuse = func(string, bool) error {
		b.leading = false
		return nil
	}
	for range 2 {
		_, err := b.pass()
		if !errors.Is(err, ErrNotLeading) || len(b.evicted) != 1 {
			t.Fatalf("got %v, having evicted %v", err, b.evicted)
		}
	}
	b.refuse = nil
	b.leading = true
	b.restart()
	b.run()
	b.wantSuccess()
}

func TestAWriteByAnotherHolderPreventsAnEviction(t *testing.T) {
	b := newBed(t)
	b.runTo(v1alpha1.StageGating)
	b.failStatus = func(v1alpha1.RepackStatus) error {
		o := b.object()
		o.Status.Holder = "another"
		return b.Status().Update(t.Context(), o)
	}
	_, err := b.pass()
	if err != nil || len(b.evicted) > 0 || b.status().Holder != "another" {
		t.Errorf("got %v, having evicted %v, with the status %+v", err, b.evicted, b.status())
	}
}

func TestRefusedEvictions(t *testing.T) {
	t.Run("in the dry run", func(t *testing.T) {
		b := newBed(t)
		b.refuse = func(string, bool) error { return errBudget }
		b.run()
		b.wantEnd(v1alpha1.RepackStopped, "disruption budget")
		if spoiled := b.status().Spoiled; len(spoiled) > 0 {
			t.Errorf("%v count as evicted in vain", spoiled)
		}
	})
	refuseSecond := func(b *bed, d time.Duration) {
		until := b.Clock.Now().Add(d)
		b.refuse = func(pod string, dryRun bool) error {
			if pod == "api-1" && !dryRun && b.Clock.Now().Before(until) {
				return errBudget
			}
			return nil
		}
	}
	t.Run("for a moment", func(t *testing.T) {
		b := newBed(t)
		refuseSecond(b, 10*time.Second)
		b.run()
		b.wantSuccess()
	})
	t.Run("for good, in the middle of a swap", func(t *testing.T) {
		b := newBed(t)
		refuseSecond(b, time.Hour)
		b.run()
		b.wantEnd(v1alpha1.RepackStopped, "cannot evict shop/api-1", "web-1")
		if spoiled := b.status().Spoiled; !slices.Equal(spoiled, []types.UID{"web", "api"}) {
			t.Errorf("%v count as evicted in vain", spoiled)
		}
	})
}

func TestWhatEndsARepack(t *testing.T) {
	both := []string{"web-1", "api-1"}
	const stopped, ended = v1alpha1.RepackStopped, v1alpha1.RepackEnded
	for _, c := range []struct {
		at      v1alpha1.RepackStage
		happen  func(*bed)
		phase   v1alpha1.RepackPhase
		message string
		evicted []string
	}{
		{v1alpha1.StageChecking, func(b *bed) { b.webhookDown = true }, stopped, "the webhook does not answer", nil},
		{v1alpha1.StageChecking, func(b *bed) { b.CutOff = errDown }, stopped, errDown.Error(), nil},
		{v1alpha1.StageChecking, func(b *bed) { b.cordon("b") }, stopped, "Stopped at step 1", nil},
		{v1alpha1.StageChecking, func(b *bed) { b.Clock.Step(2 * time.Hour) }, ended, "its deadline has passed", nil},
		{v1alpha1.StageChecking, func(b *bed) { b.beginRemoval("a") }, ended, "an autoscaler is removing a", nil},
		{v1alpha1.StageGating, func(b *bed) { b.beginRemoval("b") }, ended, "an autoscaler is removing b", nil},
		{v1alpha1.StageVacating, func(b *bed) { b.beginRemoval("b") }, stopped, "being removed", both},
		{v1alpha1.StageGating, func(b *bed) { b.Pause(time.Hour) }, ended, "Headroom is paused", nil},
		{v1alpha1.StageGating, (*bed).dropWebhookAtEviction, stopped, "could not be steered", both},
		{v1alpha1.StageVacating, func(b *bed) { b.Must(repackstore.Cancel(t.Context(), b, request.Name)) }, ended, "it was cancelled", both},
		{v1alpha1.StageVacating, func(b *bed) { b.cordon("b") }, stopped, "it is cordoned", both},
		{v1alpha1.StageVacating, func(b *bed) { b.schedulerDown = true }, stopped, "the scheduler does not bind", both},
	} {
		t.Run(c.message, func(t *testing.T) {
			b := newBed(t)
			b.runTo(c.at)
			c.happen(b)
			b.run()
			b.wantEnd(c.phase, c.message, c.evicted...)
		})
	}
}

func TestAStopReopensTheFreedNodes(t *testing.T) {
	b := newBed(t)
	o := b.object()
	o.Spec.Steps = append(o.Spec.Steps, v1alpha1.RepackStep{For: "b", Moves: []v1alpha1.RepackMove{{Pod: "shop/web-1", From: "b", To: "c"}}})
	b.Must(b.Update(t.Context(), o))
	b.runUntil(func(s v1alpha1.RepackStatus) bool { return s.Done == 2 })
	if _, keptEmpty := marks.TaintsOf(b.Node("a"))[plans.EmptiedTaint]; !keptEmpty {
		t.Fatal("a was not freed")
	}
	b.schedulerDown = true
	b.run()
	b.wantEnd(v1alpha1.RepackStopped, "Stopped at step 3", "web-1", "api-1", "api-1x", "web-1x")
	if taints := b.Node("a").Spec.Taints; len(taints) > 0 {
		t.Errorf("a keeps %v", taints)
	}
}

func TestAFailureToStoreTheEndingIsReportedAndRetried(t *testing.T) {
	b := newBed(t)
	b.runTo(v1alpha1.StageVacating)
	b.Must(repackstore.Cancel(t.Context(), b, request.Name))
	b.failStatus = func(v1alpha1.RepackStatus) error { return errDown }
	before := b.marked()
	_, err := b.pass()
	if !errors.Is(err, errDown) || !slices.Equal(b.marked(), before) {
		t.Fatalf("got %v, and the marks on %v became %v", err, before, b.marked())
	}
	b.failStatus = nil
	b.run()
	b.wantEnd(v1alpha1.RepackEnded, "it was cancelled", "web-1", "api-1")
}

func TestDeletingItRemovesItsMarks(t *testing.T) {
	b := newBed(t)
	b.runTo(v1alpha1.StageVacating)
	b.Must(b.Delete(t.Context(), b.object()))
	b.run()
	if marked := b.marked(); len(marked) > 0 || b.observed.Status.Message != Deleted {
		t.Errorf("%v have marks, and the last status is %+v", marked, b.observed.Status)
	}
}

func TestASecondRepackLeavesTheRunningOneAlone(t *testing.T) {
	b := newBed(t)
	b.runTo(v1alpha1.StageVacating)
	before := b.marked()
	second := b.newRepack("second")
	b.Must(b.Create(t.Context(), second))
	key := client.ObjectKeyFromObject(second)
	phaseAfterAPass := func() v1alpha1.RepackPhase {
		_, err := b.executor.Reconcile(t.Context(), reconcile.Request{NamespacedName: key})
		b.Must(errors.Join(err, b.Get(t.Context(), key, second)))
		return second.Status.Phase
	}
	if phase := phaseAfterAPass(); phase != "" {
		t.Errorf("out of turn, it is %s", phase)
	}
	b.Must(repackstore.Cancel(t.Context(), b, second.Name))
	if phase := phaseAfterAPass(); phase != v1alpha1.RepackEnded || !slices.Equal(b.marked(), before) {
		t.Errorf("once cancelled, it is %s, and the marks on %v became %v", phase, before, b.marked())
	}
	b.run()
	b.wantSuccess()
}

func TestAPlanWithForecastsWaitsForAServer(t *testing.T) {
	b := newBed(t)
	o := b.object()
	o.Spec.Threshold = map[string]float64{"cpu": 1, "memory": 1, "disk": 1}
	b.Must(b.Update(t.Context(), o))
	_, err := b.pass()
	if err == nil || !strings.Contains(err.Error(), "--server") || b.status().Phase != "" {
		t.Errorf("got %v, and the status %+v", err, b.status())
	}
}

func TestADeletionIsObservedBeforeAnotherRepackStarts(t *testing.T) {
	b := newBed(t)
	b.runTo(v1alpha1.StageVacating)
	second := b.newRepack("second")
	b.Must(b.Create(t.Context(), second))
	b.Must(b.Delete(t.Context(), b.object()))
	_, err := b.executor.Reconcile(t.Context(), reconcile.Request{NamespacedName: client.ObjectKeyFromObject(second)})
	b.Must(err)
	_, err = b.pass()
	b.Must(err)
	if !b.executor.Busy() {
		t.Error("it is not busy, though it has yet to report the deletion")
	}
	b.run()
	if marked := b.marked(); len(marked) > 0 || b.observed.Status.Message != Deleted || b.executor.Busy() {
		t.Errorf("%v have marks, and the last status is %+v", marked, b.observed.Status)
	}
}
