package sdk

import (
	"slices"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/balancer"
	"google.golang.org/grpc/balancer/endpointsharding"
	"google.golang.org/grpc/balancer/pickfirst"
	"google.golang.org/grpc/connectivity"
	_ "google.golang.org/grpc/health" // It turns health checks on.
)

const balancerName = "headroom_one_ready"

// oneReady has a connection stay with one replica for as long as that is ready. gRPC's pick_first ignores health, and with
// round_robin, pages and quotas would alternate between replicas that differ a little.
var oneReady = grpc.WithDefaultServiceConfig(`{"loadBalancingConfig": [{"` + balancerName + `": {}}], "healthCheckConfig": {"serviceName": ""}}`)

func init() { balancer.Register(balancerBuilder{}) }

type balancerBuilder struct{}

func (balancerBuilder) Name() string { return balancerName }

func (balancerBuilder) Build(conn balancer.ClientConn, opts balancer.BuildOptions) balancer.Balancer {
	return healthChecked{endpointsharding.NewBalancer(&chooser{ClientConn: conn}, opts, balancer.Get(pickfirst.Name).Build, endpointsharding.Options{})}
}

type healthChecked struct{ balancer.Balancer }

func (b healthChecked) UpdateClientConnState(s balancer.ClientConnState) error {
	return b.Balancer.UpdateClientConnState(balancer.ClientConnState{ResolverState: pickfirst.EnableHealthListener(s.ResolverState)})
}

// A chooser narrows the replicas that are ready down to one.
type chooser struct {
	balancer.ClientConn
	mu     sync.Mutex
	chosen string
}

func (c *chooser) UpdateState(state balancer.State) {
	c.mu.Lock()
	defer c.mu.Unlock()
	ready := slices.DeleteFunc(slices.Clone(endpointsharding.ChildStatesFromPicker(state.Picker)), func(r endpointsharding.ChildState) bool {
		return r.State.ConnectivityState != connectivity.Ready
	})
	if len(ready) > 0 {
		i := max(0, slices.IndexFunc(ready, func(r endpointsharding.ChildState) bool { return r.Endpoint.Addresses[0].Addr == c.chosen }))
		c.chosen, state = ready[i].Endpoint.Addresses[0].Addr, ready[i].State
	}
	c.ClientConn.UpdateState(state)
}
