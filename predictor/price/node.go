package price

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/predictor/units"
)

// The capacity types.
const (
	OnDemand = "on-demand"
	Spot     = "spot"
	Reserved = "reserved"
)

var capacityTypes = []string{OnDemand, Spot, Reserved}

// A Node is what a price depends on.
type Node struct {
	Name string
	// Type is the instance type, or empty.
	Type, CapacityType string
	Size               Size
}

// NodeOf describes a node by its labels and its capacity.
func NodeOf(name string, labels map[string]string, capacity units.Amounts) Node {
	return Node{
		Name: name, Type: cmp.Or(labels[corev1.LabelInstanceTypeStable], labels[corev1.LabelInstanceType]),
		CapacityType: capacityTypeOf(labels), Size: SizeOf(capacity),
	}
}

// NodeOfObject is NodeOf for Kubernetes' object, which also counts GPUs.
func NodeOfObject(node *corev1.Node) Node {
	n := NodeOf(node.Name, node.Labels, units.Amounts{})
	n.Size = SizeIn(node.Status.Capacity)
	if n.Size.Cores == 0 {
		n.Size = SizeIn(node.Status.Allocatable)
	}
	return n
}

// SizeIn reads a node's capacity, or a pod's requests.
func SizeIn(list corev1.ResourceList) Size {
	size := Size{Cores: list.Cpu().AsApproximateFloat64(), GiB: list.Memory().AsApproximateFloat64() / float64(units.GiB)}
	for name, amount := range list {
		// Such as nvidia.com/gpu and amd.com/gpu.
		if strings.HasSuffix(string(name), "/gpu") {
			size.GPUs += amount.AsApproximateFloat64()
		}
	}
	return size
}

// The labels by which Karpenter, EKS and AKS name a capacity type, and those by which GKE marks a spot node.
var (
	capacityTypeLabels = []string{
		CapacityTypeLabel, "eks.amazonaws.com/capacityType", "kubernetes.azure.com/scalesetpriority", "kubernetes.azure.com/priority",
	}
	spotLabels = []string{"cloud.google.com/gke-spot", "cloud.google.com/gke-preemptible"}
)

// CapacityTypeLabel is the first label that NodeOf looks at for a capacity type.
const CapacityTypeLabel = "karpenter.sh/capacity-type"

// Labels lists those that NodeOf reads.
func Labels() []string {
	return slices.Concat([]string{corev1.LabelInstanceTypeStable, corev1.LabelInstanceType}, capacityTypeLabels, spotLabels)
}

func capacityTypeOf(labels map[string]string) string {
	for _, label := range capacityTypeLabels {
		if stated := strings.ToLower(labels[label]); stated == Spot || stated == Reserved {
			return stated
		}
	}
	if slices.ContainsFunc(spotLabels, func(label string) bool { return labels[label] == "true" }) {
		return Spot
	}
	return OnDemand
}
