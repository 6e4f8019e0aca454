package price

import (
	"cmp"

	"headroom.dev/headroom/predictor/units"
)

// A Size is an amount of what is paid for.
type Size struct{ Cores, GiB, GPUs float64 }

// SizeOf takes the known amounts of CPU and memory.
func SizeOf(a units.Amounts) Size {
	return Size{Cores: float64(max(a.Get(units.CPU), 0)) / float64(units.Core), GiB: float64(max(a.Get(units.Memory), 0)) / float64(units.GiB)}
}

// Plus adds two sizes.
func (s Size) Plus(o Size) Size { return Size{s.Cores + o.Cores, s.GiB + o.GiB, s.GPUs + o.GPUs} }

// Times scales a size.
func (s Size) Times(factor float64) Size {
	return Size{s.Cores * factor, s.GiB * factor, s.GPUs * factor}
}

// Rates are the prices of one core, one GiB and one GPU.
type Rates struct{ Core, GiB, GPU float64 }

// usual is about how the large clouds' list prices compare, in cores.
var usual = Rates{Core: 1, GiB: 1.0 / 8, GPU: 30}

// Of prices a size.
func (r Rates) Of(s Size) float64 { return r.Core*s.Cores + r.GiB*s.GiB + r.GPU*s.GPUs }

// Times scales all rates.
func (r Rates) Times(factor float64) Rates {
	return Rates{r.Core * factor, r.GiB * factor, r.GPU * factor}
}

// Worth weighs a size in cores. It orders things where there are no prices.
func Worth(s Size) float64 { return usual.Of(s) }

// Split divides an amount over a size, so that the rates of all of it add up to the amount.
// They compare as the list's own prices of a core, a GiB and a GPU do, or else as is usual.
func (l List) Split(amount float64, over Size) Rates {
	weights := l.unitPrices()
	if weights.Core == 0 {
		weights = usual
	}
	return weights.Times(amount / cmp.Or(weights.Of(over), 1))
}
