# For `promtool test rules`: a sound station raises nothing, and each trouble raises its own alert.
rule_files: [../../deploy/prometheus/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="spectragate", station="sound"}', values: 1x30}
      - {series: 'spectragate_stalled{station="sound"}', values: 0x30}
      - {series: 'spectragate_missed_parts_total{station="sound"}', values: 3x30}
      - {series: 'spectragate_backlog_parts{station="sound"}', values: 5x30}
      - {series: 'spectragate_parts_total{station="sound", verdict="pass"}', values: 0+95x30}
      - {series: 'spectragate_parts_total{station="sound", verdict="invalid"}', values: 0+4x30}
      - {series: 'spectragate_parts_total{station="teaching", verdict="pass"}', values: 0x30}
      - {series: 'spectragate_parts_total{station="teaching", verdict="measured"}', values: 0+50x30}
      - {series: 'spectragate_parts_total{station="slow", verdict="pass"}', values: 0x30}
      - {series: 'spectragate_parts_total{station="slow", verdict="invalid"}', values: 0+1x30}

      - {series: 'up{job="spectragate", station="down"}', values: 0x30}
      - {series: 'spectragate_stalled{station="stalled"}', values: 1x30}
      - {series: 'spectragate_alarm{station="blind", code="camera_lost", level="error"}', values: 1x30}
      - {series: 'spectragate_alarm{station="drifting", code="drift", level="warning"}', values: 1x30}
      - {series: 'spectragate_missed_parts_total{station="rushed"}', values: 0+1x30}
      - {series: 'spectragate_parts_total{station="poor", verdict="pass"}', values: 0+80x30}
      - {series: 'spectragate_parts_total{station="poor", verdict="fail"}', values: 0+20x30}
      - {series: 'spectragate_parts_total{station="askew", verdict="pass"}', values: 0+93x30}
      - {series: 'spectragate_parts_total{station="askew", verdict="invalid"}', values: 0+7x30}
      - {series: 'spectragate_backlog_parts{station="cut off"}', values: 2000x30}
    promql_expr_test:
      - expr: count by (alertname, station) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="SpectragateDown", station="down"}', value: 1}
          - {labels: '{alertname="SpectragateStalled", station="stalled"}', value: 1}
          - {labels: '{alertname="SpectragateAlarm", station="blind"}', value: 1}
          - {labels: '{alertname="SpectragateWarning", station="drifting"}', value: 1}
          - {labels: '{alertname="SpectragateMissingParts", station="rushed"}', value: 1}
          - {labels: '{alertname="SpectragateLowYield", station="poor"}', value: 1}
          - {labels: '{alertname="SpectragateInvalidParts", station="askew"}', value: 1}
          - {labels: '{alertname="SpectragateBacklog", station="cut off"}', value: 1}
