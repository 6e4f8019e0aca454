package fitplan

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.dev/headroom/clients/internal/fitting"
	"headroom.dev/headroom/predictor/advice"
	"headroom.dev/headroom/predictor/fit"
	"headroom.dev/headroom/predictor/series"
)

// An Outcome is what fitting does to a pod, or would do if its namespace opted in.
type Outcome struct {
	Mode fitting.Mode
	// System says that the namespace cannot opt in.
	System  bool
	Subject fit.Pod
	// Result is the size that the controller aims for if the mode is InPlace, and otherwise the one that the webhook gives a new pod.
	Result fit.Result
}

// Fit gives the outcome for a workload's newest pod. For one that the cluster lacks, it goes by the requests and limits in the advice.
func (c *Cluster) Fit(w series.Workload, a advice.Advice, maxRatio [3]float64, now time.Time) Outcome {
	pod := c.newest(w)
	if pod == nil {
		pod = c.sampled(w, a)
	}
	return c.FitPod(pod, a, maxRatio, now)
}

// sampled describes a pod by the requests and limits in its advice.
func (c *Cluster) sampled(w series.Workload, a advice.Advice) *fitting.Pod {
	var containers []series.Container
	for _, advised := range a.Containers {
		containers = append(containers, series.Container{Name: advised.Name, Requests: advised.Requests, Limits: advised.Limits})
	}
	return c.measured(w, containers)
}

// FitPod gives the outcome for one pod.
func (c *Cluster) FitPod(pod *fitting.Pod, a advice.Advice, maxRatio [3]float64, now time.Time) Outcome {
	w := c.surroundings(pod, a)
	outcome := Outcome{Mode: w.Namespace.Mode, System: fitting.IsSystem(pod.Namespace, c.own), Subject: c.subject(w, pod, now)}
	if outcome.Mode == fitting.InPlace {
		outcome.Result = outcome.Subject.Steady()
	} else {
		outcome.Result = asWritten(outcome.Subject).ForNewPod(maxRatio)
	}
	return outcome
}

// FitPast gives what the webhook would have made of a pod in the history, under today's autoscalers and LimitRanges.
func (c *Cluster) FitPast(w series.Workload, containers []series.Container, a advice.Advice, maxRatio [3]float64) fit.Result {
	pod := c.measured(w, containers)
	then := c.surroundings(pod, a)
	then.Record = nil
	return c.subject(then, pod, time.Time{}).ForNewPod(maxRatio)
}

// subject is for the webhook and the controller. A patch may change the pods of a system namespace too.
func (c *Cluster) subject(w fitting.Workload, pod *fitting.Pod, now time.Time) fit.Pod {
	subject := w.Subject(pod, now)
	if fitting.IsSystem(pod.Namespace, c.own) {
		subject.Skipped = fit.CannotOptIn(pod.Namespace)
	}
	return subject
}

func asWritten(pod fit.Pod) fit.Pod {
	pod.Containers = slices.Clone(pod.Containers)
	for i := range pod.Containers {
		pod.Containers[i].Current = pod.Containers[i].Written
	}
	return pod
}

// newest is a workload's latest pod, or else one as its template would give, or nil.
func (c *Cluster) newest(w series.Workload) *fitting.Pod {
	o := c.workloads[w]
	switch {
	case o != nil && len(o.pods) > 0:
		return o.pods[len(o.pods)-1]
	case o != nil && o.template != nil:
		return c.podOf(w, o.template.pod)
	}
	return nil
}

// podOf describes a template's pods as the API server would complete them.
func (c *Cluster) podOf(w series.Workload, template corev1.PodTemplateSpec) *fitting.Pod {
	pod := fitting.Describe(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Labels: template.Labels}, Spec: template.Spec})
	pod.Workload = w.Name
	for i := range pod.Containers {
		container := &pod.Containers[i]
		container.Written = fit.WithDefaults(container.Written, c.namespace(w.Namespace).LimitRanges)
		container.Current = container.Written
	}
	return pod
}

// measured describes a pod by its samples. What samples do not show comes from the workload's newest pod, if there is one.
func (c *Cluster) measured(w series.Workload, containers []series.Container) *fitting.Pod {
	pod := &fitting.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace}, Workload: w.Name}
	like := c.newest(w)
	if like == nil {
		like = &fitting.Pod{}
	}
	pod.Exempt = like.Exempt
	pod.OptedOut = like.OptedOut
	for _, sampled := range containers {
		size := fit.Size{Requests: sampled.Requests, Limits: sampled.Limits}
		container := fitting.Container{Name: sampled.Name, Written: size, Current: size}
		if known := like.Container(sampled.Name); known != nil {
			container.Heap = known.Heap
		}
		pod.Containers = append(pod.Containers, container)
	}
	return pod
}

func (c *Cluster) surroundings(pod *fitting.Pod, a advice.Advice) fitting.Workload {
	w := fitting.Workload{Advice: a}
	if namespace := c.namespaces[pod.Namespace]; namespace != nil {
		w.Namespace = *namespace
	}
	o := c.workloads[series.Workload{Namespace: pod.Namespace, Name: pod.Workload}]
	if o == nil {
		o = &objects{}
	}
	w.Record = o.record
	owners := func(context.Context, string, metav1.Object) ([]*metav1.ObjectMeta, error) {
		if o.template == nil {
			return nil, nil
		}
		return []*metav1.ObjectMeta{&o.template.ObjectMeta}, nil
	}
	// Only owners could fail.
	w.Scalers, _ = fitting.FindScalers(context.Background(), pod, w.Namespace.Autoscalers, c.vpas[pod.Namespace], owners)
	return w
}
