package api

import (
	"cmp"
	"context"
	"errors"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"headroom.dev/headroom/internal/wire"
	"headroom.dev/headroom/predictor/forecast"
	"headroom.dev/headroom/predictor/idle"
	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
	"headroom.dev/headroom/server/internal/live"
)

type forecastService struct {
	headroomv1.UnimplementedForecastServiceServer
	model readModel
	clock func() time.Time
}

func (s forecastService) GetForecast(ctx context.Context, req *headroomv1.GetForecastRequest) (*headroomv1.GetForecastResponse, error) {
	var args arguments
	horizon := args.duration("horizon", req.GetHorizon(), 24*time.Hour)
	step := args.step(req.GetStep(), time.Hour)
	args.risk(req.GetRisk())
	if args.err != nil {
		return nil, args.err
	}
	find := s.model.subject
	if req.GetFromLastSample() {
		find = s.model.subjectAtLastSample
	}
	subject, err := find(ctx, req)
	if err != nil {
		return nil, err
	}
	whole := forecast.Window{Start: subject.start, End: subject.start.Add(horizon)}
	var windows []forecast.Window
	for ahead := time.Duration(0); ahead < horizon; ahead += step {
		windows = append(windows, forecast.Window{Start: whole.Start.Add(ahead), End: whole.Start.Add(min(ahead+step, horizon))})
	}

	resp := &headroomv1.GetForecastResponse{}
	var overall units.Amounts
	expected, bounds := make([]units.Amounts, len(windows)), make([]units.Amounts, len(windows))
	for _, r := range units.Resources() {
		f, risk := subject.forecast(r), cmp.Or(req.GetRisk(), subject.Risk[r])
		overall = overall.With(r, f.Bound(whole, risk))
		for i, w := range windows {
			// The bound of one step is never above that of the whole window.
			bounds[i] = bounds[i].With(r, min(f.Bound(w, risk), overall.Get(r)))
			expected[i] = expected[i].With(r, min(f.Expected(w), bounds[i].Get(r)))
		}
		resp.Evidence = append(resp.Evidence, live.Evidence(f.Evidence(risk), r, risk))
	}
	resp.Bound = wire.Resources(overall)
	for i, w := range windows {
		resp.Points = append(resp.Points, &headroomv1.ForecastPoint{
			Time: timestamppb.New(w.Start), Expected: wire.Resources(expected[i]), Bound: wire.Resources(bounds[i]),
		})
	}
	return resp, nil
}

func (s forecastService) GetPeakHours(ctx context.Context, req *headroomv1.GetPeakHoursRequest) (*headroomv1.GetPeakHoursResponse, error) {
	subject, err := s.model.subject(ctx, req)
	if err != nil {
		return nil, err
	}
	zone := subject.Zone
	if name := req.GetTimeZone(); name != "" {
		zone, err = time.LoadLocation(name)
		if err != nil || name == "Local" {
			return nil, invalid("time zone %.80q is not an IANA name such as Europe/Berlin", name)
		}
	}
	resp := &headroomv1.GetPeakHoursResponse{TimeZone: zone.String()}
	var typical [24]units.Amounts
	for _, r := range units.Resources() {
		day, ok := forecast.TypicalDay(subject.usage[r], r, zone)
		if !ok {
			continue
		}
		peaks := &headroomv1.PeakHours{Resource: wire.Resource(r), BusiestHour: int32(day.BusiestHour)}
		for _, hour := range day.PeakHours {
			peaks.Hours = append(peaks.Hours, int32(hour))
		}
		resp.Peaks = append(resp.Peaks, peaks)
		for hour, peak := range day.Peaks {
			typical[hour] = typical[hour].With(r, peak)
		}
	}
	for _, peak := range typical {
		resp.TypicalPeaks = append(resp.TypicalPeaks, cmp.Or(wire.Resources(peak), &headroomv1.Resources{}))
	}
	return resp, nil
}

func (s forecastService) GetIdleCapacity(ctx context.Context, req *headroomv1.GetIdleCapacityRequest) (*headroomv1.GetIdleCapacityResponse, error) {
	snapshot, err := s.model.snapshot(ctx)
	if err != nil {
		return nil, err
	}
	var args arguments
	start := args.time("start", req.GetStart(), snapshot.Now)
	w := forecast.Window{Start: start, End: start.Add(args.duration("window", req.GetWindow(), idle.DefaultWindow))}
	// This allows for a caller whose clock is a little off.
	args.check(!start.Before(snapshot.Now.Add(-series.BucketLength)), "start must not be in the past: idle capacity is a forecast")
	args.check(w.End.Sub(s.clock()) <= forecast.MaxHorizon+series.BucketLength, "the window must end within 7 days from now")
	args.risk(req.GetRisk())
	if args.err != nil {
		return nil, args.err
	}
	n, err := findNode(ctx, snapshot, req.GetNode())
	if err != nil {
		return nil, err
	}
	capacity, err := snapshot.IdleCapacity(n, w, req.GetRisk())
	if err != nil {
		return nil, failed(err)
	}
	return &headroomv1.GetIdleCapacityResponse{IdleCapacity: capacity.Message()}, nil
}

func (s forecastService) GetScore(ctx context.Context, req *headroomv1.GetScoreRequest) (*headroomv1.GetScoreResponse, error) {
	snapshot, err := s.model.snapshot(ctx)
	if err != nil {
		return nil, err
	}
	if req.GetNode() == "" {
		return &headroomv1.GetScoreResponse{Scores: snapshot.Scores().Messages()}, nil
	}
	n, err := findNode(ctx, snapshot, req.GetNode())
	if err != nil {
		return nil, err
	}
	resp := &headroomv1.GetScoreResponse{Scores: n.Summary().Scores.Messages()}
	usage, usageErr := snapshot.Usage(n, series.Earliest, new(series.Curves))
	bounds, boundsErr := snapshot.Bounds(n, time.Time{})
	if err := errors.Join(usageErr, boundsErr); err != nil {
		return nil, failed(err)
	}
	for _, b := range bounds {
		resp.Bounds = append(resp.Bounds, describeBound(b, usage))
	}
	return resp, nil
}

func describeBound(b live.PastBound, usage series.Curves) *headroomv1.PastBound {
	m := &headroomv1.PastBound{Time: timestamppb.New(b.Start), Bound: wire.Resources(b.Bound)}
	for _, r := range units.Resources() {
		if at, missed := b.Miss(usage[r], r); missed {
			peak := r.ToBase(r.FromSteps(usage[r].At(at).Max))
			m.Misses = append(m.Misses, &headroomv1.Miss{Resource: wire.Resource(r), Time: timestamppb.New(at.Time()), Peak: peak})
		}
	}
	return m
}
