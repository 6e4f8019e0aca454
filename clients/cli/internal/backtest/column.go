package backtest

import (
	"encoding/binary"

	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
)

// A column holds points as varints. Each point is its change in value, which mostly takes one byte.
// Times take none while they are evenly spaced: only a change in the spacing is written, after newSpacing.
type column struct {
	packed []byte
	// time, spacing and value are those of the last point.
	time, spacing  int64
	value, highest units.Steps
}

// newSpacing cannot be taken for a change in value, since changes from zero up are written one higher.
const newSpacing = 0

func (c *column) add(unix int64, v units.Steps) {
	if spacing := unix - c.time; spacing != c.spacing {
		c.packed = binary.AppendVarint(append(c.packed, newSpacing), spacing-c.spacing)
		c.spacing = spacing
	}
	change := int64(v) - int64(c.value)
	if change >= 0 {
		change++
	}
	c.packed = binary.AppendVarint(c.packed, change)
	c.time = unix
	c.value = v
	c.highest = max(c.highest, v)
}

// count is the number of points.
func (c *column) count() (n int) {
	for _, b := range c.packed {
		// A zero byte is newSpacing, which takes the number after it along. Any other byte under 128 ends a number.
		if b == newSpacing {
			n--
		} else if b < 128 {
			n++
		}
	}
	return n
}

func (c *column) unpack() series.Points {
	count := c.count()
	p := series.Points{Times: make([]int64, count), Values: make([]units.Steps, count)}
	var at, spacing, value int64
	rest := c.packed
	next := func() int64 {
		v, n := binary.Varint(rest)
		rest = rest[n:]
		return v
	}
	for i := range count {
		change := next()
		if change == newSpacing {
			spacing += next()
			change = next()
		}
		if change > 0 {
			change--
		}
		at += spacing
		value += change
		p.Times[i] = at
		p.Values[i] = units.Steps(value)
	}
	return p.Sorted()
}
