package savings

import (
	"bytes"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"headroom.dev/headroom/predictor/price"
	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
	"headroom.dev/headroom/storage"
)

// opening is the first day of every scenario, a week before the end of a month.
var opening = time.Date(2026, 2, 22, 0, 0, 0, 0, time.UTC)

// A scenario is a ledger on a real store, whose cluster lives day by day.
type scenario struct {
	*testing.T
	*Ledger
	store *storage.Store
	now   time.Time
}

// perNode prices the scenarios' nodes by their instance type.
func perNode(hourly float64) price.List {
	return price.List{Currency: "USD", Prices: map[string]float64{"large": hourly}}
}

func newScenario(t *testing.T, prices price.List) *scenario {
	s := &scenario{T: t, now: opening}
	var err error
	s.store, err = storage.Open(t.TempDir(), storage.Options{RawRetention: day, RollupRetention: 30 * day})
	s.must(err)
	t.Cleanup(func() { _ = s.store.Close() })
	s.restart(prices)
	return s
}

func (s *scenario) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *scenario) restart(prices price.List) {
	var err error
	s.Ledger, err = Open(Options{
		Store: s.store, Records: s.store.Records(), Prices: prices, Clock: func() time.Time { return s.now }, Stopwatch: func() time.Time { return opening },
	})
	s.must(err)
	s.must(s.Update(s.Context()))
}

// A cluster has nodes of 8 cores, each with a pod of a DaemonSet. All has 8 GiB for each core.
// shop and wiki are the replicas of those teams. wiki's request 2 cores each, and shop's what the cluster says.
type cluster struct {
	nodes, shop, wiki int
	shopCores         float64
	batchCores        float64
}

// original has 80 cores, of which the teams request 40 and 10.
var original = cluster{nodes: 10, shop: 10, shopCores: 4, wiki: 5}

func size(cores float64) units.Amounts {
	return units.Amounts{}.With(units.CPU, units.Amount(cores*float64(units.Core))).With(units.Memory, units.Amount(8*cores*float64(units.GiB)))
}

func (c cluster) samples(at time.Time) (all []series.Sample) {
	pod := func(namespace, workload string, i int, cores float64) {
		all = append(all, series.Sample{
			Time: at, Node: fmt.Sprint("node-", i%c.nodes), Usage: size(0.1), Requests: size(cores),
			Identity: series.Identity{Namespace: namespace, Workload: workload, Pod: fmt.Sprint(workload[:3], c.nodes, cores, "-", i), Container: "main"},
		})
	}
	for i := range c.nodes {
		all = append(all, series.Sample{
			Time: at, Node: fmt.Sprint("node-", i), Usage: size(4), Capacity: size(8), Labels: map[string]string{"node.kubernetes.io/instance-type": "large"},
		})
		pod("logs", "daemonset/shipper", i, 0.5)
	}
	for i := range c.shop {
		pod("shop", "deployment/web", i, c.shopCores)
	}
	for i := range c.wiki {
		pod("wiki", "deployment/wiki", i, 2)
	}
	if c.batchCores > 0 {
		pod("research", "job/train", 0, c.batchCores)
		all[len(all)-1].Batch = true
		all[len(all)-1].Usage = size(c.batchCores)
	}
	return all
}

// write stores one day of a cluster.
func (s *scenario) write(start time.Time, c cluster) {
	var samples []series.Sample
	for at := start; at.Before(start.Add(day)); at = at.Add(series.BucketLength) {
		samples = append(samples, c.samples(at)...)
	}
	_, err := s.store.Append(samples, s.now)
	s.must(err)
}

// live passes whole days, and gives the total of the last.
func (s *scenario) live(days int, c cluster) *headroomv1.SavingsRow {
	for range days {
		s.now = s.now.Add(day)
		s.write(s.now.Add(-day), c)
		s.must(s.Update(s.Context()))
	}
	return s.lastDay(Query{}).GetTotal()
}

func (s *scenario) lastDay(q Query) *headroomv1.GetSavingsResponse {
	q.First, q.Last = s.now.Add(-day), s.now.Add(-day)
	return s.Report(s.Context(), q)
}

