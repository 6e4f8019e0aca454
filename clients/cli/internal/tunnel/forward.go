package tunnel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"
	"k8s.io/streaming/pkg/httpstream"
)

// A forward leads two local addresses to the ports of one pod.
type forward struct {
	grpc, http string
	secure     bool
	stop       context.CancelFunc
	// ended is closed after err is set.
	ended chan struct{}
	err   error
}

func (f *forward) broken() bool {
	select {
	case <-f.ended:
		return true
	default:
		return false
	}
}

// ports are those of a server's pod.
type ports struct {
	grpc, http int32
	secure     bool
}

func (t *Tunnel) forward(ctx context.Context, pod string, to ports) (*forward, error) {
	dialer, err := t.dialer(pod)
	if err != nil {
		return nil, err
	}
	// Without this logger, the library would print an error for each connection that a client drops.
	life, stop := context.WithCancel(logr.NewContext(context.WithoutCancel(ctx), logr.Discard()))
	f := &forward{secure: to.secure, stop: stop, ended: make(chan struct{})}
	listening := make(chan struct{})
	pairs := []string{fmt.Sprint("0:", to.grpc), fmt.Sprint("0:", to.http)}
	forwarder, err := portforward.NewOnAddressesForStreamingWithContext(life, dialer, []string{"127.0.0.1"}, pairs, listening, io.Discard, io.Discard)
	if err != nil {
		stop()
		return nil, err
	}
	go func() {
		f.err = forwarder.ForwardPorts()
		close(f.ended)
	}()
	select {
	case <-listening:
		var local []portforward.ForwardedPort
		local, err = forwarder.GetPorts()
		if err == nil {
			f.grpc = fmt.Sprint("127.0.0.1:", local[0].Local)
			f.http = fmt.Sprint("127.0.0.1:", local[1].Local)
			return f, nil
		}
	case <-f.ended:
		err = cmp.Or(f.err, io.ErrUnexpectedEOF)
	case <-ctx.Done():
		err = ctx.Err()
	}
	stop()
	return nil, err
}

func portsOf(pod *corev1.Pod) (ports, error) {
	for _, c := range pod.Spec.Containers {
		named := map[string]int32{}
		for _, p := range c.Ports {
			named[p.Name] = p.ContainerPort
		}
		if named["grpc"] != 0 && named["http"] != 0 {
			secure := c.ReadinessProbe != nil && c.ReadinessProbe.HTTPGet != nil && c.ReadinessProbe.HTTPGet.Scheme == corev1.URISchemeHTTPS
			return ports{named["grpc"], named["http"], secure}, nil
		}
	}
	return ports{}, errors.New("it has no ports named grpc and http")
}

// dialer tries WebSockets first, as kubectl does, because they pass through more proxies.
func (t *Tunnel) dialer(pod string) (httpstream.Dialer, error) {
	// No typed client covers this subresource, which is a stream.
	url := t.apiServer.JoinPath("/api/v1/namespaces", t.namespace, "pods", pod, "portforward")
	// JoinPath keeps a path relative if the base has none.
	url.Path = path.Join("/", url.Path)
	transport, upgrader, err := spdy.RoundTripperFor(t.config)
	if err != nil {
		return nil, err
	}
	websockets, err := portforward.NewSPDYOverWebsocketDialerForStreaming(url, t.config)
	if err != nil {
		return nil, err
	}
	plainSPDY := spdy.NewDialerForStreaming(upgrader, &http.Client{Transport: transport}, http.MethodPost, url)
	return portforward.NewFallbackDialerForStreaming(websockets, plainSPDY, func(err error) bool {
		return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err)
	}), nil
}
