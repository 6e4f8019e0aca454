package fitting

import (
	"context"
	"slices"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"headroom.dev/headroom/internal/kube"
	"headroom.dev/headroom/internal/workload"
	"headroom.dev/headroom/predictor/fit"
)

// VPAKind is that of a VerticalPodAutoscaler.
var VPAKind = schema.GroupVersionKind{Group: "autoscaling.k8s.io", Version: "v1", Kind: "VerticalPodAutoscaler"}

// AddVPAs lets a client with this scheme list VerticalPodAutoscalers.
func AddVPAs(scheme *runtime.Scheme) error {
	scheme.AddKnownTypeWithName(VPAKind, &unstructured.Unstructured{})
	return nil
}

// A VPA is a VerticalPodAutoscaler that changes pods.
type VPA struct {
	Name   string
	Target workload.Owner
}

// ListVPAs gives those of one namespace or of all, by namespace. A cluster without their CRD has none.
func ListVPAs(ctx context.Context, cluster client.Reader, namespace string) (map[string][]VPA, error) {
	var list unstructured.UnstructuredList
	list.SetGroupVersionKind(VPAKind.GroupVersion().WithKind(VPAKind.Kind + "List"))
	err := cluster.List(ctx, &list, client.InNamespace(namespace))
	if err != nil && !apierrors.IsNotFound(err) {
		return nil, kube.Explain("list verticalpodautoscalers", err)
	}
	all := map[string][]VPA{}
	for _, item := range list.Items {
		field := func(path ...string) string {
			text, _, _ := unstructured.NestedString(item.Object, path...)
			return text
		}
		if field("spec", "updatePolicy", "updateMode") != "Off" {
			target := workload.Owner{Kind: field("spec", "targetRef", "kind"), Name: field("spec", "targetRef", "name")}
			all[item.GetNamespace()] = append(all[item.GetNamespace()], VPA{Name: item.GetName(), Target: target})
		}
	}
	return all, nil
}

// Scalers are the autoscalers of one workload.
type Scalers struct {
	// Horizontal has only those that scale by requests.
	Horizontal []*autoscalingv2.HorizontalPodAutoscaler
	// Vertical is a name, or empty.
	Vertical string
}

// Owners lists an object's controllers, nearest first.
type Owners func(ctx context.Context, namespace string, object metav1.Object) ([]*metav1.ObjectMeta, error)

// workloadKinds are those that a pod's workload, or its nearest controller, is named by.
var workloadKinds = []string{"Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "ReplicationController", "Job", "CronJob", "Rollout"}

// FindScalers picks those of a pod's workload among the autoscalers of its namespace.
func FindScalers(ctx context.Context, pod *Pod, hpas []*autoscalingv2.HorizontalPodAutoscaler, vpas []VPA, owners Owners) (Scalers, error) {
	names := []string{pod.Workload, controllerOf(&pod.ObjectMeta)}
	var lookedUp bool
	var err error
	scales := func(target workload.Owner) bool {
		// An operator's resource may be the target, above the workload. Only that case costs calls.
		if !lookedUp && !slices.Contains(workloadKinds, target.Kind) {
			var chain []*metav1.ObjectMeta
			chain, err = owners(ctx, pod.Namespace, pod)
			lookedUp = true
			for _, owner := range chain {
				names = append(names, controllerOf(owner))
			}
		}
		return target.Name != "" && slices.Contains(names, workload.Name("", target))
	}
	var found Scalers
	for _, hpa := range hpas {
		if ref := hpa.Spec.ScaleTargetRef; fit.ScalesByRequests(hpa) && scales(workload.Owner{Kind: ref.Kind, Name: ref.Name}) {
			found.Horizontal = append(found.Horizontal, hpa)
		}
	}
	for _, vpa := range vpas {
		if scales(vpa.Target) {
			found.Vertical = vpa.Name
		}
	}
	return found, err
}

// controllerOf is empty for an object without one.
func controllerOf(owned *metav1.ObjectMeta) string {
	ref := metav1.GetControllerOfNoCopy(owned)
	if ref == nil {
		return ""
	}
	return workload.Name("", workload.Owner{Kind: ref.Kind, Name: ref.Name})
}
