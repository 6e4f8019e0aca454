// Package clustercache is the copy of the cluster that all reconcilers read.
package clustercache

import (
	"context"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"headroom.dev/headroom/clients/internal/pausestore"
	"headroom.dev/headroom/clients/internal/snapshot"
	"headroom.dev/headroom/deploy/api/v1alpha1"
	"headroom.dev/headroom/internal/kubeclient"
	"headroom.dev/headroom/internal/workload"
)

// A Reader gives objects that are shared, and must not be changed.
type Reader = snapshot.Cache

// Options say what the cache is for, and so what it holds.
type Options struct {
	// Namespace is where Headroom is installed.
	Namespace          string
	Lending, Repacking bool
}

// New makes a cache, which is empty until it is started.
func New(ctx context.Context, config *rest.Config, opts Options) (*kubeclient.Cache, error) {
	scheme := kubeclient.NewScheme(v1alpha1.AddToScheme)
	if !opts.Lending && !opts.Repacking {
		return kubeclient.NewCache(config, scheme, nil)
	}
	kinds := kubeclient.Kinds{&corev1.ConfigMap{}: pausestore.OnlyTheSwitch(opts.Namespace)}
	trimmed := cache.ByObject{Transform: kubeclient.Trim(opts.trim)}
	for _, kind := range opts.kinds() {
		kinds[kind] = trimmed
	}
	cached, err := kubeclient.NewCache(config, scheme, kinds)
	if err != nil {
		return nil, err
	}
	for _, index := range Indexes {
		err := cached.IndexField(ctx, index.Kind, index.Name, index.Keys)
		if err != nil {
			return nil, err
		}
	}
	return cached, nil
}

func (o Options) kinds() []client.Object {
	kinds := []client.Object{&corev1.Node{}, &corev1.Pod{}}
	if o.Repacking {
		kinds = []client.Object{&v1alpha1.Repack{}}
		for _, kind := range snapshot.Kinds {
			kinds = append(kinds, kind.New())
		}
	}
	if o.Lending {
		kinds = append(kinds, &batchv1.Job{})
	}
	// Quotas are among the kinds that repacking reads.
	if o.Lending && !o.Repacking {
		kinds = append(kinds, &corev1.ResourceQuota{})
	}
	return kinds
}

// trim drops what no reconciler reads, to save memory.
func (o Options) trim(object client.Object) client.Object {
	switch whole := object.(type) {
	case *v1alpha1.Repack:
		// The executor reads a Repack from the API server, and needs the cache only to learn that it is new or has changed.
		whole.Spec = v1alpha1.RepackSpec{}
		whole.Status = v1alpha1.RepackStatus{Phase: whole.Status.Phase}
	case *batchv1.Job:
		whole.Spec.Template = corev1.PodTemplateSpec{}
	case *corev1.Pod:
		return o.trimPod(whole)
	}
	snapshot.Trim(object)
	return object
}

// trimPod gives only the name of a pod that no reconciler needs, since even an empty Pod takes over a kilobyte.
// So without Repacking, pods can be read only through the indexes, which leave those out.
func (o Options) trimPod(pod *corev1.Pod) client.Object {
	isOwn := pod.Namespace == o.Namespace
	if !o.Repacking && !isOwn && !workload.IsBatch(pod) {
		return &metav1.PartialObjectMetadata{ObjectMeta: kubeclient.Identity(pod.ObjectMeta)}
	}
	statuses := pod.Status.ContainerStatuses
	snapshot.Trim(pod)
	if isOwn {
		// An offer is not taken back on doubt from an agent whose container runs.
		for _, s := range statuses {
			pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, corev1.ContainerStatus{Name: s.Name, State: s.State})
		}
	}
	return pod
}
