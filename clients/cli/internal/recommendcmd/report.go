package recommendcmd

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"headroom.dev/headroom/clients/cli/internal/display"
	"headroom.dev/headroom/clients/cli/internal/fitplan"
	"headroom.dev/headroom/internal/wire"
	"headroom.dev/headroom/predictor/fit"
	"headroom.dev/headroom/predictor/price"
	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
	headroomv1 "headroom.dev/headroom/proto/headroom/v1"
)

// A report is the answer in all its formats.
type report struct {
	// shown has the largest saving first. The totals count all workloads.
	shown      []entry
	namespaces []*subtotal
	total      subtotal
}

type entry struct {
	*headroomv1.Recommendation
	rows []row
}

// A row is one resource of one container. Amounts are in cores or bytes.
type row struct {
	Namespace string `json:"namespace"`
	Workload  string `json:"workload"`
	Container string `json:"container"`
	Resource  string `json:"resource"`
	// Fitted is the request that fitting gives, and Frees what that frees over all replicas. Reason says why it is not the recommended one.
	Fitted *float64 `json:"fitted,omitempty"`
	Frees  float64  `json:"frees"`
	Reason string   `json:"reason,omitempty"`

	resource units.Resource
	fitted   units.Amount
	advice   *headroomv1.ContainerRecommendation
}

// A subtotal is in cores and bytes. Each map is by resource.
type subtotal struct {
	Namespace string `json:"namespace,omitempty"`
	Workloads int    `json:"workloads"`
	// Lowered and Raised are by the advice, and Fitted is what fitting frees on balance.
	Lowered map[string]float64 `json:"lowered"`
	Raised  map[string]float64 `json:"raised"`
	Fitted  map[string]float64 `json:"freedByFitting"`
}

func newSubtotal(namespace string) *subtotal {
	return &subtotal{Namespace: namespace, Lowered: map[string]float64{}, Raised: map[string]float64{}, Fitted: map[string]float64{}}
}

func (s *subtotal) add(e entry) {
	s.Workloads++
	for _, row := range e.rows {
		freed := valueOf(row.advice.GetFreed(), row.resource)
		s.Lowered[row.Resource] += max(freed, 0)
		s.Raised[row.Resource] += max(-freed, 0)
		s.Fitted[row.Resource] += row.Frees
	}
}

func (s *subtotal) net(r units.Resource) float64 { return s.Lowered[r.String()] - s.Raised[r.String()] }

func valueOf(m *headroomv1.Resources, r units.Resource) float64 {
	if v := wire.Value(m, r); v != nil {
		return *v
	}
	return 0
}

func worth(cores, bytes float64) float64 {
	return price.Worth(price.Size{Cores: cores, GiB: bytes / float64(units.GiB)})
}

func (e entry) saving() float64 {
	return worth(e.GetFreed().GetCpuCores(), e.GetFreed().GetMemoryBytes())
}

// newReport takes recommendations in the order of their names, which equal savings keep.
func newReport(all []*headroomv1.Recommendation, cluster *fitplan.Cluster, maxRatio [3]float64, top int, now time.Time) *report {
	r := &report{total: *newSubtotal("")}
	namespaces := map[string]*subtotal{}
	for _, m := range all {
		e := entry{m, rowsOf(m, cluster.Fit(workloadOf(m), wire.Advice(m), maxRatio, now).Result)}
		r.shown = append(r.shown, e)
		if namespaces[m.GetNamespace()] == nil {
			namespaces[m.GetNamespace()] = newSubtotal(m.GetNamespace())
		}
		namespaces[m.GetNamespace()].add(e)
		r.total.add(e)
	}
	slices.SortStableFunc(r.shown, func(a, b entry) int { return cmp.Compare(b.saving(), a.saving()) })
	if top > 0 {
		r.shown = r.shown[:min(top, len(r.shown))]
	}
	r.namespaces = slices.SortedFunc(maps.Values(namespaces), func(a, b *subtotal) int {
		bySaving := cmp.Compare(worth(b.net(units.CPU), b.net(units.Memory)), worth(a.net(units.CPU), a.net(units.Memory)))
		return cmp.Or(bySaving, cmp.Compare(a.Namespace, b.Namespace))
	})
	return r
}

func rowsOf(m *headroomv1.Recommendation, result fit.Result) (rows []row) {
	for _, c := range m.GetContainers() {
		for _, r := range display.ResourcesIn(c.GetRequests(), c.GetRecommended()) {
			row := row{Namespace: m.GetNamespace(), Workload: m.GetWorkload(), Container: c.GetName(), Resource: r.String(), resource: r, advice: c}
			row.fitted, row.Reason = fittedOf(result, c.GetName(), r)
			if request := wire.Amounts(c.GetRequests()).Get(r); row.fitted.Known() {
				row.Fitted = new(r.ToBase(row.fitted))
				row.Frees = r.ToBase((max(request, 0) - row.fitted) * units.Amount(m.GetReplicas()))
			}
			rows = append(rows, row)
		}
	}
	return rows
}

func fittedOf(result fit.Result, container string, r units.Resource) (request units.Amount, reason string) {
	i := slices.IndexFunc(result, func(c fit.Fitted) bool { return c.Name == container })
	switch {
	case r == units.Disk:
		return units.Unknown, "disk is never fitted"
	case i < 0 && container == series.WholePod:
		return units.Unknown, "its containers are not measured apart"
	case i < 0:
		return units.Unknown, "its pods no longer have this container"
	}
	return result[i].After.Requests.Get(r), strings.Join(result[i].Reasons[r], "; ")
}
