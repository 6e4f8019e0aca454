package server_test

import (
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"headroom.dev/headroom/internal/wire"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
	"headroom.dev/headroom/server"
)

func (s *service) lending() headroomv1.LendingServiceClient {
	return headroomv1.NewLendingServiceClient(s.Conn)
}

func (s *service) wantQuota(t *testing.T, node, state, reason string) *headroomv1.Quota {
	t.Helper()
	// Unlike a quota, this waits for the samples written so far.
	must(s.ListNodes(t.Context(), &headroomv1.ListNodesRequest{}))(t)
	q := must(s.lending().GetQuota(t.Context(), &headroomv1.GetQuotaRequest{Node: node}))(t).GetQuota()
	if q.GetState().String() != "LENDING_STATE_"+state || !strings.Contains(q.GetReason(), reason) {
		t.Errorf("node %s is %v, as %s; want %s, as %s", node, q.GetState(), q.GetReason(), state, reason)
	}
	if state == "CLOSED" && !proto.Equal(q.GetAmount(), &headroomv1.Resources{CpuCores: new(0.0), MemoryBytes: new(0.0)}) {
		t.Errorf("node %s is closed, and lends %v", node, q.GetAmount())
	}
	return q
}

func TestNoPlanLendsNothing(t *testing.T) {
	s := start(t, func(o *server.Options) { o.QuotaTTL = time.Minute })
	s.write(t, dailyPeak("a", 1, 0)...)
	q := s.wantQuota(t, "a", "CLOSED", "no share plan selects the node")
	if q.GetIdleCapacity().GetIdle().GetCpuCores() <= 0 || q.GetValidFor().AsDuration() != time.Minute || !proto.Equal(q.GetProtection(), wire.DefaultProtection()) {
		t.Errorf("want idle capacity, an expiry and the default protection in %v", q)
	}
	s.wantQuota(t, "unheard-of", "CLOSED", "no share plan selects the node")
	s.putPlan(t, "p", "nodeSelector: {matchLabels: {pool: web}}")
	s.wantQuota(t, "a", "CLOSED", "no share plan selects the node")
	wantStatus(t, errorOf(s.lending().GetQuota(t.Context(), &headroomv1.GetQuotaRequest{})), codes.InvalidArgument, "name a node")
}

func TestQuotaFollowsTheSchedule(t *testing.T) {
	s := start(t)
	s.write(t, dailyPeak("a", 1, 0)...)
	s.putPlan(t, "p", `timeZone: Asia/Tokyo, slots: [{start: "22:00", end: "06:00"}], leadTime: 30m, gracePeriod: 10m,
		blackouts: [{start: 2026-03-13, reason: sale}]`)
	for _, step := range []struct{ state, reason, next string }{
		{"CLOSED", "no share plan is open until 2026-03-11T13:00:00Z", "11 13:00"},
		{"OPEN", "the share plan p is open", "11 20:30"},
		{"CLOSING", "the slot closes at 2026-03-11T21:00:00Z", "11 21:00"},
		{"CLOSED", "no share plan is open", "12 13:00"},
		{"OPEN", "the share plan p is open", "12 14:30"},
		{"CLOSING", "a blackout starts at 2026-03-12T15:00:00Z: sale", "12 15:00"},
		{"CLOSED", "has a blackout until 2026-03-13T15:00:00Z: sale", "13 15:00"},
	} {
		s.write(t, nodeSample("a", s.Options.Clock(), resources(1, 4*gib, 2*gib)))
		q := s.wantQuota(t, "a", step.state, step.reason)
		next := q.GetNextChange().AsTime()
		if next.Format("02 15:04") != step.next || q.GetProtection().GetGracePeriod().AsDuration() != 10*time.Minute {
			t.Fatalf("want a change at %s, and the plan's grace period, in %v", step.next, q)
		}
		// Running pods keep their amount until the end.
		if step.state != "CLOSED" && q.GetAmount().GetCpuCores() <= 0 {
			t.Errorf("%s with the amount %v", step.state, q.GetAmount())
		}
		s.advance(next.Sub(s.Options.Clock()) - time.Second)
		s.wantQuota(t, "a", step.state, step.reason)
		s.advance(time.Second)
	}
}

