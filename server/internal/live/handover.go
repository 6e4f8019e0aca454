package live

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
)

// A handover is the predictions as of the last round. A large server that starts again answers with them until its first round,
// as it would have without the restart. Making them all takes many seconds. It is a handoverHead, followed by savedPredictions.

// handoverLayout changes with these types.
const handoverLayout = "headroom handover 1\n"

type handoverHead struct {
	Now time.Time
	// Conditions are all that the predictions rest on, apart from samples.
	Conditions string
}

type savedPrediction struct {
	Node        string
	Stale, Gone bool
	// LastHeard and Peaks tell whether the store has learnt more of the node since.
	LastHeard time.Time
	Peaks     [3]units.Steps
	NextHour  *IdleCapacity
	Scores    Scores
	Variants  []savedVariant
}

type savedVariant struct {
	Risk, Target [3]float64
	Idle         *IdleCapacity
}

func (b *basis) conditions(deletions []series.Deletion) string {
	text := fmt.Appendln(nil, b.Zone, b.StaleAfter, b.Risk, b.Target)
	for _, e := range b.exclusions {
		text = fmt.Appendln(text, e.ID())
	}
	for _, d := range deletions {
		text = fmt.Appendln(text, d.ID)
	}
	return string(text)
}

// saveHandover needs the lock.
func (s *State) saveHandover(ctx context.Context) {
	err := s.handover.Save(func(w io.Writer) error {
		encoder := gob.NewEncoder(w)
		err := encoder.Encode(handoverHead{s.Now, s.conditions(s.deletions)})
		for _, n := range s.nodes {
			if p := n.prediction.Load(); p != nil && err == nil {
				err = encoder.Encode(p.saved(n, s.Now))
			}
		}
		return err
	})
	if err != nil {
		s.logger.WarnContext(ctx, "the forecasts were not saved, so the next start will be slower", "error", err)
	}
}

func (p *prediction) saved(n *Node, now time.Time) *savedPrediction {
	saved := &savedPrediction{Node: n.Name, Stale: n.Stale, Gone: n.Gone, LastHeard: n.LastHeard, Peaks: n.recentPeaks(), NextHour: p.nextHour, Scores: p.scoring.scores}
	for _, other := range p.others.inUse(now) {
		saved.Variants = append(saved.Variants, savedVariant{other.risk, other.target, other.idle})
	}
	return saved
}

// restored has no inputs and no hour for its scores, so a round renews both.
func (saved *savedPrediction) restored(now time.Time) *prediction {
	p := &prediction{nextHour: saved.NextHour, scoring: scoring{scores: saved.Scores}, others: &planVariants{}}
	for _, v := range saved.Variants {
		p.others.add(planVariant{settings{v.Risk, v.Target}, v.Idle, now})
	}
	return p
}

// takeOver gives the nodes of the first draft their saved predictions, unless those are too old. changed has the nodes with new rollups.
func (s *State) takeOver(ctx context.Context, first *draft, changed map[string]series.Bucket) {
	err := s.handover.Read(func(content []byte) error {
		decoder := gob.NewDecoder(bytes.NewReader(content))
		var head handoverHead
		err := decoder.Decode(&head)
		if age := first.Now.Sub(head.Now); age < 0 || age >= maxAge || head.Conditions != first.conditions(s.deletions) {
			return err
		}
		for {
			var saved savedPrediction
			if err := decoder.Decode(&saved); err != nil {
				return err
			}
			n := findNode(first.nodes, saved.Node)
			if _, hasChanged := changed[saved.Node]; n != nil && !hasChanged && saved.suits(n) {
				n.prediction.Store(saved.restored(first.Now))
			}
		}
	})
	if err != nil && !errors.Is(err, io.EOF) {
		s.logger.WarnContext(ctx, "the saved forecasts cannot be used, so they are made again", "error", err)
	}
}

// suits is false if the node has a higher peak or a new pod, for which the server may have cut its quota just before it stopped.
func (saved *savedPrediction) suits(n *Node) bool {
	if n.LastHeard.After(saved.LastHeard) && saved.misses(n) {
		return false
	}
	return saved.Stale == n.Stale && saved.Gone == n.Gone && saved.NextHour.Capacity == n.Capacity
}

func (saved *savedPrediction) misses(n *Node) bool {
	for r, peak := range n.recentPeaks() {
		if peak > saved.Peaks[r] {
			return true
		}
	}
	return slices.ContainsFunc(n.stays.latest, func(one stay) bool { return timeOf(one.first).After(saved.LastHeard) })
}
