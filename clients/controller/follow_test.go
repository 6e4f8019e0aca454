package controller

import (
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clocktesting "k8s.io/utils/clock/testing"

	"headroom.dev/headroom/clients/controller/internal/fakecluster"
	"headroom.dev/headroom/clients/controller/internal/repack"
	"headroom.dev/headroom/deploy/api/v1alpha1"
	"headroom.dev/headroom/internal/kube"
)

// skippingClock passes each wait at once.
type skippingClock struct{ *clocktesting.FakeClock }

func (c skippingClock) After(d time.Duration) <-chan time.Time {
	defer c.Step(d)
	return c.FakeClock.After(d)
}

// newFollower follows a Repack that has yet to start, while another process holds the Lease.
func newFollower(t *testing.T, cancelled bool) (*follower, *fakecluster.Cluster) {
	c := fakecluster.New(t, &v1alpha1.Repack{
		ObjectMeta: metav1.ObjectMeta{Name: "test"}, Spec: v1alpha1.RepackSpec{Cancel: cancelled, Steps: make([]v1alpha1.RepackStep, 1)},
	})
	ignore := func(*v1alpha1.Repack) {}
	f := &follower{
		name: "test", progress: ignore, clock: skippingClock{c.Clock}, startCache: func() {},
		leading:  func() bool { return false },
		campaign: func() (func(), error) { return func() {}, nil },
	}
	f.executor = &repack.Executor{Client: c, Cache: c, Identity: "command", Leading: f.mayAct, Observe: ignore, Events: c.Record, Clock: c.Clock}
	return f, c
}

func TestACommandWithoutTheLeaseStartsNothing(t *testing.T) {
	f, _ := newFollower(t, false)
	o, err := f.run(t.Context())
	if err == nil || !strings.Contains(err.Error(), "nothing carries the repack out") || o.Status.Phase != "" {
		t.Errorf("got %v and the status %+v", err, o.Status)
	}
}

func TestACommandWithoutTheLeaseEndsACancelledRepack(t *testing.T) {
	f, _ := newFollower(t, true)
	o, err := f.run(t.Context())
	if err != nil || o.Status.Phase != v1alpha1.RepackEnded {
		t.Errorf("got %v and the status %+v", err, o.Status)
	}
}

func TestACommandLetsAControllerTakeTheLease(t *testing.T) {
	f, c := newFollower(t, false)
	c.CutOff = kube.ErrListing
	var resigned time.Time
	var free time.Duration
	leading := true
	f.leading = func() bool { return leading }
	f.campaign = func() (func(), error) {
		if !leading && free == 0 {
			free = c.Clock.Since(resigned)
		}
		return func() {
			leading = false
			resigned = c.Clock.Now()
		}, nil
	}
	_, _ = f.run(t.Context())
	if free != handOver {
		t.Errorf("the Lease was free for %v", free)
	}
}
