groups:
  - name: spectragate
    rules:
      - alert: SpectragateDown
        expr: up{job="spectragate"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The station at {{ $labels.instance }} does not answer"

      - alert: SpectragateStalled
        expr: spectragate_stalled == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.station }} calls itself ready but does not measure"

      - alert: SpectragateAlarm
        expr: spectragate_alarm{level="error"} == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.station }} has the alarm {{ $labels.code }}"

      # Among these are a drifting colour, a dirty tile and an ageing calibration.
      - alert: SpectragateWarning
        expr: spectragate_alarm{level="warning"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.station }} warns of {{ $labels.code }}"

      - alert: SpectragateMissingParts
        expr: increase(spectragate_missed_parts_total[10m]) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "Parts go by {{ $labels.station }} unmeasured"

      # Of at least 20 parts, so that one bad part on a slow line is no alert.
      - alert: SpectragateLowYield
        expr: |
          sum without (verdict) (increase(spectragate_parts_total{verdict="pass"}[15m]))
            / (sum without (verdict) (increase(spectragate_parts_total{verdict!="measured"}[15m])) >= 20)
            < 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Only {{ $value | humanizePercentage }} of parts pass at {{ $labels.station }}"

      - alert: SpectragateInvalidParts
        expr: |
          sum without (verdict) (increase(spectragate_parts_total{verdict="invalid"}[15m]))
            / (sum without (verdict) (increase(spectragate_parts_total[15m])) >= 20)
            > 0.05
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.station }} cannot measure {{ $value | humanizePercentage }} of its parts"

      - alert: SpectragateBacklog
        expr: spectragate_backlog_parts > 1000
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.station }} holds {{ $value }} undelivered measurements"
