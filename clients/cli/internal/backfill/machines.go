package backfill

import (
	"context"
	"math"
	"regexp"
	"strings"
	"time"

	"github.com/prometheus/common/model"
	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/internal/promseries"
	"headroom.dev/headroom/predictor/price"
)

// A Machine is what Prometheus knows of a node besides its usage and its size.
type Machine struct {
	// Labels are the few of the node's that say what it costs, and its roles.
	Labels map[string]string
	GPUs   float64
	// Hourly is OpenCost's price, or nil.
	Hourly *float64
}

// Machines reads those of the hour before a time, by name, from the series of kube-state-metrics and OpenCost.
func Machines(ctx context.Context, opts Options, at time.Time) (map[string]*Machine, error) {
	b, err := newBackfill(opts)
	if err != nil {
		return nil, err
	}
	machines := map[string]*Machine{}
	for _, q := range machineQueries {
		expr := "last_over_time(" + b.matchers.match(q.metric, q.matchers...) + over(time.Hour) + ")"
		matrix, err := b.client.queryRange(ctx, expr, span{start: at, step: time.Minute, points: 1}, func(string) {})
		if err != nil {
			return nil, b.client.describe(err)
		}
		for _, stream := range matrix {
			node := promseries.ReadLabels(func(name string) string { return string(stream.Metric[model.LabelName(name)]) }).Node
			if node == "" || len(stream.Values) == 0 {
				continue
			}
			if machines[node] == nil {
				machines[node] = &Machine{Labels: map[string]string{}}
			}
			if value := float64(stream.Values[0].Value); value >= 0 && !math.IsInf(value, 0) {
				q.note(machines[node], stream.Metric, value)
			}
		}
	}
	return machines, nil
}

// machineQueries end with the node's own labels, which go before what OpenCost makes of them.
var machineQueries = []struct {
	metric   string
	matchers []string
	note     func(m *Machine, labels model.Metric, value float64)
}{
	{metric: "node_total_hourly_cost", note: func(m *Machine, labels model.Metric, value float64) {
		// Two pods of OpenCost may both report.
		if m.Hourly == nil || value > *m.Hourly {
			m.Hourly = &value
		}
		m.setLabel(corev1.LabelInstanceTypeStable, labels["instance_type"])
	}},
	{metric: "kubecost_node_is_spot", note: func(m *Machine, _ model.Metric, value float64) {
		if value > 0 {
			m.setLabel(price.CapacityTypeLabel, price.Spot)
		}
	}},
	{metric: "node_gpu_count", note: noteGPUs},
	{metric: "kube_node_status_capacity", matchers: []string{`resource=~".+_gpu"`}, note: noteGPUs},
	{metric: "kube_node_role", note: func(m *Machine, labels model.Metric, _ float64) {
		m.Labels["node-role.kubernetes.io/"+string(labels["role"])] = ""
	}},
	{metric: "kube_node_labels", note: func(m *Machine, labels model.Metric, _ float64) {
		for _, name := range price.Labels() {
			m.setLabel(name, labels[exportedLabel(name)])
		}
	}},
}

func noteGPUs(m *Machine, _ model.Metric, count float64) { m.GPUs = max(m.GPUs, count) }

func (m *Machine) setLabel(name string, value model.LabelValue) {
	if value != "" {
		m.Labels[name] = string(value)
	}
}

var (
	notInLabelNames = regexp.MustCompile(`[^a-zA-Z0-9_]`)
	camelHump       = regexp.MustCompile(`([a-z0-9])([A-Z])`)
)

// exportedLabel spells the name of a Kubernetes label as kube-state-metrics does.
func exportedLabel(name string) model.LabelName {
	name = notInLabelNames.ReplaceAllString(name, "_")
	return model.LabelName("label_" + strings.ToLower(camelHump.ReplaceAllString(name, "${1}_${2}")))
}
