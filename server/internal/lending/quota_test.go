package lending

import (
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.dev/headroom/deploy/api/v1alpha1"
	"headroom.dev/headroom/predictor/forecast"
	"headroom.dev/headroom/predictor/idle"
	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/share"
	"headroom.dev/headroom/predictor/units"
	"headroom.dev/headroom/server/internal/live"
	"headroom.dev/headroom/server/internal/plans"
)

func TestAQuotaLendsOnlyOnEvidenceAndEvictsOnlyByAPlan(t *testing.T) {
	var policy live.Policy
	for _, r := range units.Resources() {
		policy.Risk[r], policy.Target[r] = forecast.DefaultRisk(r), idle.DefaultTarget(r)
	}
	free := units.Amounts{}.With(units.CPU, 4*units.Core).With(units.Memory, 8*units.GiB)
	node := func(name, pool string, stale bool) *live.Node {
		return &live.Node{
			Node: series.Node{Name: name, Labels: map[string]string{"pool": pool}}, Stale: stale,
			Summary: func() *live.Summary {
				return &live.Summary{NextHour: &live.IdleCapacity{Idle: free, Capacity: free.Add(free)}}
			},
		}
	}
	snapshot := &live.Snapshot{Nodes: []*live.Node{node("chosen", "lends", false), node("other", "db", false), node("silent", "lends", true)}}
	snapshot.Policy = policy
	plan, err := plans.NewService(nil, Defaults(policy.Risk, policy.Target)).Draft(v1alpha1.SharePlanSpec{
		NodeSelector: metav1.LabelSelector{MatchLabels: map[string]string{"pool": "lends"}},
	})
	if err != nil {
		t.Fatal(err)
	}
	lender := &Lender{Clock: func() time.Time { return time.Date(2026, 3, 18, 12, 0, 0, 0, time.UTC) }}
	for name, want := range map[string]struct {
		state share.State
		// An unknown amount takes no new pod and evicts none, and zero evicts.
		cpu    units.Amount
		reason string
	}{
		"chosen":  {share.Open, 4 * units.Core, "is open"},
		"other":   {share.Closed, 0, "no share plan selects"},
		"silent":  {share.Open, units.Unknown, "no recent samples"},
		"unknown": {share.Closing, units.Unknown, "does not know its labels"},
	} {
		q := lender.QuotaBy(&plans.Set{Plans: []*plans.Plan{plan}}, snapshot, name)
		if q.State != want.state || q.Amount.Get(units.CPU) != want.cpu || !strings.Contains(q.Reason, want.reason) || q.Lends() != (want.cpu > 0) {
			t.Errorf("%s: got %v with %d millicores, as %s", name, q.State, q.Amount.Get(units.CPU), q.Reason)
		}
	}
}
