package server_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
	"headroom.dev/headroom/server"
	"headroom.dev/headroom/server/servertest"
)

func offer(node string, ago time.Duration, cpu, gibs float64) *headroomv1.Decision {
	d := decision(node, ago, headroomv1.DecisionKind_DECISION_KIND_OFFER, "", "none")
	d.Pods, d.Offer = nil, &headroomv1.Offer{Published: resources(cpu, gibs*gib, 0)}
	return d
}

// every gives a sample for each step from one time ago until another, which is left out.
func every(step, from, until time.Duration, sample func(at time.Time) *headroomv1.Sample) (all []*headroomv1.Sample) {
	for ago := from; ago > until; ago -= step {
		all = append(all, sample(now.Add(-ago)))
	}
	return all
}

func poolNode(name, pool string) func(time.Time) *headroomv1.Sample {
	return func(at time.Time) *headroomv1.Sample {
		s := nodeSample(name, at, resources(6, 16*gib, 0))
		s.Labels = map[string]string{"karpenter.sh/nodepool": pool}
		return s
	}
}

func batchPod(node, namespace string, cpu, gibs float64) func(time.Time) *headroomv1.Sample {
	return func(at time.Time) *headroomv1.Sample {
		s := podSample(node, "job", at, resources(cpu, gibs*gib, 0))
		s.Namespace, s.Batch = namespace, true
		return s
	}
}

// lend has "a" offer 4 cores from 22:00 yesterday and 2 from 06:00, and "b" offer 8 from midnight until it vanishes at 03:00.
func (s *service) lend(t *testing.T) {
	t.Helper()
	const step = 5 * time.Minute
	s.write(t, every(step, 20*time.Hour, 0, poolNode("a", "general"))...)
	s.write(t, every(step, 20*time.Hour, 9*time.Hour, poolNode("b", "=cmd()"))...)
	s.write(t, every(step, 13*time.Hour, 10*time.Hour, batchPod("a", "research", 3, 2))...)
	s.write(t, every(step, 12*time.Hour, 11*time.Hour, batchPod("b", "research", 1, 1))...)
	s.write(t, every(step, 2*time.Hour, time.Hour, batchPod("a", "@media", 2, 4))...)
	if err := s.record(t, offer("a", 14*time.Hour, 4, 8), offer("a", 6*time.Hour, 2, 8), offer("b", 12*time.Hour, 8, 1)); err != nil {
		t.Fatal(err)
	}
}

func (s *service) savings(t *testing.T, by ...string) (text string) {
	t.Helper()
	resp := must(headroomv1.NewSavingsServiceClient(s.Conn).GetSavings(t.Context(), &headroomv1.GetSavingsRequest{FirstDay: "2026-03-01", By: by}))(t)
	lent := slices.DeleteFunc(resp.GetRows(), func(r *headroomv1.SavingsRow) bool { return r.GetOfferedCoreHours()+r.GetUsedCoreHours() == 0 })
	for _, r := range append(lent, resp.GetTotal()) {
		text += fmt.Sprintf("%s%s%s %.4g/%.4g %.4g/%.4g; ", r.GetDay(), r.GetGroup(), r.GetNamespace(),
			r.GetUsedCoreHours(), r.GetOfferedCoreHours(), r.GetUsedGibHours(), r.GetOfferedGibHours())
	}
	return text
}

const savingsByDay = "2026-03-10 3/8 2/16; 2026-03-11 9/60 9/99;  12/68 11/115; "

func TestSavingsAddUpAndCountNothingTwice(t *testing.T) {
	s := start(t)
	for range 2 {
		s.lend(t)
		for by, want := range map[string]string{
			"day":       savingsByDay,
			"group":     "=cmd() 1/24 1/3; general 11/44 10/112;  12/68 11/115; ",
			"namespace": " 0/68 0/115; @media 2/0 4/0; research 10/0 7/0;  12/68 11/115; ",
		} {
			if got := s.savings(t, by); got != want {
				t.Errorf("by %s:\n got %s\nwant %s", by, got, want)
			}
		}
	}
}

func TestAShortJobCountsForTheTimeThatItRan(t *testing.T) {
	s := start(t)
	s.write(t, every(15*time.Second, time.Hour, 0, poolNode("a", "general"))...)
	s.write(t, every(15*time.Second, 29*time.Minute, 28*time.Minute, batchPod("a", "research", 6, 0))...)
	// That is a minute of 6 cores.
	wantText(t, s.savings(t), "2026-03-11 0.1/0 ")
}

func TestATinyJobIsNotRoundedAway(t *testing.T) {
	s := start(t)
	s.write(t, every(15*time.Second, time.Hour, 0, poolNode("a", "general"))...)
	s.write(t, batchPod("a", "research", 0.006, 1.0/1024)(now.Add(-time.Minute)))
	wantText(t, s.savings(t), "2026-03-11 2.5e-05/0 4.069e-06/0; ")
}

