package server_test

import (
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
	"headroom.dev/headroom/server/servertest"
)

func TestOverviewSumsTheNodesThatAreNotStale(t *testing.T) {
	s := start(t)
	s.write(t, slices.Concat(dailyPeak("a", 3, 2), dailyPeak("b", 3, 0), []*headroomv1.Sample{nodeSample("gone", now.Add(-9*day), cores(9))})...)
	s.putPlan(t, "two", "max: {cpu: '2'}")
	var got *headroomv1.GetOverviewResponse
	servertest.Eventually(t, "the forecast", func() bool {
		got = must(headroomv1.NewOverviewServiceClient(s.Conn).GetOverview(t.Context(), &headroomv1.GetOverviewRequest{Past: durationpb.New(day)}))(t)
		return !got.GetForecastPending()
	})
	evening := got.GetHours()[5]
	figures := []any{got.GetNodes(), got.GetStaleNodes(), got.GetRemovedNodes(), got.GetLendingNodes(), len(got.GetHours()), evening.GetTime().AsTime().Hour()}
	for _, r := range []*headroomv1.Resources{
		got.GetCapacity(), got.GetRequested(), got.GetUsed(), got.GetLent(), got.GetBatchUsed(), evening.GetRequested(), evening.GetUsed(), evening.GetBatchUsed(),
	} {
		figures = append(figures, r.GetCpuCores())
	}
	if text, want := fmt.Sprint(figures...), "2 1 1 2 24 18 32 16 2 4 2 16 10 2"; text != want {
		t.Errorf("got %s, want %s", text, want)
	}
	if bound := 2 * s.node(t, "a").GetIdleCapacity().GetBound().GetCpuCores(); got.GetBound().GetCpuCores() != bound {
		t.Errorf("the bound is %v, want %v", got.GetBound(), bound)
	}
	if calm, peak := got.GetForecast()[0], got.GetForecast()[5]; calm.GetExpected().GetCpuCores() > 4 || peak.GetBound().GetCpuCores() < 10 {
		t.Errorf("at 13:00 %v, at 18:00 %v", calm, peak)
	}
}

func TestOverviewFollowsAChangeToADayThatIsOver(t *testing.T) {
	s := start(t)
	s.write(t, dailyPeak("a", 3, 0)...)
	at := now.Add(-2 * day)
	used := func() float64 {
		hours := must(headroomv1.NewOverviewServiceClient(s.Conn).GetOverview(t.Context(), &headroomv1.GetOverviewRequest{}))(t).GetHours()
		return hours[slices.IndexFunc(hours, func(h *headroomv1.OverviewHour) bool { return h.GetTime().AsTime().Equal(at) })].GetUsed().GetCpuCores()
	}
	before := used()
	s.write(t, nodeSample("b", at, cores(7)))
	if after := used(); after != before+7 {
		t.Errorf("the hour had %v cores, and with a node of 7 has %v", before, after)
	}
	// A capacity that is learnt today makes that usage impossible.
	described := nodeSample("b", now, cores(1))
	described.Capacity = cores(2)
	s.write(t, described)
	if after := used(); after != before {
		t.Errorf("the hour had %v cores, and with an impossible sample has %v", before, after)
	}
}

func TestASilentClusterCanBeSeenAsOfItsLastSample(t *testing.T) {
	s := start(t)
	s.write(t, slices.Concat(dailyPeak("a", 3, 0), dailyPeak("b", 3, 0), []*headroomv1.Sample{nodeSample("gone", now.Add(-day), cores(9))})...)
	s.putPlan(t, "two", "max: {cpu: '2'}")
	overview := func(fromLastSample bool) *headroomv1.GetOverviewResponse {
		req := &headroomv1.GetOverviewRequest{FromLastSample: fromLastSample}
		return must(headroomv1.NewOverviewServiceClient(s.Conn).GetOverview(t.Context(), req))(t)
	}
	web := func(fromLastSample bool) *headroomv1.Workload {
		req := &headroomv1.ListWorkloadsRequest{WithAdvice: true, FromLastSample: fromLastSample}
		return must(s.ListWorkloads(t.Context(), req))(t).GetWorkloads()[0]
	}
	fresh, freshWeb := overview(true), web(true)
	if fresh.GetAsOf() != nil || fresh.GetLendingNodes() != 2 || freshWeb.GetAdvice().GetFreed().GetCpuCores() <= 0 {
		t.Fatalf("while nodes report, got %v and %v", fresh, freshWeb)
	}
	for _, silence := range []time.Duration{20 * time.Minute, 9 * day} {
		s.advance(silence)
		then := overview(true)
		figures := fmt.Sprint(then.GetNodes(), then.GetStaleNodes(), then.GetRequested().GetCpuCores(), then.GetUsed().GetCpuCores(), len(then.GetHours()))
		if want := fmt.Sprint("2 1 16 2 ", len(fresh.GetHours())); figures != want || !then.GetAsOf().AsTime().Equal(now) {
			t.Errorf("after %v more: got %s as of %v, want %s", silence, figures, then.GetAsOf(), want)
		}
		if idle := then.GetIdle().GetCpuCores(); math.Abs(idle/fresh.GetIdle().GetCpuCores()-1) > 0.02 {
			t.Errorf("after %v more: %v cores were idle, want %v", silence, idle, fresh.GetIdle())
		}
		if got := web(true); !proto.Equal(got, freshWeb) {
			t.Errorf("after %v more: got %v, want %v", silence, got, freshWeb)
		}
		forecast := s.forecast(t, &headroomv1.GetForecastRequest{Workload: "web", FromLastSample: true})
		if from := forecast.GetPoints()[0].GetTime().AsTime(); !from.Equal(now) {
			t.Errorf("after %v more: the workload's forecast is from %v", silence, from)
		}

		// Looking back must leave the present as it is.
		quota := must(headroomv1.NewLendingServiceClient(s.Conn).GetQuota(t.Context(), &headroomv1.GetQuotaRequest{Node: "a"}))(t).GetQuota()
		if quota.GetAmount().GetCpuCores() > 0 || then.GetLent() != nil {
			t.Errorf("after %v more: the quota is %v, and %v is shown as lent", silence, quota, then.GetLent())
		}
		if present := overview(false); present.GetNodes() > 0 || present.GetAsOf() != nil || web(false).GetReplicas() > 0 {
			t.Errorf("after %v more: the present has %d nodes as of %v", silence, present.GetNodes(), present.GetAsOf())
		}
	}
}

