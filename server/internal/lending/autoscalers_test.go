package lending

import (
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"headroom.dev/headroom/deploy/api/v1alpha1"
	"headroom.dev/headroom/predictor/forecast"
	"headroom.dev/headroom/predictor/idle"
	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/share"
	"headroom.dev/headroom/predictor/units"
	"headroom.dev/headroom/server/internal/autoscalers"
	"headroom.dev/headroom/server/internal/live"
	"headroom.dev/headroom/server/internal/plans"
)

// karpenterCluster has a node in each situation, and a plan of each spec.
func karpenterCluster(t *testing.T, specs ...v1alpha1.SharePlanSpec) (*Lender, *plans.Set, *live.Snapshot) {
	t.Helper()
	var policy live.Policy
	for _, r := range units.Resources() {
		policy.Risk[r] = forecast.DefaultRisk(r)
		policy.Target[r] = idle.DefaultTarget(r)
	}
	free := units.Amounts{}.With(units.CPU, 4*units.Core).With(units.Memory, 8*units.GiB)
	node := func(name string, occupancy share.Occupancy) *live.Node {
		return &live.Node{
			Node: series.Node{Name: name, Labels: map[string]string{"karpenter.sh/nodepool": "general"}}, Stale: name == "silent",
			Summary: func() *live.Summary {
				return &live.Summary{NextHour: &live.IdleCapacity{Idle: free, Capacity: free.Add(free)}, Occupancy: occupancy}
			},
		}
	}
	snapshot := &live.Snapshot{Nodes: []*live.Node{
		node("busy", share.Occupied), node("drifted", share.Occupied), node("empty", share.Empty),
		node("podless", share.NoPodsKnown), node("silent", share.Empty),
	}}
	snapshot.Policy = policy
	set := &plans.Set{}
	for _, spec := range specs {
		plan, err := plans.NewService(nil, Defaults(policy.Risk, policy.Target)).Draft(spec)
		if err != nil {
			t.Fatal(err)
		}
		set.Plans = append(set.Plans, plan)
	}
	return &Lender{
		Clock:       func() time.Time { return time.Date(2026, 3, 18, 12, 0, 0, 0, time.UTC) },
		Autoscalers: func() autoscalers.Facts { return autoscalers.Facts{Drifted: sets.New("drifted")} },
	}, set, snapshot
}

func TestAQuotaYieldsToAnAutoscaler(t *testing.T) {
	type specs = []v1alpha1.SharePlanSpec
	patient := v1alpha1.SharePlanSpec{GracePeriod: "2h"}
	paid := v1alpha1.SharePlanSpec{GracePeriod: "2h", PaidFor: true}
	disabled := v1alpha1.SharePlanSpec{GracePeriod: "2h", Enabled: new(false)}
	elsewhere := v1alpha1.SharePlanSpec{NodeSelector: metav1.LabelSelector{MatchLabels: map[string]string{"pool": "db"}}}
	for name, tc := range map[string]struct {
		specs  specs
		node   string
		state  share.State
		cpu    units.Amount
		grace  time.Duration
		reason string
	}{
		"in use":               {specs{patient}, "busy", share.Open, 4 * units.Core, 2 * time.Hour, "is open"},
		"empty":                {specs{patient}, "empty", share.Closed, 0, time.Minute, "is open, but Karpenter manages the node"},
		"a shorter grace":      {specs{{GracePeriod: "5s"}}, "empty", share.Closed, 0, 5 * time.Second, "only DaemonSets"},
		"paid for":             {specs{paid}, "empty", share.Open, 4 * units.Core, 2 * time.Hour, "is open"},
		"paid for by one plan": {specs{paid, patient}, "empty", share.Closed, 0, time.Minute, "only DaemonSets"},
		"drifted":              {specs{paid}, "drifted", share.Closed, 0, 0, "drifted"},
		"drifted and closed":   {specs{disabled}, "drifted", share.Closed, 0, 0, "drifted"},
		"drifted, no plan":     {specs{elsewhere}, "drifted", share.Closed, 0, 5 * time.Minute, "no share plan selects"},
		"no pods known":        {specs{patient}, "podless", share.Closing, 4 * units.Core, 2 * time.Hour, "knows of no pod"},
		"closed stays closed":  {specs{disabled}, "podless", share.Closed, 0, 2 * time.Hour, "disabled"},
		"stale":                {specs{patient}, "silent", share.Open, units.Unknown, 2 * time.Hour, "no recent samples"},
	} {
		lender, set, snapshot := karpenterCluster(t, tc.specs...)
		q := lender.QuotaBy(set, snapshot, tc.node)
		q.idle = nil // The test's idle capacity lacks the terms of a message.
		grace := q.message(time.Minute).GetProtection().GetGracePeriod().AsDuration()
		if q.State != tc.state || q.Amount.Get(units.CPU) != tc.cpu || grace != tc.grace || !strings.Contains(q.Reason, tc.reason) {
			t.Errorf("%s: got %v with %d millicores and a grace of %v, as %s", name, q.State, q.Amount.Get(units.CPU), grace, q.Reason)
		}
	}
}

func TestAPlansStatusTellsOfNodesThatAreLeftToAnAutoscaler(t *testing.T) {
	for want, spec := range map[string]v1alpha1.SharePlanSpec{
		"is open, but 3 nodes do not lend so that they can be removed, such as drifted: ": {},
		"is open, but the node drifted does not lend: ":                                   {PaidFor: true},
	} {
		lender, set, snapshot := karpenterCluster(t, spec)
		if got := lender.Statuses(set, snapshot)[set.Plans[0]].Reason; !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