func (s *scenario) byMonth() *headroomv1.GetSavingsResponse {
	return s.Report(s.Context(), Query{Last: opening.AddDate(0, 1, 0), ByMonth: true})
}

// expire passes the retention.
func (s *scenario) expire() {
	for range 2 {
		s.now = s.now.Add(40 * day)
		s.must(s.store.Maintain(s.Context(), s.now, 40*day))
	}
	s.must(s.Update(s.Context()))
	if days := s.store.Days(); len(days) > 0 {
		s.Fatalf("%d days have not expired", len(days))
	}
}

// want takes the terms of one hour. A sample holds a little into the next day, so they need not be exact.
func (s *scenario) want(c *headroomv1.Costs, baseline, growth, fit, repack, actual float64) {
	s.Helper()
	got := []float64{c.GetBaseline(), c.GetGrowth(), c.GetFit(), c.GetRepack(), c.GetActual()}
	for i, term := range []float64{baseline, growth, fit, repack, actual} {
		if c == nil || math.Abs(got[i]/24-term) > 0.005*max(baseline, actual) {
			s.Fatalf("got %v, want 24 times %g + %g - %g - %g = %g", c, baseline, growth, fit, repack, actual)
		}
	}
}

func (s *scenario) wantNote(resp *headroomv1.GetSavingsResponse, part string) {
	s.Helper()
	if notes := strings.Join(resp.GetNotes(), "\n"); !strings.Contains(notes, part) {
		s.Errorf("%q is missing from the notes:\n%s", part, notes)
	}
}

func (s *scenario) wantBaseline(first, last string) {
	s.Helper()
	if b := s.byMonth().GetBaseline(); b.GetFirstDay() != first || b.GetLastDay() != last {
		s.Errorf("the baseline is %v, want %s to %s", b, first, last)
	}
}

var (
	fitted   = cluster{nodes: 10, shop: 10, shopCores: 1, wiki: 5}
	repacked = cluster{nodes: 5, shop: 10, shopCores: 1, wiki: 5}
)

// This is the example of docs/reference/savings.md.
func TestFittingSavesOnlyOnceNodesGo(t *testing.T) {
	s := newScenario(t, perNode(1))
	s.want(s.live(8, original).GetMoney(), 10, 0, 0, 0, 10)
	s.wantBaseline("2026-02-22", "2026-02-28")

	total := s.live(2, fitted)
	s.want(total.GetMoney(), 10, 0, 0, 0, 10)
	if freed := total.GetFreedCoreHours(); math.Abs(freed-30*24) > 1 {
		t.Errorf("%g core-hours were freed", freed)
	}
	s.wantNote(s.lastDay(Query{}), "only once nodes go")

	s.want(s.live(2, cluster{nodes: 9, shop: 10, shopCores: 1, wiki: 5}).GetMoney(), 10, 0, 1, 0, 9)
	total = s.live(2, repacked)
	s.want(total.GetMoney(), 10, 0, 3.75, 1.25, 5)
	s.want(total.GetCoreHours(), 80, 0, 30, 10, 40)

	teams := s.lastDay(Query{ByNamespace: true}).GetRows()
	if len(teams) != 4 || teams[0].GetNamespace() != idle || teams[1].GetNamespace() != shared {
		t.Fatalf("the teams are %v", teams)
	}
	s.want(teams[0].GetMoney(), 3.125, 0.3125, 0, 1.25, 2.1875)
	s.want(teams[1].GetMoney(), 0.625, -0.3125, 0, 0, 0.3125)
	s.want(teams[2].GetMoney(), 5, 0, 3.75, 0, 1.25)
	s.want(teams[3].GetMoney(), 1.25, 0, 0, 0, 1.25)

	own := s.lastDay(Query{Namespace: "shop", ByNamespace: true})
	if len(own.GetRows()) != 1 || !proto.Equal(own.GetTotal().GetMoney(), teams[2].GetMoney()) || own.GetBaseline().Nodes != nil {
		t.Errorf("a team's own answer is %v", own)
	}
}

