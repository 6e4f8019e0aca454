package units

import "math"

// Steps is an amount in its resource's precision: millicores or MiB. History is kept in this compact form.
type Steps int32

// Gap marks a place in history where nothing is known.
const Gap Steps = -1

// ClampSteps converts a sum of steps, which may not fit.
func ClampSteps(n int64) Steps { return Steps(min(n, math.MaxInt32)) }

// ToSteps converts an amount, rounding up.
func (r Resource) ToSteps(a Amount) Steps {
	if !a.Known() {
		return Gap
	}
	// Dividing by a constant is several times as quick, and every value that is stored comes through here.
	if r == CPU {
		return ClampSteps(int64(a / Millicore))
	}
	return ClampSteps(int64(r.RoundUp(a) / MiB))
}

// FromSteps converts steps back to an amount.
func (r Resource) FromSteps(s Steps) Amount {
	if s < 0 {
		return Unknown
	}
	return Amount(s) * r.Precision()
}
