// Package cluster observes a Kubernetes cluster without agents: it watches nodes and pods, and polls
// metrics-server. It only reads.
//
// It reports no disk usage, which would have to come from the kubelet. That takes the right nodes/proxy, which opens the kubelet's whole
// API.
package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	metricsclient "k8s.io/metrics/pkg/client/clientset/versioned/typed/metrics/v1beta1"

	"headroom.dev/headroom/internal/kube"
	"headroom.dev/headroom/internal/kubeclient"
	"headroom.dev/headroom/internal/workload"
	"headroom.dev/headroom/predictor/series"
)

// defaultInterval is the resolution that metrics-server is usually installed with.
const defaultInterval = 15 * time.Second

// Options configure a Poller.
type Options struct {
	// Kubeconfig is the path of a kubeconfig file. Context names one of its contexts; the current one if empty.
	Kubeconfig, Context string
	// InPod allows an empty Kubeconfig, for the pod's service account.
	InPod bool
	// Interval is the time between polls; 15 seconds if zero.
	Interval time.Duration
	Logger   *slog.Logger
	// Write takes all samples of one poll. After an error, the next poll goes ahead.
	Write func(context.Context, []series.Sample) error
}

// A Poller turns the state of a cluster into samples.
type Poller struct {
	opts    Options
	metrics metricsclient.MetricsV1beta1Interface
	cache   *kubeclient.Cache
	kills   workload.LateKills

	mu      sync.Mutex
	problem error
}

// New reads the kubeconfig. It does not connect.
func New(opts Options) (*Poller, error) {
	opts.Interval = cmp.Or(opts.Interval, defaultInterval)
	opts.Logger = cmp.Or(opts.Logger, slog.Default())
	if opts.Interval < time.Second || opts.Interval > 5*time.Minute {
		return nil, fmt.Errorf("the poll interval is %s, but must be from 1s to 5m", opts.Interval)
	}
	if opts.Kubeconfig == "" && !opts.InPod || opts.Write == nil {
		return nil, errors.New("a poller needs a kubeconfig and somewhere to write")
	}
	config, _, err := kube.Load(opts.Kubeconfig, opts.Context)
	if err != nil {
		return nil, err
	}
	cached, err := kubeclient.NewCache(config, kubeclient.NewScheme(), kubeclient.Kinds{
		&corev1.Node{}: {Transform: kubeclient.Trim(trimNode)},
		&corev1.Pod{}:  {Transform: kubeclient.Trim(trimPod), Field: fields.ParseSelectorOrDie(workload.ActiveOrFailed)},
	})
	if err != nil {
		return nil, fmt.Errorf("kubeconfig %s: %w", opts.Kubeconfig, err)
	}
	// The usage of 150,000 pods is quicker to read as protobuf.
	config = rest.CopyConfig(config)
	config.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	config.Timeout = listTimeout
	metrics, err := metricsclient.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	return &Poller{opts: opts, metrics: metrics, cache: cached, problem: errors.New("the cluster has not been polled yet")}, nil
}

// Run polls until ctx ends, and then returns nil. It outlasts every failure, and leaves them to Ready
// and the log. Call it once.
func (p *Poller) Run(ctx context.Context) error {
	ctx = logr.NewContextWithSlogLogger(ctx, p.opts.Logger)
	var watches sync.WaitGroup
	defer watches.Wait()
	watches.Go(func() { p.cache.Run(ctx) })
	for {
		pause := time.Second
		problem := p.cache.Problem()
		// A stale cache would report pods that are gone, so nothing is written during an outage.
		if problem == nil {
			problem = p.poll(ctx, time.Now())
			pause = time.Until(time.Now().Truncate(p.opts.Interval).Add(p.opts.Interval))
		}
		if ctx.Err() == nil {
			p.report(problem)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(pause):
		}
	}
}

// Ready returns nil if the last poll was complete, and otherwise says what is missing.
func (p *Poller) Ready() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.problem
}

// HasNode reports whether the cluster has a node. That is not known while the cache does not follow the cluster.
func (p *Poller) HasNode(name string) (has, known bool) {
	if p.cache.Problem() != nil {
		return false, false
	}
	_, has = kubeclient.Find[*node](p.cache, &corev1.Node{}, "", name)
	return has, true
}

// poll writes what it can even without metrics, since requests and capacity are evidence too.
func (p *Poller) poll(ctx context.Context, now time.Time) error {
	used, problem := p.usage(ctx, now)
	nodes := kubeclient.All[*node](p.cache, &corev1.Node{})
	pods := kubeclient.All[*pod](p.cache, &corev1.Pod{})
	// All samples of a poll share one time, so that they can be summed.
	samples := buildSamples(now.Truncate(p.opts.Interval), nodes, pods, used, &p.kills)
	if len(samples) == 0 {
		return errors.New("the cluster has no nodes")
	}
	if err := p.opts.Write(ctx, samples); err != nil {
		return errors.Join(problem, fmt.Errorf("storing the cluster's samples: %w", err))
	}
	p.kills.Delivered()
	return problem
}

// report logs changes only, as a problem may last for days.
func (p *Poller) report(problem error) {
	p.mu.Lock()
	before := p.problem
	p.problem = problem
	p.mu.Unlock()
	switch {
	case fmt.Sprint(problem) == fmt.Sprint(before):
	case problem == nil:
		p.opts.Logger.Info("observing the cluster")
	case errors.Is(problem, kube.ErrListing):
		p.opts.Logger.Info("waiting for the cluster", "reason", problem)
	default:
		p.opts.Logger.Warn("cannot observe all of the cluster", "reason", problem)
	}
}
