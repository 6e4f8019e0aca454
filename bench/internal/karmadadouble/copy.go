package karmadadouble

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
)

const managed = "karmada.io/managed"

// copy makes each member follow the bindings. As in Karmada, it does not wait for one copy to be gone before it makes the next.
func (d *double) copy(ctx context.Context) error {
	bindings, bindingsErr := list(ctx, d.hub, "ResourceBinding")
	workloads, err := list(ctx, d.hub, workloadKinds...)
	if err = errors.Join(bindingsErr, err); err != nil {
		return err
	}
	roles, err := d.roles(ctx)
	for member := range d.members {
		wanted := slices.Clone(roles)
		for _, b := range bindings {
			placed, _ := placedOf(&b)
			i := slices.IndexFunc(workloads, func(w object) bool { return string(w.GetUID()) == field[string](b.Object, "spec", "resource", "uid") })
			if i >= 0 && placed[member] > 0 {
				wanted = append(wanted, forMember(&workloads[i], placed[member]))
			}
		}
		err = errors.Join(err, d.copyTo(ctx, member, wanted))
	}
	return err
}

// roles gives those that a policy names, which go to every member.
func (d *double) roles(ctx context.Context) (named []*object, _ error) {
	policies, err := list(ctx, d.hub, "ClusterPropagationPolicy")
	for _, p := range policies {
		for _, s := range field[[]any](p.Object, "spec", "resourceSelectors") {
			if kind := field[string](s.(fields), "kind"); strings.HasPrefix(kind, "ClusterRole") {
				role, failed := api(d.hub, kind).Get(ctx, field[string](s.(fields), "name"), metav1.GetOptions{})
				if err = errors.Join(err, failed); failed == nil {
					named = append(named, forMember(role, 0))
				}
			}
		}
	}
	return named, err
}

func forMember(o *object, replicas int64) *object {
	c := o.DeepCopy()
	c.Object["metadata"] = fields{"name": o.GetName(), "annotations": fields{"version": fmt.Sprint(o.GetResourceVersion(), "/", replicas)}}
	c.SetLabels(labels.Merge(o.GetLabels(), labels.Set{managed: "true"}))
	delete(c.Object, "status")
	switch spec := field[fields](c.Object, "spec"); c.GetKind() {
	case "Deployment":
		spec["replicas"] = replicas
	case "Job":
		delete(spec, "selector")
		for _, label := range []string{"controller-uid", "job-name", "batch.kubernetes.io/controller-uid", "batch.kubernetes.io/job-name"} {
			unstructured.RemoveNestedField(spec, "template", "metadata", "labels", label)
		}
	}
	return c
}

func (d *double) copyTo(ctx context.Context, member string, wanted []*object) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	client := d.members[member]
	present, err := list(ctx, client, workloadKinds...)
	if err != nil {
		return err
	}
	for _, o := range present {
		same := func(w *object) bool { return w.GetKind() == o.GetKind() && w.GetName() == o.GetName() }
		if o.GetLabels()[managed] != "" && o.GetDeletionTimestamp() == nil && !slices.ContainsFunc(wanted, same) {
			delete(d.copied, member+o.GetKind()+o.GetName())
			err = errors.Join(err, api(client, o.GetKind()).Delete(ctx, o.GetName(), metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}))
		}
	}
	for _, o := range wanted {
		if key, version := member+o.GetKind()+o.GetName(), o.GetAnnotations()["version"]; d.copied[key] != version {
			_, failed := api(client, o.GetKind()).Apply(ctx, o.GetName(), o, metav1.ApplyOptions{FieldManager: "karmada", Force: true})
			if err = errors.Join(err, failed); failed == nil {
				d.copied[key] = version
			}
		}
	}
	return err
}
