package price

import (
	"fmt"
	"math"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func node(labels map[string]string) Node {
	capacity := corev1.ResourceList{"cpu": resource.MustParse("4"), "memory": resource.MustParse("16Gi"), "nvidia.com/gpu": resource.MustParse("2")}
	return NodeOfObject(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "a", Labels: labels}, Status: corev1.NodeStatus{Capacity: capacity}})
}

func TestTheMostSpecificPriceCounts(t *testing.T) {
	spot := node(map[string]string{corev1.LabelInstanceTypeStable: "Standard_D4", "kubernetes.azure.com/scalesetpriority": "spot"})
	var list List
	if _, ok := list.Of(spot); ok {
		t.Fatal("an empty list has a price")
	}
	for _, step := range []struct {
		name         string
		amount, want float64
	}{
		{"*", 1, 1},
		{"gpu", 10, 1},
		{"cpu", 2, 28},
		{"memory", 0.5, 36},
		{"standard_d4/on-demand", 3, 36},
		{"STANDARD_D4", 4, 4},
		{"Standard_D4/spot", 5, 5},
		{"a", 0, 0},
	} {
		list.Set(step.name, step.amount)
		if got, ok := list.Of(spot); !ok || got != step.want {
			t.Errorf("with %s: got %g, want %g", step.name, got, step.want)
		}
	}
}

func TestCapacityTypesOfTheClouds(t *testing.T) {
	for label, want := range map[string]string{
		"karpenter.sh/capacity-type=reserved": Reserved, "eks.amazonaws.com/capacityType=SPOT": Spot, "eks.amazonaws.com/capacityType=ON_DEMAND": OnDemand,
		"cloud.google.com/gke-spot=true": Spot, "cloud.google.com/gke-preemptible=true": Spot, "other=spot": OnDemand,
	} {
		key, value, _ := strings.Cut(label, "=")
		if got := node(map[string]string{key: value}).CapacityType; got != want {
			t.Errorf("%s: got %s, want %s", label, got, want)
		}
	}
}

func TestSplitRatesAddUpToThePrice(t *testing.T) {
	size := node(nil).Size
	for _, list := range []List{{}, {Prices: map[string]float64{Core: 3, GiB: 1}}} {
		if got := list.Split(7, size).Of(size); math.Abs(got-7) > 1e-9 {
			t.Errorf("%v: the rates add up to %g, want 7", list, got)
		}
	}
}

func TestAMonthlyPriceIsSpreadOverItsHours(t *testing.T) {
	list := List{Period: Month, Prices: map[string]float64{AnyNode: 1460}}
	if got, _ := list.Hourly(node(nil)); got != 2 {
		t.Errorf("got %g an hour, want 2", got)
	}
}

func TestValidateNamesTheCause(t *testing.T) {
	for want, list := range map[string]List{
		"--price-period": {Period: "day"},
		"--currency":     {Currency: "a\nb"},
		`"a" is -1`:      {Prices: map[string]float64{"a": -1}},
		`"a" is NaN`:     {Prices: map[string]float64{"a": math.NaN()}},
		"capacity type":  {Prices: map[string]float64{"a/sopt": 1}},
	} {
		if got := fmt.Sprint(list.Validate()); !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
