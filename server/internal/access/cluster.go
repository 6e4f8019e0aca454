package access

import (
	"context"
	"crypto/sha256"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"headroom.dev/headroom/internal/certtoken"
	"headroom.dev/headroom/internal/kube"
	"headroom.dev/headroom/internal/kubeclient"
	"headroom.dev/headroom/internal/wire"
)

const (
	// claims are what a service account's token says of the objects that it is bound to.
	claims    = "authentication.kubernetes.io/"
	nodeClaim = claims + "node-name"
)

// clientCAs is where an API server publishes whose client certificates it accepts.
var clientCAs = client.ObjectKey{Namespace: "kube-system", Name: "extension-apiserver-authentication"}

// A cluster asks its API server.
type cluster struct {
	api      client.Client
	callers  *memo[caller]
	verdicts *memo[bool]
	// searcher has a rate limit of its own, so that a search for namespaces holds up no agent.
	searcher   client.Client
	namespaces *memo[[]string]
}

func newCluster(config *rest.Config) (*cluster, error) {
	config = rest.CopyConfig(config)
	// After a restart, every node's agent has its token reviewed at once.
	config.QPS, config.Burst = 200, 500
	api, err := kubeclient.New(config, kubeclient.NewScheme())
	searcher, searcherErr := kubeclient.New(config, kubeclient.NewScheme())
	k := &cluster{api: api, callers: newMemo[caller](), verdicts: newMemo[bool](), searcher: searcher, namespaces: newMemo[[]string]()}
	k.namespaces.timeout = searchTimeout
	k.callers.ended = func(c caller, now time.Time) bool { return !c.expires.IsZero() && now.After(c.expires) }
	return k, errors.Join(err, searcherErr)
}

// review gives a caller without a name for a token that is not valid.
func (k *cluster) review(ctx context.Context, token string) (caller, error) {
	c, err := k.callers.get(ctx, sha256.Sum256([]byte(token)), func(ctx context.Context) (caller, bool, error) {
		if certtoken.Is(token) {
			return k.reviewCertificate(ctx, token)
		}
		// A token for Headroom alone is of no use to whoever steals it from here. People often have only one for the API server.
		for _, audiences := range [][]string{{wire.Audience}, nil} {
			review := &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token, Audiences: audiences}}
			if err := k.api.Create(ctx, review); err != nil {
				return caller{}, false, kube.Explain("create tokenreviews", err)
			}
			if s := review.Status; s.Authenticated && (audiences == nil || slices.Contains(s.Audiences, wire.Audience)) {
				return caller{UserInfo: s.User, method: "token", byRBAC: true, node: only(s.User.Extra[nodeClaim]), expires: expiryOf(token)}, true, nil
			}
		}
		return caller{}, false, nil
	})
	return c, unavailable(err)
}

// expiryOf is zero for a token that is no JWT, or has none. The API server has checked the signature.
func expiryOf(token string) time.Time {
	var claimed jwt.RegisteredClaims
	if _, _, err := jwt.NewParser().ParseUnverified(token, &claimed); err != nil || claimed.ExpiresAt == nil {
		return time.Time{}
	}
	return claimed.ExpiresAt.Time
}

// reviewCertificate knows the holder of a client certificate by the name and the groups that the API server would.
func (k *cluster) reviewCertificate(ctx context.Context, token string) (_ caller, valid bool, _ error) {
	var published corev1.ConfigMap
	if err := k.api.Get(ctx, clientCAs, &published); err != nil {
		return caller{}, false, kube.Explain("get the ConfigMap "+clientCAs.String(), err)
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(published.Data["client-ca-file"]))
	signer, _ := certtoken.Verify(token, roots, time.Now()) // A stranger is not told what is wrong.
	if signer == nil || signer.Subject.CommonName == "" {
		return caller{}, false, nil
	}
	user := authenticationv1.UserInfo{Username: signer.Subject.CommonName, Groups: append(signer.Subject.Organization, "system:authenticated")}
	return caller{UserInfo: user, method: "token", byRBAC: true}, true, nil
}

func (k *cluster) allows(ctx context.Context, user authenticationv1.UserInfo, r right) (bool, error) {
	review := accessReview(user, r)
	allowed, err := k.verdicts.get(ctx, keyOf(review), func(ctx context.Context) (bool, bool, error) {
		allowed, err := ask(ctx, k.api, review)
		return allowed, allowed, err
	})
	return allowed, unavailable(err)
}

func accessReview(user authenticationv1.UserInfo, r right) *authorizationv1.SubjectAccessReview {
	spec := authorizationv1.SubjectAccessReviewSpec{
		User: user.Username, UID: user.UID, Groups: user.Groups, Extra: map[string]authorizationv1.ExtraValue{},
		ResourceAttributes: &authorizationv1.ResourceAttributes{Group: group, Verb: r.verb, Resource: r.resource, Name: r.name, Namespace: r.namespace},
	}
	for name, values := range user.Extra {
		// Without the claims, all agents share one answer.
		if !strings.HasPrefix(name, claims) {
			spec.Extra[name] = authorizationv1.ExtraValue(values)
		}
	}
	return &authorizationv1.SubjectAccessReview{Spec: spec}
}

func keyOf(review *authorizationv1.SubjectAccessReview) [sha256.Size]byte {
	s, r := review.Spec, review.Spec.ResourceAttributes
	return sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q %q", s.User, s.UID, s.Groups, s.Extra, []string{r.Verb, r.Resource, r.Name, r.Namespace}))
}

func ask(ctx context.Context, api client.Client, review *authorizationv1.SubjectAccessReview) (allowed bool, _ error) {
	err := api.Create(ctx, review)
	return review.Status.Allowed, kube.Explain("create subjectaccessreviews", err)
}

func unavailable(err error) error {
	if err == nil {
		return nil
	}
	return status.Errorf(codes.Unavailable, "the server cannot check credentials: %v", err)
}
