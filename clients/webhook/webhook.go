// Package webhook is the admission webhook that moves opted-in pods to lent capacity, fits their requests to their history,
// gates the replacements of repacked pods, and checks agents' evictions.
package webhook

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/client-go/rest"

	"headroom.dev/headroom/clients/internal/repacker"
	"headroom.dev/headroom/clients/internal/serving"
	"headroom.dev/headroom/clients/sdk"
	"headroom.dev/headroom/clients/webhook/internal/admit"
	"headroom.dev/headroom/clients/webhook/internal/batch"
	"headroom.dev/headroom/clients/webhook/internal/certificate"
	"headroom.dev/headroom/clients/webhook/internal/evictions"
	"headroom.dev/headroom/clients/webhook/internal/fit"
	"headroom.dev/headroom/internal/kube"
)

type clients struct {
	core, batch, scheduling, registration, autoscaling rest.Interface
	repacks                                            *repacker.Watcher
}

func connect(opts Options) (api clients, err error) {
	config, _, err := kube.Load(opts.Kubeconfig, opts.KubeContext)
	if err != nil {
		return api, err
	}
	// An admission that queues behind the client's own limit would time out, and its pod would be ordinary.
	config.QPS, config.Burst = 200, 400
	var errs [6]error
	api.core, errs[0] = kube.NewClient(config, corev1.SchemeGroupVersion, corev1.AddToScheme)
	api.batch, errs[1] = kube.NewClient(config, batchv1.SchemeGroupVersion, batchv1.AddToScheme)
	api.scheduling, errs[2] = kube.NewClient(config, schedulingv1.SchemeGroupVersion, schedulingv1.AddToScheme)
	api.registration, errs[3] = kube.NewClient(config, registrationv1.SchemeGroupVersion, registrationv1.AddToScheme)
	api.autoscaling, errs[4] = kube.NewClient(config, autoscalingv2.SchemeGroupVersion, autoscalingv2.AddToScheme)
	api.repacks, errs[5] = repacker.NewWatcher(config)
	return api, errors.Join(errs[:]...)
}

// Run serves until ctx ends.
func Run(ctx context.Context, opts Options) error {
	if err := opts.validate(); err != nil {
		return err
	}
	if len(opts.CertificateNames) == 0 {
		opts.CertificateNames = []string{name + "." + opts.Namespace + ".svc"}
	}
	server, err := sdk.New(sdk.Options{Servers: opts.Servers, Credentials: opts.Credentials})
	if err != nil {
		return fmt.Errorf("--server: %w", err)
	}
	defer server.Close()
	api, err := connect(opts)
	if err != nil {
		return err
	}
	secure, err := net.Listen("tcp", opts.Listen)
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	defer secure.Close()
	plain, err := net.Listen("tcp", opts.HTTPListen)
	if err != nil {
		return fmt.Errorf("--http-listen: %w", err)
	}
	defer plain.Close()

	keeper := certificate.NewKeeper(certificate.Options{
		Core: api.core, Registration: api.registration, Namespace: opts.Namespace, Name: name,
		Names: opts.CertificateNames, Lifetime: opts.CertificateLifetime, Logger: opts.Logger,
	})
	metrics := newMetrics(keeper)
	events := newEvents(api.core, metrics.events, opts)
	cluster := newCluster(api, events, opts)
	recommendations := fit.NewRecommendations(server, cluster.fitting, opts.Logger)
	reviews := http.NewServeMux()
	// Each rule has a path, so that the manifest can choose the pods that it sees.
	for path, rule := range map[string]admit.Rule{
		"/mutate": batch.Rule{Cluster: cluster, Defaults: opts.defaults(), Warn: events.warn}.Admit,
		"/gate":   gates{api.repacks.Repacks}.admit,
		"/fit":    fit.Rule{Cluster: cluster, Recommendations: recommendations, MaxRatio: opts.MaxRatio, Inform: events.inform, Logger: opts.Logger}.Admit,
	} {
		reviews.Handle("POST "+path, admit.Handler{Rules: []admit.Rule{rule}, DryRun: opts.DryRun, Logger: opts.Logger, Observe: metrics.observe})
	}
	reviews.Handle("POST /evict", admit.Veto(evictions.Guard{Core: api.core}.Check))
	encrypted := tls.NewListener(secure, &tls.Config{
		MinVersion: tls.VersionTLS12, NextProtos: []string{"http/1.1"},
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return keeper.Certificate() },
	})

	group, ctx := errgroup.WithContext(logr.NewContextWithSlogLogger(ctx, opts.Logger))
	background := []func(context.Context){keeper.Run, events.run, cluster.autoscalers.Run, recommendations.Run}
	background = append(background, func(ctx context.Context) { api.repacks.Run(ctx, name, opts.DryRun, opts.Logger) })
	for _, f := range cluster.followers() {
		background = append(background, f.Run)
	}
	for _, run := range background {
		group.Go(func() error { run(ctx); return nil })
	}
	group.Go(func() error { return serving.Serve(ctx, encrypted, reviews, opts.Logger) })
	group.Go(func() error {
		return serving.Serve(ctx, plain, probes(keeper, cluster, gates{api.repacks.Repacks}, metrics), opts.Logger)
	})
	opts.Logger.Info("serving", "https", secure.Addr(), "http", plain.Addr(), "dryRun", opts.DryRun)
	return group.Wait()
}
