package model

import (
	"cmp"
	_ "embed" // For the weights.
	"encoding/binary"
	"math"
	"slices"
	"sync"
)

// Members is the number of networks whose bounds are averaged. They differ only by chance in training.
const Members = 2

// weights holds the networks as little-endian floats. The train command writes it.
//
//go:embed weights.bin
var weights []byte

var trained = sync.OnceValue(func() (networks [Members]Network) {
	rest := weights
	for i := range networks {
		networks[i] = NewNetwork()
		size, err := binary.Decode(rest, binary.LittleEndian, []float32(networks[i]))
		rest = rest[size:]
		if err != nil {
			panic("weights.bin does not fit the networks; train them again")
		}
	}
	return networks
})

var passes = sync.Pool{New: func() any { return new(Pass) }}

// A Peak is the distribution of a window's peak, as its bound at each of the Risks.
type Peak [len(Risks)]float64

// Peak forecasts the peak of a period.
func (t *Timeline) Peak(p Period) Peak {
	peak := t.peakByNetworks(p)
	f, found := t.lastFall()
	if found {
		peak = t.afterFall(f, p, peak)
	}
	// The networks treat growth as one guess among many, and a leak must not be outvoted.
	if t.steadiness >= steady {
		grown := t.levels[len(t.levels)-1] + t.growth*float32(t.window(p).reach())/float32(hour)
		if short := float64(grown) - peak[0]; short > 0 {
			for k := range peak {
				peak[k] += short
			}
		}
	}
	return peak
}

func (t *Timeline) peakByNetworks(p Period) Peak {
	in, pass := t.Describe(p), passes.Get().(*Pass)
	defer passes.Put(pass)
	var peak Peak
	for _, network := range trained() {
		network.Run(&in, pass)
		for k, bound := range pass.Peak() {
			peak[k] += bound / Members
		}
	}
	return peak
}

// Bound interpolates in the logarithm of the risk, and goes on in a straight line past the lowest.
func (p Peak) Bound(risk float64) float64 {
	k := 1
	for k < len(Risks)-1 && risk < Risks[k] {
		k++
	}
	return p[k-1] + (p[k]-p[k-1])*math.Log(Risks[k-1]/risk)/math.Log(Risks[k-1]/Risks[k])
}

// risk is the inverse of Bound.
func (p Peak) risk(bound float64) float64 {
	k := 1
	for k < len(Risks)-1 && bound > p[k] {
		k++
	}
	return min(Risks[k-1]*math.Pow(Risks[k]/Risks[k-1], (bound-p[k-1])/max(p[k]-p[k-1], 1e-3)), 1)
}

// A Jump is an amount that may be added to a peak.
type Jump struct{ Size, Chance float64 }

// BoundWith bounds the peak plus at most one of the jumps, whose chances add up to 1 or less.
func (p Peak) BoundWith(jumps []Jump, risk float64) float64 {
	low := p.Bound(risk)
	if len(jumps) == 0 {
		return low
	}
	high := low + slices.MaxFunc(jumps, func(a, b Jump) int { return cmp.Compare(a.Size, b.Size) }).Size
	for range 14 {
		middle := (low + high) / 2
		plain := p.risk(middle)
		total := plain
		for _, j := range jumps {
			total += j.Chance * (p.risk(middle-j.Size) - plain)
		}
		if total > risk {
			low = middle
		} else {
			high = middle
		}
	}
	return high
}
