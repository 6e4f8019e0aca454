package repackstore

import (
	"context"
	"errors"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"headroom.dev/headroom/clients/internal/snapshot"
	"headroom.dev/headroom/clients/sdk"
	"headroom.dev/headroom/deploy/api/v1alpha1"
	"headroom.dev/headroom/internal/kubeclient"
	"headroom.dev/headroom/predictor/repack"
)

func newCluster() *fake.ClientBuilder {
	return fake.NewClientBuilder().WithScheme(kubeclient.NewScheme(v1alpha1.AddToScheme))
}

func TestTheRunningRepackComesFirstAndThenTheOldest(t *testing.T) {
	made := func(name string, second int64, phase v1alpha1.RepackPhase) client.Object {
		return &v1alpha1.Repack{ObjectMeta: metav1.ObjectMeta{Name: name, CreationTimestamp: metav1.Unix(second, 0)}, Status: v1alpha1.RepackStatus{Phase: phase}}
	}
	for want, all := range map[string][]client.Object{
		"":        {made("done", 1, v1alpha1.RepackSucceeded)},
		"older":   {made("done", 1, v1alpha1.RepackStopped), made("newer", 3, ""), made("older", 2, "")},
		"running": {made("older", 1, ""), made("running", 2, v1alpha1.RepackRunning)},
	} {
		next, err := Next(t.Context(), newCluster().WithObjects(all...).Build())
		var got string
		if next != nil {
			got = next.Name
		}
		if err != nil || got != want {
			t.Errorf("got %q and %v, want %q", got, err, want)
		}
	}
}

func TestAClusterWithoutTheCRDIsToldApart(t *testing.T) {
	notFound := func(context.Context, client.WithWatch, client.ObjectList, ...client.ListOption) error {
		return apierrors.NewNotFound(schema.GroupResource{}, "")
	}
	_, err := Next(t.Context(), newCluster().WithInterceptorFuncs(interceptor.Funcs{List: notFound}).Build())
	if !errors.Is(err, ErrNoCRD) {
		t.Errorf("got %v", err)
	}
}

func TestCancellingKeepsThePlan(t *testing.T) {
	cluster := newCluster().Build()
	plan := &repack.Plan{Goal: repack.Free, Steps: []repack.Step{{For: "a", Moves: []repack.Move{{Pod: "shop/web", From: "a", To: "b"}}}}}
	spec := Spec(plan, repack.Options{}, snapshot.Options{}, DefaultTerms())
	err := errors.Join(Create(t.Context(), cluster, metav1.ObjectMeta{Name: "r"}, spec), Cancel(t.Context(), cluster, "r"))
	if err != nil {
		t.Fatal(err)
	}
	all, err := List(t.Context(), cluster)
	if err != nil || len(all) != 1 || !all[0].Spec.Cancel || all[0].Spec.Steps[0].Moves[0].To != "b" {
		t.Errorf("got %+v and %v", all, err)
	}
}

func TestOnlyAPlanWithForecastsHasAThreshold(t *testing.T) {
	gathered := snapshot.Options{Threshold: [3]float64{0.6, 0.7, 0.8}}
	if spec := Spec(&repack.Plan{}, repack.Options{}, gathered, Terms{}); spec.Threshold != nil {
		t.Errorf("without a server: got %v", spec.Threshold)
	}
	gathered.Server = &sdk.Client{}
	if spec := Spec(&repack.Plan{}, repack.Options{}, gathered, Terms{}); spec.Threshold["memory"] != 0.7 {
		t.Errorf("with a server: got %v", spec.Threshold)
	}
}

func TestTermsHaveLimits(t *testing.T) {
	const tooLong = 8 * 24 * time.Hour
	for terms, valid := range map[Terms]bool{
		DefaultTerms(): true,
		{StepTimeout: 10 * time.Second, StepsAtOnce: 1}:              true,
		{StepTimeout: 9 * time.Second, StepsAtOnce: 1}:               false,
		{StepTimeout: tooLong, StepsAtOnce: 1}:                       false,
		{StepTimeout: time.Hour, StepsAtOnce: 1, KeepEmpty: -1}:      false,
		{StepTimeout: time.Hour, StepsAtOnce: 1, KeepEmpty: tooLong}: false,
		{StepTimeout: time.Hour}:                                     false,
		{StepTimeout: time.Hour, StepsAtOnce: 33}:                    false,
	} {
		if err := terms.Validate(); (err == nil) != valid {
			t.Errorf("%+v: got %v", terms, err)
		}
	}
}

func TestAStepIsAMoveOrASwap(t *testing.T) {
	moves := []repack.Move{{Pod: "web", From: "a", To: "b"}, {Pod: "api", From: "b", To: "a"}, {Pod: "db", From: "b", To: "a"}}
	for want, step := range map[string][]repack.Move{"move web from a to b": moves[:1], "swap web on a with api, db on b": moves} {
		if got := Describe(step); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