func TestOverviewComparesTheSameNodes(t *testing.T) {
	s := start(t, withPrices)
	samples := slices.Concat(dailyPeak("whole", 3, 0), dailyPeak("sizeless", 3, 0))
	for _, m := range samples {
		if m.GetNode() == "sizeless" {
			m.Capacity = nil
		}
	}
	for ago := time.Duration(0); ago <= 20*time.Minute; ago += time.Minute {
		samples = append(samples, nodeSample("young", now.Add(-ago), cores(13)))
	}
	s.write(t, samples...)
	got := must(headroomv1.NewOverviewServiceClient(s.Conn).GetOverview(t.Context(), &headroomv1.GetOverviewRequest{}))(t)
	cpu := got.GetComparable()[0]
	figures := fmt.Sprint(cpu.GetNodes(), cpu.GetWithoutBound(), cpu.GetWithoutCapacity(), cpu.GetCapacity(), cpu.GetRequested(), cpu.GetUsed())
	if figures != "1 1 1 16 8 1" || cpu.GetBound() < cpu.GetUsed() || got.GetUnsizedNodes() != 1 {
		t.Errorf("got %v", cpu)
	}
	if math.Abs(got.GetMonthlyCost()-32*7.3) > 1e-6 || got.GetUnpricedNodes() != 1 || got.GetCurrency() != "EUR" {
		t.Errorf("it costs %v %s, without %d nodes", got.GetMonthlyCost(), got.GetCurrency(), got.GetUnpricedNodes())
	}
	if peaks := must(s.GetPeakHours(t.Context(), &headroomv1.GetPeakHoursRequest{Node: "young"}))(t).GetPeaks(); len(peaks) > 0 {
		t.Errorf("20 minutes gave the typical day %v", peaks)
	}
}

func TestAMissOfAMidHourBoundIsMarkedWhereItHappened(t *testing.T) {
	s := start(t)
	s.advance(10 * time.Minute)
	s.write(t, dailyPeak("a", 3, 0)...)
	s.node(t, "a") // Its bound is recorded, from 12:10.
	s.advance(57 * time.Minute)
	s.write(t, nodeSample("a", now.Add(65*time.Minute), cores(12)))
	misses := must(s.GetScore(t.Context(), &headroomv1.GetScoreRequest{Node: "a"}))(t).GetBounds()[0].GetMisses()
	if len(misses) != 1 || misses[0].GetPeak() != 12 || !misses[0].GetTime().AsTime().Equal(now.Add(65*time.Minute)) {
		t.Errorf("the misses are %v", misses)
	}
	_, body := s.get(t, "/v1/heat-map?past=2h")
	wantText(t, strings.ReplaceAll(body, " ", ""), `"peaks":[6,75]`, `"misses":[1]`)
}

func TestHeatMapRanksNodesAndMarksMisses(t *testing.T) {
	s := start(t)
	s.write(t, slices.Concat(dailyPeak("a", 3, 0), dailyPeak("b", 3, 0), []*headroomv1.Sample{nodeSample("silent", now, nil)})...)
	s.node(t, "b") // Its bound is recorded.
	s.advance(2 * time.Hour)
	s.write(t, nodeSample("b", now.Add(30*time.Minute), cores(12)))
	for query, want := range map[string]string{
		"pageSize=1":        `"start":"2026-03-11T11:00:00Z" "node":"b" "peaks":[6,75,-1,-1] "misses":[1] "totalSize":3`,
		"skip=1&pageSize=1": `"node":"a" "peaks":[6,6,-1,-1] "misses":[]`,
		"skip=2":            `"node":"silent" "peaks":[-1,-1,-1,-1]`,
		"skip=9":            `"rows":[]`,
		"nameContains=a&resource=RESOURCE_MEMORY": `"peaks":[6,6,-1,-1] "totalSize":1`,
		"skip=-1": "mustnotbenegative",
	} {
		_, body := s.get(t, "/v1/heat-map?past=4h&"+query)
		wantText(t, strings.ReplaceAll(body, " ", ""), strings.Fields(want)...)
	}
	if bounds := must(s.GetScore(t.Context(), &headroomv1.GetScoreRequest{Node: "b"}))(t).GetBounds(); len(bounds) != 1 || !bounds[0].GetTime().AsTime().Equal(now) {
		t.Errorf("the bounds are %v", bounds)
	}
}

