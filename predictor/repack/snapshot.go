package repack

import (
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"headroom.dev/headroom/predictor/reserved"
)

// The marks that a repack leaves in a cluster. Plans ignore all but EmptiedTaint.
const (
	// SteeredAnnotation names the node that a pod was sent to.
	SteeredAnnotation = "headroom.dev/steered-to"
	// HeldTaint keeps other pods from room that a step needs, and EmptiedTaint keeps a freed node empty.
	// By this prefix, cluster-autoscaler knows that a new node of the same group would not have them.
	HeldTaint    = "status-taint.cluster-autoscaler.kubernetes.io/headroom-held"
	EmptiedTaint = "status-taint.cluster-autoscaler.kubernetes.io/headroom-emptied"
)

// A Snapshot is a cluster at one moment. The zero value is empty.
type Snapshot struct {
	nodes      map[string]*corev1.Node
	pods       map[string]*record
	budgets    map[string]*policyv1.PodDisruptionBudget
	quotas     map[string]*corev1.ResourceQuota
	claims     map[string]*corev1.PersistentVolumeClaim
	volumes    map[string]*corev1.PersistentVolume
	drivers    map[string]*storagev1.CSINode
	namespaces map[string]*corev1.Namespace
	rollouts   map[string]rollout
	// specs keeps one copy for all replicas, by its encoding.
	specs map[string]*corev1.PodSpec
}

// A record is what is kept of a pod.
type record struct {
	namespace, name, node string
	labels                map[string]string
	// owner is its controller's namespace, kind and name.
	owner string
	// spec has only what the scheduler and quotas read, with the sums of the requests and the limits in one container.
	spec *corev1.PodSpec
	// deployment is the name of that behind its owner, and static that which it has on every node. Either may be empty.
	deployment, static string
	// ownPins are its reasons to stay, as far as the pod alone tells.
	ownPins pins
	// fixed says that nothing could let it move, and alwaysResident that it keeps no node in use.
	fixed, isStatic, alwaysResident bool
	// marked says that it is annotated as movable.
	marked, ready, leaving bool
}

func put[T any](m *map[string]T, key string, v T) {
	if *m == nil {
		*m = map[string]T{}
	}
	(*m)[key] = v
}

// Add takes a Node, Pod, Deployment, PodDisruptionBudget, ResourceQuota, PersistentVolumeClaim, PersistentVolume, CSINode or Namespace,
// which replaces any of the same name. It ignores other kinds. The object must not be changed afterwards.
func (s *Snapshot) Add(object runtime.Object) {
	switch o := object.(type) {
	case *corev1.Node:
		put(&s.nodes, o.Name, o)
	case *corev1.Pod:
		s.AddPod(o)
	case *appsv1.Deployment:
		put(&s.rollouts, namespaceOf(o)+"/"+o.Name, rolloutOf(o))
	case *policyv1.PodDisruptionBudget:
		put(&s.budgets, namespaceOf(o)+"/"+o.Name, o)
	case *corev1.ResourceQuota:
		put(&s.quotas, namespaceOf(o)+"/"+o.Name, o)
	case *corev1.PersistentVolumeClaim:
		put(&s.claims, namespaceOf(o)+"/"+o.Name, o)
	case *corev1.PersistentVolume:
		put(&s.volumes, o.Name, o)
	case *storagev1.CSINode:
		put(&s.drivers, o.Name, o)
	case *corev1.Namespace:
		put(&s.namespaces, o.Name, o)
	}
}

func namespaceOf(o metav1.Object) string {
	if o.GetNamespace() == "" {
		return metav1.NamespaceDefault
	}
	return o.GetNamespace()
}

// AddPod is Add for a pod that must stay for reasons of the caller's too. CauseOwnPart does not hold one whose replacement can start first.
func (s *Snapshot) AddPod(o *corev1.Pod, more ...Pin) {
	r := &record{namespace: namespaceOf(o), name: o.Name, node: o.Spec.NodeName, labels: o.Labels, leaving: o.DeletionTimestamp != nil}
	if r.node == "" {
		// The scheduler keeps the room for it.
		r.node = o.Status.NominatedNodeName
	}
	if r.node == "" || o.Status.Phase == corev1.PodSucceeded || o.Status.Phase == corev1.PodFailed {
		return
	}
	if owner := metav1.GetControllerOfNoCopy(o); owner != nil {
		r.owner = r.namespace + "/" + owner.Kind + "/" + owner.Name
	}
	r.ready = isReady(o)
	r.alwaysResident = isResident(o)
	r.marked = allowsMoves(o)
	r.deployment = DeploymentOf(o)
	r.isStatic = ownerKind(o) == "Node"
	r.static = staticName(o)
	if fixed := fixedPin(o); fixed.Cause != "" {
		r.fixed = true
		r.ownPins = pins{fixed}
	} else {
		r.ownPins = append(pinsOf(o), more...)
	}
	spec := schedulingSpec(o)
	key, _ := spec.Marshal() // Generated code, which sorts maps and cannot fail.
	r.spec = s.specs[string(key)]
	if r.spec == nil {
		r.spec = spec
		put(&s.specs, string(key), spec)
	}
	put(&s.pods, r.namespace+"/"+r.name, r)
}

