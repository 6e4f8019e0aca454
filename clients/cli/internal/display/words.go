package display

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"

	"headroom.dev/headroom/internal/wire"
	"headroom.dev/headroom/predictor/units"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
)

// Amount writes one resource of a message, or a dash if it is unknown.
func Amount(m *headroomv1.Resources, r units.Resource) string {
	return r.Format(wire.Amounts(m).Get(r))
}

// ResourcesIn lists the resources that any of the messages knows, or else just CPU.
func ResourcesIn(messages ...*headroomv1.Resources) []units.Resource {
	var known []units.Resource
	for _, r := range units.Resources() {
		if slices.ContainsFunc(messages, func(m *headroomv1.Resources) bool { return wire.Value(m, r) != nil }) {
			known = append(known, r)
		}
	}
	if len(known) == 0 {
		return []units.Resource{units.CPU}
	}
	return known
}

// RoundedDuration rounds a duration to its largest unit.
func RoundedDuration(d time.Duration) string {
	switch {
	case d < 2*time.Minute:
		return fmt.Sprintf("%.0fs", max(d, 0).Seconds())
	case d < 2*time.Hour && d != time.Hour:
		return fmt.Sprintf("%.0fm", d.Minutes())
	case d < 48*time.Hour:
		return fmt.Sprintf("%.0fh", d.Hours())
	default:
		return fmt.Sprintf("%.0fd", d.Hours()/24)
	}
}

// ExactDuration writes a duration that the user chose, which must not be rounded.
func ExactDuration(d time.Duration) string {
	const day = 24 * time.Hour
	if d > day && d%day == 0 {
		return fmt.Sprintf("%dd", d/day)
	}
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String())
}

// Timestamp writes a time as flags take it, and nothing for the zero time.
func Timestamp(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}

// Plain replaces control characters, so that text from a cluster or a file cannot send commands to a terminal.
func Plain(text string) string { return strings.Map(printableOrSpace, text) }

func printableOrSpace(r rune) rune {
	if unicode.IsPrint(r) {
		return r
	}
	return ' '
}

// FewNames lists up to three names. Of more, it gives the first and counts the rest.
func FewNames(names []string) string {
	if len(names) > 3 {
		return fmt.Sprintf("%s and %d more", names[0], len(names)-1)
	}
	return strings.Join(names, ", ")
}

// Percent writes a share, of which 1 is the whole.
func Percent(share float64) string { return fmt.Sprintf("%.3g%%", 100*share) }

// Tenths writes a number with one decimal and separated thousands.
func Tenths(v float64) string { return humanize.FormatFloat("#,###.#", v) }

// Money writes an amount with two decimals and its currency.
func Money(v float64, currency string) string {
	return strings.TrimSpace(humanize.FormatFloat("#,###.##", v) + " " + Plain(currency))
}

// Pasteable writes an amount in whole millicores or MiB, since people paste it into manifests.
func Pasteable(r units.Resource, a units.Amount) string {
	steps := r.ToSteps(a)
	switch {
	case steps < 0:
		return "-"
	case r == units.CPU:
		return fmt.Sprintf("%dm", steps)
	default:
		return fmt.Sprintf("%dMi", steps)
	}
}
