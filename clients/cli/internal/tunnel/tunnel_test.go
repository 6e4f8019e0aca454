package tunnel

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
)

// connected is a tunnel that already forwards. Its tokens are the account's name and a count, unless the account has an error.
func connected(clock *clocktesting.FakeClock, refusals map[string]error) *Tunnel {
	var count int
	issue := func(_ context.Context, _ client.Client, _ string, account, request client.Object, _ ...client.SubResourceCreateOption) error {
		if err := refusals[account.GetName()]; err != nil {
			return err
		}
		count++
		request.(*authenticationv1.TokenRequest).Status.Token = fmt.Sprint(account.GetName(), "-", count)
		return nil
	}
	cluster := fake.NewClientBuilder().WithInterceptorFuncs(interceptor.Funcs{SubResourceCreate: issue}).Build()
	return &Tunnel{config: &rest.Config{}, apiServer: &url.URL{}, cluster: cluster, clock: clock, namespace: "headroom", forwards: []*forward{{}}}
}

func TestTheTokenIsOfTheStrongestAccountAllowed(t *testing.T) {
	forbidden := apierrors.NewForbidden(corev1.Resource("serviceaccounts"), "", errors.New("no"))
	missing := apierrors.NewNotFound(corev1.Resource("serviceaccounts"), "")
	for _, tc := range []struct {
		admin, viewer error
		token         string
		fails         bool
	}{
		{nil, nil, "headroom-admin-1", false},
		{forbidden, nil, "headroom-viewer-1", false},
		{missing, missing, "", false},
		{forbidden, forbidden, "", true},
	} {
		end, err := connected(clocktesting.NewFakeClock(time.Unix(1.8e9, 0)), map[string]error{"headroom-admin": tc.admin, "headroom-viewer": tc.viewer}).Open(t.Context())
		if end.Token != tc.token || (err != nil) != tc.fails {
			t.Errorf("%+v: got %q, %v", tc, end.Token, err)
		}
	}
}

func TestWithoutAnAccountTheUserSignsInAsThemselves(t *testing.T) {
	forbidden := apierrors.NewForbidden(corev1.Resource("serviceaccounts"), "", errors.New("no"))
	tunnel := connected(clocktesting.NewFakeClock(time.Unix(1.8e9, 0)), map[string]error{"headroom-admin": forbidden, "headroom-viewer": forbidden})
	for _, token := range []string{"own", "renewed"} {
		tunnel.config.BearerToken = token
		if end, err := tunnel.Open(t.Context()); err != nil || end.Token != token {
			t.Errorf("got %q, %v", end.Token, err)
		}
	}
	tunnel.config.Impersonate.UserName = "pat"
	if end, err := tunnel.Open(t.Context()); !strings.Contains(fmt.Sprint(err), "impersonates") || end.Token != "" {
		t.Errorf("while impersonating: got %q, %v", end.Token, err)
	}
}

func TestAnOldTokenIsReplaced(t *testing.T) {
	clock := clocktesting.NewFakeClock(time.Unix(1.8e9, 0))
	tunnel := connected(clock, nil)
	for _, want := range []string{"headroom-admin-1", "headroom-admin-1", "headroom-admin-2"} {
		if end, err := tunnel.Open(t.Context()); err != nil || end.Token != want {
			t.Errorf("at %v: got %q, %v", clock.Now(), end.Token, err)
		}
		clock.Step(tokenLifetime / 5)
	}
}

func TestOpenSaysWhyThereIsNoServer(t *testing.T) {
	starting := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "headroom", Name: "server-0", Labels: serverLabels}}
	for namespace, want := range map[string]string{"headroom": "is ready", "other": "has no Headroom server"} {
		tunnel := &Tunnel{cluster: fake.NewClientBuilder().WithObjects(starting).Build(), namespace: namespace}
		if _, err := tunnel.Open(t.Context()); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v", namespace, err)
		}
	}
}

func TestPortsAreThoseOfTheServersContainer(t *testing.T) {
	sidecar := corev1.Container{Ports: []corev1.ContainerPort{{Name: "http", ContainerPort: 80}}}
	server := corev1.Container{
		Ports:          []corev1.ContainerPort{{Name: "http", ContainerPort: 9471}, {Name: "grpc", ContainerPort: 9470}},
		ReadinessProbe: &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Scheme: corev1.URISchemeHTTPS}}},
	}
	got, err := portsOf(&corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{sidecar, server}}})
	if err != nil || got != chartPorts {
		t.Errorf("got %v, %v", got, err)
	}
}