func schedulingSpec(o *corev1.Pod) *corev1.PodSpec {
	sum := corev1.Container{Resources: corev1.ResourceRequirements{Requests: reserved.ByPod(o), Limits: reserved.Limits(o)}}
	for _, c := range slices.Concat(o.Spec.InitContainers, o.Spec.Containers) {
		for _, p := range c.Ports {
			if o.Spec.HostNetwork {
				p.HostPort = p.ContainerPort
			}
			if p.HostPort > 0 {
				sum.Ports = append(sum.Ports, p)
			}
		}
	}
	spec := &corev1.PodSpec{Containers: []corev1.Container{sum}, NodeSelector: o.Spec.NodeSelector, Affinity: requiredAffinity(o)}
	spec.PriorityClassName = o.Spec.PriorityClassName
	spec.ActiveDeadlineSeconds = o.Spec.ActiveDeadlineSeconds
	spec.Affinity.PodAntiAffinity.PreferredDuringSchedulingIgnoredDuringExecution = softTerms(o)
	spec.Tolerations = slices.DeleteFunc(slices.Clone(o.Spec.Tolerations), func(t corev1.Toleration) bool { return t.Key == HeldTaint })
	spec.TopologySpreadConstraints = slices.DeleteFunc(slices.Clone(o.Spec.TopologySpreadConstraints), func(c corev1.TopologySpreadConstraint) bool {
		return c.WhenUnsatisfiable == corev1.ScheduleAnyway
	})
	for _, v := range o.Spec.Volumes {
		if v.Ephemeral != nil {
			v.VolumeSource = corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: o.Name + "-" + v.Name}}
		}
		if v.PersistentVolumeClaim != nil {
			spec.Volumes = append(spec.Volumes, v)
		}
	}
	return spec
}

func requiredAffinity(o *corev1.Pod) *corev1.Affinity {
	// All parts are there, so that readers need not ask.
	a := &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{}, PodAffinity: &corev1.PodAffinity{}, PodAntiAffinity: &corev1.PodAntiAffinity{}}
	if o.Spec.Affinity == nil {
		return a
	}
	if own := o.Spec.Affinity.NodeAffinity; own != nil {
		a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution = unpinned(own.RequiredDuringSchedulingIgnoredDuringExecution, o.Annotations[SteeredAnnotation])
	}
	if own := o.Spec.Affinity.PodAffinity; own != nil {
		a.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution = own.RequiredDuringSchedulingIgnoredDuringExecution
	}
	if own := o.Spec.Affinity.PodAntiAffinity; own != nil {
		a.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution = own.RequiredDuringSchedulingIgnoredDuringExecution
	}
	return a
}

// unpinned takes out the pin that release 0.1.0 put on the pods that it moved, and that their replacements will not have.
// That is the last field of every term. A pod whose own terms all end so could never have come from another node.
func unpinned(selector *corev1.NodeSelector, node string) *corev1.NodeSelector {
	lacksPin := func(t corev1.NodeSelectorTerm) bool {
		last := len(t.MatchFields) - 1
		return last < 0 || t.MatchFields[last].Operator != corev1.NodeSelectorOpIn || strings.Join(t.MatchFields[last].Values, ",") != node
	}
	if selector == nil || node == "" || slices.ContainsFunc(selector.NodeSelectorTerms, lacksPin) {
		return selector
	}
	selector = selector.DeepCopy()
	for i := range selector.NodeSelectorTerms {
		t := &selector.NodeSelectorTerms[i]
		t.MatchFields = t.MatchFields[:len(t.MatchFields)-1]
		if len(t.MatchFields)+len(t.MatchExpressions) == 0 {
			return nil
		}
	}
	return selector
}