func TestOverlappingPlans(t *testing.T) {
	s := start(t)
	s.write(t, dailyPeak("a", 3, 0)...)
	s.putPlan(t, "all", "max: {cpu: 25%}, gracePeriod: 1m")
	s.putPlan(t, "closed", `max: {cpu: "0"}, slots: [{days: [Sun], start: "00:00", end: "24:00"}]`)
	s.putPlan(t, "db", `max: {cpu: "6"}, risk: {cpu: 0.1%}, watermarks: {cpu: {target: 50, throttle: 60}}, pageCacheReserve: 8Gi, ioLimit: {bytesPerSecond: 1Mi}`)
	q := s.wantQuota(t, "a", "OPEN", "the share plans all, db are open")
	idle, p := q.GetIdleCapacity(), q.GetProtection()
	for what, pair := range map[string][2]float64{
		"CPU":          {q.GetAmount().GetCpuCores(), 4},
		"CPU terms":    {q.GetAmount().GetCpuCores() + q.GetOverPlans().GetCpuCores(), idle.GetIdle().GetCpuCores()},
		"memory":       {q.GetAmount().GetMemoryBytes(), idle.GetIdle().GetMemoryBytes() - 8*gib},
		"reserve":      {idle.GetReserve().GetCpuCores(), 8},
		"risk":         {idle.GetEvidence()[0].GetRisk(), 0.001},
		"throttle":     {p.GetCpu().GetThrottle(), 0.6},
		"eviction":     {p.GetCpu().GetEviction(), 0.9},
		"I/O":          {p.GetIoBytesPerSecond(), 1 << 20},
		"grace period": {p.GetGracePeriod().AsDuration().Seconds(), 60},
	} {
		if math.Abs(pair[0]-pair[1]) > 1e-9 {
			t.Errorf("%s: got %v, want %v", what, pair[0], pair[1])
		}
	}
	s.putPlan(t, "closed", `blackouts: [{start: 2026-03-11}], slots: [{days: [Sun], start: "00:00", end: "24:00"}]`)
	s.wantQuota(t, "a", "CLOSED", "the share plan closed has a blackout")
	s.putPlan(t, "closed", `blackouts: [{start: 2026-03-11}], enabled: false`)
	s.wantQuota(t, "a", "OPEN", "all, db")
}

// An absent amount stops new batch pods. Zero, or a closed quota, would also evict those that run.
func TestUnknownOrStaleDataGivesNoAmount(t *testing.T) {
	s := start(t)
	s.write(t, append(dailyPeak("a", 1, 0), nodeSample("unmeasured", now, nil))...)
	s.putPlan(t, "p", `max: {cpu: "2"}`)
	wantNone := func(node, state, reason string) {
		t.Helper()
		if a := s.wantQuota(t, node, state, reason).GetAmount(); a != nil && (a.CpuCores != nil || a.MemoryBytes != nil) {
			t.Errorf("node %s lends %v", node, a)
		}
	}
	wantNone("unmeasured", "OPEN", "no recent samples")
	wantNone("unheard-of", "OPEN", "no recent samples")
	if q := s.wantQuota(t, "a", "OPEN", "p is open"); q.GetAmount().GetCpuCores() != 2 {
		t.Errorf("with fresh samples: %v", q)
	}
	s.advance(s.Options.StaleAfter + 10*time.Minute)
	wantNone("a", "OPEN", "no recent samples")
	s.putPlan(t, "p", "nodeSelector: {matchLabels: {pool: web}}")
	wantNone("unheard-of", "CLOSING", "does not know its labels")
}

func TestQuotaFailsWhilePlansAreUnreadable(t *testing.T) {
	for code, cause := range map[int]string{http.StatusNotFound: "install the chart", http.StatusForbidden: "RBAC does not allow"} {
		cluster := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }))
		t.Cleanup(cluster.Close)
		kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
		must(0, os.WriteFile(kubeconfig, fmt.Appendf(nil,
			"{clusters: [{name: c, cluster: {server: %q}}], contexts: [{name: c, context: {cluster: c}}], current-context: c}", cluster.URL), 0o600))(t)
		s := start(t, func(o *server.Options) { o.Plans, o.Kubeconfig, o.PollInterval = server.PlansKubernetes, kubeconfig, 0 })
		quota := func() error {
			return errorOf(s.lending().GetQuota(t.Context(), &headroomv1.GetQuotaRequest{Node: "a"}))
		}

		wantStatus(t, quota(), codes.FailedPrecondition, "the share plans cannot be read")
		s.await(t, "/readyz", "[+] forecasts ok")
		if ready, body := s.await(t, "/readyz", cause); ready != http.StatusOK {
			t.Errorf("it would be sent no samples: %s", body)
		}
		wantStatus(t, quota(), codes.FailedPrecondition, cause)
		wantStatus(t, errorOf(s.plans().ListPlans(t.Context(), &headroomv1.ListPlansRequest{})), codes.FailedPrecondition, cause)
		if _, body := s.get(t, "/metrics"); strings.Contains(body, "headroom_share_plans") {
			t.Error("plans that cannot be read are counted")
		}
	}
}
