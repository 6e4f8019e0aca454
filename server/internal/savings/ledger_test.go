package savings

import (
	"math"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
	"headroom.dev/headroom/storage"
)

func TestAnOfferCountsUntilTheNextAndOnlyWhileTheNodeHasSamples(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	start := time.Date(2026, 3, 18, 0, 0, 0, 0, time.UTC)
	now := start.Add(2 * day)
	store, err := storage.Open(t.TempDir(), storage.Options{})
	must(err)
	t.Cleanup(func() { _ = store.Close() })
	var samples []series.Sample
	for at := start; at.Before(start.Add(4 * time.Hour)); at = at.Add(time.Minute) {
		samples = append(samples, series.Sample{Time: at, Node: "a", Usage: units.Amounts{}.With(units.CPU, units.Core)})
	}
	_, err = store.Append(samples, start.Add(4*time.Hour))
	must(err)
	clock := func() time.Time { return now }
	ledger, err := Open(Options{Store: store, Records: store.Records(), Clock: clock, Stopwatch: clock})
	must(err)

	for _, c := range []struct {
		hour        time.Duration
		cores, want float64
	}{
		{hour: 1, cores: 2, want: 6},
		// This one comes after the day was tallied.
		{hour: 3, cores: 5, want: 9},
		{hour: 3, cores: 5, want: 9},
		{hour: 10, cores: 100, want: 9},
	} {
		at := start.Add(c.hour * time.Hour)
		data, err := proto.Marshal(&headroomv1.Decision{
			Kind: headroomv1.DecisionKind_DECISION_KIND_OFFER, Offer: &headroomv1.Offer{Published: &headroomv1.Resources{CpuCores: &c.cores}},
		})
		must(err)
		must(store.AddDecisions([]storage.Decision{{Time: at, Node: "a", Data: data}}, now))
		ledger.Offered(at)
		must(ledger.Update(t.Context()))
		got := ledger.Report(t.Context(), Query{First: start, Last: start}).GetTotal().GetOfferedCoreHours()
		if math.Abs(got-c.want) > 1e-6 {
			t.Errorf("after %g cores from hour %d, %g core-hours were offered, want %g", c.cores, c.hour, got, c.want)
		}
	}
}
