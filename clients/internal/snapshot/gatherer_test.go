package snapshot

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"headroom.dev/headroom/clients/internal/pause"
	"headroom.dev/headroom/internal/workload"
	"headroom.dev/headroom/predictor/repack"
)

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

func cpu(cores string) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cores)}
}

// twoNodes has nodes of 4 cores, each with a pod of 1 core. So one node can be freed, unless change keeps the pods from moving.
func twoNodes(change func(*corev1.Pod)) *fake.ClientBuilder {
	cluster := fake.NewClientBuilder()
	for _, name := range []string{"a", "b"} {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"pool": "web"}}, Status: corev1.NodeStatus{Allocatable: cpu("4")}}
		node.Status.Allocatable[corev1.ResourcePods] = resource.MustParse("9")
		owner := metav1.OwnerReference{Kind: "ReplicaSet", Name: "web", UID: "web", Controller: new(true)}
		pod := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web-" + name, OwnerReferences: []metav1.OwnerReference{owner}},
			Spec:       corev1.PodSpec{NodeName: name, Containers: []corev1.Container{{Name: "app", Resources: corev1.ResourceRequirements{Requests: cpu("1")}}}},
		}
		change(pod)
		cluster.WithObjects(node, pod)
	}
	return cluster
}

func unchanged(*corev1.Pod) {}

func planOn(t *testing.T, cluster *fake.ClientBuilder) (*repack.Plan, error) {
	g, err := New(t.Context(), Options{
		Namespace: "headroom", Patience: time.Minute, Spared: map[types.UID]bool{"failed": true}, Clock: clocktesting.NewFakePassiveClock(noon),
	})
	if err != nil {
		return nil, err
	}
	if err := g.List(t.Context(), cluster.Build()); err != nil {
		return nil, err
	}
	return g.Plan(t.Context(), repack.DefaultOptions())
}

func TestPodsThatHeadroomLeavesAlone(t *testing.T) {
	for reason, change := range map[string]func(*corev1.Pod){
		"it is batch": func(p *corev1.Pod) {
			p.Spec.Containers[0].Resources.Requests[workload.BatchCPU] = resource.MustParse("1")
		},
		"Headroom's own namespace": func(p *corev1.Pod) { p.Namespace = "headroom" },
		"has lately failed":        func(p *corev1.Pod) { p.OwnerReferences[0].UID = "failed" },
		"--step-timeout":           func(p *corev1.Pod) { p.Spec.TerminationGracePeriodSeconds = new(int64(61)) },
	} {
		plan, err := planOn(t, twoNodes(change))
		if err != nil || plan.Moves != 0 || !strings.Contains(fmt.Sprint(plan.Stuck), reason) {
			t.Errorf("%s: got %+v, %v", reason, plan, err)
		}
	}
}

func TestAPodThatIsShrinkingKeepsItsOldRequests(t *testing.T) {
	plan, err := planOn(t, twoNodes(func(p *corev1.Pod) {
		p.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "app", AllocatedResources: cpu("3"), Resources: &corev1.ResourceRequirements{Requests: cpu("3")}}}
	}))
	if err != nil || plan.Moves != 0 {
		t.Errorf("two pods that hold 3 cores each were put on 4: %+v, %v", plan, err)
	}
}

func TestPausedNodesStayOutOfAPlan(t *testing.T) {
	for pauses, moves := range map[string]int{
		`[]`:                         1,
		`[{"selector": "pool=web"}]`: 0,
		`[{"selector": "pool=web", "until": "2026-03-01T12:00:01Z"}]`: 0,
		`[{"selector": "pool=web", "until": "2026-03-01T12:00:00Z"}]`: 1,
		// A paused cluster can still be planned for.
		`[{}]`: 1,
	} {
		stored := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "headroom", Name: pause.ConfigMap}, Data: map[string]string{pause.Key: pauses}}
		if plan, err := planOn(t, twoNodes(unchanged).WithObjects(stored)); err != nil || plan.Moves != moves {
			t.Errorf("%s: got %+v, %v", pauses, plan, err)
		}
	}
}

func TestHeadroomsOwnPodsMoveOnlyByStartingTheNewOneFirst(t *testing.T) {
	deployment := &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: "headroom", Name: "web"},
		Spec:       appsv1.DeploymentSpec{Replicas: new(int32(2)), Strategy: appsv1.DeploymentStrategy{Type: appsv1.RollingUpdateDeploymentStrategyType}},
	}
	plan, err := planOn(t, twoNodes(func(p *corev1.Pod) {
		p.Namespace = "headroom"
		p.Labels = map[string]string{appsv1.DefaultDeploymentUniqueLabelKey: "abc"}
		p.OwnerReferences[0].Name = "web-abc"
	}).WithObjects(deployment))
	if err != nil || plan.Moves != 1 || !plan.Steps[0].Moves[0].StartsFirst {
		t.Errorf("got %+v, %v", plan, err)
	}
}

func TestADumpOfTheDefaultNamespacesIsNoted(t *testing.T) {
	for namespaces, noted := range map[string]bool{"kube-system": true, "kube-system default": true, "kube-system shop": false, "default": false} {
		g, _ := New(t.Context(), Options{})
		for namespace := range strings.FieldsSeq(namespaces) {
			g.Receive(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "web"}}, "")
		}
		if strings.Contains(g.Notes()[0], "the flag -A") != noted {
			t.Errorf("%s: got %q", namespaces, g.Notes())
		}
	}
}

func TestNoPlanIsMadeOnAPartOfAClusterUnlessThatOnlyLacksDeploymentsOrQuotas(t *testing.T) {
	refusing := func(refused client.ObjectList) *fake.ClientBuilder {
		refuse := func(ctx context.Context, cluster client.WithWatch, list client.ObjectList, opts ...client.ListOption) error {
			if reflect.TypeOf(list) == reflect.TypeOf(refused) {
				return apierrors.NewForbidden(corev1.Resource("some"), "", errors.New("no"))
			}
			return cluster.List(ctx, list, opts...)
		}
		return twoNodes(unchanged).WithInterceptorFuncs(interceptor.Funcs{List: refuse})
	}
	_, err := planOn(t, refusing(&corev1.PersistentVolumeClaimList{}))
	if !strings.Contains(fmt.Sprint(err), "RBAC does not allow to list persistentvolumeclaims") {
		t.Errorf("got %v", err)
	}
	for note, list := range map[string]client.ObjectList{"no Deployments": &appsv1.DeploymentList{}, "list resourcequotas": &corev1.ResourceQuotaList{}} {
		plan, err := planOn(t, refusing(list))
		if err != nil || plan.Moves != 1 || !strings.Contains(fmt.Sprint(plan.Notes), note) {
			t.Errorf("got %+v, %v", plan, err)
		}
	}
}

func TestAQuotaCountsTheLimitsOfTrimmedPods(t *testing.T) {
	for hard, moves := range map[string]int{"4": 1, "3": 0} {
		quota := &corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "team"}}
		quota.Spec.Hard = corev1.ResourceList{corev1.ResourceLimitsCPU: resource.MustParse(hard)}
		plan, err := planOn(t, twoNodes(func(p *corev1.Pod) { p.Spec.Containers[0].Resources.Limits = cpu("2") }).WithObjects(quota))
		if err != nil || plan.Moves != moves {
			t.Errorf("with a quota of %s: got %+v, %v", hard, plan, err)
		}
	}
}
