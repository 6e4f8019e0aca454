# For "promtool test rules". The cluster "well" is healthy, and each alert must fire for "ill" alone.
rule_files: [alerts.yaml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - {series: 'headroom_ready{cluster="well",pod="0"}', values: 1x180}
      - {series: 'headroom_ready{cluster="well",pod="1"}', values: 1x100 0x79}
      - {series: 'headroom_ready{cluster="ill",pod="0"}', values: 1x100}
      - {series: 'headroom_forecast_timestamp_seconds{cluster="well"}', values: 0+60x180}
      - {series: 'headroom_forecast_timestamp_seconds{cluster="ill"}', values: 0x180}
      - {series: 'headroom_node_stale{cluster="well",node="removed"}', values: 1x180}
      - {series: 'headroom_node_stale{cluster="well",node="a"}', values: 0x180}
      - {series: 'headroom_node_stale{cluster="ill",node="a"}', values: 0x150 1x29}
      - {series: 'headroom_node_stale{cluster="ill",node="b"}', values: 0x180}
      - {series: 'headroom_risk_ratio{cluster="well",resource="cpu"}', values: 0.01x180}
      - {series: 'headroom_miss_ratio{cluster="well",resource="cpu"}', values: 0.5x180}
      - {series: 'headroom_missed_windows{cluster="well",resource="cpu"}', values: 1x180}
      - {series: 'headroom_risk_ratio{cluster="ill",resource="cpu"}', values: 0.01x180}
      - {series: 'headroom_miss_ratio{cluster="ill",resource="cpu"}', values: 0.05x180}
      - {series: 'headroom_missed_windows{cluster="ill",resource="cpu"}', values: 50x180}
      - {series: 'headroom_ingested_values_total{cluster="well",outcome="stored"}', values: 0+9x180}
      - {series: 'headroom_ingested_values_total{cluster="ill",outcome="bad_time"}', values: 0+9x180}
      - {series: 'headroom_calls_total{cluster="well",method="GetQuota",code="OK"}', values: 0+9x180}
      - {series: 'headroom_calls_total{cluster="ill",method="GetQuota",code="PermissionDenied"}', values: 0+9x180}
      - {series: 'headroom_certificate_expiry_timestamp_seconds{cluster="well"}', values: 9999999x180}
      - {series: 'headroom_certificate_expiry_timestamp_seconds{cluster="ill"}', values: 99999x180}
      - {series: 'headroom_agent_decisions_total{cluster="well",node="a",kind="kill"}', values: 1x180}
      - {series: 'headroom_agent_decisions_total{cluster="ill",node="a",kind="kill"}', values: _x175 1x5}
      - {series: 'headroom_controller_repacks_total{cluster="well",phase="Succeeded"}', values: 0+1x180}
      - {series: 'headroom_controller_repacks_total{cluster="ill",phase="Stopped"}', values: 1x170 2x9}
    promql_expr_test:
      - expr: count by (alertname, cluster) (ALERTS{alertstate="firing"})
        eval_time: 3h
        exp_samples:
          - {labels: '{cluster="ill",alertname="HeadroomServerDown"}', value: 1}
          - {labels: '{cluster="ill",alertname="HeadroomForecastsOld"}', value: 1}
          - {labels: '{cluster="ill",alertname="HeadroomNodesFellSilent"}', value: 1}
          - {labels: '{cluster="ill",alertname="HeadroomBoundsExceededTooOften"}', value: 1}
          - {labels: '{cluster="ill",alertname="HeadroomSamplesRefused"}', value: 1}
          - {labels: '{cluster="ill",alertname="HeadroomCallsDenied"}', value: 1}
          - {labels: '{cluster="ill",alertname="HeadroomCertificateExpires"}', value: 1}
          - {labels: '{cluster="ill",alertname="HeadroomRemovedBatchByForce"}', value: 1}
          - {labels: '{cluster="ill",alertname="HeadroomRepackStopped"}', value: 1}
