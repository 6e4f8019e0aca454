package scale

import (
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"headroom.dev/headroom/bench/internal/synthetic"
	"headroom.dev/headroom/clients/sdk"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
)

// A load is the callers of one server.
type load struct {
	address string
	cluster synthetic.Cluster
	clock   shiftedClock
	// waits are from a sample to the first bound that has it.
	quotas, idles, waits latencies
	// control is a client of a server that has nothing to do. Its calls show how late a process gets a core on this machine, beside the load.
	control  *sdk.Client
	controls latencies
	// spikes has the names of the nodes whose next report is to have a spike.
	spikes sync.Map
	// client makes the calls that are no agent's.
	client  *sdk.Client
	callers *errgroup.Group
}

// run returns nil once ctx ends.
func (l *load) run(ctx context.Context) error {
	client, err := l.connect()
	if err != nil {
		return err
	}
	defer client.Close()
	callers, calling := errgroup.WithContext(ctx)
	l.client = client
	l.callers = callers
	for slot := range l.cluster.Nodes {
		callers.Go(func() (err error) {
			l.awaitTurn(slot, 0)
			for err == nil {
				err = l.playAgent(calling, slot)
			}
			return err
		})
	}
	callers.Go(func() error { return l.askIdleCapacity(calling) })
	callers.Go(func() error { return l.askControl(calling) })
	callers.Go(func() error { return l.chooseSpikes(calling) })
	if err := callers.Wait(); ctx.Err() == nil {
		return err
	}
	return nil
}

func (l *load) connect() (*sdk.Client, error) {
	return sdk.New(sdk.Options{Servers: []string{l.address}})
}

// playAgent sends a node's samples and asks for its quota, until the node is replaced.
func (l *load) playAgent(ctx context.Context, slot int) error {
	client, err := l.connect()
	if err != nil {
		return err
	}
	defer client.Close()
	node := l.cluster.Node(slot, l.clock.now())
	w, err := client.NewWriter(ctx, nil)
	for ; err == nil && l.cluster.Node(slot, l.clock.now()) == node; l.awaitTurn(slot, 0) {
		samples := l.cluster.Samples(slot, l.clock.now())
		if _, isChosen := l.spikes.LoadAndDelete(node.Name); isChosen {
			samples[0].Usage.CpuCores = new(spikeCores)
			l.callers.Go(func() error { return l.waits.time(func() error { return l.awaitSpike(ctx, node.Name) }) })
		}
		err = w.Send(samples)
		if err != nil {
			break
		}
		l.awaitTurn(slot, interval/2)
		err = l.quotas.time(func() error {
			_, err := client.GetQuota(ctx, &headroomv1.GetQuotaRequest{Node: node.Name})
			return err
		})
	}
	return err
}

// awaitTurn spreads the agents evenly over the interval. It goes by the clock, so that those which a slow start has held up do not stay bunched.
func (l *load) awaitTurn(slot int, offset time.Duration) {
	offset += interval * time.Duration(slot) / time.Duration(l.cluster.Nodes)
	time.Sleep(time.Until(time.Now().Add(-offset).Truncate(interval).Add(interval + offset)))
}

// lastingNode picks a node that has hours of history, and will not be replaced during the run.
func (l *load) lastingNode(i int) string {
	now := l.clock.now()
	for slot := i * 37 % l.cluster.Nodes; ; slot = (slot + 1) % l.cluster.Nodes {
		if node := l.cluster.Node(slot, now.Add(time.Hour)); now.Sub(node.Born) > 4*time.Hour {
			return node.Name
		}
	}
}

func (l *load) askIdleCapacity(ctx context.Context) (err error) {
	for i, tick := 0, time.Tick(100*time.Millisecond); err == nil; i++ {
		<-tick
		name := l.lastingNode(i)
		err = l.idles.time(func() error {
			_, err := l.client.GetIdleCapacity(ctx, &headroomv1.GetIdleCapacityRequest{Node: name})
			return err
		})
	}
	return err
}

func (l *load) askControl(ctx context.Context) (err error) {
	for tick := time.Tick(100 * time.Millisecond); err == nil; {
		<-tick
		err = l.controls.time(func() error {
			_, err := l.control.GetQuota(ctx, &headroomv1.GetQuotaRequest{Node: "any"})
			return err
		})
	}
	return err
}

// spikeCores is above any node's bound, and below its capacity.
const spikeCores = 31.0

// chooseSpikes has one node after another report a spike.
func (l *load) chooseSpikes(ctx context.Context) error {
	for i, tick := 0, time.Tick(3*time.Second); ctx.Err() == nil; i++ {
		<-tick
		name := l.lastingNode(i)
		l.spikes.Store(name, true)
	}
	return ctx.Err()
}

// awaitSpike returns once the node's bound covers it.
func (l *load) awaitSpike(ctx context.Context, node string) error {
	for ; ; time.Sleep(time.Second) {
		resp, err := l.client.GetQuota(ctx, &headroomv1.GetQuotaRequest{Node: node})
		if err != nil || resp.GetQuota().GetIdleCapacity().GetBound().GetCpuCores() >= spikeCores {
			return err
		}
	}
}

type latencies struct {
	mu  sync.Mutex
	all []time.Duration
}

// time also counts a call that the end of the run cuts short.
func (l *latencies) time(call func() error) error {
	began := time.Now()
	err := call()
	took := time.Since(began)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.all = append(l.all, took)
	return err
}

// take gives them in order, and starts afresh.
func (l *latencies) take() []time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	all := l.all
	l.all = nil
	slices.Sort(all)
	return all
}

func (l *latencies) report(b *testing.B, name string) {
	all := l.take()
	b.ReportMetric(all[len(all)/2].Seconds()*1000, name+"-p50-ms")
	b.ReportMetric(all[len(all)*99/100].Seconds()*1000, name+"-p99-ms")
	b.ReportMetric(all[len(all)-1].Seconds()*1000, name+"-max-ms")
}
