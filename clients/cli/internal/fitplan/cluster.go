// Package fitplan says what fitting or a patch would do to each workload of a cluster. It changes nothing.
package fitplan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"headroom.dev/headroom/clients/internal/fitting"
	"headroom.dev/headroom/deploy/api/v1alpha1"
	"headroom.dev/headroom/internal/kube"
	"headroom.dev/headroom/internal/kubeclient"
	"headroom.dev/headroom/internal/workload"
	"headroom.dev/headroom/predictor/series"
)

// A Cluster has the objects that fitting depends on. The zero value knows of none.
type Cluster struct {
	// Notes say what could not be read.
	Notes []string

	// own is where Headroom is installed.
	own        string
	reader     client.Reader
	namespaces map[string]*fitting.Namespace
	vpas       map[string][]fitting.VPA
	workloads  map[series.Workload]*objects
}

// objects are those of one workload.
type objects struct {
	// pods are the live ones, the oldest first.
	pods     []*fitting.Pod
	template *Template
	record   *v1alpha1.FitRecord
	labels   labels.Set
}

// A Template is an object that makes pods.
type Template struct {
	metav1.TypeMeta
	metav1.ObjectMeta
	pod      corev1.PodTemplateSpec
	replicas int
	// noRollout says that a change to pod replaces no running one, or only some.
	noRollout bool
}

// NoRollout reports whether a patch would leave running pods as they are.
func (t *Template) NoRollout() bool { return t.noRollout }

