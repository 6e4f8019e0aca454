package repack

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"

	"headroom.dev/headroom/clients/controller/internal/fakecluster"
	"headroom.dev/headroom/clients/internal/repackstore"
	"headroom.dev/headroom/deploy/api/v1alpha1"
)

// newWaveBed has a plan that frees a by three independent moves, and then a fourth of web's other replica.
func newWaveBed(t *testing.T) *bed {
	b := &bed{t: t, leading: true, Cluster: fakecluster.New(t, fakecluster.Node("a"), fakecluster.Node("b"), fakecluster.Node("c"))}
	for i := range 3 * nodesPerHold {
		b.Must(b.Create(t.Context(), fakecluster.Node(fmt.Sprint("other-", i))))
	}
	o := b.newRepack(request.Name)
	o.Spec.Steps = nil
	for _, m := range [][2]string{{"web-1", "b"}, {"api-1", "b"}, {"db-1", "c"}, {"web-2", "c"}} {
		owner, _, _ := strings.Cut(m[0], "-")
		b.Must(b.Create(t.Context(), fakecluster.Pod(m[0], owner, "a")))
		o.Spec.Steps = append(o.Spec.Steps, v1alpha1.RepackStep{For: "a", Moves: []v1alpha1.RepackMove{{Pod: "shop/" + m[0], From: "a", To: m[1]}}})
	}
	o.Spec.MoveSingleReplicas = true
	b.Must(b.Create(t.Context(), o))
	b.restart()
	return b
}

var firstWave = []string{"web-1", "api-1", "db-1"}

func (b *bed) wantFourMoved() {
	b.t.Helper()
	slices.Sort(b.evicted)
	b.wantEnd(v1alpha1.RepackSucceeded, "Freed 1 nodes in 4 moves.", "api-1", "db-1", "web-1", "web-2")
	b.wantFreed("api-1x@b db-1x@c web-1x@b web-2x@c")
}

// waveSizes runs it to its end, and gives the number of pods in each wave.
func (b *bed) waveSizes() (sizes []int) {
	byStart := map[int32]int{}
	b.runUntil(func(s v1alpha1.RepackStatus) bool {
		if s.Current != nil {
			byStart[s.Done] = len(s.Current.Pods)
		}
		return false
	})
	for _, start := range slices.Sorted(maps.Keys(byStart)) {
		sizes = append(sizes, byStart[start])
	}
	return sizes
}

func TestWhatLimitsAWave(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*bed)
		want   []int
	}{
		"an owner": {func(*bed) {}, []int{3, 1}},
		"stepsAtOnce": {func(b *bed) {
			o := b.object()
			o.Spec.StepsAtOnce = 1
			b.Must(b.Update(t.Context(), o))
		}, []int{1, 1, 1, 1}},
		"a small cluster": {func(b *bed) {
			for i := range nodesPerHold {
				b.Must(b.Delete(t.Context(), fakecluster.Node(fmt.Sprint("other-", i))))
			}
		}, []int{2, 2}},
		"a refused dry run": {func(b *bed) {
			b.refuse = func(pod string, _ bool) error {
				if pod == "api-1" && len(b.evicted) == 0 {
					return errBudget
				}
				return nil
			}
		}, []int{1, 3}},
	} {
		t.Run(name, func(t *testing.T) {
			b := newWaveBed(t)
			c.change(b)
			if got := b.waveSizes(); !slices.Equal(got, c.want) {
				t.Errorf("the waves have %v pods, not %v", got, c.want)
			}
			b.wantFourMoved()
		})
	}
}

func TestAWaveWritesTheRepackThreeTimesAndDoesNotReadIt(t *testing.T) {
	b := newWaveBed(t)
	writes := 0
	b.failStatus = func(v1alpha1.RepackStatus) error {
		writes++
		return nil
	}
	b.run()
	b.wantFourMoved()
	// One write takes the repack up, and two end it.
	if writes != 1+2*3+2 || b.reads != 1 || b.Count("StepDone") != 4 {
		t.Errorf("two waves took %d writes and %d reads, with the Events %q", writes, b.reads, b.Events)
	}
}

