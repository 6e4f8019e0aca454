package metrics

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"headroom.dev/headroom/predictor/advice"
	"headroom.dev/headroom/predictor/price"
	"headroom.dev/headroom/predictor/series"
	"headroom.dev/headroom/predictor/units"
	"headroom.dev/headroom/server/internal/live"
	"headroom.dev/headroom/storage"
)

var (
	requestsDesc    = containerDesc("requests", "What the container requests in its workload's newest pod.")
	recommendedDesc = containerDesc("recommended", "The requests that the container should have for steady running.")
	startupDesc     = containerDesc("startup", "The requests that the container should have for a pod's first minutes.")
	omittedDesc     = prometheus.NewDesc("headroom_advice_omitted_workloads", "Workloads whose advice is left out for --advice-metrics.", nil, nil)
)

func containerDesc(name, help string) *prometheus.Desc {
	labels := []string{"namespace", "workload_type", "workload", "container", "resource", "unit"}
	return prometheus.NewDesc("headroom_container_"+name, help+" Absent if unknown.", labels, nil)
}

// A ProfileReader reads a workload's stored usage.
type ProfileReader interface {
	Profile(w series.Workload, p storage.Period) (series.Profile, error)
}

// Advice collects the advice for at most so many containers, of the workloads that request the most.
func Advice(opts CacheOptions, profiles ProfileReader, maxContainers int) *Cached {
	return newCached(opts, source{
		name:  "advice",
		descs: []*prometheus.Desc{requestsDesc, recommendedDesc, startupDesc, omittedDesc},
		compute: func(ctx context.Context, s *live.Snapshot) (prometheus.CollectorFunc, error) {
			return adviceOf(ctx, s, profiles, maxContainers)
		},
		period: func(t time.Time) int64 { return t.Truncate(time.Hour).Unix() },
		maxAge: 2 * time.Hour,
	})
}

type containerAdvice struct {
	labels                         []string
	requests, recommended, startup units.Amounts
}

func adviceOf(ctx context.Context, s *live.Snapshot, profiles ProfileReader, maxContainers int) (prometheus.CollectorFunc, error) {
	workloads := slices.DeleteFunc(slices.Clone(s.Workloads), func(w *live.Workload) bool { return !s.GetsAdvice(w) })
	slices.SortStableFunc(workloads, func(a, b *live.Workload) int { return cmp.Compare(requested(b), requested(a)) })
	var containers []containerAdvice
	omitted := len(workloads)
	for _, w := range workloads {
		if len(containers)+len(w.Newest.Containers) > maxContainers {
			continue
		}
		profile, err := profiles.Profile(w.Workload, storage.Period{To: series.Latest})
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
		for _, c := range s.Advice(w, profile, advice.DefaultHorizon, 0).Containers {
			containers = append(containers, containerAdvice{append(workloadLabels(w.Workload), c.Name), c.Requests, c.Recommended, c.Startup})
		}
		omitted--
	}
	return func(out chan<- prometheus.Metric) {
		out <- prometheus.MustNewConstMetric(omittedDesc, prometheus.GaugeValue, float64(omitted))
		for _, c := range containers {
			collectAmounts(out, requestsDesc, c.requests, c.labels...)
			collectAmounts(out, recommendedDesc, c.recommended, c.labels...)
			collectAmounts(out, startupDesc, c.startup, c.labels...)
		}
	}, nil
}

// requested is what all replicas request, in cores and their worth of memory.
func requested(w *live.Workload) float64 {
	return float64(w.Replicas) * price.Worth(price.SizeOf(w.Newest.Requests()))
}
