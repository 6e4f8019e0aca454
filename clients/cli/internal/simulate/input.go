package simulate

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"headroom.dev/headroom/predictor/advice"
	"headroom.dev/headroom/predictor/forecast"
	"headroom.dev/headroom/predictor/place"
	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
)

// recentBuckets is the 15 minutes that Trimaran looks at.
const recentBuckets = 3

// An Input is the pods to place, with all that was learned before the replay.
type Input struct {
	// Notes say what was left out.
	Notes []string

	// pods are those to place, which may be a sample. allPods and allRequests count the others too.
	pods        []*pod
	allPods     int
	allRequests units.Amounts
	// resources are those that have both usage and a size.
	resources  []units.Resource
	size       units.Amounts
	start, end time.Time
	samples    int
}

type pod struct {
	usage            *place.Pod
	requests, fitted shares
	recent           [recentBuckets]shares
	future           course
	// packed stands for recent and future while the history is still in memory, since they are three times its size.
	packed [3]series.Packed
}

func (in *Input) note(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(in.Notes, note) {
		in.Notes = append(in.Notes, note)
	}
}

// choose keeps the resources that have both usage and a size.
func (in *Input) choose(size units.Amounts, used [3]bool) error {
	for _, r := range units.Resources() {
		sized := size.Get(r) > 0
		switch {
		case sized && used[r]:
			in.resources = append(in.resources, r)
			in.size = in.size.With(r, size.Get(r))
		case sized:
			in.note("Left out %s, since the history has no usage of it.", r)
		case used[r]:
			in.note("Left out %s, since --node-size has none.", r)
		}
	}
	if len(in.resources) == 0 {
		return errors.New("the history has no usage of any resource in --node-size")
	}
	return nil
}

func (in *Input) shares(a units.Amounts) (s shares) {
	for _, r := range in.resources {
		s[r] = float32(float64(max(a.Get(r), 0)) / float64(in.size.Get(r)))
	}
	return s
}

// sample keeps a seeded random part of the pods, in their order.
func sample[T any](all []T, opts Options) (kept []T) {
	if len(all) <= opts.MaxPods {
		return all
	}
	for _, i := range slices.Sorted(slices.Values(rand.New(rand.NewPCG(opts.Seed, 0)).Perm(len(all))[:opts.MaxPods])) {
		kept = append(kept, all[i])
	}
	return kept
}

// A workloadModel is what a server would know of a workload when the replay starts.
type workloadModel struct {
	shape  forecast.Shape
	advice advice.Advice
}

// learn looks at the samples from historyStart until opts.Now.
func learn(w advice.Workload, containers []series.Container, historyStart time.Time, opts forecast.Options) workloadModel {
	past := series.Profile{}
	for name, curves := range w.Profile {
		past[name] = curves.Slice(series.Earliest, series.BucketOf(opts.Now))
	}
	w.Profile = past
	var l workloadModel
	requests := series.Placement{Containers: containers}.Requests()
	for _, r := range units.Resources() {
		l.shape[r] = forecast.ForWorkload(w.Workload, past[series.WholePod][r], requests.Get(r), r, opts).Daily(forecast.DefaultRisk(r))
	}
	if w.GetsAdvice(opts.Now) {
		l.advice = advice.For(w, advice.Options{Now: opts.Now, HistoryStart: historyStart})
	}
	return l
}

// newPod makes one, given its usage in any bucket.
func (in *Input) newPod(w series.Workload, l workloadModel, containers []series.Container, opts Options, usage func(units.Resource, series.Bucket) units.Steps) *pod {
	written, after := opts.Cluster.FitPast(w, containers, l.advice, opts.MaxRatio).Total()
	requests, fitted := written.Requests, after.Requests
	p := &pod{
		usage:    place.NewPod(place.PodOptions{Workload: w.Namespace + "/" + w.Name, Shape: l.shape, Requests: requests}),
		requests: in.shares(requests), fitted: in.shares(fitted),
	}
	if slices.Max(p.fitted[:]) > 1 {
		in.note("A pod of %s requests more than a node has, even when fitted, and counts as one whole node.", w)
	}
	for _, r := range in.resources {
		p.fitted[r] = min(p.fitted[r], 1)
		curve := series.Curve{Start: series.BucketOf(in.start) - recentBuckets, Cells: make([]series.Cell, recentBuckets+in.samples)}
		for i := range curve.Cells {
			mean := usage(r, curve.Start+series.Bucket(i))
			curve.Cells[i] = series.Cell{Mean: mean, Max: mean, Count: 1}
		}
		p.packed[r] = series.Packed{}.With(series.Earliest, series.Latest, curve)
	}
	return p
}

// unpack gives a pod its recent and future usage.
func (in *Input) unpack(p *pod) {
	for _, r := range in.resources {
		values := make([]float32, recentBuckets+in.samples)
		for i, cell := range p.packed[r].Slice(series.Earliest, series.Latest).Cells {
			values[i] = float32(r.FromSteps(cell.Mean)) / float32(in.size.Get(r))
		}
		for i := range p.recent {
			p.recent[i][r] = values[i]
		}
		p.future[r] = values[recentBuckets:]
	}
}
