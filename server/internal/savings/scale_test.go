package savings

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"testing"
	"time"

	"pgregory.net/rapid"

	"headroom.dev/headroom/predictor/price"
	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
)

// largestCensus counts a day of 5,000 nodes of 50 kinds, and 100,000 workloads in 1,000 namespaces.
func largestCensus(pods [][]series.Placement) *census {
	var h series.NodeHistory
	h.Protected[units.CPU].Start = series.BucketOf(opening)
	for range day / series.BucketLength {
		h.Protected[units.CPU].Cells = append(h.Protected[units.CPU].Cells, series.Cell{Mean: 1, Max: 1, Count: 1})
	}
	c := newCensus()
	for i := range pods {
		h.Pods = pods[i]
		c.addNode(machine{Type: fmt.Sprint("type-", i%50), Cores: 32, GiB: 128}, h, span{opening, opening.Add(day)})
	}
	return c
}

func largestPods() [][]series.Placement {
	pods := make([][]series.Placement, 5000)
	for i := range 150_000 {
		w := series.Workload{Namespace: fmt.Sprint("namespace-", i%1000), Name: fmt.Sprint("deployment/service-", i%100_000)}
		pods[i%len(pods)] = append(pods[i%len(pods)], series.Placement{
			Workload: w, First: opening, Until: opening.Add(day), Containers: []series.Container{{Requests: size(0.35)}},
		})
	}
	return pods
}

func TestTheLargestClusterHasSmallPagesAndABaselineThatABackupHolds(t *testing.T) {
	c := largestCensus(largestPods())
	b := c.baseline(opening, opening, "")
	s := newScenario(t, price.List{})
	data, err := json.Marshal(page{footprint: c.footprint(b, "")})
	s.must(err)
	if len(data) > 100<<10 {
		t.Errorf("a page has %d bytes", len(data))
	}
	s.must(s.saveTerm(b.name(), b))
	var backup bytes.Buffer
	s.must(s.store.Backup(&backup, time.Time{}, s.now))
	other := newScenario(t, price.List{})
	_, err = other.store.Restore(&backup, s.now)
	s.must(err)
	s.must(other.Restored(nil))
	if got := other.terms.Load().automatic.requestsOf(series.Workload{Namespace: "namespace-999", Name: "deployment/service-99999"}); got[0] != 0.35 {
		t.Errorf("a replica requests %v", got)
	}
	t.Logf("a page has %d bytes, and the baseline's backup %d", len(data), backup.Cap())
}

func BenchmarkCensusOfTheLargestCluster(b *testing.B) {
	pods := largestPods()
	base := largestCensus(pods).baseline(opening, opening, "")
	for b.Loop() {
		largestCensus(pods).footprint(base, "")
	}
}

func TestTermsAreNeverNegativeAndTeamsNeverExceedTheWhole(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		amount := func() float64 { return float64(rapid.IntRange(0, 500).Draw(t, "amount")) }
		draw := func(freed float64) footprint {
			return footprint{Hours: 24, Machines: []machineHours{{machine{Cores: amount()}, 1 + amount()}}, Teams: []demand{
				{shared, hours{amount(), amount()}, hours{}}, {"shop", hours{amount(), amount()}, hours{amount(), amount()}.times(freed)},
			}}
		}
		c, packing := newComparison(&baseline{footprint: draw(0)}, draw(1)), 1.0
		v := c.in(inNodes, &packing)
		rest := v.whole
		for i := range c.day.Teams {
			rest = rest.minus(v.ofDemand(c.day.Teams[i])).minus(v.ofBaseline(c.base.Teams[i]))
		}
		for _, term := range []float64{v.whole.fit, v.whole.repack, rest.baseline, rest.without - rest.saved(), -math.Abs(rest.fit)} {
			if !(term > -1e-6) {
				t.Fatalf("the whole is %+v, and the idle rest %+v", v.whole, rest)
			}
		}
		if actual := v.whole.without - v.whole.saved(); math.Abs(actual-c.day.cost(inNodes)) > 1e-6 {
			t.Fatalf("the terms add up to %g", actual)
		}
	})
}