func TestNodesThatComeAndGoByThemselvesSaveNothing(t *testing.T) {
	s := newScenario(t, perNode(1))
	for i := range 14 {
		s.live(1, cluster{nodes: 10 - i%2, shop: 10, shopCores: 4, wiki: 5})
	}
	s.wantBaseline("2026-02-22", "2026-02-28")
	if saved := s.byMonth().GetTotal().GetMoney().GetSaved(); saved > 1 {
		t.Errorf("%g were saved", saved)
	}
	// The baseline has 9 4/7 nodes on average.
	s.want(s.live(2, cluster{nodes: 8, shop: 10, shopCores: 4, wiki: 5}).GetMoney(), 9.571, 0, 0, 1.571, 8)
}

func TestGrowthIsKeptApart(t *testing.T) {
	for name, c := range map[string]struct {
		later               []cluster
		growth, fit, repack float64
	}{
		"with more nodes":       {later: []cluster{{nodes: 14, shop: 15, shopCores: 4, wiki: 5}}, growth: 4},
		"into spare room":       {later: []cluster{{nodes: 10, shop: 15, shopCores: 4, wiki: 5}}},
		"by raised requests":    {later: []cluster{{nodes: 14, shop: 10, shopCores: 6, wiki: 5}}, growth: 4},
		"of nodes alone":        {later: []cluster{{nodes: 12, shop: 10, shopCores: 4, wiki: 5}}, growth: 2},
		"downwards":             {later: []cluster{{nodes: 6, shop: 5, shopCores: 4, wiki: 5}}, growth: -4},
		"together with fitting": {later: []cluster{{nodes: 8, shop: 15, shopCores: 2, wiki: 5}}, growth: 4, fit: 3.75, repack: 2.25},
		"after a repack": {
			later: []cluster{{nodes: 8, shop: 10, shopCores: 4, wiki: 5}, {nodes: 12, shop: 15, shopCores: 4, wiki: 7}}, growth: 4.8, repack: 2.8,
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t, perNode(1))
			s.live(1, original)
			_, err := s.SetBaseline(t.Context(), opening, opening)
			s.must(err)
			var total *headroomv1.SavingsRow
			for _, later := range c.later {
				total = s.live(2, later)
			}
			s.want(total.GetMoney(), 10, c.growth, c.fit, c.repack, 10+c.growth-c.fit-c.repack)
		})
	}
}

func TestTheAutomaticBaselineEndsWhereFittingBeginsAndFollowsAnImport(t *testing.T) {
	s := newScenario(t, price.List{})
	s.now = opening.Add(23 * time.Hour)
	s.write(opening.Add(-2*day), original)
	s.wantBaseline("2026-02-20", "2026-02-20")
	s.now = opening
	s.live(2, original)
	total := s.live(2, repacked)
	s.wantBaseline("2026-02-20", "2026-02-23")
	s.want(total.GetNodeHours(), 10, 0, 3.75, 1.25, 5)
	if total.GetMoney() != nil || total.Earned != nil {
		t.Errorf("there is money without prices: %v", total)
	}
	s.wantNote(s.byMonth(), "no prices")

	s.write(opening.Add(-5*day), original)
	s.wantBaseline("2026-02-17", "2026-02-23")
}

func TestAChosenBaselineHoldsFromItsFirstDay(t *testing.T) {
	s := newScenario(t, perNode(1))
	s.live(2, original)
	s.live(5, repacked)
	before := s.Report(t.Context(), Query{Last: opening.Add(4 * day)}).GetTotal().GetMoney()
	_, err := s.SetBaseline(t.Context(), opening.Add(5*day), opening.Add(5*day))
	s.must(err)
	s.restart(perNode(1))
	s.want(s.lastDay(Query{}).GetTotal().GetMoney(), 5, 0, 0, 0, 5)
	if after := s.Report(t.Context(), Query{Last: opening.Add(4 * day)}).GetTotal().GetMoney(); !proto.Equal(before, after) || after.GetSaved() < 300 {
		t.Errorf("the earlier days went from %v to %v", before, after)
	}
	s.wantNote(s.byMonth(), "before 2026-02-27 are compared with an earlier baseline")

	_, err = s.SetBaseline(t.Context(), opening, opening.Add(day))
	s.must(err)
	s.want(s.lastDay(Query{}).GetTotal().GetMoney(), 10, 0, 3.75, 1.25, 5)
}

