package backtest

import (
	"cmp"
	"time"

	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
)

// A RequestSummary scores the requests for one resource.
type RequestSummary struct {
	Resource units.Resource `json:"-"`
	Name     string         `json:"resource"`
	// Unit is "core" or "GiB".
	Unit string `json:"unit"`
	// Days counts the times at which requests were set, each for the next 24 hours.
	Days int `json:"days"`
	// Scores has no entry for the present requests if there were none.
	Scores []RequestScore `json:"rules"`
}

// A RequestScore is how one rule's requests did.
type RequestScore struct {
	Rule
	// ContainerDays counts what was scored. The present requests have fewer where some containers had none.
	ContainerDays int `json:"containerDays"`
	// Reserved is the mean of the requests of all running replicas together, and ReservedToPeak their ratio to the days' peaks.
	Reserved       float64 `json:"reserved"`
	ReservedToPeak float64 `json:"reservedToPeak"`
	// Short is the share of 5-minute periods in which a replica's CPU passed the request, or of days on which its memory did.
	Short float64 `json:"shortRate"`
}

// A requestTally holds the sums over container-days. Amounts are in steps, times the mean number of replicas.
type requestTally struct {
	days            int
	reserved, peaks float64
	short           tally
}

// add compares a request with a day's usage, weighted by the mean number of replicas.
func (t *requestTally) add(request units.Amount, usage series.Curve, replicas float64, r units.Resource) {
	if !request.Known() {
		return
	}
	total := usage.Summary(series.Earliest, series.Latest)
	t.days++
	t.reserved += replicas * float64(r.ToSteps(request))
	t.peaks += replicas * float64(total.Max)
	if r != units.CPU {
		t.short.add(true, total.Max > r.ToSteps(request))
		return
	}
	for _, cell := range usage.Cells {
		t.short.add(cell.Known(), cell.Max > r.ToSteps(request))
	}
}

// meanReplicas is the number that ran, over a whole day. Replicas are taken to have stayed between samples up to staleAfter apart.
func meanReplicas(usage series.Curve, staleAfter time.Duration) float64 {
	var sum int32
	previous := 0
	for i, cell := range usage.Cells {
		if !cell.Known() {
			continue
		}
		sum += cell.Count
		if apart := i - previous; apart > 1 && time.Duration(apart)*series.BucketLength <= staleAfter {
			sum += cell.Count * int32(apart-1)
		}
		previous = i
	}
	return float64(sum) / float64(day/series.BucketLength)
}

func (t *requestTally) merge(other requestTally) {
	t.days += other.days
	t.reserved += other.reserved
	t.peaks += other.peaks
	t.short.hits += other.short.hits
	t.short.of += other.short.of
}

func summariseRequests(workloads []*requestReplay, days int) []RequestSummary {
	all := []RequestSummary{}
	for _, res := range units.Resources() {
		s := RequestSummary{Resource: res, Name: res.String(), Unit: unitOf(res), Days: days}
		for k, rule := range RequestRules {
			var t requestTally
			for _, w := range workloads {
				t.merge(w.tallies[res][k])
			}
			if t.days > 0 {
				s.Scores = append(s.Scores, RequestScore{
					Rule: rule, ContainerDays: t.days, Short: t.short.share(),
					Reserved: inUnits(res, t.reserved) / float64(days), ReservedToPeak: t.reserved / cmp.Or(t.peaks, 1),
				})
			}
		}
		if len(s.Scores) > 0 {
			all = append(all, s)
		}
	}
	return all
}