func TestUnequalPodsOfAJobCountEachForWhatItUsed(t *testing.T) {
	s := start(t)
	s.write(t, every(15*time.Second, 4*time.Hour, 0, poolNode("a", "general"))...)
	s.write(t, every(15*time.Second, 3*time.Hour, time.Hour, batchPod("a", "research", 4, 0))...)
	s.write(t, every(15*time.Second, 3*time.Hour, 2*time.Hour, batchPod("a", "media", 1, 0))...)
	for ago := 3 * time.Hour; ago > time.Hour; ago -= 5 * time.Minute {
		short := every(15*time.Second, ago, ago-time.Minute, batchPod("a", "research", 0.5, 0))
		for _, sample := range short {
			sample.Pod = fmt.Sprint("short-", ago)
		}
		s.write(t, short...)
	}
	// Two hours of 4 cores, and 24 minutes of half a core.
	wantText(t, s.savings(t, "namespace"), "media 1/0 0/0; research 8.2/0 0/0;")
}

func TestSavingsOutliveTheSamples(t *testing.T) {
	s := start(t)
	s.lend(t)
	s.advance(100 * day)
	servertest.Eventually(t, "the nodes to expire", func() bool {
		return must(s.ListNodes(t.Context(), &headroomv1.ListNodesRequest{}))(t).GetTotalSize() == 0
	})
	if got := s.savings(t); got != savingsByDay {
		t.Errorf("got %s", got)
	}
	// Some of that day's samples come again, to a server that now keeps more.
	s = s.restart(t, func(o *server.Options) { o.RollupRetention = 200 * day })
	if s.write(t, poolNode("a", "general")(now)).GetStored() == 0 {
		t.Fatal("the old sample was refused")
	}
	if got := s.savings(t); got != savingsByDay {
		t.Errorf("after an import: got %s", got)
	}
}

func TestSavingsAsAFile(t *testing.T) {
	s := start(t, func(o *server.Options) {
		o.Prices.Prices, o.Prices.Currency = map[string]float64{"cpu": 0.5, "memory": 0.25}, "+EUR"
	})
	s.lend(t)
	resp, err := http.DefaultClient.Do(s.request(t, http.MethodGet, "/v1/savings.csv?by=group,namespace", nil))
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	wantText(t, resp.Header.Get("Content-Type"), "text/csv")
	_, body := s.get(t, "/v1/savings.csv?by=group&by=namespace&firstDay=2026-03-11")
	wantText(t, body, "day,group,namespace,offered_core_hours,", "\n,'=cmd(),,24.0000,3.0000,", "\n,general,'@media,0.0000,0.0000,2.0000,4.0000,2.0000,'+EUR,")
	if strings.Count(body, "\n") != 6 {
		t.Errorf("want a header and 5 rows:\n%s", body)
	}
	_, body = s.get(t, "/metrics")
	wantText(t, body, `headroom_batch_used_hours{resource="cpu",unit="core"} 1`, `headroom_offered_hours{resource="memory",unit="gibibyte"} 11`,
		`headroom_savings_cost{currency="+EUR",term="actual"} 7`, `headroom_savings_node_hours{term="actual"} 31`, `headroom_batch_earned{currency="+EUR"} 8.7`)
	for want, req := range map[string]*headroomv1.GetSavingsRequest{
		"such as 2026-03-01": {FirstDay: "March"}, "must not be after": {FirstDay: "2027-01-01"}, `not by "node"`: {By: []string{"node"}},
	} {
		wantStatus(t, errorOf(headroomv1.NewSavingsServiceClient(s.Conn).GetSavings(t.Context(), req)), codes.InvalidArgument, want)
	}
}

func TestALateOfferCorrectsAPastDayWhichKeepsItsGroups(t *testing.T) {
	s := start(t)
	s.lend(t)
	s.advance(day)
	s.savings(t)
	s.write(t, poolNode("a", "renamed")(now.Add(day)))
	if err := s.record(t, offer("a", 13*time.Hour, 0, 0)); err != nil {
		t.Fatal(err)
	}
	wantText(t, s.savings(t, "day", "group"), "2026-03-10general 3/4 2/8; ", "2026-03-11general 8/12 8/48; ")
}

func TestAnAdminSetsTheBaselineToDaysThatHaveEndedAndHaveHistory(t *testing.T) {
	s := start(t)
	s.write(t, dailyPeak("a", 3, 0)...)
	savings := headroomv1.NewSavingsServiceClient(s.Conn)
	set := func(first, last string) error {
		return errorOf(savings.SetBaseline(t.Context(), &headroomv1.SetBaselineRequest{FirstDay: first, LastDay: last}))
	}
	for want, days := range map[string][2]string{
		"needs a first_day": {"", "2026-03-10"}, "must have ended": {"2026-03-10", "2026-03-11"}, "must not be after": {"2026-03-10", "2026-03-09"},
		"may have 31 days": {"2026-02-07", "2026-03-10"}, "2026-03-01: the server has no history": {"2026-03-01", "2026-03-10"},
	} {
		wantStatus(t, set(days[0], days[1]), codes.InvalidArgument, want)
	}
	wantStatus(t, set("2026-03-09", "2026-03-10"), codes.OK, "")

	peer := start(t, func(o *server.Options) { o.Peers = []string{s.Options.GRPCListen} })
	_, body := peer.await(t, "/v1/savings?by=month", "baseline")
	wantText(t, strings.ReplaceAll(body, " ", ""), `"firstDay":"2025-04-01"`, `"month":"2026-03"`, `"firstDay":"2026-03-09","lastDay":"2026-03-10","chosen":true,"nodes":1`)
}
