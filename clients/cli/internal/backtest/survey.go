package backtest

import (
	"context"
	"iter"
	"slices"
	"sync"
	"time"

	"headroom.dev/headroom/predictor/advice"
	"headroom.dev/headroom/predictor/series"
)

// workloadFacts are what the nodes say of their workloads. A node's forecasts need nothing else of other nodes' pods.
type workloadFacts struct {
	all map[series.Workload]*replayedWorkload
	// stays are as of the hours at which requests are set, for as long as their workload has usage left to score.
	stays map[series.Workload][]*dated[nodeStay]
	// excesses are the brief ones that a server would have found by each hour, and impossible those that the whole history shows.
	excesses   map[series.Workload][]*dated[series.Excess]
	impossible series.WorkloadExcesses
}

type replayedWorkload struct {
	// nodes counts those that it ran on, and starts are those of its pods, in order.
	nodes  int
	starts []time.Time
	// usage is that of its whole pods. It is kept only if the workload ran on many nodes.
	usage *[3]series.Packed
	once  sync.Once
}

// A dated value is what a server would have known from the first to the last of some of the replay's hours.
type dated[T any] struct {
	value       T
	first, last int
}

// knownAt lists the values of one hour.
func knownAt[T any](all []*dated[T], hour int) (values []T) {
	for _, d := range all {
		if d.first <= hour && hour <= d.last {
			values = append(values, d.value)
		}
	}
	return values
}

type nodeStay struct {
	series.Placement
	node *replayedNode
}

// A survey is what one node says of its workloads.
type survey struct {
	node *replayedNode
	// latest has the newest version of each of the stays.
	stays  []*dated[nodeStay]
	latest map[stayKey]*dated[nodeStay]
	// excesses has the brief ones that each workload was there for.
	excesses map[series.Workload][]*dated[series.Excess]
}

type stayKey struct {
	workload series.Workload
	pod      string
	batch    bool
	first    int64
}

// surveyNodes takes each node through the hours, for the pods and excesses that a server would have known of.
func (r *Replay) surveyNodes(ctx context.Context, history History) (*workloadFacts, error) {
	for _, n := range history.Nodes() {
		r.nodes = append(r.nodes, &replayedNode{Node: n})
	}
	facts := &workloadFacts{
		all: map[series.Workload]*replayedWorkload{}, stays: map[series.Workload][]*dated[nodeStay]{},
		excesses: map[series.Workload][]*dated[series.Excess]{}, impossible: series.WorkloadExcesses{},
	}
	var mu sync.Mutex
	err := r.eachNode(ctx, 0, surveyShare, func(n *replayedNode) {
		usage := r.usageOf(history, n)
		s := survey{node: n, latest: map[stayKey]*dated[nodeStay]{}, excesses: map[series.Workload][]*dated[series.Excess]{}}
		var known knownHistory
		for hour, update := range r.updates(history.past(n.Name, r.from, r.to)) {
			known.add(update)
			s.noteExcesses(hour, usage.excessesBefore(r.hours[hour]), known.Pods)
			if hour%hoursPerDay == 0 {
				n.days = append(n.days, advice.NewNode(n.Node, known.LastHeard(), known.Pods))
				ended := func(p series.Placement) bool { return !history.usedFrom(p.Workload, series.BucketOf(r.hours[hour])) }
				s.noteStays(hour, slices.DeleteFunc(slices.Clone(known.Pods), ended))
			}
		}
		mu.Lock()
		defer mu.Unlock()
		facts.add(s, known.Pods)
		facts.impossible.Add(usage.excesses, known.Pods)
	})
	for _, w := range facts.all {
		slices.SortFunc(w.starts, time.Time.Compare)
	}
	return facts, err
}

// updates yields, for each hour of the replay, the pods and the times of samples that a node reported since the hour before.
func (r *Replay) updates(p past) iter.Seq2[int, series.NodeHistory] {
	return func(yield func(int, series.NodeHistory) bool) {
		from := r.from
		for hour, at := range r.hours {
			if !yield(hour, p.reported(from, series.BucketOf(at))) {
				return
			}
			from = series.BucketOf(at)
		}
	}
}

func (s *survey) noteExcesses(hour int, excesses []series.Excess, pods []series.Placement) {
	byWorkload := series.WorkloadExcesses{}
	byWorkload.Add(excesses, pods)
	for w, own := range byWorkload {
		for _, e := range own {
			i := slices.IndexFunc(s.excesses[w], func(d *dated[series.Excess]) bool { return d.last == hour-1 && d.value == e })
			if i >= 0 {
				s.excesses[w][i].last = hour
			} else {
				s.excesses[w] = append(s.excesses[w], &dated[series.Excess]{e, hour, hour})
			}
		}
	}
}

// noteStays holds a stay once for as long as it does not change, as that of a pod which has ended.
func (s *survey) noteStays(hour int, pods []series.Placement) {
	for _, p := range pods {
		key := stayKey{p.Workload, p.Pod, p.Batch, p.First.UnixNano()}
		old := s.latest[key]
		if old != nil && slices.Equal(old.value.Containers, p.Containers) {
			if old.last == hour-hoursPerDay && old.value.Until.Equal(p.Until) && old.value.Measured == p.Measured {
				old.last = hour
				continue
			}
			p.Containers = old.value.Containers
		}
		s.latest[key] = &dated[nodeStay]{nodeStay{p, s.node}, hour, hour}
		s.stays = append(s.stays, s.latest[key])
	}
}

// add takes a node's survey, with all the pods that the node had by the last hour.
func (f *workloadFacts) add(s survey, pods []series.Placement) {
	for _, stay := range s.stays {
		f.stays[stay.value.Workload] = append(f.stays[stay.value.Workload], stay)
	}
	for name, excesses := range s.excesses {
		f.excesses[name] = append(f.excesses[name], excesses...)
	}
	counted := map[*replayedWorkload]bool{}
	for i, p := range pods {
		w := f.all[p.Workload]
		if w == nil {
			w = &replayedWorkload{}
			f.all[p.Workload] = w
		}
		if i == 0 || !p.Resumes(&pods[i-1]) {
			w.starts = append(w.starts, p.First)
		}
		if !counted[w] {
			counted[w] = true
			w.nodes++
		}
	}
}
