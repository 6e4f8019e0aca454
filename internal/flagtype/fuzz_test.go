package flagtype

import (
	"slices"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"headroom.dev/headroom/predictor/repack"
	"headroom.dev/headroom/predictor/units"
)

// FuzzFlags checks that what a flag takes is in its range, and that it takes back what it prints.
func FuzzFlags(f *testing.F) {
	for _, seed := range []string{"90m", "1w2d", "1.5h", "0.1%", "4", "cpu=1%,memory=0.5,disk=1", "cpu=500m, memory=1.5Gi", "cpu=4,memory=2e0", "2026-03-01T12:00:00+01:00"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		// These two print less than they hold.
		if d, again, ok := reread[Duration](t, text); ok && (d < 0 || time.Duration(d).Truncate(time.Millisecond) != time.Duration(again)) {
			t.Errorf("the duration %d came back as %d", d, again)
		}
		if a, again, ok := reread[Amounts](t, text); ok && (units.Amounts(a).Count() == 0 || units.Amounts(a).Count() != units.Amounts(again).Count()) {
			t.Errorf("the amounts %s came back as %s", &a, &again)
		}
		if s, again, ok := reread[Share](t, text); ok && (!(s > 0 && s <= 1) || s != again) {
			t.Errorf("the share %v came back as %v", s, again)
		}
		checkRanges(t, text)
	})
}

func checkRanges(t *testing.T, text string) {
	shares, ratios := Shares{1, 1, 1}, Ratios{1, 1, 1}
	if shares.Set(text) == nil && !(slices.Min(shares[:]) > 0 && slices.Max(shares[:]) <= 1) {
		t.Errorf("the shares are %v", shares)
	}
	if ratios.Set(text) == nil && !(slices.Min(ratios[:]) >= 1 && slices.Max(ratios[:]) <= 100) {
		t.Errorf("the ratios are %v", ratios)
	}
	now := time.Unix(1773230400, 0)
	past, err := ParseTime("--since", text, now, -1)
	if future, _ := ParseTime("--until", text, now, 1); err == nil && !past.Equal(future) && now.Sub(past) != future.Sub(now) {
		t.Errorf("back it is %s, and forward %s", past, future)
	}
}

// FuzzRepack checks that a gain is a share, and that each price has a name.
func FuzzRepack(f *testing.F) {
	f.Add("2%", "m5.large=0.096, *=0.2")
	f.Fuzz(func(t *testing.T, gain, prices string) {
		flags, opts := pflag.NewFlagSet("", pflag.ContinueOnError), repack.DefaultOptions()
		AddPlanning(flags, &opts)
		if flags.Set("min-gain", gain) == nil && !(opts.MinGain >= 0 && opts.MinGain <= 1) {
			t.Errorf("the gain is %v", opts.MinGain)
		}
		err := flags.Set("price", prices)
		if _, nameless := opts.Prices.Prices[""]; err == nil && (nameless || opts.Prices.Empty()) {
			t.Errorf("the prices are %v", opts.Prices)
		}
	})
}

func reread[T any, P interface {
	*T
	pflag.Value
}](t *testing.T, text string) (value, again T, ok bool) {
	if P(&value).Set(text) != nil || P(&value).String() == "" {
		return value, again, false
	}
	if err := P(&again).Set(P(&value).String()); err != nil {
		t.Errorf("%s does not take its own %q: %v", P(&value).Type(), P(&value), err)
	}
	return value, again, true
}
