package forecast

import (
	"cmp"
	"slices"
	"time"

	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
)

const (
	typicalDays    = 14
	bucketsPerHour = series.Bucket(time.Hour / series.BucketLength)
	// flatWithin is the share of the highest hour within which a day has no peak worth naming.
	flatWithin = 0.05
)

// A Day is the typical day of one resource.
type Day struct {
	// Peaks holds the median of each hour's peaks. An hour that was never seen is unknown.
	Peaks [24]units.Amount
	// PeakHours are those in the top quarter of the day's range, and none if it is flat.
	PeakHours   []int
	BusiestHour int
}

// TypicalDay sums up the last two weeks of a history by hour of the day. It reports false if that spans less than a day.
func TypicalDay(history series.Curve, r units.Resource, zone *time.Location) (Day, bool) {
	history = history.Slice(history.End()-typicalDays*24*bucketsPerHour, history.End())
	var peaks [24][]units.Steps
	previous := -1
	first, last := len(history.Cells), 0
	for i, cell := range history.Cells {
		if !cell.Known() {
			continue
		}
		first = min(first, i)
		last = i
		t := (history.Start + series.Bucket(i)).Time().In(cmp.Or(zone, time.UTC))
		hour, id := t.Hour(), t.YearDay()*24+t.Hour()
		if id != previous {
			peaks[hour] = append(peaks[hour], 0)
			previous = id
		}
		latest := &peaks[hour][len(peaks[hour])-1]
		*latest = max(*latest, cell.Max)
	}

	var day Day
	var known []units.Amount
	for hour, values := range peaks {
		day.Peaks[hour] = units.Unknown
		if len(values) > 0 {
			slices.Sort(values)
			day.Peaks[hour] = r.FromSteps(values[len(values)/2])
			known = append(known, day.Peaks[hour])
		}
	}
	// Samples that are 23 hours apart have had the time to meet every hour of the day.
	if series.Bucket(last-first) < 23*bucketsPerHour {
		return day, false
	}
	low, high := slices.Min(known), slices.Max(known)
	day.BusiestHour = slices.Index(day.Peaks[:], high)
	for hour, peak := range day.Peaks {
		if float64(high-low) > flatWithin*float64(high) && peak >= high-(high-low)/4 {
			day.PeakHours = append(day.PeakHours, hour)
		}
	}
	return day, true
}
