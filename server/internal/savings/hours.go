package savings

import (
	"math"

	"headroom.dev/headroom/predictor/price"
)

// hours are core-hours and GiB-hours.
type hours [2]float64

func (h *hours) add(o hours) { h[0], h[1] = h[0]+o[0], h[1]+o[1] }

func (h hours) times(factor float64) hours { return hours{h[0] * factor, h[1] * factor} }

func (h hours) size() price.Size { return price.Size{Cores: h[0], GiB: h[1]} }

// worth weighs CPU and memory as one number that no price list changes.
func (h hours) worth() float64 { return price.Worth(h.size()) }

func (h hours) rounded() hours { return hours{rounded(h[0]), rounded(h[1])} }

// rounded keeps stored numbers short, and the same in whatever order they were added up.
func rounded(v float64) float64 { return math.Round(v*1e6) / 1e6 }
