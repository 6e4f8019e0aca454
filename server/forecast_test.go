package server_test

import (
	"math"
	"slices"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"headroom.dev/headroom/internal/wire"
	"headroom.dev/headroom/predictor/units"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
)

func TestForecastOfAWeekFollowsTheDailyPeak(t *testing.T) {
	s := start(t)
	s.write(t, dailyPeak("a", 14, 0)...)
	for _, req := range []*headroomv1.GetForecastRequest{{Node: "a"}, {Workload: "web"}, {Workload: "deployment/web", Container: "main"}} {
		req.Horizon = durationpb.New(7 * day)
		resp := must(s.GetForecast(t.Context(), req))(t)
		points := resp.GetPoints()
		if len(points) != 7*24 || !points[0].GetTime().AsTime().Equal(now) {
			t.Fatalf("%v: got %d points, want one an hour from now", req, len(points))
		}
		for _, p := range points {
			for _, r := range units.Resources() {
				expected, bound := wire.Amounts(p.GetExpected()).Get(r), wire.Amounts(p.GetBound()).Get(r)
				if expected <= 0 || bound < expected || wire.Amounts(resp.GetBound()).Get(r) < bound {
					t.Fatalf("%v: want 0 < expected <= bound <= %v for %s in %v", req, resp.GetBound(), r, p)
				}
			}
		}
		for noon := 0; noon < len(points); noon += 24 {
			quiet, busy := points[noon], points[noon+7]
			if busy.GetExpected().GetCpuCores() < 2*quiet.GetExpected().GetCpuCores() || busy.GetBound().GetCpuCores() < 5 {
				t.Errorf("%v: the peak of 5 cores is missed: %v, against %v", req, busy, quiet)
			}
		}
	}
}

func TestAStaleNodeKeepsItsLastForecast(t *testing.T) {
	s := start(t)
	s.write(t, dailyPeak("a", 7, 0)...)
	s.write(t, nodeSample("a", now, cores(1)))
	fresh := s.forecast(t, &headroomv1.GetForecastRequest{Node: "a"})
	for _, silence := range []time.Duration{20 * time.Minute, 3 * day} {
		s.advance(silence)
		last := s.forecast(t, &headroomv1.GetForecastRequest{Node: "a", FromLastSample: true})
		from := last.GetPoints()[0].GetTime().AsTime()
		got, want := last.GetBound().GetCpuCores(), fresh.GetBound().GetCpuCores()
		// The cluster's correction is the present one, and moves a little.
		if !from.Equal(now) || math.Abs(got/want-1) > 0.02 {
			t.Errorf("after %v more: got %v cores from %v, want %v from %v", silence, got, from, want, now)
		}
		current := s.forecast(t, &headroomv1.GetForecastRequest{Node: "a"})
		if current.GetEvidence()[0].GetBasis() == headroomv1.Basis_BASIS_HISTORY {
			t.Errorf("after %v more, the current forecast still trusts the history", silence)
		}
	}
}

func TestPeakHoursFollowTheTimeZone(t *testing.T) {
	s := start(t)
	s.write(t, dailyPeak("a", 4, 0)...)
	for _, c := range []struct {
		req  *headroomv1.GetPeakHoursRequest
		want []int32
	}{
		{&headroomv1.GetPeakHoursRequest{Node: "a"}, []int32{18, 19}},
		{&headroomv1.GetPeakHoursRequest{Workload: "web"}, []int32{18, 19}},
		{&headroomv1.GetPeakHoursRequest{Node: "a", TimeZone: "Asia/Tokyo"}, []int32{3, 4}},
	} {
		resp := must(s.GetPeakHours(t.Context(), c.req))(t)
		cpu, memory := resp.GetPeaks()[0], resp.GetPeaks()[1]
		if !slices.Equal(cpu.GetHours(), c.want) || resp.GetTypicalPeaks()[cpu.GetBusiestHour()].GetCpuCores() != 5 || len(memory.GetHours()) > 0 {
			t.Errorf("%v: got %v, want CPU to peak at %v and memory to be flat", c.req, resp.GetPeaks(), c.want)
		}
	}
}

