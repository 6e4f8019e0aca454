package live

import (
	"context"
	"slices"

	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
)

// maxExcessNotes keeps a node with a wrong capacity from filling its evidence with them.
const maxExcessNotes = 3

// needsWholeHistory reports whether the node's excesses have to be found anew, which takes all of its history.
// The tail is what has changed from some bucket on.
func (n *Node) needsWholeHistory(capacity units.Amounts, from series.Bucket, tail series.NodeHistory) bool {
	mayChange := func(e series.Excess) bool { return e.Ongoing || e.To >= from || e.LastsByFrequency() }
	return capacity != n.Capacity || slices.ContainsFunc(n.excesses, mayChange) || len(tail.Excesses(capacity)) > 0
}

// logExcesses names the latest of a node's excesses, unless that has been done.
func (b *basis) logExcesses(ctx context.Context, n *Node, excesses []series.Excess) {
	if len(excesses) > len(n.excesses) {
		latest := slices.MaxFunc(excesses, func(a, b series.Excess) int { return int(a.From - b.From) })
		b.logger.WarnContext(ctx, "impossible usage", "node", n.Name, "detail", latest.String(), "periods", len(excesses))
	}
}

// Corrected gives a workload's stored profile without the samples that cannot be true.
func (s *Snapshot) Corrected(w series.Workload, stored series.Profile) series.Profile {
	return stored.Without(s.usage.excesses[w])
}

// excessNotes explain a node's latest excesses of one resource.
func (n *Node) excessNotes(r units.Resource) (notes []string) {
	for _, e := range slices.Backward(n.excesses) {
		if e.Resource == r && len(notes) < maxExcessNotes {
			notes = append(notes, e.String())
		}
	}
	return notes
}
