package storage

import (
	"cmp"
	"errors"
	"slices"
	"sync"
	"time"

	"headroom.dev/headroom/predictor/recycle"
	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
	"headroom.dev/headroom/storage/internal/chunk"
	"headroom.dev/headroom/storage/internal/disk"
)

// The reasons why Append refuses values.
var (
	ErrTooOld        = errors.New("older than rollups are kept")
	ErrRolledUp      = errors.New("its rollup is final, since the samples of that time have expired")
	ErrSeriesLimit   = errors.New("past the limit on series in one day")
	ErrOtherCapacity = errors.New("it is shifted in time and has another capacity than the node has reported")
)

// A Receipt accounts for the usage values of the samples given to Append.
type Receipt struct {
	// Stored values were new, or larger than the one there. The others were duplicates, or refused.
	Stored, Duplicate int
	Refusals          []Refusal
	// Doubted is the first value that is far above its node's capacity, if there is one.
	Doubted *Doubted
}

// A Doubted is a value that is far above its node's capacity.
type Doubted struct {
	Sample   series.Sample
	Resource units.Resource
	Capacity units.Amount
}

// A Refusal counts the values that were refused for one reason. A sample without usage counts as one.
type Refusal struct {
	Reason error
	Count  int
	First  series.Sample
}

func (r *Receipt) refuse(reason error, sample *series.Sample, values int) {
	r.Refusals = addRefusal(r.Refusals, reason, sample, values)
}

func addRefusal(all []Refusal, reason error, sample *series.Sample, values int) []Refusal {
	i := slices.IndexFunc(all, func(f Refusal) bool { return errors.Is(f.Reason, reason) })
	if i < 0 {
		i = len(all)
		all = append(all, Refusal{Reason: reason, First: *sample})
	}
	all[i].Count += max(values, 1)
	return all
}

// Append stores samples, and returns once they are on disk. They may come in any order and more than once:
// of two values for one second, the larger is kept. Names must hold no NUL, and none is kept without a copy. Rollups follow with RollUp.
func (s *Store) Append(samples []series.Sample, now time.Time) (Receipt, error) {
	return s.append(samples, now, s.opts.Outbox)
}

func (s *Store) append(samples []series.Sample, now time.Time, toSend bool) (Receipt, error) {
	s.gate.RLock()
	defer s.gate.RUnlock()
	if err := s.CheckDiskSpace(); err != nil {
		return Receipt{}, err
	}
	a := appender{Store: s, now: now, toSend: toSend, batch: disk.Batch{Patient: true}}
	locked, err := a.prepare(samples)
	if err = s.commit(&a.batch, locked, err); err == nil {
		s.outbox.count(a.unsent, 1)
	}
	return a.receipt, err
}

// prepare fills the batch. It locks nodes in order, and they stay locked until the one commit for them all.
func (a *appender) prepare(samples []series.Sample) (locked []*node, err error) {
	a.preparing <- struct{}{}
	defer func() { <-a.preparing }()
	a.scratch = scratches.Get().(*scratch)
	defer scratches.Put(a.scratch)
	groups := a.group(samples)
	for i := 0; i < len(groups) && err == nil; i++ {
		if i == 0 || groups[i].node != groups[i-1].node {
			locked = append(locked, a.lock(groups[i].node))
		}
		err = a.appendShard(locked[len(locked)-1], groups[i])
	}
	return locked, err
}

// commit ends a change to some nodes, unless that has failed, and unlocks them.
func (s *Store) commit(b *disk.Batch, locked []*node, err error) error {
	if err == nil {
		err = s.db.Commit(b)
	}
	for _, n := range locked {
		if err != nil {
			n.heads = nil
			n.saved = false
		}
		n.mu.Unlock()
	}
	return err
}

// batchSamples is how many samples of a long stream are appended at a time.
const batchSamples = 50_000

// A scratch is working memory that calls reuse.
type scratch struct {
	news, stored          chunk.Table
	rows                  []chunk.Row
	entries, spareEntries []chunk.Series
	placements            series.Placements
	days                  recycle.Block[dayCells]
	history               chunk.HistoryDecoder
	cells                 []series.Cell
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

type appender struct {
	*Store
	*scratch
	now     time.Time
	batch   disk.Batch
	receipt Receipt
	// With toSend, the segments also go into the outbox.
	toSend bool
	unsent []unsentWrite
}

type nodeDay struct {
	node string
	day  day
}

// A group is the samples of one node's day, in the runs in which they came.
type group struct {
	nodeDay
	runs [][]series.Sample
}

// group sorts its result.
func (a *appender) group(samples []series.Sample) (groups []group) {
	oldest := max(a.now.Add(-a.retention.Rollups).Unix(), secondsPerDay)
	index := map[nodeDay]int{}
	for len(samples) > 0 {
		id, n := nodeDay{samples[0].Node, dayOf(samples[0].Time.Unix())}, 0
		for n < len(samples) && samples[n].Node == id.node && samples[n].Time.Unix() >= oldest && dayOf(samples[n].Time.Unix()) == id.day {
			n++
		}
		if n == 0 {
			a.receipt.refuse(ErrTooOld, &samples[0], samples[0].Usage.Count())
			samples = samples[1:]
			continue
		}
		i, ok := index[id]
		if !ok {
			i = len(groups)
			index[id] = len(groups)
			groups = append(groups, group{nodeDay: id})
		}
		groups[i].runs = append(groups[i].runs, samples[:n])
		samples = samples[n:]
	}
	slices.SortFunc(groups, func(a, b group) int { return cmp.Or(cmp.Compare(a.node, b.node), cmp.Compare(a.day, b.day)) })
	return groups
}

// all yields the group's samples.
func (g group) all(yield func(*series.Sample) bool) {
	for _, run := range g.runs {
		for i := range run {
			if !yield(&run[i]) {
				return
			}
		}
	}
}

// refuseOtherMachine refuses a whole group if any of it contradicts the node, and reports whether it did.
func (a *appender) refuseOtherMachine(n *node, g group) bool {
	contradicted := false
	for sample := range g.all {
		contradicted = contradicted || n.contradicts(sample)
	}
	if !contradicted {
		return false
	}
	for sample := range g.all {
		a.receipt.refuse(ErrOtherCapacity, sample, sample.Usage.Count())
	}
	return true
}

func (a *appender) appendShard(n *node, g group) error {
	if a.refuseOtherMachine(n, g) {
		return nil
	}
	h, err := a.head(n, g.day)
	if err != nil {
		return err
	}
	h.used = a.now
	a.news.Reset()
	w := shardWrite{appender: a, node: n, h: h, from: series.Latest, report: series.NewReport()}
	for sample := range g.all {
		if err := w.add(sample); err != nil {
			return err
		}
	}
	if err := w.dropDuplicates(); err != nil {
		return err
	}
	w.countNews()
	return w.write()
}