// Read lists one namespace, or all if it is empty. own is where Headroom is installed.
// The reader's scheme needs v1alpha1.AddToScheme and fitting.AddVPAs.
func Read(ctx context.Context, reader client.Reader, namespace, own string) (*Cluster, error) {
	c := &Cluster{own: own, reader: reader, namespaces: map[string]*fitting.Namespace{}, workloads: map[series.Workload]*objects{}}
	// One call comes first, so that a cluster that is gone costs only one timeout.
	err := c.readNamespaces(ctx, namespace)
	if err != nil {
		return nil, err
	}
	in := client.InNamespace(namespace)
	err = cmp.Or(c.readConstraints(ctx, in), kubeclient.Each[corev1.PodList](ctx, reader, c.addPod, in), c.readTemplates(ctx, in))
	if err != nil {
		return nil, err
	}
	for _, o := range c.workloads {
		slices.SortStableFunc(o.pods, func(a, b *fitting.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	}
	c.vpas, err = fitting.ListVPAs(ctx, reader, namespace)
	err = errors.Join(c.optional("VerticalPodAutoscalers", err), c.optional("FitRecords", kubeclient.Each[v1alpha1.FitRecordList](ctx, reader, c.addRecord, in)))
	return c, err
}

// optional passes over a kind whose CRD is missing, or that the user may not list.
func (c *Cluster) optional(kind string, err error) error {
	switch {
	case apierrors.IsForbidden(err):
		c.Notes = append(c.Notes, fmt.Sprintf("You may not list %s, so none were counted.", kind))
	case !apierrors.IsNotFound(err):
		return err
	}
	return nil
}

func (c *Cluster) readNamespaces(ctx context.Context, name string) error {
	add := func(namespace *corev1.Namespace) { c.namespace(namespace.Name).Mode = fitting.ModeOf(namespace, c.own) }
	if name == "" {
		return kubeclient.Each[corev1.NamespaceList](ctx, c.reader, add)
	}
	var namespace corev1.Namespace
	err := c.reader.Get(ctx, client.ObjectKey{Name: name}, &namespace)
	if err == nil {
		add(&namespace)
	}
	return kube.Explain("get the namespace "+name, client.IgnoreNotFound(err))
}

// namespace finds or adds one.
func (c *Cluster) namespace(name string) *fitting.Namespace {
	if c.namespaces[name] == nil {
		c.namespaces[name] = &fitting.Namespace{}
	}
	return c.namespaces[name]
}

func (c *Cluster) objectsOf(namespace, name string) *objects {
	w := series.Workload{Namespace: namespace, Name: name}
	if c.workloads[w] == nil {
		c.workloads[w] = &objects{labels: labels.Set{}}
	}
	return c.workloads[w]
}

func (c *Cluster) readConstraints(ctx context.Context, in client.InNamespace) error {
	return cmp.Or(
		kubeclient.Each[corev1.LimitRangeList](ctx, c.reader, func(o *corev1.LimitRange) {
			n := c.namespace(o.Namespace)
			n.LimitRanges = append(n.LimitRanges, o)
		}, in),
		kubeclient.Each[corev1.ResourceQuotaList](ctx, c.reader, func(o *corev1.ResourceQuota) {
			n := c.namespace(o.Namespace)
			n.Quotas = append(n.Quotas, o)
		}, in),
		kubeclient.Each[autoscalingv2.HorizontalPodAutoscalerList](ctx, c.reader, func(o *autoscalingv2.HorizontalPodAutoscaler) {
			n := c.namespace(o.Namespace)
			n.Autoscalers = append(n.Autoscalers, o)
		}, in))
}

func (c *Cluster) addPod(pod *corev1.Pod) {
	described := fitting.Describe(pod)
	o := c.objectsOf(pod.Namespace, described.Workload)
	maps.Copy(o.labels, pod.Labels)
	if described.Live() {
		o.pods = append(o.pods, described)
	}
}

func (c *Cluster) addRecord(record *v1alpha1.FitRecord) {
	if o := c.workloads[series.Workload{Namespace: record.Namespace, Name: record.Status.Workload}]; o != nil {
		o.record = record
	}
}

func (c *Cluster) readTemplates(ctx context.Context, in client.InNamespace) error {
	add := func(apiVersion, kind string, meta metav1.ObjectMeta, pod corev1.PodTemplateSpec, replicas *int32) *Template {
		o := c.objectsOf(meta.Namespace, workload.Name("", workload.Owner{Kind: kind, Name: meta.Name}))
		maps.Copy(o.labels, pod.Labels)
		maps.Copy(o.labels, meta.Labels)
		o.template = &Template{
			TypeMeta: metav1.TypeMeta{APIVersion: apiVersion, Kind: kind}, ObjectMeta: kubeclient.Identity(meta), pod: pod, replicas: int(ptr.Deref(replicas, 1)),
		}
		o.template.OwnerReferences = meta.OwnerReferences
		return o.template
	}
	return cmp.Or(
		kubeclient.Each[appsv1.DeploymentList](ctx, c.reader, func(o *appsv1.Deployment) {
			template := add("apps/v1", "Deployment", o.ObjectMeta, o.Spec.Template, o.Spec.Replicas)
			template.noRollout = o.Spec.Paused
		}, in),
		kubeclient.Each[appsv1.StatefulSetList](ctx, c.reader, func(o *appsv1.StatefulSet) {
			template := add("apps/v1", "StatefulSet", o.ObjectMeta, o.Spec.Template, o.Spec.Replicas)
			strategy := o.Spec.UpdateStrategy
			partitioned := strategy.RollingUpdate != nil && ptr.Deref(strategy.RollingUpdate.Partition, 0) > 0
			template.noRollout = partitioned || strategy.Type == appsv1.OnDeleteStatefulSetStrategyType
		}, in),
		kubeclient.Each[appsv1.DaemonSetList](ctx, c.reader, func(o *appsv1.DaemonSet) { add("apps/v1", "DaemonSet", o.ObjectMeta, o.Spec.Template, nil) }, in),
		kubeclient.Each[batchv1.CronJobList](ctx, c.reader, func(o *batchv1.CronJob) {
			add("batch/v1", "CronJob", o.ObjectMeta, o.Spec.JobTemplate.Spec.Template, o.Spec.JobTemplate.Spec.Parallelism)
		}, in))
}

// Has reports whether the cluster has a workload's pods or its template.
func (c *Cluster) Has(w series.Workload) bool { return c.workloads[w] != nil }

// Labels are those of a workload's object and of its pods.
func (c *Cluster) Labels(w series.Workload) labels.Set {
	if o := c.workloads[w]; o != nil {
		return o.labels
	}
	return nil
}

// Pods lists a workload's live ones, the oldest first.
func (c *Cluster) Pods(w series.Workload) []*fitting.Pod {
	if o := c.workloads[w]; o != nil {
		return o.pods
	}
	return nil
}

// PodTemplate gives the template of a workload's pods, or nil. It must not be changed.
func (c *Cluster) PodTemplate(w series.Workload) *corev1.PodTemplateSpec {
	if o := c.workloads[w]; o != nil && o.template != nil {
		return &o.template.pod
	}
	return nil
}

// Autoscaled reports whether an HPA sets a workload's replicas, by whatever metric.
func (c *Cluster) Autoscaled(w series.Workload) bool {
	namespace := c.namespaces[w.Namespace]
	return namespace != nil && slices.ContainsFunc(namespace.Autoscalers, func(hpa *autoscalingv2.HorizontalPodAutoscaler) bool {
		target := hpa.Spec.ScaleTargetRef
		return workload.Name("", workload.Owner{Kind: target.Kind, Name: target.Name}) == w.Name
	})
}
