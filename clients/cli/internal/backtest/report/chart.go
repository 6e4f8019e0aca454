package report

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"headroom.dev/headroom/clients/cli/internal/backtest"
)

// The plot's place in a chart of 900 by 260.
const left, right, top, bottom = 56.0, 884.0, 12.0, 232.0

// A Chart is a course, laid out for SVG.
type Chart struct {
	Node, Unit string
	// These are path data.
	Peak, Bound, Lent, Capacity string
	Misses, XTicks, YTicks      []mark
}

type mark struct {
	X, Y  float64
	Label string
}

// NewChart lays out a course that has points. The unit is "core" or "GiB".
func NewChart(course backtest.Course, unit string) Chart {
	c := Chart{Node: course.Node, Unit: strings.Replace(unit, "core", "cores", 1)}
	points := course.Points
	start := points[0].Time
	end := points[len(points)-1].Time.Add(time.Hour)
	highest := 0.001
	for _, p := range points {
		// One node's chart is about how closely the bound follows, so it is not scaled to the capacity.
		highest = max(highest, p.Peak, p.Bound)
		if c.Node == "" {
			highest = max(highest, p.Capacity)
		}
	}
	step := roundStep(highest / 5)
	highest = step * math.Ceil(highest/step)
	x := func(t time.Time) float64 {
		return math.Round(10*(left+(right-left)*t.Sub(start).Hours()/end.Sub(start).Hours())) / 10
	}
	y := func(v float64) float64 { return math.Round(10*(bottom-(bottom-top)*v/highest)) / 10 }

	var peak, bound, lent, capacity strings.Builder
	for i, p := range points {
		from, to, move := x(p.Time), x(p.Time.Add(time.Hour)), "V"
		if i == 0 || p.Time.Sub(points[i-1].Time) > time.Hour {
			move = fmt.Sprintf("M%g ", from)
		}
		fmt.Fprintf(&bound, "%s%gH%g", move, y(p.Bound), to)
		fmt.Fprintf(&peak, "M%g %gH%gV%gH%gz", from, y(p.Peak), to, bottom, from)
		if c.Node == "" && p.Capacity > 0 {
			fmt.Fprintf(&capacity, "%s%gH%g", strings.Replace(move, "V", fmt.Sprintf("M%g ", from), 1), y(p.Capacity), to)
			fmt.Fprintf(&lent, "M%g %gH%gV%gH%gz", from, y(p.Bound+p.Lent), to, y(p.Bound), from)
		}
		if c.Node != "" && p.Peak > p.Bound {
			c.Misses = append(c.Misses, mark{(from + to) / 2, y(p.Peak), p.Time.Format("2 Jan 15:04 UTC")})
		}
	}
	c.Peak = peak.String()
	c.Bound = bound.String()
	c.Lent = lent.String()
	c.Capacity = capacity.String()
	for i := 0.0; i*step < highest+step/2; i++ {
		c.YTicks = append(c.YTicks, mark{left, y(i * step), humanize.CommafWithDigits(math.Round(i*step*1e4)/1e4, 4)})
	}
	every := 24 * time.Hour * time.Duration(end.Sub(start).Hours()/24/9+1)
	layout := "2 Jan"
	if end.Sub(start) < 48*time.Hour {
		every = time.Hour * time.Duration(end.Sub(start).Hours()/9+1)
		layout = "15:04"
	}
	for t := start.Add(every - 1).Truncate(min(every, 24*time.Hour)); t.Before(end); t = t.Add(every) {
		c.XTicks = append(c.XTicks, mark{x(t), bottom, t.Format(layout)})
	}
	return c
}

// roundStep rounds up to 1, 2 or 5 times a power of ten.
func roundStep(v float64) float64 {
	power := math.Pow(10, math.Floor(math.Log10(v)))
	for _, m := range []float64{1, 2, 5} {
		if m*power >= v {
			return m * power
		}
	}
	return 10 * power
}