func TestOnlyTheNamesThatLaterStepsNeedAreStored(t *testing.T) {
	b := newBed(t)
	b.runUntil(func(s v1alpha1.RepackStatus) bool { return s.Done == 1 })
	if got := b.status().Replaced; !maps.Equal(got, map[string]string{"shop/api-1": "shop/api-1x"}) {
		t.Errorf("after the swap, it has %v", got)
	}
}

func TestACrashAfterAnyWriteOfAWaveIsResumed(t *testing.T) {
	resumeAfterEachWrite(t, newWaveBed, 30, func(b *bed) { b.Clock.Step(20 * time.Second) }, (*bed).wantFourMoved)
}

func TestASlowStepKeepsNoOtherWaiting(t *testing.T) {
	b := newWaveBed(t)
	b.refuse = func(pod string, dryRun bool) error {
		if pod == "api-1" && !dryRun {
			return errBudget
		}
		return nil
	}
	b.runUntil(func(v1alpha1.RepackStatus) bool {
		return len(b.evicted) == 2 && slices.Equal(b.marked(), []string{"a", "b", "c"})
	})
	if got := b.places(); got != "api-1@a db-1x@c web-1x@b web-2@a" {
		t.Errorf("the pods are %s", got)
	}
	b.run()
	b.wantEnd(v1alpha1.RepackStopped, "Stopped at step 2: cannot evict shop/api-1", "web-1", "db-1")
	if spoiled := b.status().Spoiled; len(spoiled) > 0 {
		t.Errorf("%v count as evicted in vain", spoiled)
	}
}

func TestWhatEndsAWaveReleasesAllItsPods(t *testing.T) {
	const stopped, ended = v1alpha1.RepackStopped, v1alpha1.RepackEnded
	for _, c := range []struct {
		happen  func(*bed)
		phase   v1alpha1.RepackPhase
		message string
		spoiled []types.UID
	}{
		{func(b *bed) { b.Must(repackstore.Cancel(t.Context(), b, request.Name)) }, ended, "it was cancelled", nil},
		{func(b *bed) { b.Pause(time.Hour) }, ended, "Headroom is paused", nil},
		{func(b *bed) { b.cordon("c") }, stopped, "Stopped at step 3: shop/db-1x cannot go to c", []types.UID{"web", "api", "db"}},
		{func(b *bed) {
			// This leaves room for one of the two pods that are on their way.
			intruder := fakecluster.Pod("intruder", "intruder", "b")
			intruder.Spec.Containers[0].Resources.Requests[corev1.ResourceCPU] = resource.MustParse("7")
			b.Must(b.Create(t.Context(), intruder))
		}, stopped, "Stopped at step 1: shop/web-1x cannot go to b: it has too little cpu", []types.UID{"web", "api", "db"}},
	} {
		t.Run(c.message, func(t *testing.T) {
			b := newWaveBed(t)
			b.runTo(v1alpha1.StageVacating)
			c.happen(b)
			b.run()
			b.wantEnd(c.phase, c.message, firstWave...)
			if got := b.status().Spoiled; !slices.Equal(got, c.spoiled) {
				t.Errorf("%v count as evicted in vain", got)
			}
		})
	}
}

func TestACancellationThatTheCacheHasMissedPreventsAnEviction(t *testing.T) {
	b := newWaveBed(t)
	b.runTo(v1alpha1.StageGating)
	b.executor.Cache = staleRepack{b.Cluster, b.object()}
	b.Must(repackstore.Cancel(t.Context(), b, request.Name))
	b.run()
	b.wantEnd(v1alpha1.RepackEnded, "it was cancelled")
}

func TestPassesAreNeededUnlessEveryStepWaitsForPods(t *testing.T) {
	b := newWaveBed(t)
	for _, c := range []struct {
		stage v1alpha1.RepackStage
		want  bool
	}{{v1alpha1.StageGating, true}, {v1alpha1.StageVacating, false}, {v1alpha1.StagePlacing, true}, {v1alpha1.StageStarting, false}} {
		b.runTo(c.stage)
		if got := b.executor.NeedsPasses(); got != c.want {
			t.Errorf("in the stage %s: got %v", c.stage, got)
		}
	}
}
