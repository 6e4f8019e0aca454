package clusterfile

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"headroom.dev/headroom/clients/internal/snapshot"
)

// Objects is a Receiver that keeps some kinds, and then gives them as a cluster would. It implements client.Reader, without selectors.
type Objects struct {
	scheme *runtime.Scheme
	kinds  []schema.GroupVersionKind
	byKind map[schema.GroupKind]map[client.ObjectKey]client.Object
	// UnknownFields has those of pods, as a Receiver is told them.
	UnknownFields map[client.ObjectKey]string
}

// NewObjects keeps the given kinds, which the scheme must have.
func NewObjects(scheme *runtime.Scheme, kinds []schema.GroupVersionKind) *Objects {
	return &Objects{scheme: scheme, kinds: kinds, byKind: map[schema.GroupKind]map[client.ObjectKey]client.Object{}, UnknownFields: map[client.ObjectKey]string{}}
}

// Empty implements Receiver.
func (o *Objects) Empty(wanted schema.GroupVersionKind) client.Object {
	i := slices.IndexFunc(o.kinds, func(kind schema.GroupVersionKind) bool { return snapshot.IsKind(wanted, kind) })
	if i < 0 {
		return nil
	}
	empty, err := o.scheme.New(o.kinds[i])
	if err != nil {
		return nil
	}
	return empty.(client.Object)
}

// clusterScoped are the kinds whose objects have no namespace. A file may leave "default" out for the others.
var clusterScoped = []string{"Node", "Namespace", "PersistentVolume", "CSINode"}

// Receive implements Receiver. An object replaces any of the same kind and name.
func (o *Objects) Receive(object client.Object, unknownField string) {
	kind := o.kindOf(object)
	if object.GetNamespace() == "" && !slices.Contains(clusterScoped, kind.Kind) {
		object.SetNamespace("default")
	}
	if o.byKind[kind] == nil {
		o.byKind[kind] = map[client.ObjectKey]client.Object{}
	}
	key := client.ObjectKeyFromObject(object)
	o.byKind[kind][key] = object
	if unknownField != "" {
		o.UnknownFields[key] = unknownField
	}
}

// kindOf gives the kind of an object, or of a list's items. It is empty for a type that the scheme lacks.
func (o *Objects) kindOf(object runtime.Object) schema.GroupKind {
	kind, _ := apiutil.GVKForObject(object, o.scheme)
	if _, isList := object.(client.ObjectList); isList && meta.IsListType(object) {
		kind.Kind = strings.TrimSuffix(kind.Kind, "List")
	}
	return kind.GroupKind()
}

// Has reports whether it has an object of the same kind.
func (o *Objects) Has(kind client.Object) bool { return len(o.byKind[o.kindOf(kind)]) > 0 }

// Get implements client.Reader.
func (o *Objects) Get(_ context.Context, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	kind := o.kindOf(into)
	found := o.byKind[kind][key]
	if found == nil {
		return apierrors.NewNotFound(schema.GroupResource{Group: kind.Group, Resource: kind.Kind}, key.Name)
	}
	reflect.ValueOf(into).Elem().Set(reflect.ValueOf(found.DeepCopyObject()).Elem())
	return nil
}

// List implements client.Reader. It gives all in one page, by namespace and name.
func (o *Objects) List(_ context.Context, list client.ObjectList, opts ...client.ListOption) error {
	namespace := new(client.ListOptions).ApplyOptions(opts).Namespace
	objects := o.byKind[o.kindOf(list)]
	var items []runtime.Object
	for _, key := range slices.SortedFunc(maps.Keys(objects), func(a, b client.ObjectKey) int { return strings.Compare(a.String(), b.String()) }) {
		if namespace == "" || key.Namespace == namespace {
			items = append(items, objects[key].DeepCopyObject())
		}
	}
	if untyped, ok := list.(*unstructured.UnstructuredList); ok {
		for _, item := range items {
			untyped.Items = append(untyped.Items, *item.(*unstructured.Unstructured))
		}
		return nil
	}
	return meta.SetList(list, items)
}
