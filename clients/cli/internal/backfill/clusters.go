package backfill

import (
	"context"
	"fmt"

	"github.com/prometheus/common/model"

	"headroom.dev/headroom/internal/promseries"
)

// A clusterCheck makes sure that all series are from one cluster, since nodes of the same name would merge.
type clusterCheck struct {
	// report, if not nil, is told the cluster's labels, and may refuse them.
	report          func(labels map[string]string) error
	found, reported promseries.Cluster
}

func clusterOf(metric model.Metric) (c promseries.Cluster) {
	for i, name := range promseries.ClusterLabels {
		c[i] = string(metric[model.LabelName(name)])
	}
	return c
}

func (c *clusterCheck) add(p *page) error {
	for cluster := range p.clusters {
		merged, err := c.found.Merge(cluster)
		if err != nil {
			return fmt.Errorf("%w. Pick one with --selector", err)
		}
		c.found = merged
	}
	return nil
}

// confirm reports the labels if there are new ones.
func (c *clusterCheck) confirm() error {
	if c.report == nil || c.found == c.reported {
		return nil
	}
	c.reported = c.found
	return c.report(c.found.Labels())
}

// survey looks at the whole period, so that a second cluster is refused before anything of the first is read.
func (b *backfill) survey(ctx context.Context, clusters *clusterCheck, found *findings) error {
	p := newPager(b.client, surveyQueries, b.matchers)
	defer found.addRemarksOf(p)
	return eachPage(ctx, b.period, b.period.points, []*pager{p}, clusters.add)
}
