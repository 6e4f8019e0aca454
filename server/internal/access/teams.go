package access

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

// This file has what someone may do who has the right to read only some namespaces.

const (
	// RBAC cannot list a person's namespaces, so each is asked for: so many at once, for so long in all.
	searchAtOnce  = 16
	searchTimeout = time.Minute
)

// readNamespace is not the right of a viewer, since the ClusterRole "view" has it, and that shows no nodes even where it is bound cluster-wide.
func readNamespace(name string) right {
	return right{verb: "get", resource: "workloads", namespace: name}
}

func isNamespace(name string) bool { return validation.IsDNS1123Label(name) == nil }

// namespaceOf gives the one namespace that a request is limited to, or "".
func namespaceOf(req any) string {
	if about, ok := req.(interface{ GetNode() string }); ok && about.GetNode() != "" {
		return ""
	}
	if in, ok := req.(interface{ GetNamespace() string }); ok && isNamespace(in.GetNamespace()) {
		return in.GetNamespace()
	}
	return ""
}

type asTeamKey struct{}

// AsTeam reports whether the caller of a unary call may read only the namespace that it names.
func AsTeam(ctx context.Context) bool { return ctx.Value(asTeamKey{}) != nil }

// authoriseTeam is the second try of a caller who was refused as a viewer.
func (g *Guard) authoriseTeam(ctx context.Context, c caller, req any, refusal string) error {
	namespace := namespaceOf(req)
	if namespace == "" {
		return denied(refusal + ". To read only a namespace of your own, name it, as with -n")
	}
	if ok, err := g.may(ctx, c, readNamespace(namespace)); ok || err != nil {
		return err
	}
	refusal = fmt.Sprintf("%s may not read the namespace %s", c.Username, namespace)
	if c.byRBAC {
		refusal += "; a RoleBinding there to the ClusterRole view or headroom-team allows it"
	}
	return denied(refusal)
}

// namespacesOf gives those that a caller may read. With RBAC, it looks among the ones that known lists.
func (g *Guard) namespacesOf(ctx context.Context, c caller, known func(context.Context) ([]string, error)) ([]string, error) {
	if !c.byRBAC || c.node != "" {
		return c.namespaces, nil
	}
	all, err := known(ctx)
	if err != nil {
		return nil, err
	}
	all = slices.DeleteFunc(all, func(name string) bool { return !isNamespace(name) })
	if everywhere, err := g.may(ctx, c, readNamespace("")); everywhere || err != nil {
		return all, err
	}
	return g.cluster.search(ctx, c.UserInfo, all)
}

// search gives the namespaces that a user may read, of some.
func (k *cluster) search(ctx context.Context, user authenticationv1.UserInfo, among []string) ([]string, error) {
	found, err := k.namespaces.get(ctx, keyOf(accessReview(user, right{})), func(ctx context.Context) ([]string, bool, error) {
		group, ctx := errgroup.WithContext(ctx)
		group.SetLimit(searchAtOnce)
		allowed := make([]string, len(among))
		for i, name := range among {
			group.Go(func() error {
				ok, err := ask(ctx, k.searcher, accessReview(user, readNamespace(name)))
				if ok {
					allowed[i] = name
				}
				return err
			})
		}
		err := group.Wait()
		allowed = slices.Clone(slices.DeleteFunc(allowed, func(name string) bool { return name == "" }))
		return allowed, len(allowed) > 0, err
	})
	return found, unavailable(err)
}
