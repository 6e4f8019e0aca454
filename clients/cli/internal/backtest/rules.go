package backtest

import (
	"math"
	"slices"
	"time"

	"gonum.org/v1/gonum/stat"

	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
)

// A Rule is a way to bound a node's peak, or to set a container's request.
type Rule struct {
	Name string `json:"name"`
	// Peer says that the rule is another system's, re-implemented at its defaults.
	Peer        bool   `json:"peer"`
	Description string `json:"description"`
}

// Rules lists the rules that are scored. Headroom's is the first.
var Rules = [...]Rule{
	{"headroom", false, "Headroom's forecast"},
	{"koordinator", true, "1.1 × a decaying 95th percentile (98th for memory), of the node or summed over its pods"},
	{"crane", true, "1.2 × the same window yesterday"},
	{"borg", true, "Over 10 hours, the larger of the mean + 5 standard deviations and the sum of the pods' 99th percentiles"},
	{"day-max", false, "The peak of the last day"},
	{"week-max", false, "The peak of the last week"},
	{"same-hour", false, "The highest peak in the same window on the last 7 days"},
	{"pod-p99", false, "The sum of the pods' 99th percentiles over 10 hours"},
}

// Bounds holds a bound in steps for each of the Rules.
type Bounds [len(Rules)]float64

const (
	day        = 24 * time.Hour
	borgMemory = 10 * time.Hour
)

// baselines applies every rule but Headroom's to one resource of one node.
type baselines struct {
	// usage is the node's protected usage, and curve its rollup.
	usage series.Points
	curve series.Curve
	whole histogram
	pods  []histogram
	// scratch saves allocating for every forecast.
	scratch []float64
}

// newBaselines prepares the rules for the samples in [from, to).
func newBaselines(raws []series.Raw, r units.Resource, from, to series.Bucket) *baselines {
	b := &baselines{usage: series.Protected(raws, r, from, to)}
	b.curve = b.usage.Curve()
	b.whole = newHistogram(b.usage, r)
	for _, containers := range byPod(raws) {
		first, end := bucketsOf(containers, from, to)
		if usage := series.Protected(containers, r, first, end); len(usage.Times) > 0 && !containers[0].IsNode() {
			b.pods = append(b.pods, newHistogram(usage, r))
		}
	}
	if len(b.pods) == 0 {
		b.pods = []histogram{newHistogram(b.usage, r)}
	}
	return b
}

// at bounds a window from the samples before it. Calls must come in the order of time.
func (b *baselines) at(at time.Time, length time.Duration) Bounds {
	peak := func(ago, length time.Duration) float64 {
		v, _ := peakOf(b.curve, at.Add(-ago), min(length, ago))
		return v
	}
	// If the node has no samples from a day ago, the rules that need them get the last day's peak.
	yesterday, ok := peakOf(b.curve, at.Add(-day), min(length, day))
	if !ok {
		yesterday = peak(day, day)
	}
	sameHour := yesterday
	for ago := 2 * day; ago <= 7*day; ago += day {
		sameHour = max(sameHour, peak(ago, length))
	}
	var podPeaks, podP99 float64
	for i := range b.pods {
		// A pod that has left counts no more.
		if pod := &b.pods[i]; len(between(pod.usage, at.Add(-series.Absence), at)) > 0 {
			podPeaks += pod.peak(at)
			podP99 += p99(between(pod.usage, at.Add(-borgMemory), at))
		}
	}
	b.scratch = b.scratch[:0]
	for _, v := range between(b.usage, at.Add(-borgMemory), at) {
		b.scratch = append(b.scratch, float64(v))
	}
	borg := podP99
	if len(b.scratch) > 1 {
		mean, deviation := stat.PopMeanStdDev(b.scratch, nil)
		borg = max(borg, mean+5*deviation)
	}
	return Bounds{0, max(podPeaks, b.whole.peak(at)), 1.2 * yesterday, borg, peak(day, day), peak(7*day, 7*day), sameHour, podP99}
}

func between(p series.Points, from, to time.Time) []units.Steps {
	first, _ := slices.BinarySearch(p.Times, from.Unix())
	end, _ := slices.BinarySearch(p.Times, to.Unix())
	return p.Values[first:end]
}

// p99 keeps only the few largest values in order, which is far quicker than sorting them all.
func p99(values []units.Steps) float64 {
	top := make([]units.Steps, len(values)-len(values)*99/100, 32+len(values)/100)
	for _, v := range values {
		if v > top[0] {
			i, _ := slices.BinarySearch(top, v)
			copy(top, top[1:i])
			top[i-1] = v
		}
	}
	return float64(top[0])
}

// A histogram is that of VPA and of Koordinator's peak predictor: buckets that grow by 5%, in which old samples fade.
type histogram struct {
	usage                          series.Points
	firstWidth, percentile, margin float64
	halfLife                       time.Duration

	taken   int
	weights []float64
	total   float64
	// epoch is the time at which a sample weighs 1.
	epoch int64
}

const bucketGrowth = 1.05

func newHistogram(usage series.Points, r units.Resource) histogram {
	if r == units.CPU {
		return histogram{usage: usage, firstWidth: 25, percentile: 0.95, halfLife: day / 2, margin: 1.1}
	}
	return histogram{usage: usage, firstWidth: 5, percentile: 0.98, halfLife: day, margin: 1.1}
}

func (h *histogram) peak(at time.Time) float64 {
	fade := math.Exp2(float64(h.epoch-at.Unix()) / h.halfLife.Seconds())
	for i := range h.weights {
		h.weights[i] *= fade
	}
	h.total *= fade
	h.epoch = at.Unix()
	for ; h.taken < len(h.usage.Times) && h.usage.Times[h.taken] < h.epoch; h.taken++ {
		i := int(math.Log(float64(h.usage.Values[h.taken])*(bucketGrowth-1)/h.firstWidth+1) / math.Log(bucketGrowth))
		h.weights = append(h.weights, make([]float64, max(i+1-len(h.weights), 0))...)
		weight := math.Exp(math.Ln2 * float64(h.usage.Times[h.taken]-h.epoch) / h.halfLife.Seconds())
		h.weights[i] += weight
		h.total += weight
	}
	edge := 0
	for sum := 0.0; edge < len(h.weights) && sum < h.percentile*h.total; edge++ {
		sum += h.weights[edge]
	}
	return h.margin * h.firstWidth * (math.Pow(bucketGrowth, float64(edge)) - 1) / (bucketGrowth - 1)
}
