package synthetic

import (
	"fmt"
	"time"

	"headroom.dev/headroom/predictor/series"
)

const (
	// replacedDaily is the chance that a node is replaced on any one day.
	replacedDaily = 0.1
	// shortEvery gives a node 20 short pods a day, and the largest cluster 100,000.
	shortEvery = 72 * time.Minute
	// nodesPerCronJob has each CronJob run about twice an hour.
	nodesPerCronJob = 5
)

// A Node is the machine that fills one of the cluster's slots from Born on.
type Node struct {
	Name string
	Born time.Time
	id   int
}

// Node gives the one that is in a slot at some time.
func (c Cluster) Node(slot int, at time.Time) Node {
	if !c.Churn {
		return Node{Name: NodeName(slot), id: slot}
	}
	for start := at.Truncate(day); ; start = start.Add(-day) {
		date := int(start.Unix() / int64(day/time.Second))
		born := start.Add(time.Duration(chance(slot, date, 1) * float64(day))).Truncate(time.Second)
		if chance(slot, date) < replacedDaily && !born.After(at) {
			return Node{Name: fmt.Sprintf("ip-10-%d-%d-%d.compute.internal", date%250, slot/250, slot%250), Born: born, id: int(hash(slot, date) >> 24)}
		}
	}
}

// shortPods run for 2 to 20 minutes. Half are of CronJobs, a quarter of Jobs that never come back, and a quarter have no owner.
func (c Cluster) shortPods(n Node, from, to time.Time) (pods []pod) {
	if !c.Churn {
		return nil
	}
	shift := time.Duration(chance(n.id) * float64(shortEvery)).Truncate(time.Second)
	for first := from.Add(-shift).Truncate(shortEvery).Add(shift); first.Before(to); first = first.Add(shortEvery) {
		id := int(hash(n.id, int(first.Unix())) >> 24)
		p := pod{containers: containers[:1], first: first, until: first.Add(time.Duration(120+id%1080) * time.Second), id: id}
		if !p.until.After(from) {
			continue
		}
		p.seed = int(hash(id) % uint64(max(c.Nodes/nodesPerCronJob, 1)))
		p.owner = series.Workload{Namespace: WorkloadName(p.seed).Namespace}
		switch hash(id, 1) % 4 {
		case 0:
			p.name = fmt.Sprintf("task-%010x", id)
			p.owner.Name = "pod/" + p.name
		case 1:
			p.name = fmt.Sprintf("export-%010x-x2k7p", id)
			p.owner.Name = fmt.Sprintf("job/export-%010x", id)
		default:
			p.name = fmt.Sprintf("report-%d-%d-%05x", p.seed, first.Unix()/60, id%(1<<20))
			p.owner.Name = fmt.Sprint("cronjob/report-", p.seed)
		}
		pods = append(pods, p)
	}
	return pods
}