func (s *service) idle(t *testing.T, req *headroomv1.GetIdleCapacityRequest) *headroomv1.IdleCapacity {
	t.Helper()
	return must(s.GetIdleCapacity(t.Context(), req))(t).GetIdleCapacity()
}

func TestIdleCapacityAddsUpAndLeavesBatchUsageOut(t *testing.T) {
	s := start(t)
	s.write(t, slices.Concat(dailyPeak("a", 7, 0), dailyPeak("lending", 7, 6))...)
	full := dailyPeak("full", 1, 0)
	for _, sample := range full {
		sample.Capacity = resources(1, gib, gib)
	}
	s.write(t, full...)

	quiet := s.idle(t, &headroomv1.GetIdleCapacityRequest{Node: "a"})
	busy := s.idle(t, &headroomv1.GetIdleCapacityRequest{Node: "a", Start: timestamppb.New(now.Add(6 * time.Hour))})
	over := s.idle(t, &headroomv1.GetIdleCapacityRequest{Node: "full"})
	for _, c := range []*headroomv1.IdleCapacity{quiet, busy, over} {
		for _, r := range units.Resources() {
			get := func(m *headroomv1.Resources) float64 { return *wire.Value(m, r) }
			sum := get(c.GetCapacity()) - get(c.GetReserve()) - get(c.GetBound()) + get(c.GetOvershoot())
			if math.Abs(sum-get(c.GetIdle())) > 1e-9 || get(c.GetIdle()) < 0 || get(c.GetExpected()) > get(c.GetBound()) {
				t.Errorf("the terms of %s do not add up: %v", r, c)
			}
		}
	}
	if busy.GetIdle().GetCpuCores() >= quiet.GetIdle().GetCpuCores() || !proto.Equal(over.GetIdle(), resources(0, 0, 0)) {
		t.Errorf("idle: %v when quiet, %v at the peak, %v on a full node", quiet.GetIdle(), busy.GetIdle(), over.GetIdle())
	}
	if got := s.idle(t, &headroomv1.GetIdleCapacityRequest{Node: "lending"}); !proto.Equal(got, quiet) {
		t.Errorf("with a batch pod: %v\nwithout: %v", got, quiet)
	}
	if got := s.node(t, "a").GetIdleCapacity(); !proto.Equal(got, quiet) {
		t.Errorf("the node has %v\nbut the call gives %v", got, quiet)
	}
	history := must(s.GetHistory(t.Context(), &headroomv1.GetHistoryRequest{Node: "lending"}))(t)
	if p := history.GetPoints()[0]; p.GetMean().GetCpuCores() != 1 || p.GetBatchMean().GetCpuCores() != 6 {
		t.Errorf("history has %v, want 1 core protected and 6 batch", p)
	}
}

func TestAForecastFollowsAPodAtOnce(t *testing.T) {
	s := start(t)
	// The pod "web" runs beside one that uses a core, and has its daily peak of 5 cores in six hours.
	s.write(t, slices.DeleteFunc(dailyPeak("from", 7, 0), func(m *headroomv1.Sample) bool { return m.GetPod() == "" })...)
	for _, node := range []string{"from", "to"} {
		s.write(t, steady(node, "db-"+node, "db", "main", now.Add(-7*day), now, 1)...)
	}
	atPeak := func(node string) float64 {
		return s.idle(t, &headroomv1.GetIdleCapacityRequest{Node: node, Start: timestamppb.New(now.Add(6 * time.Hour))}).GetBound().GetCpuCores()
	}
	if from, to := atPeak("from"), atPeak("to"); from < 6 || to > 4 {
		t.Fatalf("before the move, the bounds are %v and %v cores", from, to)
	}
	for i := range 2 {
		s.advance(5 * time.Minute)
		at := s.Options.Clock()
		s.write(t, slices.Concat(steady("to", "web", "web-2", "main", at, at, 1),
			steady("from", "db-from", "db", "main", at, at, 1), steady("to", "db-to", "db", "main", at, at, 1))...)
		// An arrival shows in its first sample, and a departure once a sample is overdue.
		if from, to := atPeak("from"), atPeak("to"); to < 6 || i > 0 && from > 4 {
			t.Errorf("%d samples after the move, the bounds are %v and %v cores", i+1, from, to)
		}
	}
}