func TestANewPriceLeavesPastDaysAlone(t *testing.T) {
	s := newScenario(t, price.List{})
	s.live(2, original)
	// The first list prices the days that had none, but not a mistake that is corrected the same day.
	s.restart(perNode(730))
	s.restart(perNode(1))
	s.want(s.lastDay(Query{}).GetTotal().GetMoney(), 10, 0, 0, 0, 10)

	lending := repacked
	lending.batchCores = 2
	earned := s.live(5, lending).GetEarned()
	february := s.byMonth().GetRows()[0].GetMoney()
	s.restart(perNode(3))
	total := s.live(2, lending)
	s.want(total.GetMoney(), 30, 0, 11.25, 3.75, 15)
	if math.Abs(earned-6) > 0.1 || math.Abs(total.GetEarned()-18) > 0.1 {
		t.Errorf("a quarter of a node earned %g a day, and then %g", earned, total.GetEarned())
	}
	// A late sample has the day tallied again.
	s.write(opening.Add(3*day), lending)
	if months := s.byMonth().GetRows(); len(months) != 2 || months[0].GetMonth() != "2026-02" || !proto.Equal(months[0].GetMoney(), february) {
		t.Errorf("February was %v, and the months are %v", february, months)
	}
}

func TestANodeWithoutAPriceIsNoSaving(t *testing.T) {
	s := newScenario(t, price.List{Prices: map[string]float64{"node-1": 2}})
	s.want(s.live(2, original).GetMoney(), 20, 0, 0, 0, 20)
	s.wantNote(s.byMonth(), "Some nodes have no price")
}

func TestSavingsOutliveTheRetentionARestartAndARestore(t *testing.T) {
	s := newScenario(t, perNode(1))
	s.live(2, original)
	s.restart(perNode(2))
	s.live(7, repacked)
	want := s.byMonth()
	s.expire()
	s.restart(perNode(5))
	if got := s.byMonth(); !proto.Equal(got, want) {
		t.Errorf("after the retention:\n got %v\nwant %v", got, want)
	}

	var backup bytes.Buffer
	s.must(s.store.Backup(&backup, time.Time{}, s.now))
	// The other server has begun a baseline of its own.
	other := newScenario(t, price.List{})
	other.now = s.now
	other.restart(perNode(5))
	other.want(other.live(2, repacked).GetMoney(), 25, 0, 0, 0, 25)
	restored, err := other.store.Restore(&backup, other.now)
	s.must(err)
	s.must(other.Restored(restored.Days))
	if got := other.byMonth(); !proto.Equal(got, want) {
		t.Errorf("after a restore:\n got %v\nwant %v", got, want)
	}
	other.want(other.lastDay(Query{}).GetTotal().GetMoney(), 50, 0, 18.75, 6.25, 25)
}

func TestPagesOfFormat3OpenWhole(t *testing.T) {
	s := newScenario(t, price.List{})
	s.now = opening.Add(day)
	s.write(opening, original)
	s.now = s.now.Add(day / 2)
	const rows = `"rows":[{"group":"a","offered":[8,16]},{"group":"a","namespace":"research","used":[4,2]}]`
	s.must(s.store.Records().SaveSavings(opening.Add(-100*day), []byte(`{"tallied":"2025-11-20T00:00:00Z","final":true,`+rows+`}`)))
	s.must(s.store.Records().SaveSavings(opening, []byte(`{"tallied":"2026-02-23T06:00:00Z","rows":[{"offered":[3,6]}]}`)))
	s.restart(price.List{Prices: map[string]float64{price.Core: 0.5, price.GiB: 0.0625}})
	resp := s.byMonth()
	if old := resp.GetRows()[0]; old.GetOfferedGibHours() != 16 || old.GetUsedCoreHours() != 4 || old.GetEarned() != 2.125 || old.GetMoney() != nil {
		t.Errorf("the expired day is %v", old)
	}
	s.want(resp.GetRows()[1].GetMoney(), 80, 0, 0, 0, 80)
	if offered := resp.GetRows()[1].GetOfferedCoreHours(); offered != 3 {
		t.Errorf("the day that is still kept has offered %g core-hours", offered)
	}
	s.wantNote(resp, "only what was lent")
}
