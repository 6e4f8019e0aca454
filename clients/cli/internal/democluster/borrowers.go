package democluster

import (
	"fmt"
	"math/rand/v2"
	"path"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"headroom.dev/headroom/internal/wire"
	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
)

// Plans are the cluster's share plans.
func Plans() []*headroomv1.Plan {
	pools := func(operator string) *headroomv1.PlanSelector {
		return &headroomv1.PlanSelector{
			MatchLabels:      map[string]string{Label: "true"},
			MatchExpressions: []*headroomv1.PlanRequirement{{Key: PoolLabel, Operator: operator, Values: []string{"office"}}},
		}
	}
	return []*headroomv1.Plan{
		{Name: "up-to-half", Spec: &headroomv1.PlanSpec{NodeSelector: pools("NotIn"), Max: &headroomv1.PlanResources{Cpu: "50%", Memory: "50%"}}},
		{Name: "after-office-hours", Spec: &headroomv1.PlanSpec{NodeSelector: pools("In"), Slots: []*headroomv1.PlanSlot{
			{Days: []string{"Mon", "Tue", "Wed", "Thu", "Fri"}, Start: "19:00", End: "07:00"},
			{Days: []string{"Sat", "Sun"}, Start: "00:00", End: "24:00"},
		}}},
	}
}

// The batch workloads, and the share of a quota that each one's pod takes.
var borrowers = []struct {
	namespace, name string
	share           float64
}{{"research", "job/train", 0.5}, {"media", "cronjob/transcode", 0.3}, {"data", "cronjob/compact", 0.15}}

// Batch stands for the agents and the batch pods. The zero value has no quotas.
type Batch struct {
	offers map[string]units.Amounts
	// running has each node's pods, and throttled the nodes that hold them back.
	running   map[string][]*headroomv1.DecisionPod
	throttled map[string]bool
	decisions []*headroomv1.Decision
}

// Decisions gives those made since it was last called.
func (b *Batch) Decisions() (made []*headroomv1.Decision) {
	made = b.decisions
	b.decisions = nil
	return made
}

func (b *Batch) decide(node string, at time.Time, kind headroomv1.DecisionKind, reason string, pods ...*headroomv1.DecisionPod) *headroomv1.Decision {
	// The time identifies a decision, so no two may share one.
	d := &headroomv1.Decision{Time: timestamppb.New(at.Add(time.Duration(len(b.decisions)))), Node: node, Kind: kind, Reason: reason, Pods: pods}
	b.decisions = append(b.decisions, d)
	return d
}

// Offer has a node lend its quota from a time on.
func (b *Batch) Offer(node string, q *headroomv1.Quota, at time.Time) {
	if b.offers == nil {
		b.offers = map[string]units.Amounts{}
		b.running = map[string][]*headroomv1.DecisionPod{}
		b.throttled = map[string]bool{}
	}
	none := units.Amounts{}.With(units.CPU, 0).With(units.Memory, 0)
	amount := wire.Amounts(q.GetAmount()).Or(none)
	reason := ""
	if amount == b.offers[node] {
		return
	}
	b.offers[node] = amount
	if q.GetState() == headroomv1.LendingState_LENDING_STATE_CLOSED {
		reason = q.GetReason()
		for _, pod := range b.running[node] {
			b.decide(node, at, headroomv1.DecisionKind_DECISION_KIND_EVICT, "lending has closed, and the grace period is over", pod)
		}
	}
	zero := wire.Resources(none)
	b.decide(node, at, headroomv1.DecisionKind_DECISION_KIND_OFFER, reason).Offer = &headroomv1.Offer{
		Published: wire.Resources(amount), Quota: q, NewPods: zero, Withheld: zero, Floor: zero, Requested: zero,
	}
}

// AddTo adds the batch pods to the cluster's samples of one time.
func (b *Batch) AddTo(samples []series.Sample, seed uint64) []series.Sample {
	t := samples[0].Time
	for i := range nodeCount {
		node := samples[i].Node
		offer := b.offers[samples[i].Node]
		if offer.Get(units.CPU) <= 0 || offer.Get(units.Memory) <= 0 {
			delete(b.running, node)
			continue
		}
		// A pod runs for two hours, and not every one finds work.
		turn := t.Unix() / 7200
		random := rand.New(rand.NewPCG(seed+uint64(i), uint64(turn)))
		spareCPU := units.Amount(0.7*float64(samples[i].Capacity.Get(units.CPU))) - samples[i].Usage.Get(units.CPU)
		b.running[node] = nil
		for _, k := range borrowers {
			part := func(r units.Resource, busy float64) units.Amount {
				return units.Amount(k.share * busy * float64(offer.Get(r)))
			}
			if random.Float64() < 0.2 {
				continue
			}
			cpu := part(units.CPU, 0.8+0.4*random.Float64())
			usage := units.Amounts{}.With(units.CPU, min(cpu, max(spareCPU, 0))).With(units.Memory, part(units.Memory, 0.4+0.4*random.Float64()))
			id := series.Identity{Namespace: k.namespace, Workload: k.name, Pod: fmt.Sprintf("%s-%d-%d", path.Base(k.name), turn%1000, i+1), Container: "main"}
			spareCPU -= cpu
			samples[i].Usage = samples[i].Usage.Add(usage)
			id.Batch = true
			samples = append(samples, series.Sample{
				Time: t, Node: node, Identity: id, Usage: usage, Requests: units.Amounts{}.With(units.CPU, part(units.CPU, 1)).With(units.Memory, part(units.Memory, 1)),
			})
			b.running[node] = append(b.running[node], &headroomv1.DecisionPod{Namespace: id.Namespace, Name: id.Pod, Usage: wire.Resources(usage)})
		}
		b.recordThrottling(samples[i], spareCPU < 0)
	}
	return samples
}

func (b *Batch) recordThrottling(node series.Sample, full bool) {
	if full == b.throttled[node.Node] {
		return
	}
	kind := headroomv1.DecisionKind_DECISION_KIND_RELEASE
	reason := "the node is under its CPU target again"
	b.throttled[node.Node] = full
	if full {
		kind = headroomv1.DecisionKind_DECISION_KIND_THROTTLE
		reason = "the node would pass its CPU target"
	}
	b.decide(node.Node, node.Time.Add(time.Millisecond), kind, reason, b.running[node.Node]...).Usage = wire.Resources(node.Usage)
}
