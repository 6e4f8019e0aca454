// Package access is the one check of who is calling and what they may do. docs/reference/security.md describes it.
package access

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/client-go/rest"

	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
)

// maxTokenBytes is more than any identity provider's tokens take.
const maxTokenBytes = 16 << 10

// Options choose the ways to sign in. With none, everyone may do everything.
type Options struct {
	TokenFile string
	// Cluster, if not nil, reviews tokens and decides by RBAC.
	Cluster *rest.Config
	Proxy   Proxy
	Logger  *slog.Logger
}

// A Guard is safe for concurrent use.
type Guard struct {
	opts        Options
	tokens      *credentialFile[tokens]
	proxySecret *credentialFile[string]
	cluster     *cluster
}

// New reads the files. It does not connect.
func New(opts Options) (g *Guard, err error) {
	g = &Guard{opts: opts}
	if opts.TokenFile != "" {
		g.tokens, err = openCredentials(opts.TokenFile, parseTokens, opts.Logger)
		if err != nil {
			return nil, fmt.Errorf("--token-file: %w", err)
		}
		if len(g.tokens.get()) == 0 && opts.Cluster == nil && opts.Proxy.SecretFile == "" {
			return nil, fmt.Errorf("--token-file: %s has no tokens, so no one could sign in", opts.TokenFile)
		}
	}
	if opts.Proxy.SecretFile != "" {
		g.proxySecret, err = openCredentials(opts.Proxy.SecretFile, parseProxySecret, opts.Logger)
		if err != nil {
			return nil, fmt.Errorf("--proxy-secret-file: %w", err)
		}
	}
	if opts.Cluster != nil {
		g.cluster, err = newCluster(opts.Cluster)
	}
	return g, err
}

// Open reports whether there is no authentication.
func (g *Guard) Open() bool { return g.tokens == nil && g.proxySecret == nil && g.cluster == nil }

// A caller has a role, or else the rights that RBAC gives its user, or both.
type caller struct {
	authenticationv1.UserInfo
	method string
	role   role
	byRBAC bool
	// node is the only one that it may be the agent of.
	node string
	// namespaces are those of the role team.
	namespaces []string
	// asTeam says that a call was allowed only for its namespace.
	asTeam bool
	// expires is when its Kubernetes token does, or zero.
	expires time.Time
}

// headers gives the values of a header, whatever the case of its name.
type headers func(name string) []string

func unauthenticated(message string) error { return status.Error(codes.Unauthenticated, message) }

func (g *Guard) authenticate(ctx context.Context, h headers) (caller, error) {
	if g.Open() {
		return caller{method: "none", role: admin}, nil
	}
	if secret, user, ok := proxyCredentials(h); ok && g.proxySecret != nil {
		return g.throughProxy(secret, user, h)
	}
	scheme, token, _ := strings.Cut(only(h("Authorization")), " ")
	token = strings.TrimSpace(token)
	if !strings.EqualFold(scheme, "Bearer") || token == "" {
		return caller{}, unauthenticated("this server needs a token, as in Authorization: Bearer TOKEN")
	}
	if g.tokens != nil {
		if c, ok := g.tokens.get().find(token); ok {
			return c, nil
		}
	}
	if g.cluster != nil && len(token) <= maxTokenBytes {
		if c, err := g.cluster.review(ctx, token); err != nil || c.Username != "" {
			return c, err
		}
	}
	return caller{}, unauthenticated("the token is wrong or has expired")
}

// only ignores a header that is given twice, since one of the two may have been slipped past a proxy.
func only(values []string) string {
	if len(values) != 1 {
		return ""
	}
	return values[0]
}

func (g *Guard) may(ctx context.Context, c caller, r right) (bool, error) {
	if r == readNamespace(r.namespace) && slices.Contains(c.namespaces, r.namespace) {
		return true, nil
	}
	if c.role.has(r) || !c.byRBAC {
		return c.role.has(r), nil
	}
	return g.cluster.allows(ctx, c.UserInfo, r)
}

// authorise checks one request. Without one, as when a stream opens, it checks that some request could pass.
func (g *Guard) authorise(ctx context.Context, c caller, rule rule, req any) error {
	var asAgent string
	if rule.agents && c.node != "" {
		if ok, err := g.may(ctx, c, ownNode); err != nil {
			return err
		} else if ok {
			nodes := nodesOf(req)
			other := slices.IndexFunc(nodes, func(node string) bool { return node != c.node })
			if other < 0 {
				return nil
			}
			asAgent = fmt.Sprintf("%s is the agent of the node %.80q, and may not act for %.80q", c.Username, c.node, nodes[other])
		}
	}
	for _, r := range rule.rights(req) {
		switch ok, err := g.may(ctx, c, r); {
		case err != nil:
			return err
		case !ok && asAgent != "":
			return denied(asAgent)
		case !ok:
			return denied(c.refusal(r, rule))
		}
	}
	return nil
}

func denied(message string) error { return status.Error(codes.PermissionDenied, message) }

func (c caller) refusal(r right, rule rule) string {
	message := fmt.Sprintf("%s may not %s %s", c.Username, r.verb, r.resource)
	needs := viewer
	if !needs.has(r) {
		needs = admin
	}
	if !c.byRBAC {
		return fmt.Sprintf("%s: that takes the role %s, not %s", message, needs, c.role)
	}
	message += fmt.Sprintf(" in the group %s; the ClusterRole headroom-%s allows it", group, needs)
	if rule.agents && c.node == "" {
		message += ". An agent needs a token that is bound to its pod or its node"
	}
	return message
}

// Describe says who is making the gRPC call of ctx. known lists the namespaces that have workloads, in order.
func (g *Guard) Describe(ctx context.Context, known func(context.Context) ([]string, error)) (*headroomv1.GetCallerResponse, error) {
	c, err := g.authenticate(ctx, metadataOf(ctx))
	if err != nil {
		return nil, err
	}
	resp := &headroomv1.GetCallerResponse{Name: c.Username, Method: c.method}
	var editErr error
	resp.MayRead, err = g.may(ctx, c, read)
	resp.MayEditPlans, editErr = g.may(ctx, c, right{verb: "update", resource: plans})
	if err = cmp.Or(err, editErr); err != nil || resp.GetMayRead() {
		return resp, err
	}
	resp.Namespaces, err = g.namespacesOf(ctx, c, known)
	return resp, err
}
