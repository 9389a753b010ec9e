# Prometheus rules for one cluster.
groups:
  - name: ridgeline
    rules:
      - alert: RidgelineSilent
        expr: absent(ridgeline_nodes_up)
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "No coordinator is being scraped."
      - alert: RidgelineSearchesFail
        expr: sum(rate(ridgeline_calls_total{method="v1.Galleries/Search", code=~"Unavailable|Internal|DeadlineExceeded|ResourceExhausted"}[5m])) > 0
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: "Searches are failing, and their input is not the cause."
      - alert: RidgelineNoLeader
        expr: ridgeline_groups_leaderless > 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} has Raft groups without a leader. A quorum may be lost."
      - alert: RidgelineNoWorker
        expr: max(ridgeline_nodes_up{role="gpu-worker"}) == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "No worker is up, so nothing can be searched or enrolled."
      - alert: RidgelineDiskFull
        expr: ridgeline_disk_free_bytes <= ridgeline_disk_reserve_bytes
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} is down to its disk reserve, and enrolments are refused."
      - alert: RidgelineDiskFilling
        expr: predict_linear(ridgeline_disk_free_bytes[6h], 3 * 86400) < ridgeline_disk_reserve_bytes
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} will reach its disk reserve within three days."
      - alert: RidgelineMemoryFilling
        expr: ridgeline_index_bytes > 0.8 * ridgeline_index_limit_bytes
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "The indexes of {{ $labels.instance }} take 80% of its memory limit. Enrolments stop at 90%."
      - alert: RidgelineNodeLost
        expr: max by (role) (ridgeline_nodes_down) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "A {{ $labels.role }} is down. This lasts until it is back, replaced, or its replicas are rebuilt elsewhere."
      - alert: RidgelineNodeNotReady
        expr: ridgeline_ready == 0
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} has not been ready for an hour. It has not caught up, or a shard does not fit in its memory."
      - alert: RidgelineReplicaDamaged
        expr: ridgeline_replicas{state="damaged"} > 0
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} has found damaged data. Check its disk."
      - alert: RidgelinePartialSearches
        expr: increase(ridgeline_partial_searches_total[15m]) > 0 or (ridgeline_partial_searches_total unless ridgeline_partial_searches_total offset 15m)
        for: 0m
        labels: { severity: warning }
        annotations:
          summary: "Searches were answered with a shard missing, and should be run again."
