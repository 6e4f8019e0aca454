// Package tunnel reaches the servers of an install through the API server, with a token that Kubernetes' RBAC lets the user have, or else as that user.
package tunnel

import (
	"context"
	"crypto/tls"
	"fmt"
	"net/url"
	"slices"
	"sync"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"headroom.dev/headroom/internal/kube"
	"headroom.dev/headroom/internal/kubeclient"
	"headroom.dev/headroom/internal/wire"
	"headroom.dev/headroom/internal/workload"
)

const (
	callTimeout   = 30 * time.Second
	tokenLifetime = time.Hour
)

var serverLabels = client.MatchingLabels{"app.kubernetes.io/name": "headroom-server"}

// A Tunnel forwards local ports to each ready server. It is safe for concurrent use.
type Tunnel struct {
	config    *rest.Config
	apiServer *url.URL
	cluster   client.Client
	clock     clock.PassiveClock
	namespace string

	mu       sync.Mutex
	forwards []*forward
	token    string
	renew    time.Time
	// asSelf says that the user may use none of Headroom's service accounts.
	asSelf bool
}

// An End is this machine's end of a tunnel.
type End struct {
	// GRPC and HTTP have an address on loopback for each replica.
	GRPC, HTTP []string
	// TLS is nil if the servers have none.
	TLS *tls.Config
	// Token is empty if the install has no service accounts for people.
	Token string
}

// New does not connect.
func New(config *rest.Config, namespace string) (*Tunnel, error) {
	if err := kube.CheckNamespace(namespace); err != nil {
		return nil, err
	}
	apiServer, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, err
	}
	cluster, err := kubeclient.New(config, kubeclient.NewScheme())
	return &Tunnel{config: config, apiServer: apiServer, cluster: cluster, clock: clock.RealClock{}, namespace: namespace}, err
}

// Open connects. Called again, it replaces a connection that has broken and a token that is old.
func (t *Tunnel) Open(ctx context.Context) (end End, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if len(t.forwards) == 0 || slices.ContainsFunc(t.forwards, (*forward).broken) {
		if err := t.connect(ctx); err != nil {
			return end, err
		}
	}
	if err := t.renewToken(ctx); err != nil {
		return end, err
	}
	for _, f := range t.forwards {
		end.GRPC = append(end.GRPC, f.grpc)
		end.HTTP = append(end.HTTP, f.http)
		if f.secure {
			end.TLS = throughTunnel()
		}
	}
	end.Token = t.token
	return end, nil
}

// throughTunnel checks no certificate. The API server and the kubelet vouch for the pod at the other end, whoever signed its certificate.
func throughTunnel() *tls.Config {
	return &tls.Config{InsecureSkipVerify: true, MinVersion: tls.VersionTLS12}
}

func (t *Tunnel) connect(ctx context.Context) error {
	t.stopForwards()
	var pods corev1.PodList
	err := t.cluster.List(ctx, &pods, client.InNamespace(t.namespace), serverLabels)
	switch {
	case apierrors.IsForbidden(err):
		err = t.connectByName(ctx)
	case err != nil:
		err = kube.Explain("list pods in the namespace "+t.namespace, err)
	case len(pods.Items) == 0:
		err = fmt.Errorf("the namespace %s has no Headroom server; install the chart, or name its namespace", t.namespace)
	default:
		err = t.connectTo(ctx, pods.Items)
	}
	if err != nil {
		t.stopForwards()
		return err
	}
	if len(t.forwards) == 0 {
		return fmt.Errorf(`no server in the namespace %s is ready; "headroom doctor" says why`, t.namespace)
	}
	return nil
}

func (t *Tunnel) connectTo(ctx context.Context, pods []corev1.Pod) error {
	for i := range pods {
		pod := &pods[i]
		if !ready(pod) {
			continue
		}
		var f *forward
		to, err := portsOf(pod)
		if err == nil {
			f, err = t.forward(ctx, pod.Name, to)
		}
		if err != nil {
			return kube.Explain("forward the ports of the pod "+pod.Name, err)
		}
		t.forwards = append(t.forwards, f)
	}
	return nil
}

// renewToken gets a new token well before the last one expires.
func (t *Tunnel) renewToken(ctx context.Context) (err error) {
	if t.clock.Now().Before(t.renew) {
		return nil
	}
	token, keep := "", tokenLifetime/4
	if !t.asSelf {
		token, err = t.requestToken(ctx)
		t.asSelf = apierrors.IsForbidden(err)
	}
	if t.asSelf {
		token, keep, err = t.ownToken(ctx)
	}
	if err != nil {
		return err
	}
	t.token = token
	// Round(0) drops the monotonic clock, which stands still while a laptop sleeps.
	t.renew = t.clock.Now().Round(0).Add(keep)
	return nil
}

// requestToken gets a token of the most powerful of Headroom's service accounts that the user may use.
// That goes before the user's own token, which is good for much more than Headroom.
func (t *Tunnel) requestToken(ctx context.Context) (_ string, err error) {
	for _, account := range []string{"headroom-admin", "headroom-viewer"} {
		request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{
			Audiences: []string{wire.Audience}, ExpirationSeconds: new(int64(tokenLifetime.Seconds())),
		}}
		owner := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: t.namespace, Name: account}}
		err = t.cluster.SubResource("token").Create(ctx, owner, request)
		if err == nil {
			return request.Status.Token, nil
		}
	}
	if apierrors.IsNotFound(err) {
		return "", nil
	}
	return "", kube.Explain("create a token for the service account headroom-viewer", err)
}

// Close ends all forwarding.
func (t *Tunnel) Close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.stopForwards()
}

func (t *Tunnel) stopForwards() {
	for _, f := range t.forwards {
		f.stop()
	}
	t.forwards = nil
}

func ready(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && workload.Condition(pod, corev1.PodReady).Status == corev1.ConditionTrue
}
