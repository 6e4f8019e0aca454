package karmadadouble

import (
	"context"
	"errors"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const claim = "clusterpropagationpolicy.karmada.io/name"

func matches(policy, o *object) bool {
	return slices.ContainsFunc(field[[]any](policy.Object, "spec", "resourceSelectors"), func(s any) bool {
		name := field[string](s.(fields), "name")
		return s.(fields)["kind"] == o.GetKind() && (name == "" || name == o.GetName()) && selects(field[fields](s.(fields), "labelSelector"), o)
	})
}

// detect gives each workload a binding. As in Karmada, a workload stays with the policy that has claimed it.
func (d *double) detect(ctx context.Context) error {
	policies, policiesErr := list(ctx, d.hub, "ClusterPropagationPolicy")
	scripts, scriptsErr := list(ctx, d.hub, "ResourceInterpreterCustomization")
	bindings, bindingsErr := list(ctx, d.hub, "ResourceBinding")
	workloads, err := list(ctx, d.hub, workloadKinds...)
	if err = errors.Join(policiesErr, scriptsErr, bindingsErr, err); err != nil {
		return err
	}
	versions := map[string]string{}
	for _, b := range bindings {
		versions[b.GetName()] = field[string](b.Object, "spec", "resource", "resourceVersion")
	}
	for _, w := range workloads {
		name, claimed := strings.ToLower(w.GetName()+"-"+w.GetKind()), w.GetAnnotations()[claim]
		i := slices.IndexFunc(policies, func(p object) bool { return (claimed == "" || claimed == p.GetName()) && matches(&p, &w) })
		switch {
		case i < 0 || versions[name] == w.GetResourceVersion():
		case claimed == "":
			body := `{"metadata": {"resourceVersion": "` + w.GetResourceVersion() + `", "annotations": {"` + claim + `": "` + policies[i].GetName() + `"}}}`
			_, failed := api(d.hub, w.GetKind()).Patch(ctx, w.GetName(), types.MergePatchType, []byte(body), metav1.PatchOptions{})
			err = errors.Join(err, failed)
		default:
			err = errors.Join(err, d.bind(ctx, name, &w, &policies[i], scripts))
		}
		delete(versions, name)
	}
	for orphan := range versions {
		err = errors.Join(err, api(d.hub, "ResourceBinding").Delete(ctx, orphan, metav1.DeleteOptions{}))
	}
	return err
}

func (d *double) bind(ctx context.Context, name string, w, policy *object, scripts []object) error {
	i := slices.IndexFunc(scripts, func(s object) bool { return field[string](s.Object, "spec", "target", "kind") == w.GetKind() })
	if i < 0 {
		return errors.New("there is no interpreter for a " + w.GetKind())
	}
	replicas, requirements, err := interpret(field[string](scripts[i].Object, "spec", "customizations", "replicaResource", "luaScript"), w)
	if err != nil {
		return err
	}
	spec := fields{
		"resource": fields{
			"apiVersion": w.GetAPIVersion(), "kind": w.GetKind(), "namespace": namespace, "name": w.GetName(), "uid": string(w.GetUID()), "resourceVersion": w.GetResourceVersion(),
		},
		"replicas": replicas, "placement": field[fields](policy.Object, "spec", "placement"),
	}
	if requirements != nil {
		spec["replicaRequirements"] = requirements
	}
	binding := fields{"apiVersion": "work.karmada.io/v1alpha2", "kind": "ResourceBinding", "metadata": fields{"name": name}, "spec": spec}
	_, err = api(d.hub, "ResourceBinding").Apply(ctx, name, &object{Object: binding}, metav1.ApplyOptions{FieldManager: "detector", Force: true})
	return err
}
