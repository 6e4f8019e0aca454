package scale

import (
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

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
	// control is a client of a server that has nothing to do. Its calls show the delays that the machine itself causes.
	control  *sdk.Client
	controls latencies
}

// run returns nil once ctx ends.
func (l *load) run(ctx context.Context) error {
	client, err := l.connect()
	if err != nil {
		return err
	}
	defer client.Close()
	callers, calling := errgroup.WithContext(ctx)
	for slot := range l.cluster.Nodes {
		callers.Go(func() (err error) {
			l.awaitTurn(slot, 0)
			for err == nil {
				err = l.playAgent(calling, slot)
			}
			return err
		})
	}
	callers.Go(func() error { return l.askIdleCapacity(calling, client) })
	callers.Go(func() error { return l.askControl(calling) })
	callers.Go(func() error { return l.sendSpikes(calling, client, callers) })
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
		err = w.Send(l.cluster.Samples(slot, l.clock.now()))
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
func (l *load) lastingNode(i int) (slot int, name string) {
	now := l.clock.now()
	for slot = i * 37 % l.cluster.Nodes; ; slot = (slot + 1) % l.cluster.Nodes {
		if node := l.cluster.Node(slot, now.Add(time.Hour)); now.Sub(node.Born) > 4*time.Hour {
			return slot, node.Name
		}
	}
}

func (l *load) askIdleCapacity(ctx context.Context, client *sdk.Client) (err error) {
	for i, tick := 0, time.Tick(100*time.Millisecond); err == nil; i++ {
		<-tick
		_, name := l.lastingNode(i)
		err = l.idles.time(func() error {
			_, err := client.GetIdleCapacity(ctx, &headroomv1.GetIdleCapacityRequest{Node: name})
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

// sendSpikes gives one node after another a sample with a spike, and times how long its bound takes to cover that.
func (l *load) sendSpikes(ctx context.Context, client *sdk.Client, waiters *errgroup.Group) error {
	w, err := client.NewWriter(ctx, nil)
	for i, tick := 0, time.Tick(3*time.Second); err == nil; i++ {
		<-tick
		slot, name := l.lastingNode(i)
		spike := proto.CloneOf(l.cluster.Samples(slot, l.clock.now())[0])
		spike.Usage.CpuCores = new(spikeCores)
		err = w.Send([]*headroomv1.Sample{spike})
		waiters.Go(func() error { return l.waits.time(func() error { return awaitSpike(ctx, client, name) }) })
	}
	return err
}

func awaitSpike(ctx context.Context, client *sdk.Client, node string) error {
	for ; ; time.Sleep(time.Second) {
		resp, err := client.GetQuota(ctx, &headroomv1.GetQuotaRequest{Node: node})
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
