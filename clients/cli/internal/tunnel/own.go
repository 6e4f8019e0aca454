package tunnel

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"k8s.io/client-go/rest"

	"headroom.dev/headroom/internal/certtoken"
	"headroom.dev/headroom/internal/kube"
)

// This file is for users who may neither list Headroom's pods nor use its service accounts, such as the members of a team.

// chartPorts are those of the chart's server, which always has TLS.
var chartPorts = ports{grpc: 9470, http: 9471, secure: true}

// connectByName forwards to the chart's replicas in turn, until RBAC refuses a name or no pod has it.
func (t *Tunnel) connectByName(ctx context.Context) error {
	for replica := 0; ; replica++ {
		name := fmt.Sprint("headroom-server-", replica)
		f, err := t.forward(ctx, name, chartPorts)
		switch {
		case err == nil && f.answersReady(ctx):
			t.forwards = append(t.forwards, f)
		case err == nil:
			f.stop()
		case replica < maxBroken && ctx.Err() == nil && !isRefusal(err):
			// It may be starting, while the next one serves.
		case replica == 0:
			return fmt.Errorf("%w\nThe Role headroom-connect in the namespace %s allows it, and the chart's value teams.groups binds that",
				kube.Explain("forward the ports of the pod "+name, err), t.namespace)
		default:
			return nil
		}
	}
}

// maxBroken ends the search for a user whom RBAC refuses no name.
const maxBroken = 5

// isRefusal goes by the text, since the library that forwards ports keeps no more of the API server's answer.
func isRefusal(err error) bool { return strings.Contains(strings.ToLower(err.Error()), "forbidden") }

func (f *forward) answersReady(ctx context.Context) bool {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+f.http+"/readyz", nil)
	if err != nil {
		return false
	}
	resp, err := (&http.Transport{TLSClientConfig: throughTunnel(), DisableKeepAlives: true}).RoundTrip(req)
	if err != nil {
		return false
	}
	defer resp.Body.Close()
	return resp.StatusCode == http.StatusOK
}

// ownToken names the user to the server, and says for how long it can be kept.
func (t *Tunnel) ownToken(ctx context.Context) (token string, keep time.Duration, _ error) {
	if t.config.Impersonate.UserName != "" {
		return "", 0, errors.New("the kubeconfig impersonates a user, and the server would see who is behind that; use that user's own kubeconfig")
	}
	certificate, err := t.ownCertificate()
	if err != nil {
		return "", 0, err
	}
	if certificate != nil && len(certificate.Certificate) > 0 {
		token, err = certtoken.Sign(certificate, t.clock.Now())
		return token, certtoken.Lifetime / 4, err
	}
	// Only the kubeconfig's plugin knows when its token expires, and it keeps that until then.
	token, err = t.ownBearerToken(ctx)
	return token, 0, err
}

func (t *Tunnel) ownCertificate() (*tls.Certificate, error) {
	config, err := rest.TLSConfigFor(t.config)
	if err != nil || config == nil || config.GetClientCertificate == nil {
		return nil, err
	}
	return config.GetClientCertificate(&tls.CertificateRequestInfo{})
}

// ownBearerToken is the one that a call to the API server would have, from wherever the kubeconfig takes it.
func (t *Tunnel) ownBearerToken(ctx context.Context) (string, error) {
	var seen headerCatcher
	transport, err := rest.HTTPWrappersForConfig(t.config, &seen)
	if err != nil {
		return "", err
	}
	resp, err := transport.RoundTrip((&http.Request{Header: http.Header{}, URL: t.apiServer}).WithContext(ctx))
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	token, ok := strings.CutPrefix(seen.authorization, "Bearer ")
	if !ok {
		return "", errors.New("you may not create a token for the service account headroom-viewer, and the kubeconfig has no token or certificate of your own")
	}
	return token, nil
}

// A headerCatcher takes the place of the network.
type headerCatcher struct{ authorization string }

func (c *headerCatcher) RoundTrip(r *http.Request) (*http.Response, error) {
	c.authorization = r.Header.Get("Authorization")
	return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
}
