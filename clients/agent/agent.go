// Package agent runs on each node. It reports usage, publishes batch resources, and keeps batch pods out of the way of all else.
package agent

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"headroom.dev/headroom/clients/agent/internal/cgroup"
	"headroom.dev/headroom/clients/agent/internal/cores"
	"headroom.dev/headroom/clients/agent/internal/guard"
	"headroom.dev/headroom/clients/agent/internal/host"
	"headroom.dev/headroom/clients/sdk"
	"headroom.dev/headroom/internal/kube"
	"headroom.dev/headroom/internal/version"
	"headroom.dev/headroom/predictor/units"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
)

const (
	// tick leaves time to measure a rise and to act on it within a second.
	tick = 400 * time.Millisecond
	// slowTick is for what costs more: memory by pod, and comparing every cgroup file.
	slowTick = 2 * time.Second
	// callTimeout limits a call to the API server or to a server.
	callTimeout = 10 * time.Second
	// queueLength is how many Events, and how many evictions, may wait for their worker.
	queueLength = 256
)

// An Agent serves one node.
type Agent struct {
	opts   Options
	host   host.Host
	tree   *cgroup.Tree
	cores  []cores.Core
	meter  *meter
	status *status
	sender *sender
	// cluster and lender are nil on a machine without Kubernetes.
	cluster *cluster
	lender  *lender
	// quotas is the client that reads from any one replica, and quota the latest that it gave.
	quotas *sdk.Client
	quota  atomic.Pointer[quota]
}

// New checks the options and the machine. It does not connect.
func New(opts Options) (a *Agent, err error) {
	if err := opts.validate(); err != nil {
		return nil, err
	}
	if opts.Node == "" {
		opts.Node, err = os.Hostname()
		if err != nil {
			return nil, fmt.Errorf("%w; give the node's name with --node", err)
		}
		opts.Node = strings.ToLower(opts.Node) // As the kubelet does.
	}
	a = &Agent{opts: opts, status: newStatus(opts.Logger), host: host.Host{Proc: opts.ProcRoot, Sys: opts.SysRoot, Root: opts.HostRoot, Kubelet: opts.KubeletDir}}
	a.sender = &sender{status: a.status, clock: newClock(a.status)}
	a.tree, err = cgroup.Open(opts.CgroupRoot)
	if err != nil {
		return nil, err
	}
	a.cores, err = a.host.Cores()
	if err != nil {
		return nil, fmt.Errorf("--sys-root: %w", err)
	}
	memory, _, err := a.host.Memory()
	if err != nil {
		return nil, fmt.Errorf("--proc-root: %w", err)
	}
	capacity := units.Amounts{}.With(units.CPU, units.Amount(cores.All(a.cores).Size())*units.Core).With(units.Memory, memory)
	a.meter = newMeter(opts.Node, capacity, a.host, a.tree, a.status)
	if !opts.HostOnly && (opts.Kubeconfig != "" || kube.InPod()) {
		a.cluster, err = newCluster(opts)
		if err != nil {
			return nil, err
		}
		a.lender = a.newLender()
	}
	return a, nil
}

// Run works until ctx ends. It outlasts every failure of the server and the cluster, and leaves them to the log and /readyz.
func (a *Agent) Run(ctx context.Context) (err error) {
	var listener net.Listener
	if a.opts.HTTPListen != "" {
		listener, err = net.Listen("tcp", a.opts.HTTPListen)
		if err != nil {
			return fmt.Errorf("%w; choose another address with --http-listen", err)
		}
		defer listener.Close()
	}
	defer func() { err = errors.Join(err, a.sender.close()) }()
	if err := a.sender.connect(a.opts.Servers, a.opts.Credentials); err != nil {
		return fmt.Errorf("--server: %w", err)
	}
	// Each connection takes memory in the server, so with only one server, quotas come the way that samples go.
	if len(a.sender.outboxes) == 1 {
		a.quotas = a.sender.outboxes[0].client
	} else {
		a.quotas, err = sdk.New(sdk.Options{Servers: a.opts.Servers, Credentials: a.opts.Credentials})
		if err != nil {
			return fmt.Errorf("--server: %w", err)
		}
		defer func() { err = errors.Join(err, a.quotas.Close()) }()
	}
	// The workers outlive ctx for a moment, to deliver what the loop does last.
	work, stop := context.WithCancel(logr.NewContextWithSlogLogger(context.WithoutCancel(ctx), a.opts.Logger))
	var workers sync.WaitGroup
	defer workers.Wait()
	defer stop()
	address := ""
	if listener != nil {
		address = listener.Addr().String()
		workers.Go(func() { a.status.serve(work, listener) })
	}
	for _, o := range a.sender.outboxes {
		workers.Go(func() { o.run(work) })
	}
	if a.cluster != nil {
		for _, run := range append(a.lender.workers(), a.cluster.nodes.Run, a.cluster.pods.Run, a.cluster.pauseSwitch.Run, a.pullQuotas) {
			workers.Go(func() { run(work) })
		}
	}
	a.opts.Logger.Info("running", "node", a.opts.Node, "cgroup", a.tree.Version(), "kubernetes", a.cluster != nil,
		"dry_run", a.opts.DryRun, "http", address, "version", version.String())
	defer a.meter.close()
	a.loop(ctx)
	a.finish(work)
	return nil
}

