package snapshot

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"headroom.dev/headroom/clients/internal/pausestore"
	"headroom.dev/headroom/internal/kubeclient"
	"headroom.dev/headroom/predictor/repack"
)

// A Kind is a kind of object that plans read.
type Kind struct {
	schema.GroupVersionKind
	// New makes an empty object.
	New func() client.Object
	// Each lists its objects, as kubeclient.Each does.
	Each func(context.Context, client.Reader, func(client.Object)) error
}

// Kinds lists all that plans read.
var Kinds = []Kind{
	kindOf[corev1.Node, corev1.NodeList](corev1.SchemeGroupVersion, "Node"),
	kindOf[corev1.Pod, corev1.PodList](corev1.SchemeGroupVersion, "Pod"),
	kindOf[appsv1.Deployment, appsv1.DeploymentList](appsv1.SchemeGroupVersion, "Deployment"),
	kindOf[policyv1.PodDisruptionBudget, policyv1.PodDisruptionBudgetList](policyv1.SchemeGroupVersion, "PodDisruptionBudget"),
	kindOf[corev1.ResourceQuota, corev1.ResourceQuotaList](corev1.SchemeGroupVersion, "ResourceQuota"),
	kindOf[corev1.PersistentVolumeClaim, corev1.PersistentVolumeClaimList](corev1.SchemeGroupVersion, "PersistentVolumeClaim"),
	kindOf[corev1.PersistentVolume, corev1.PersistentVolumeList](corev1.SchemeGroupVersion, "PersistentVolume"),
	kindOf[storagev1.CSINode, storagev1.CSINodeList](storagev1.SchemeGroupVersion, "CSINode"),
	kindOf[corev1.Namespace, corev1.NamespaceList](corev1.SchemeGroupVersion, "Namespace"),
}

type objectPointer[T any] interface {
	*T
	client.Object
}

type listPointer[T any] interface {
	*T
	client.ObjectList
}

func kindOf[O, L any, Object objectPointer[O], List listPointer[L]](group schema.GroupVersion, name string) Kind {
	return Kind{
		GroupVersionKind: group.WithKind(name),
		New:              func() client.Object { return Object(new(O)) },
		Each: func(ctx context.Context, reader client.Reader, visit func(client.Object)) error {
			return kubeclient.Each[L, List](ctx, reader, visit)
		},
	}
}

// Empty gives an object to read one of a kind into, or nil if plans do not read that kind.
func (g *Gatherer) Empty(wanted schema.GroupVersionKind) client.Object {
	for _, kind := range Kinds {
		if IsKind(wanted, kind.GroupVersionKind) {
			return kind.New()
		}
	}
	return nil
}

// IsKind reports whether a file's object is of a kind. Other groups have kinds of the same names, and a file may name no group.
func IsKind(inFile, kind schema.GroupVersionKind) bool {
	return inFile.Kind == kind.Kind && (inFile.Version == "" || inFile.Group == kind.Group)
}

// Receive takes an object of a file. A pod with a field that is not known stays on its node.
func (g *Gatherer) Receive(object client.Object, unknownField string) {
	Trim(object)
	if unknownField == "" {
		g.add(object)
		return
	}
	g.add(object, repack.Pin{Cause: repack.CauseUnknownRule, Reason: "its field " + unknownField + " is not understood"})
}

// List reads a cluster once, a page at a time. The reader must ask the API server, since a cache has no pages.
func (g *Gatherer) List(ctx context.Context, reader client.Reader) error {
	for _, kind := range Kinds {
		err := kind.Each(ctx, reader, func(item client.Object) {
			Trim(item)
			// Without the copy, the item would keep its whole page in memory.
			g.add(item.DeepCopyObject())
		})
		// A role that lacks the right to these two still gives a plan, and Notes says what that could not know.
		switch refused := apierrors.IsForbidden(err); {
		case refused && kind.Kind == "Deployment":
		case refused && kind.Kind == "ResourceQuota":
			g.quotasRefused = true
		case err != nil:
			return err
		}
	}
	// A user who may not read the pause switch may still see a plan. The controller checks the switch before each step.
	g.pauses, _ = pausestore.Read(ctx, reader, g.opts.Namespace)
	return nil
}