func TestStaleNodesNeverLookIdle(t *testing.T) {
	s := start(t)
	s.write(t, dailyPeak("with-requests", 1, 0)...)
	s.write(t, slices.DeleteFunc(dailyPeak("without", 1, 0), func(m *headroomv1.Sample) bool { return m.GetPod() != "" })...)
	if n := s.node(t, "without"); n.GetStale() || n.GetIdleCapacity().GetIdle() == nil {
		t.Fatalf("a fresh node has no idle capacity: %v", n)
	}
	s.advance(time.Hour)
	n := s.node(t, "with-requests")
	if c := n.GetIdleCapacity(); !n.GetStale() || c.GetBound().GetCpuCores() < 8 || c.GetEvidence()[0].GetBasis() != headroomv1.Basis_BASIS_REQUESTS {
		t.Errorf("want the 8 requested cores to count as used: %v", n)
	}
	if idle := n.GetIdleCapacity().GetIdle(); idle != nil {
		t.Errorf("it lends nothing, but has the idle capacity %v", idle)
	}
	n = s.node(t, "without")
	if c := n.GetIdleCapacity(); c.GetIdle() != nil || c.GetBound() != nil || c.GetEvidence()[0].GetBasis() != headroomv1.Basis_BASIS_NONE {
		t.Errorf("want no idle capacity: %v", n)
	}
	if f := must(s.GetForecast(t.Context(), &headroomv1.GetForecastRequest{Node: "without"}))(t); f.GetBound().GetCpuCores() < 1 {
		t.Errorf("want a forecast all the same, got the bound %v", f.GetBound())
	}
}

func TestBadQuestionsAreRefused(t *testing.T) {
	s := start(t)
	twin := podSample("a", "web", now, cores(1))
	twin.Namespace = "office"
	s.write(t, podSample("a", "web", now, cores(1)), twin)
	for text, req := range map[string]*headroomv1.GetForecastRequest{
		"at most 7 days":        {Node: "a", Horizon: durationpb.New(7*day + time.Second)},
		"above zero":            {Node: "a", Step: durationpb.New(0)},
		"multiple of 5 minutes": {Node: "a", Step: durationpb.New(time.Minute)},
		"such as 0.01":          {Node: "a", Risk: 99},
		"not NaN":               {Node: "a", Risk: math.NaN()},
		"name either":           {Node: "a", Workload: "web"},
		"2 workloads match":     {Workload: "web"},
	} {
		wantStatus(t, errorOf(s.GetForecast(t.Context(), req)), codes.InvalidArgument, text)
	}
	for text, req := range map[string]*headroomv1.GetForecastRequest{
		"headroom nodes":     {Node: "b"},
		"headroom workloads": {Workload: "db"},
		`it has ["main"]`:    {Namespace: "shop", Workload: "web", Container: "proxy"},
	} {
		wantStatus(t, errorOf(s.GetForecast(t.Context(), req)), codes.NotFound, text)
	}
	for text, req := range map[string]*headroomv1.GetIdleCapacityRequest{
		"name a node":   {},
		"in the past":   {Node: "a", Start: timestamppb.New(now.Add(-time.Hour))},
		"within 7 days": {Node: "a", Start: timestamppb.New(now.Add(7 * day))},
	} {
		wantStatus(t, errorOf(s.GetIdleCapacity(t.Context(), req)), codes.InvalidArgument, text)
	}
	wantStatus(t, errorOf(s.GetPeakHours(t.Context(), &headroomv1.GetPeakHoursRequest{Node: "a", TimeZone: "Mars"})), codes.InvalidArgument, "IANA")
}
