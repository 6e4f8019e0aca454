package api

import (
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"headroom.dev/headroom/predictor/forecast"
	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
)

// arguments reads a request's optional fields, and remembers the first that is wrong.
type arguments struct{ err error }

func (a *arguments) check(ok bool, format string, args ...any) {
	if !ok && a.err == nil {
		a.err = invalid(format, args...)
	}
}

func (a *arguments) time(name string, t *timestamppb.Timestamp, fallback time.Time) time.Time {
	if t == nil {
		return fallback
	}
	a.check(t.IsValid(), "%s is not a valid time", name)
	return t.AsTime()
}

// period reads an optional start and end.
func (a *arguments) period(start, end *timestamppb.Timestamp) (from, to time.Time) {
	from = a.time("start", start, series.Earliest.Time())
	to = a.time("end", end, series.Latest.Time())
	a.check(start == nil || from.Before(to), "start must be before end")
	return from, to
}

// duration reads a duration of up to the longest horizon.
func (a *arguments) duration(name string, d *durationpb.Duration, fallback time.Duration) time.Duration {
	if d == nil {
		return fallback
	}
	v := d.AsDuration()
	a.check(d.IsValid() && v > 0 && v <= forecast.MaxHorizon, "%s must be above zero and at most 7 days, not %v", name, v)
	return v
}

func (a *arguments) step(d *durationpb.Duration, fallback time.Duration) time.Duration {
	step := a.duration("step", d, fallback)
	a.check(step%series.BucketLength == 0, "step must be a multiple of 5 minutes, not %v", step)
	return step
}

func (a *arguments) risk(risk float64) {
	a.check(risk == 0 || risk >= forecast.MinRisk && risk <= forecast.MaxRisk,
		"risk is a probability from %g to %g, such as 0.01 for 1%%, not %g", forecast.MinRisk, forecast.MaxRisk, risk)
}

// day reads a date as the start of that UTC day.
func (a *arguments) day(name, text string, fallback time.Time) time.Time {
	if text == "" {
		return fallback
	}
	t, err := time.Parse(time.DateOnly, text)
	a.check(err == nil, "%s must be a date such as 2026-03-01, not %.80q", name, text)
	return t
}

// resource is CPU unless another is named.
func (a *arguments) resource(named headroomv1.Resource) units.Resource {
	known := headroomv1.Resource_name[int32(named)] != ""
	a.check(known, "resource must be RESOURCE_CPU, RESOURCE_MEMORY or RESOURCE_DISK")
	if !known || named == headroomv1.Resource_RESOURCE_UNSPECIFIED {
		return units.CPU
	}
	return units.Resource(named - 1)
}
