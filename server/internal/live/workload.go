package live

import (
	"strings"
	"time"

	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
)

// A Workload is what the nodes' placements say of one workload.
type Workload struct {
	series.Workload
	// Replicas counts its pods on nodes that are not stale.
	Replicas int
	// Newest is the pod that started last, with the containers that ran last.
	Newest *series.Placement
	// OOMKilled is the latest kill in any of its stays, or zero.
	OOMKilled time.Time
	// Restarts is the sum, and Throttled the highest share, among the containers of the pods that Replicas counts.
	Restarts  int
	Throttled float64
	// KnowsThrottling says that one of those containers has readings.
	KnowsThrottling bool

	// started is the latest start of a pod, in Unix seconds. Samples that resume after a gap are no start.
	started uint32
	// catalog is the one that it is in.
	catalog *catalog
}

func (w *Workload) addStrain(s *stay, current bool) {
	_, text, _ := strings.Cut(s.text, "\x00")
	strain := []byte(text)
	for len(strain) > 0 {
		var c series.Container
		strain, _ = c.ReadStrain(strain) // packStay has written it.
		if c.OOMKilled.After(w.OOMKilled) {
			w.OOMKilled = c.OOMKilled
		}
		if current {
			w.Restarts += c.Restarts
			w.Throttled = max(w.Throttled, c.Throttled)
			w.KnowsThrottling = w.KnowsThrottling || c.Readings.Known()
		}
	}
}

// MeanUsage is that of one replica in the last 24 hours.
func (s *Snapshot) MeanUsage(w *Workload) (mean units.Amounts) {
	to := series.BucketOf(s.Now) + 1
	from := series.BucketOf(s.Now.Add(-24 * time.Hour))
	usage := s.usage.corrected[w.Workload]
	for _, r := range units.Resources() {
		if day := usage[r].Summary(from, to); day.Known() {
			mean = mean.With(r, r.FromSteps(day.Mean))
		}
	}
	return mean
}

// count adds a stay to the replicas if it is current, and its kills in any case.
func (w *Workload) count(s *stay, current bool) {
	if current {
		w.Replicas++
	}
	w.addStrain(s, current)
}
