package storage

import (
	"context"

	"headroom.dev/headroom/predictor/series"
)

// Workloads finds those with rollups in a namespace, or in any if that is empty. It gives each that matches with the days that it spans.
func (s *Store) Workloads(ctx context.Context, namespace string, matches func(series.Workload) bool) (map[series.Workload]Period, error) {
	s.gate.RLock()
	defer s.gate.RUnlock()
	found := map[series.Workload]Period{}
	for _, d := range s.daysIn(series.Earliest, series.Latest) {
		note := func(w series.Workload) {
			if (namespace != "" && w.Namespace != namespace) || !matches(w) {
				return
			}
			p, seen := found[w]
			if !seen {
				p.From = d.start()
			}
			p.To = d.end()
			found[w] = p
		}
		for w := range s.openHours(d).workloads() {
			note(w)
		}
		prefix := dayKey(tagProfile, d)
		if namespace != "" {
			prefix = prefix.name(namespace)
		}
		err := s.db.Scan(prefix, func(k, _ []byte) error {
			note(key(k).workload())
			return ctx.Err()
		})
		if err != nil {
			return nil, err
		}
	}
	return found, nil
}