func (a *Agent) newLender() *lender {
	opts, clock := a.opts, a.sender.clock
	recorder := &recorder{
		node: opts.Node, dryRun: opts.DryRun, logger: opts.Logger, status: a.status, clock: clock, sender: a.sender,
		api: a.cluster.api, events: make(chan *corev1.Event, queueLength),
	}
	return &lender{
		meter: a.meter, cluster: a.cluster, status: a.status, clock: clock, quota: &a.quota, started: time.Now(),
		guard: guard.Guard{Settings: guard.Settings{
			Patience: opts.Patience, BackOff: opts.BackOff, KubeletMemory: opts.KubeletMemoryThreshold, KubeletDisk: opts.KubeletDiskThreshold,
		}},
		recorder:  recorder,
		publisher: &publisher{dryRun: opts.DryRun, cluster: a.cluster, status: a.status, recorder: recorder},
		evictor:   newEvictor(a.cluster.api, a.tree, clock, recorder, opts.DryRun),
		enforcer: &enforcer{
			dryRun: opts.DryRun, logger: opts.Logger, status: a.status, meter: a.meter, host: a.host,
			cpu: map[types.UID]units.Amount{}, overLimit: map[types.UID]bool{},
		},
		cpus:   newCPUChooser(a.host, a.meter, a.cores),
		weight: &podsWeight{meter: a.meter, status: a.status},
		files:  newFileCounter(a.host),
		starts: &startLimiter{
			pods: a.cluster.pods, tree: a.tree, socket: a.host.Path(opts.NRISocket), logger: opts.Logger, status: a.status, changed: make(chan struct{}, 1),
		},
	}
}

func (a *Agent) loop(ctx context.Context) {
	var slowAt, sampleAt time.Time
	for ticks := time.Tick(tick); ; {
		now := time.Now()
		slow := !now.Before(slowAt)
		a.status.heartbeat(now)
		if a.observe(now, slow) {
			if slow {
				slowAt = now.Add(slowTick - tick/2)
			}
			if a.lender != nil {
				a.lender.step(now, slow)
			}
			if sampleAt.IsZero() {
				// CPU usage is a difference, so the first reading gives no sample.
				a.meter.samples(now)
				sampleAt = now.Add(tick / 2)
			} else if !now.Before(sampleAt) {
				a.sender.send(&headroomv1.StreamSamplesRequest{Samples: a.meter.samples(now)})
				a.meter.kills.Delivered()
				sampleAt = nextSample(now, a.opts.Interval)
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
	}
}

// nextSample gives the earliest tick for the sample after one at some time. The clock's intervals get at most one each:
// for two in the same 15 seconds, the server would have to read the node's samples back.
func nextSample(last time.Time, interval time.Duration) time.Time {
	restOfInterval := interval - last.Sub(last.Truncate(interval))
	return last.Add(max(interval-tick/2, restOfInterval))
}

// observe measures the node, and reports false until its pods are known: a sample without them would say that they have left.
func (a *Agent) observe(now time.Time, slow bool) bool {
	if a.cluster != nil {
		// Only lending needs the kubelet's choice of CPUs, so the chart shows a dry run none of the kubelet's files.
		if slow && !a.opts.DryRun {
			_, err := a.host.Shared()
			a.status.set("kubelet", err)
		}
		if slow {
			a.status.set("cluster", a.cluster.problem())
		}
		n, known := a.cluster.node()
		if !known || !a.cluster.pods.Synced() {
			return false
		}
		a.meter.setPods(n, a.cluster.pods.Items(), now, slow)
	}
	a.meter.read(now, slow)
	return true
}

// finish withdraws the offer, and gives the queues a moment to empty.
func (a *Agent) finish(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	if a.lender != nil {
		a.lender.withdraw(ctx)
	}
	for _, o := range a.sender.outboxes {
		o.drain(ctx)
	}
}

// sleep returns after a time or a wake-up, and reports false if ctx ends first.
func sleep(ctx context.Context, d time.Duration, wake <-chan struct{}) bool {
	select {
	case <-ctx.Done():
		return false
	case <-wake:
	case <-time.After(d):
	}
	return true
}

// wakeUp wakes a worker without waiting for it.
func wakeUp(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
