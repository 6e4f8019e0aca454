package forecast

import (
	"math"
	"slices"
	"time"

	"headroom.dev/headroom/predictor/internal/model"
	"headroom.dev/headroom/predictor/series"
)

// A reviewed is one resource of a node whose past hours are replayed.
type reviewed struct {
	usage   series.Curve
	exclude []model.Period
	// sums holds, for each hour from the curve's start, a hash of all that came before it. Two of them give that of any period.
	sums []uint64
}

// newReviewed takes the usage that the replays of the week before some hour depend on.
func newReviewed(history History, exclude []model.Period, end series.Bucket) *reviewed {
	first, _ := history.Span()
	start := max(end-reviewedHours*bucketsPerHour-model.Memory, first-first%bucketsPerHour)
	r := &reviewed{usage: series.Curve{Start: start, Cells: make([]series.Cell, end-start)}, exclude: exclude}
	history.CopyTo(r.usage)
	r.sums = make([]uint64, 1, (end-start)/bucketsPerHour+1)
	for hour := start; hour < end; hour += bucketsPerHour {
		hash := uint64(hour)
		for _, cell := range r.usage.Cells[hour-start:][:bucketsPerHour] {
			hash = hash*0x9e3779b97f4a7c15 + uint64(cell.Max)<<20 + uint64(cell.Count)
		}
		r.sums = append(r.sums, r.sums[len(r.sums)-1]+mix(hash))
	}
	return r
}

// mix spreads a number's bits over all of the result's.
func mix(v uint64) uint64 {
	v = (v ^ v>>32) * 0xd6e8feb86659fd93
	return v ^ v>>32
}

func (r *reviewed) fingerprint(hour series.Bucket) uint64 {
	before := func(b series.Bucket) uint64 { return r.sums[max(b-r.usage.Start, 0)/bucketsPerHour] }
	sum := before(hour+bucketsPerHour) - before(hour-model.Memory)
	for _, p := range r.exclude {
		sum += mix(mix(uint64(p.From)) + uint64(p.To))
	}
	return sum
}

// replay forecasts an hour from the usage before it, without following the node's pods, and compares that with its peak.
func (r *reviewed) replay(hour series.Bucket, zone *time.Location) outcome {
	window := model.Period{From: hour, To: hour + bucketsPerHour}
	before := r.usage.Slice(hour-model.Memory, hour)
	during := r.usage.Slice(window.From, window.To)
	excluded := func(p model.Period) bool { return p.From < window.To && window.From < p.To }
	if len(during.Cells) == 0 || before.End() < hour-bucketsPerHour/4 || slices.ContainsFunc(r.exclude, excluded) {
		return outcome{}
	}
	// Pods are arriving, or coming back after monitoring lost them. A real forecast would have allowed for them.
	podsBefore := before.At(before.End() - 1).Pods()
	if slices.ContainsFunc(during.Cells, func(c series.Cell) bool { return c.Pods() > podsBefore+podsBefore/10 }) {
		return outcome{}
	}
	timeline := model.NewTimeline(before, hour.Time(), zone, r.exclude)
	if timeline == nil || timeline.Covered < 24*time.Hour {
		return outcome{}
	}
	defer timeline.Release()
	forecast := timeline.Peak(model.Period{From: timeline.End(), To: window.To})
	peak := float64(during.Summary(window.From, window.To).Max)
	missed := func(risk float64) bool { return peak > math.Ceil(max(forecast.Bound(risk), timeline.Last())) }
	return outcome{scored: true, missedAtLowRisk: missed(lowRisk), missedAtHighRisk: missed(highRisk)}
}
