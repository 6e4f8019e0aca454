// Package hub is the little of Karmada's API that Headroom uses.
package hub

import (
	"context"
	"errors"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"headroom.dev/headroom/internal/kube"
)

// The labels of a Cluster. Headroom keeps the first, and an admin sets the second.
const (
	LendingLabel  = "headroom.dev/lending"
	FallbackLabel = "headroom.dev/fallback"
)

// ClusterVersion is the API group of clusters.
var ClusterVersion = schema.GroupVersion{Group: "cluster.karmada.io", Version: "v1alpha1"}

var bindingVersion = schema.GroupVersion{Group: "work.karmada.io", Version: "v1alpha2"}

// A Cluster is a member.
type Cluster struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Status struct {
		Conditions []metav1.Condition `json:"conditions"`
	} `json:"status"`
}

// A ResourceBinding says what a workload needs, and where it has been placed.
type ResourceBinding struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Resource     corev1.ObjectReference `json:"resource"`
		Replicas     int32                  `json:"replicas"`
		Requirements Requirements           `json:"replicaRequirements"`
		Clusters     []Target               `json:"clusters"`
	} `json:"spec"`
	Status struct {
		LastScheduled metav1.Time        `json:"lastScheduledTime"`
		Conditions    []metav1.Condition `json:"conditions"`
	} `json:"status"`
}

// AppliedAnnotation holds the placement by which Karmada's scheduler last placed a binding.
const AppliedAnnotation = "policy.karmada.io/applied-placement"

// Held reports whether the scheduler has applied the policy that no cluster fits, so that no earlier choice can still come.
func (b *ResourceBinding) Held() bool {
	return strings.Contains(b.Annotations[AppliedAnnotation], "no-cluster-has-this")
}

// A Target is the replicas in one cluster.
type Target struct {
	Name     string `json:"name"`
	Replicas int32  `json:"replicas"`
}

// Requirements are those of one replica.
type Requirements struct {
	Requests corev1.ResourceList `json:"resourceRequest"`
	Nodes    NodeClaim           `json:"nodeClaim"`
}

// A NodeClaim says which nodes suit a replica.
type NodeClaim struct {
	Selector    map[string]string    `json:"nodeSelector"`
	Affinity    *corev1.NodeSelector `json:"hardNodeAffinity"`
	Tolerations []corev1.Toleration  `json:"tolerations"`
}

type list[T any] struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`

	Items []T `json:"items"`
}

// DeepCopyObject implements runtime.Object. These objects are never changed, so a shallow copy will do.
func (c *Cluster) DeepCopyObject() runtime.Object { return new(*c) }

// DeepCopyObject implements runtime.Object.
func (b *ResourceBinding) DeepCopyObject() runtime.Object { return new(*b) }

func (l *list[T]) DeepCopyObject() runtime.Object { return new(*l) }

// ClusterClient is for the resource "clusters".
func ClusterClient(config *rest.Config) (rest.Interface, error) {
	return client(config, ClusterVersion.WithKind("Cluster"), &Cluster{}, &list[Cluster]{})
}

// BindingClient is for the resource "resourcebindings".
func BindingClient(config *rest.Config) (rest.Interface, error) {
	return client(config, bindingVersion.WithKind("ResourceBinding"), &ResourceBinding{}, &list[ResourceBinding]{})
}

func client(config *rest.Config, kind schema.GroupVersionKind, one, many runtime.Object) (rest.Interface, error) {
	return kube.NewJSONClient(config, kind.GroupVersion(), func(scheme *runtime.Scheme) error {
		scheme.AddKnownTypeWithName(kind, one)
		scheme.AddKnownTypeWithName(kind.GroupVersion().WithKind(kind.Kind+"List"), many)
		metav1.AddToGroupVersion(scheme, kind.GroupVersion())
		return nil
	})
}

// ErrNoKarmada explains an API server without clusters.
var ErrNoKarmada = errors.New("this API server has no Karmada clusters; name Karmada's own with --kubeconfig or --context")

// Members lists the clusters.
func Members(ctx context.Context, config *rest.Config) (all []*Cluster, _ error) {
	clusters, err := ClusterClient(config)
	if err == nil {
		err = kube.List(ctx, clusters, "clusters", "", func(c *Cluster) { all = append(all, c) })
	}
	if apierrors.IsNotFound(err) {
		return nil, ErrNoKarmada
	}
	return all, err
}

// MemberConfig reaches a member through Karmada's proxy, as the same user.
func MemberConfig(config *rest.Config, member string) *rest.Config {
	config = rest.CopyConfig(config)
	config.Host = strings.TrimSuffix(config.Host, "/") + "/apis/" + ClusterVersion.String() + "/clusters/" + member + "/proxy"
	return config
}

// BindingName is the name of a workload's binding, in the same namespace.
func BindingName(kind, name string) string { return strings.ToLower(name + "-" + kind) }
