package fitplan

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"headroom.dev/headroom/clients/internal/fitting"
	"headroom.dev/headroom/internal/kube"
	"headroom.dev/headroom/predictor/advice"
	"headroom.dev/headroom/predictor/fit"
	"headroom.dev/headroom/predictor/series"
)

// A Patch is the change to one workload's template, and to its HPAs.
type Patch struct {
	// Result has the template's containers. Before is what the cluster has now.
	Result      fit.Result
	Autoscalers []fit.Rescaled
	Advice      advice.Advice
	Replicas    int
}

// TemplateOf gives the object that a workload's patch is for, or says why there can be none.
func (c *Cluster) TemplateOf(w series.Workload) (*Template, error) {
	o := c.workloads[w]
	switch {
	case o == nil:
		return nil, errors.New("it is not in the cluster")
	case o.template == nil:
		return nil, errors.New("it is no Deployment, StatefulSet, DaemonSet or CronJob")
	}
	if owner := metav1.GetControllerOfNoCopy(o.template); owner != nil {
		return nil, errors.New("it belongs to a " + owner.Kind + ", which would undo the change")
	}
	return o.template, nil
}

// Patch plans one for a workload that has a template. earlier has the sizes in a patch that was written before, by container.
// Those stay while they are near the advice, whether they have been applied or not.
//
// What a patch raises is taken off the namespace's quotas, so that all patches together fit.
func (c *Cluster) Patch(ctx context.Context, w series.Workload, a advice.Advice, earlier map[string]fit.Size, now time.Time) (Patch, error) {
	o := c.workloads[w]
	template, err := c.withVariables(ctx, w.Namespace, o.template.pod)
	if err != nil {
		return Patch{}, err
	}
	pod := c.podOf(w, template)
	own := len(pod.Containers)
	addInjected(pod, c.newest(w))
	// The label keeps the webhook and the controller away. A team that sets it may well want a pull request.
	pod.OptedOut = false

	surroundings := c.surroundings(pod, a)
	subject := surroundings.Subject(pod, now)
	subject.NoRollout = o.template.noRollout
	for i := range subject.Containers {
		container := &subject.Containers[i]
		if i >= own {
			container.Fixed = "it is not in the template"
			continue
		}
		container.Current = earlier[container.Name].Or(container.Written)
		for _, r := range fit.Resources() {
			// Nothing has run with a value that is only in the file, which a person may have put there.
			unapplied := container.Current.Requests.Get(r) != container.Written.Requests.Get(r)
			container.JustChanged[r] = container.JustChanged[r] || unapplied
		}
	}

	var held fit.Size
	for _, running := range o.pods {
		held = held.Add(running.Total())
	}
	replicas := max(len(o.pods), o.template.replicas, 1)
	// A rollout needs room for one more pod.
	rooms := surroundings.Namespace.QuotaRooms(pod, held, replicas+1)
	result := subject.ForPatch(append(rooms, roomOfNodes(a)))
	for i := range result {
		result[i].Before = subject.Containers[i].Written
	}
	*c.namespace(w.Namespace) = surroundings.Namespace.Charged(pod, result, replicas)
	return Patch{Result: result[:own], Autoscalers: subject.Rescale(result), Advice: a, Replicas: replicas}, nil
}

// addInjected adds the containers that admission has given a running pod. They count for its QoS class, its HPA and its quota.
func addInjected(pod, running *fitting.Pod) {
	pod.Exempt = cmp.Or(pod.Exempt, running.Exempt)
	for _, container := range running.Containers {
		if pod.Container(container.Name) == nil {
			container.Current = container.Written
			pod.Containers = append(pod.Containers, container)
		}
	}
}

// withVariables copies in the variables that come from ConfigMaps, where a JVM's options often are.
func (c *Cluster) withVariables(ctx context.Context, namespace string, template corev1.PodTemplateSpec) (corev1.PodTemplateSpec, error) {
	template = *template.DeepCopy()
	var failure error
	known := map[string]map[string]string{}
	read := func(name string) map[string]string {
		if _, ok := known[name]; !ok {
			var configMap corev1.ConfigMap
			err := c.reader.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, &configMap)
			failure = cmp.Or(failure, kube.Explain("get the ConfigMap "+namespace+"/"+name, client.IgnoreNotFound(err)))
			known[name] = configMap.Data
		}
		return known[name]
	}
	for _, containers := range [][]corev1.Container{template.Spec.Containers, template.Spec.InitContainers} {
		for i := range containers {
			addVariables(&containers[i], read)
		}
	}
	return template, failure
}

func addVariables(container *corev1.Container, read func(configMap string) map[string]string) {
	for _, variable := range slices.Clone(container.Env) {
		if variable.ValueFrom != nil && variable.ValueFrom.ConfigMapKeyRef != nil {
			ref := variable.ValueFrom.ConfigMapKeyRef
			container.Env = append(container.Env, corev1.EnvVar{Name: variable.Name, Value: read(ref.Name)[ref.Key]})
		}
	}
	for _, source := range container.EnvFrom {
		if source.ConfigMapRef == nil {
			continue
		}
		for name, value := range read(source.ConfigMapRef.Name) {
			container.Env = append(container.Env, corev1.EnvVar{Name: name, Value: value})
		}
	}
}

// PatchUnseen gives what a patch would do to a workload whose objects are not known. It goes by the requests and limits in the advice.
func (c *Cluster) PatchUnseen(w series.Workload, a advice.Advice, now time.Time) fit.Result {
	pod := c.sampled(w, a)
	return c.surroundings(pod, a).Subject(pod, now).ForPatch([]fit.Room{roomOfNodes(a)})
}

func roomOfNodes(a advice.Advice) fit.Room {
	return fit.Room{Most: fit.Size{Requests: a.NodeRoom}, Of: "the size of its nodes"}
}
