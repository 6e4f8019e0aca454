// Package units gives resources and their amounts a type, and keeps unknown apart from zero.
package units

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
)

// A Resource is something that a node has and that pods use.
type Resource uint8

// The resources. Memory is the working set, and disk is ephemeral storage.
const (
	CPU Resource = iota
	Memory
	Disk
)

// Resources lists every resource.
func Resources() [3]Resource { return [...]Resource{CPU, Memory, Disk} }

func (r Resource) String() string { return [...]string{"cpu", "memory", "disk"}[r] }

// An Amount is a quantity of one resource: millicores of CPU, or bytes of memory or disk.
type Amount int64

// Common amounts.
const (
	Unknown Amount = -1

	Millicore Amount = 1
	Core             = 1000 * Millicore

	Byte Amount = 1
	MiB         = 1 << 20 * Byte
	GiB         = 1 << 30 * Byte
)

// Known reports whether a is an amount at all.
func (a Amount) Known() bool { return a >= 0 }

// The reasons why a number is no amount.
var (
	ErrNotANumber = errors.New("not a number")
	ErrNegative   = errors.New("negative")
	ErrTooLarge   = errors.New("above a million cores or a PiB")
)

// FromBase converts cores or bytes to an amount, rounding up.
func (r Resource) FromBase(v float64) (Amount, error) {
	limit := float64(1 << 50)
	if r == CPU {
		limit = 1e6
	}
	switch {
	case math.IsNaN(v) || math.IsInf(v, 0):
		return Unknown, ErrNotANumber
	case v < 0:
		return Unknown, ErrNegative
	case v > limit:
		return Unknown, ErrTooLarge
	}
	if r == CPU {
		// The factor keeps a binary rounding error, as in 2.007 * 1000, from adding a millicore.
		v *= float64(Core) * (1 - 1e-12)
	}
	return Amount(math.Ceil(v)), nil
}

// ToBase converts a known amount to cores or bytes.
func (r Resource) ToBase(a Amount) float64 {
	if r == CPU {
		return float64(a) / float64(Core)
	}
	return float64(a)
}

// Precision is the step in which usage is kept: a millicore or a MiB.
func (r Resource) Precision() Amount {
	if r == CPU {
		return Millicore
	}
	return MiB
}

// RoundUp rounds an amount up to the resource's precision.
func (r Resource) RoundUp(a Amount) Amount {
	if r == CPU || !a.Known() {
		return a
	}
	return (a + MiB - 1) / MiB * MiB
}

// Format writes an amount for people, as "250m", "1.5" or "12.3Gi", and an unknown one as "-".
func (r Resource) Format(a Amount) string {
	switch {
	case !a.Known():
		return "-"
	case a == 0:
		return "0"
	case r == CPU && a < Core:
		return strconv.FormatInt(int64(a), 10) + "m"
	case r == CPU:
		return short(r.ToBase(a))
	}
	v, suffixes := float64(r.RoundUp(a)/MiB), []string{"Mi", "Gi", "Ti", "Pi"}
	for v >= 1024 && len(suffixes) > 1 {
		v, suffixes = v/1024, suffixes[1:]
	}
	return short(v) + suffixes[0]
}

// short writes a number of at least one with about three digits.
func short(v float64) string {
	if v >= 100 {
		return strconv.FormatFloat(v, 'f', 0, 64)
	}
	decimals := 2
	if v >= 10 {
		decimals = 1
	}
	return strings.TrimSuffix(strings.TrimRight(strconv.FormatFloat(v, 'f', decimals, 64), "0"), ".")
}

// Amounts holds an amount of each resource. In the zero value, all are unknown.
type Amounts struct {
	plusOne [3]Amount
}

// Get returns the amount of one resource, or Unknown.
func (a Amounts) Get(r Resource) Amount { return a.plusOne[r] - 1 }

// Set changes the amount of one resource.
func (a *Amounts) Set(r Resource, v Amount) { a.plusOne[r] = max(v, Unknown) + 1 }

// With returns a copy in which one resource has the given amount.
func (a Amounts) With(r Resource, v Amount) Amounts {
	a.Set(r, v)
	return a
}

// Count is the number of known amounts.
func (a Amounts) Count() int {
	n := 0
	for _, v := range a.plusOne {
		if v > 0 {
			n++
		}
	}
	return n
}

// Add sums what is known. A resource stays unknown only if it is unknown in both.
func (a Amounts) Add(b Amounts) Amounts {
	for _, r := range Resources() {
		if v := b.Get(r); v.Known() {
			a = a.With(r, max(a.Get(r), 0)+v)
		}
	}
	return a
}

// Max takes the larger of each resource, or the one that is known.
func (a Amounts) Max(b Amounts) Amounts {
	for r, v := range b.plusOne {
		a.plusOne[r] = max(a.plusOne[r], v)
	}
	return a
}

// Or fills the unknown amounts from fallback.
func (a Amounts) Or(fallback Amounts) Amounts {
	for r, v := range a.plusOne {
		if v == 0 {
			a.plusOne[r] = fallback.plusOne[r]
		}
	}
	return a
}

// Counted writes a number with its noun, such as "1 move" or "2 moves".
func Counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
