package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"headroom.dev/headroom/bench/internal/testbed"
)

func TestMonitoringAlertsFireWhenTheyShould(t *testing.T) {
	t.Parallel()
	testbed.Run(t, "promtool", "check", "rules", "--lint-fatal", testbed.Path(t, "deploy", "monitoring", "alerts.yaml"))
	testbed.Run(t, "promtool", "test", "rules", testbed.Path(t, "deploy", "monitoring", "alerts_test.yaml"))
}

func TestMonitoringPanelsHaveDataInARealPrometheus(t *testing.T) {
	t.Parallel()
	address := strings.Trim(strings.TrimPrefix(startDemo(t), "http:"), "/")
	prometheus := testbed.StartPrometheus(t, testbed.PrometheusOptions{Config: fmt.Sprintf(`
scrape_configs:
  - job_name: headroom
    scrape_interval: 500ms
    static_configs:
      - {targets: [%[1]q], labels: {cluster: east, pod: a}}
      - {targets: [%[1]q], labels: {cluster: east, pod: b}}
      - {targets: [%[1]q], labels: {cluster: west}}`, address)})
	query := func(expr, cluster string) string {
		expr = strings.NewReplacer("$cluster", cluster, "$__range", "1m", "$__rate_interval", "1m").Replace(expr)
		return strings.TrimSpace(testbed.Run(t, "promtool", "query", "instant", prometheus.String(), expr))
	}
	var dashboard struct {
		Panels []struct {
			Title   string
			Targets []struct{ Expr string }
		}
	}
	if err := json.Unmarshal([]byte(testbed.Shipped(t, "monitoring", "grafana.json")), &dashboard); err != nil {
		t.Fatal(err)
	}
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			testbed.Eventually(t, "data for "+panel.Title, func() error {
				// No agent lends in the demo, so such a query can only be parsed.
				if query(target.Expr, "east") == "" && !strings.Contains(target.Expr, "headroom_agent_") {
					return fmt.Errorf("%s gives nothing", target.Expr)
				}
				return nil
			})
			if got := query(target.Expr, "nowhere"); got != "" {
				t.Errorf("%s ignores the cluster selector: %s", panel.Title, got)
			}
		}
	}
	// Replicas count once, and clusters add up.
	testbed.Eventually(t, "twice the nodes of one cluster", func() error {
		nodes := dashboard.Panels[0].Targets[0].Expr
		if got := query(strings.ReplaceAll(nodes, "$cluster", ".*")+" / "+nodes, "east"); !strings.Contains(got, "=> 2 @") {
			return fmt.Errorf("the ratio is %s", got)
		}
		return nil
	})
}
