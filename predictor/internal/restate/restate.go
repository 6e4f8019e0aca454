package restate

import (
	"cmp"
	"math"
	"slices"
	"time"

	"headroom.dev/headroom/predictor/internal/model"
	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
)

// A Node is one resource of a node, with usage.
type Node struct {
	History  series.NodeHistory
	Resource units.Resource
	// Profile may return nil.
	Profile func(series.Workload) *Profile
}

func (n *Node) usage() series.Curve { return n.History.Protected[n.Resource] }

// A Result is a restated history.
type Result struct {
	Usage series.Curve
	// Borrowed says that most of it is from before the node's time, and comes from its workloads' other pods.
	Borrowed bool
	// ByProfile counts the new pods that are taken to be like their workload's others.
	ByProfile int
	// ByRequests counts the pods of workloads that are too new. Extra is what their requests add to Usage.
	ByRequests int
	Extra      units.Amount
	// Silent counts the pods that have lost their samples, and are taken to go on as before.
	Silent int
	// Exclude holds the periods in which the node ran a workload that was excluded.
	Exclude  []model.Period
	Arrivals Arrivals

	// ownsUsage is false if Usage may be in the node's memory.
	ownsUsage bool
}

// Release lets another result use the memory of Usage.
func (res *Result) Release() {
	if res.ownsUsage {
		cellLists.Put(res.Usage.Cells)
	}
	*res = Result{}
}

// Restate adds the usage of pods that have come to the time before they came, and takes out that of pods that have left.
func (n *Node) Restate() Result {
	tenants := tenantsOf(n)
	defer tenantLists.Put(tenants)
	own := withSilentPods(n.usage(), tenants)
	res := Result{Usage: own}
	for i := range tenants {
		res.describe(&tenants[i], n.Resource)
	}
	tenants = slices.DeleteFunc(tenants, func(t tenant) bool { return t.profile.empty() })
	whole := model.Period{From: max(own.Start, own.End()-model.Memory), To: own.End()}
	start := borrowFrom(tenants, whole)

	var c *change
	restated := tenants[:0]
	for i := range tenants {
		t, period := &tenants[i], model.Period{From: start, To: whole.To}
		wanted, changed := t.wanted(period), false
		t.runs(period, func(r run) {
			replicas := t.missing(r, wanted)
			if replicas == 0 {
				return
			}
			if c == nil {
				c = newChange(period)
			}
			t.profile.addTo(c, r.From, r.To, replicas)
			changed = true
		})
		if changed {
			restated = append(restated, *t)
		}
	}
	if c == nil {
		return res
	}
	defer changes.Put(c)
	if start < whole.From {
		c.fitBorrowed(own, restated)
	}
	res.Usage = c.apply(own, whole.From)
	res.ownsUsage = true
	res.Borrowed = whole.From-start > whole.To-whole.From
	res.Arrivals = arrivalsOf(restated, own, whole)
	return res
}

func (res *Result) describe(t *tenant, r units.Resource) {
	res.Silent += t.silent
	switch {
	case t.replicas == 0:
	case t.profile.known():
		res.ByProfile += t.fresh
	default:
		if extra := t.requests - r.FromSteps(t.profile.last())*units.Amount(t.replicas); extra > 0 {
			res.ByRequests, res.Extra = res.ByRequests+t.replicas, res.Extra+extra
		}
	}
	if t.profile == nil {
		return
	}
	for _, e := range t.profile.exclude {
		for _, s := range t.stays {
			if both := (model.Period{From: max(e.From, s.From), To: min(e.To, s.To)}); both.From < both.To {
				res.Exclude = append(res.Exclude, both)
			}
		}
	}
}

// borrowFrom is where the history of a node under a week old starts: as far back as four fifths of its usage is known.
func borrowFrom(tenants []tenant, own model.Period) series.Bucket {
	older := func(t tenant) bool { return t.replicas > 0 && t.profile.seen.From < own.From-hour }
	if own.To-own.From >= week || !slices.ContainsFunc(tenants, older) {
		return own.From
	}
	size := func(t tenant) float64 { return float64(t.replicas) * t.profile.prepare().size }
	var total, known float64
	for _, t := range tenants {
		total += size(t)
	}
	oldestFirst := tenantLists.Get(len(tenants))
	defer tenantLists.Put(oldestFirst)
	copy(oldestFirst, tenants)
	slices.SortStableFunc(oldestFirst, func(a, b tenant) int { return cmp.Compare(a.profile.seen.From, b.profile.seen.From) })
	for _, t := range oldestFirst {
		known += size(t)
		if t.replicas > 0 && known >= 0.8*total {
			return max(min(t.profile.seen.From, own.From), own.To-model.Memory)
		}
	}
	return own.From
}

// fitBorrowed makes the usage that a young node borrows, from before its time, as large as its own has been.
// The node may use more than its lasting pods' profiles, which is added, or less, as a small node's daemons do.
func (c *change) fitBorrowed(own series.Curve, tenants []tenant) {
	whole := model.Period{From: own.Start, To: own.End()}
	pods := newChange(whole)
	defer changes.Put(pods)
	for i := range tenants {
		tenants[i].runs(whole, func(r run) { tenants[i].profile.addTo(pods, r.From, r.To, r.lasting) })
	}
	var used, byProfiles, variance, n float32
	for i, cell := range own.Cells {
		if !cell.Known() {
			continue
		}
		excess := float32(cell.Max - cell.Mean)
		used += float32(cell.Mean)
		byProfiles += pods.Means[i]
		variance += excess*excess - pods.Variances[i]
		n++
	}
	scale := float32(1)
	// Pods that have only just started may use less than they will.
	if used < byProfiles && time.Duration(len(own.Cells))*series.BucketLength >= MinHistory {
		scale = used / byProfiles
	}
	for i := range own.Start - c.start {
		c.Means[i] = scale*c.Means[i] + max(used-byProfiles, 0)/n
		c.Variances[i] = scale*scale*c.Variances[i] + max(variance, 0)/n
	}
}

// apply adds the change to a node's own usage, which is zero before born.
// Peaks do not add, so their heights above the mean add as independent deviations do.
func (c *change) apply(own series.Curve, born series.Bucket) series.Curve {
	cells := cellLists.Get(len(c.Means))
	copy(cells[born-c.start:], own.Cells[born-own.Start:])
	for i := range born - c.start {
		cells[i] = series.Cell{Count: 1}
	}
	for i, cell := range cells {
		if !cell.Known() {
			continue
		}
		mean, excess := max(int64(cell.Mean)+int64(c.Means[i]), 0), int64(cell.Max-cell.Mean)
		if v := c.Variances[i]; v > 0 {
			excess = int64(math.Sqrt(float64(excess*excess) + float64(v)))
		}
		cells[i].Mean = units.ClampSteps(mean)
		cells[i].Max = units.ClampSteps(mean + excess)
	}
	return series.Curve{Start: c.start, Cells: cells}
}
