package storage

import (
	"headroom.dev/headroom/predictor/recycle"
	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/storage/internal/chunk"
)

// hours holds the sums of some hours of one day. They overrule the day's stored profiles.
type hours map[hour]sums

func (hs hours) workloads() map[series.Workload]bool {
	all := map[series.Workload]bool{}
	for _, sums := range hs {
		for w := range sums {
			all[w] = true
		}
	}
	return all
}

func (hs hours) overlap(p series.Profile) bool {
	for h := range hs {
		if !p[series.WholePod].Slice(h.start(), h.end()).Empty() {
			return true
		}
	}
	return false
}

// A dayCells has a cell for each resource and bucket of a UTC day.
type dayCells [3][bucketsPerDay]series.Cell

func (hs hours) dayStart() series.Bucket {
	for h := range hs {
		return h.day().start()
	}
	return 0
}

// eachRow calls f with a workload's rows, each with the index of its hour's first bucket in the day.
func (hs hours) eachRow(w series.Workload, f func(row *chunk.Row, at series.Bucket)) {
	for h, sums := range hs {
		if sums[w] != nil {
			// encodeSums has written them.
			_ = chunk.DecodeRows(sums[w], func(row *chunk.Row) { f(row, h.start()-h.day().start()) })
		}
	}
}

// fillAround sets the cells to those of some curves, with gaps in these hours.
func (hs hours) fillAround(cells *dayCells, curves series.Curves) {
	start := hs.dayStart()
	*cells = dayCells{}
	for r, c := range curves.Slice(start, start+bucketsPerDay) {
		copy(cells[r][max(c.Start-start, 0):], c.Cells)
		for h := range hs {
			clear(cells[r][h.start()-start:][:chunk.Hour])
		}
	}
}

func (c *dayCells) set(row *chunk.Row, at series.Bucket) {
	for r := range c {
		copy(c[r][at:], row.Cells[r][:])
	}
}

func (c *dayCells) curves(start series.Bucket) series.Curves {
	return series.Curves{{Start: start, Cells: c[0][:]}, {Start: start, Cells: c[1][:]}, {Start: start, Cells: c[2][:]}}.Slice(start, series.Latest)
}

// over gives a workload's profile of the day with these hours in place of its own.
func (hs hours) over(old series.Profile, w series.Workload, supply *recycle.Block[dayCells]) series.Profile {
	all := map[string]*dayCells{}
	start := func(name string) {
		all[name] = supply.One()
		hs.fillAround(all[name], old[name])
	}
	for name := range old {
		start(name)
	}
	hs.eachRow(w, func(row *chunk.Row, at series.Bucket) {
		if all[row.Container] == nil {
			start(row.Container)
		}
		all[row.Container].set(row, at)
	})
	profile := series.Profile{}
	for name, cells := range all {
		if curves := cells.curves(hs.dayStart()); !curves.Empty() {
			profile[name] = curves
		}
	}
	return profile
}

// overWholePods is over for the curves of whole pods alone. The result is in the given cells.
func (hs hours) overWholePods(old series.Curves, w series.Workload, cells *dayCells) series.Curves {
	hs.fillAround(cells, old)
	hs.eachRow(w, func(row *chunk.Row, at series.Bucket) {
		if row.Container == series.WholePod {
			cells.set(row, at)
		}
	})
	return cells.curves(hs.dayStart())
}
