package assess

import (
	"context"
	"errors"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"headroom.dev/headroom/clients/cli/internal/clusterfile"
	"headroom.dev/headroom/clients/cli/internal/fitplan"
	"headroom.dev/headroom/clients/internal/fitting"
	"headroom.dev/headroom/clients/internal/pricestore"
	"headroom.dev/headroom/clients/internal/snapshot"
	"headroom.dev/headroom/deploy/api/v1alpha1"
	"headroom.dev/headroom/internal/kubeclient"
	"headroom.dev/headroom/internal/workload"
	"headroom.dev/headroom/predictor/price"
)

// DumpCommand writes a dump that has all that an assessment reads, but for VerticalPodAutoscalers and ConfigMaps.
const DumpCommand = "kubectl get nodes,pods,deployments,statefulsets,daemonsets,cronjobs,hpa,limitranges,pdb,quota,pvc,pv,csinodes,namespaces -A -o json"

// Objects are those of a cluster, or of a dump of one.
type Objects struct {
	nodes []*corev1.Node
	// pods hold room on a node, and pending ones wait for it. others are the rest of what a repack is planned on.
	pods, pending []*corev1.Pod
	others        []client.Object
	unknownFields map[client.ObjectKey]string
	fitting       *fitplan.Cluster
	// own is where Headroom is or will be installed, and prices is the list that it has there.
	own    string
	prices price.List
	// absent names the kinds that a dump has none of, which may be because it was written without them.
	absent []string
}

// ReadObjects reads a cluster. The reader's scheme needs what that of fitplan.Read does.
func ReadObjects(ctx context.Context, reader client.Reader, own string) (_ *Objects, err error) {
	o := &Objects{own: own}
	o.fitting, err = fitplan.Read(ctx, reader, "", own)
	if err != nil {
		return nil, err
	}
	for _, kind := range snapshot.Kinds {
		if err := kind.Each(ctx, reader, o.add); err != nil {
			return nil, err
		}
	}
	if len(o.nodes) == 0 || len(o.pods) == 0 {
		return nil, errors.New("it has no nodes, or no pods on them")
	}
	o.prices, err = pricestore.Read(ctx, reader, own)
	return o, err
}

func (o *Objects) add(item client.Object) {
	item.SetManagedFields(nil)
	// Without the copy, the item would keep its whole page in memory.
	switch object := item.DeepCopyObject().(type) {
	case *corev1.Node:
		o.nodes = append(o.nodes, object)
	case *corev1.Pod:
		switch {
		case object.DeletionTimestamp != nil, workload.Finished(object), len(object.Spec.SchedulingGates) > 0:
		case object.Spec.NodeName == "":
			o.pending = append(o.pending, object)
		default:
			o.pods = append(o.pods, object)
		}
	case client.Object:
		o.others = append(o.others, object)
	}
}

// ReadDump reads what "headroom repack --file" does.
func ReadDump(ctx context.Context, reader clusterfile.Reader, paths []string, own string) (*Objects, error) {
	kinds := []schema.GroupVersionKind{
		appsv1.SchemeGroupVersion.WithKind("StatefulSet"), appsv1.SchemeGroupVersion.WithKind("DaemonSet"), batchv1.SchemeGroupVersion.WithKind("CronJob"),
		autoscalingv2.SchemeGroupVersion.WithKind("HorizontalPodAutoscaler"), fitting.VPAKind, v1alpha1.SchemeGroupVersion.WithKind("FitRecord"),
		corev1.SchemeGroupVersion.WithKind("LimitRange"), corev1.SchemeGroupVersion.WithKind("ConfigMap"),
	}
	for _, kind := range snapshot.Kinds {
		kinds = append(kinds, kind.GroupVersionKind)
	}
	dump := clusterfile.NewObjects(kubeclient.NewScheme(v1alpha1.AddToScheme, fitting.AddVPAs), kinds)
	reader.Into = dump
	if err := reader.ReadPaths(ctx, paths...); err != nil {
		return nil, err
	}
	if !dump.Has(&corev1.Node{}) || !dump.Has(&corev1.Pod{}) {
		return nil, errors.New("it has no Nodes or no Pods; write one with: " + DumpCommand)
	}
	o, err := ReadObjects(ctx, dump, own)
	if err != nil {
		return nil, err
	}
	o.unknownFields = dump.UnknownFields
	o.absent = absentKinds(dump)
	return o, nil
}

const hpas = "HPAs"

// absentKinds looks for those that would limit a step.
func absentKinds(dump *clusterfile.Objects) (names []string) {
	vpa := &unstructured.Unstructured{}
	vpa.SetGroupVersionKind(fitting.VPAKind)
	for name, kind := range map[string]client.Object{
		hpas: &autoscalingv2.HorizontalPodAutoscaler{}, "VPAs": vpa, "disruption budgets": &policyv1.PodDisruptionBudget{},
		"LimitRanges": &corev1.LimitRange{}, "quotas": &corev1.ResourceQuota{}, "ConfigMaps (which may set JVM heaps)": &corev1.ConfigMap{},
	} {
		if !dump.Has(kind) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// CheckPatchable says why no patches can be written for the objects, if so.
func (o *Objects) CheckPatchable() error {
	if slices.Contains(o.absent, hpas) {
		return errors.New("the dump has no HPAs, and a request that changes without its HPA's target changes the number of replicas; " +
			"read the cluster itself, or a dump from: " + DumpCommand)
	}
	return nil
}

// namespaceLabels are by namespace.
func (o *Objects) namespaceLabels() map[string]map[string]string {
	labels := map[string]map[string]string{}
	for _, namespace := range o.others {
		if _, ok := namespace.(*corev1.Namespace); ok {
			labels[namespace.GetName()] = namespace.GetLabels()
		}
	}
	return labels
}
