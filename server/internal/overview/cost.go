package overview

import (
	"headroom.dev/headroom/predictor/price"
	"headroom.dev/headroom/server/internal/live"
)

// A Cost is that of the nodes that are not stale, for a month.
type Cost struct {
	// Monthly is nil if no node has a price.
	Monthly *float64
	// Unpriced counts the nodes that it leaves out.
	Unpriced int32
	// Rates are the means of a core and a GiB. They are zero if no node has both a price and a size.
	Rates price.Rates
}

// CostOf prices the nodes.
func CostOf(s *live.Snapshot, prices price.List) (c Cost) {
	var monthly, monthlyOfSized float64
	var size price.Size
	for _, n := range s.Nodes {
		if n.Stale {
			continue
		}
		node := price.NodeOf(n.Name, n.Labels, n.Capacity)
		hourly, ok := prices.Hourly(node)
		if !ok {
			c.Unpriced++
			continue
		}
		monthly += hourly * price.HoursInMonth
		c.Monthly = &monthly
		if price.Worth(node.Size) > 0 {
			monthlyOfSized += hourly * price.HoursInMonth
			size = size.Plus(node.Size)
		}
	}
	if monthlyOfSized > 0 {
		c.Rates = prices.Split(monthlyOfSized, size)
	}
	return c
}
