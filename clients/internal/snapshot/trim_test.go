package snapshot

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"headroom.dev/headroom/predictor/reserved"
)

func TestATrimmedPodHoldsAsMuchAsTheWholeOne(t *testing.T) {
	asking := func(cores string) corev1.ResourceRequirements {
		return corev1.ResourceRequirements{Requests: cpu(cores)}
	}
	for name, change := range map[string]func(*corev1.Pod){
		"two containers":      unchanged,
		"an overhead":         func(p *corev1.Pod) { p.Spec.Overhead = cpu("1") },
		"requests of the pod": func(p *corev1.Pod) { p.Spec.Resources = new(asking("7")) },
		"an init container":   func(p *corev1.Pod) { p.Spec.InitContainers = []corev1.Container{{Resources: asking("5")}} },
		"a sidecar": func(p *corev1.Pod) {
			p.Spec.InitContainers = []corev1.Container{{Resources: asking("1"), RestartPolicy: new(corev1.ContainerRestartPolicyAlways)}}
		},
		"a resize that cannot be made": func(p *corev1.Pod) {
			p.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodResizePending, Reason: corev1.PodReasonInfeasible}}
			p.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "app", AllocatedResources: cpu("500m")}}
		},
	} {
		pod := &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Resources: asking("1")}, {Name: "proxy", Resources: asking("2")}}}}
		change(pod)
		want := reserved.ByPod(pod)
		// A cache may trim an object twice.
		for range 2 {
			Trim(pod)
			if got := reserved.ByPod(pod); !equality.Semantic.DeepEqual(got, want) {
				t.Errorf("with %s: got %v, want %v", name, got, want)
			}
		}
	}
}

func TestATrimmedDeploymentStillNamesItsNode(t *testing.T) {
	var d appsv1.Deployment
	d.Spec.Template.Spec = corev1.PodSpec{NodeName: "a", Containers: []corev1.Container{{Name: "app"}}}
	Trim(&d)
	if spec := d.Spec.Template.Spec; spec.NodeName != "a" || spec.Containers != nil {
		t.Errorf("got %+v", spec)
	}
}

func TestTrimmingKeepsWhatTiesAPodToItsNode(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*corev1.PodSpec)
		moves  int
	}{
		"a port of its own": {func(s *corev1.PodSpec) { s.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: 80}} }, 1},
		"a port of the host": {func(s *corev1.PodSpec) {
			s.InitContainers = []corev1.Container{{Ports: []corev1.ContainerPort{{ContainerPort: 80, HostPort: 80}}}}
		}, 0},
		"the host's network": {func(s *corev1.PodSpec) {
			s.HostNetwork = true
			s.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: 80}}
		}, 0},
		"a secret": {func(s *corev1.PodSpec) {
			s.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{}}}}
		}, 1},
		"a sidecar's scratch": {func(s *corev1.PodSpec) {
			s.Volumes = []corev1.Volume{{Name: "socket", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
			s.InitContainers = []corev1.Container{{Name: "istio-proxy", VolumeMounts: []corev1.VolumeMount{{Name: "socket"}}}}
		}, 1},
		"local storage": {func(s *corev1.PodSpec) {
			s.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
		}, 0},
	} {
		plan, err := planOn(t, twoNodes(func(p *corev1.Pod) { c.change(&p.Spec) }))
		if err != nil || plan.Moves != c.moves {
			t.Errorf("with %s: got %+v, %v", name, plan, err)
		}
	}
}
