package repack

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// sidecars are the containers that meshes inject. Their emptyDir volumes hold sockets, certificates and settings, which they make at each start.
// Other sidecars are not among them: that of a log shipper holds what it has yet to send.
var sidecars = []string{
	"istio-proxy", "istio-init", "istio-validation", "linkerd-proxy", "linkerd-init", "linkerd-network-validator",
	"consul-dataplane", "consul-connect-inject-init", "kuma-sidecar", "kuma-init", "kuma-validation",
}

// MadeAnew reports whether a volume is an emptyDir that only a mesh's sidecar mounts, so that a move loses nothing in it.
func MadeAnew(pod *corev1.Pod, volume *corev1.Volume) bool {
	if volume.EmptyDir == nil {
		return false
	}
	mounted := false
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		if slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == volume.Name }) {
			if !slices.Contains(sidecars, c.Name) {
				return false
			}
			mounted = true
		}
	}
	return mounted
}

// storagePins hold a pod whose data would stay behind, also if that is in memory, or with a volume that may be attached to its node.
func storagePins(o *corev1.Pod) (all pins) {
	spared := strings.Split(o.Annotations[safeToEvict+"-local-volumes"], ",")
	for _, v := range o.Spec.Volumes {
		switch {
		case v.HostPath == nil && v.EmptyDir == nil:
			if !isPortable(v.VolumeSource) {
				all.add(CauseVolume, fmt.Sprintf("its volume %s is of a kind that is not understood", v.Name))
			}
		case slices.Contains(spared, v.Name):
		case v.HostPath != nil:
			all.add(CauseHostPath, fmt.Sprintf("its hostPath volume %s is local storage", v.Name))
		case !MadeAnew(o, &v):
			all.add(CauseEmptyDir, fmt.Sprintf("its emptyDir volume %s is local storage", v.Name))
		}
	}
	return all
}

// isPortable leaves a claim to be judged by its persistent volume.
func isPortable(v corev1.VolumeSource) bool {
	v.ConfigMap = nil
	v.Secret = nil
	v.DownwardAPI = nil
	v.Projected = nil
	v.Image = nil
	v.NFS = nil
	v.PersistentVolumeClaim = nil
	return reflect.ValueOf(v).IsZero()
}