func (s *service) preview(t *testing.T, spec string) *headroomv1.PreviewPlanResponse {
	t.Helper()
	return must(s.plans().PreviewPlan(t.Context(), &headroomv1.PreviewPlanRequest{Spec: sharePlan(t, "", spec).GetSpec()}))(t)
}

func TestPreviewReplaysLastWeek(t *testing.T) {
	s := start(t)
	s.write(t, dailyPeak("a", 10, 0)...)
	if got := s.preview(t, `enabled: false, max: {cpu: '2', memory: 1Gi}, slots: [{start: "02:30", end: "04:00"}]`); got.GetCoreHours() != 21 || got.GetGibHours() != 10.5 {
		t.Errorf("7 slots of 90 minutes: got %v core-hours and %v GiB-hours", got.GetCoreHours(), got.GetGibHours())
	}
	hours := s.preview(t, "").GetHours()
	// The target is 11.2 cores, and the node uses 1, or 5 in the evening.
	if noon, evening := hours[144].GetLent().GetCpuCores(), hours[150].GetLent().GetCpuCores(); noon < 8 || noon > 10.2 || evening > 6.2 {
		t.Errorf("it lends %v cores at noon and %v at 18:00", noon, evening)
	}
	if got := s.preview(t, "nodeSelector: {matchLabels: {pool: none}}"); got.GetSelectedNodes() != 0 || got.GetCoreHours() != 0 {
		t.Errorf("without nodes: %v core-hours", got.GetCoreHours())
	}
	wantStatus(t, errorOf(s.plans().PreviewPlan(t.Context(), &headroomv1.PreviewPlanRequest{Spec: &headroomv1.PlanSpec{TimeZone: "Mars"}})), codes.InvalidArgument, "timeZone")
	if all := must(s.plans().ListPlans(t.Context(), &headroomv1.ListPlansRequest{}))(t).GetPlans(); len(all) > 0 {
		t.Errorf("a preview stored %v", all)
	}
}

func TestPreviewOfManyNodesIsScaledUp(t *testing.T) {
	s := start(t)
	for i := range 40 {
		s.write(t, every(5*time.Minute, 2*day, 0, poolNode(fmt.Sprint("n", i), "general"))...)
	}
	got := s.preview(t, "max: {cpu: 100m}")
	if last := got.GetHours()[167].GetLent().GetCpuCores(); got.GetReplayedNodes() != 24 || math.Abs(last-4) > 0.01 || got.GetHours()[0].GetIdle() != nil {
		t.Errorf("replayed %d nodes, lending %v cores at last and %v at first", got.GetReplayedNodes(), last, got.GetHours()[0])
	}
}

func TestAWorkloadComesWithItsPodsAndTheirDecisions(t *testing.T) {
	s := start(t)
	s.write(t, dailyPeak("a", 1, 2)...)
	about := func(ago time.Duration, pod string) *headroomv1.Decision {
		d := decision("a", ago, headroomv1.DecisionKind_DECISION_KIND_THROTTLE, pod+" "+ago.String(), pod)
		d.Pods[0].Namespace = "shop"
		return d
	}
	wantStatus(t, s.record(t, about(time.Hour, "job"), about(time.Minute, "job"), about(time.Second, "other")), codes.OK, "")
	got := must(s.GetWorkload(t.Context(), &headroomv1.GetWorkloadRequest{Namespace: "shop", Workload: "job"}))(t)
	if pods, d := got.GetPods(), got.GetDecisions(); len(pods) != 1 || pods[0].GetNode() != "a" || pods[0].GetEnd() != nil || len(d) != 2 || d[0].GetReason() != "job 1m0s" {
		t.Errorf("got %v", got)
	}
}

func TestAProposalIsListedWithoutACluster(t *testing.T) {
	s := start(t)
	_, body := s.try(t, http.MethodPut, "/v1/repack-proposal", `{}`)
	wantText(t, body, "needs the goal")
	s.try(t, http.MethodPut, "/v1/repack-proposal", `{"goal": "free", "phase": "Succeeded", "steps": [{"moves": [{"pod": "a/b"}, {"pod": "a/c"}]}]}`)
	_, body = s.get(t, "/v1/repacks")
	wantText(t, body, `"name":"@proposal"`, `"phase":"Proposed"`, `"moveCount":2`, `"steps":[]`, "does not watch a cluster")
	_, body = s.get(t, "/v1/repacks/@proposal")
	wantText(t, body, `"pod":"a/c"`)
}
