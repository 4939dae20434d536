# Alert rules for Prometheus. They expect the label truekeeper_cluster on every sidecar's target.
groups:
  - name: truekeeper-availability
    rules:
      - alert: TrueKeeperClusterDown
        # A stopped node has no metrics of its own, but its sidecar does.
        expr: max by (namespace, truekeeper_cluster) (truekeeper_serving or 0 * truekeeper_node_up) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No node of {{ $labels.truekeeper_cluster }} serves.
          runbook_url: docs/troubleshooting.md#no-node-serves
      - alert: TrueKeeperNodeNotServing
        expr: (truekeeper_serving or 0 * truekeeper_node_up) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not serve."
          runbook_url: docs/troubleshooting.md#one-node-does-not-serve
      - alert: TrueKeeperScrapeFails
        expr: up{truekeeper_cluster!=""} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Prometheus cannot scrape {{ $labels.instance }}.
          runbook_url: docs/troubleshooting.md#prometheus-cannot-scrape-a-node
      - alert: TrueKeeperDegraded
        expr: max by (namespace, truekeeper_cluster) (truekeeper_degraded) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A shard of {{ $labels.truekeeper_cluster }} lacks a caught-up replica.
          runbook_url: docs/troubleshooting.md#the-cluster-is-degraded
      - alert: TrueKeeperLeadersChange
        # Restarting every node in turn stays below this.
        expr: max by (namespace, truekeeper_cluster) (changes(truekeeper_term[15m])) > 6
        labels: {severity: warning}
        annotations:
          summary: A shard of {{ $labels.truekeeper_cluster }} keeps changing its leader.
          runbook_url: docs/troubleshooting.md#leaders-keep-changing

  - name: truekeeper-time
    rules:
      - alert: TrueKeeperNoTime
        expr: truekeeper_clock_bounded == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has no bound on the time."
          runbook_url: docs/troubleshooting.md#a-node-has-no-time
      - alert: TrueKeeperTimeSourceFails
        expr: truekeeper_clock_source_up == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot use the time source {{ $labels.source }}."
          runbook_url: docs/troubleshooting.md#a-time-source-fails
      - alert: TrueKeeperTimeJumped
        expr: increase(truekeeper_clock_faults_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: The time jumped on {{ $labels.instance }}, or its machine was paused.
          runbook_url: docs/troubleshooting.md#the-time-jumped

  - name: truekeeper-latency
    rules:
      - alert: TrueKeeperCommitWaitLong
        expr: >-
          histogram_quantile(0.5, sum by (namespace, truekeeper_cluster, le)
          (rate(truekeeper_commit_wait_seconds_bucket[5m]))) > 0.032
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Most writes to {{ $labels.truekeeper_cluster }} wait over 32 ms for the clock.
          runbook_url: docs/troubleshooting.md#writes-wait-for-the-clock
      - alert: TrueKeeperDiskSlow
        expr: histogram_quantile(0.99, rate(truekeeper_log_sync_seconds_bucket[5m])) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 1% of the syncs on {{ $labels.instance }} take more than 250 ms.
          runbook_url: docs/troubleshooting.md#writes-wait-for-the-disk
      - alert: TrueKeeperReadsWait
        expr: max without (shard) (truekeeper_safe_time_lag_seconds) > 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Reads or events on {{ $labels.instance }} wait over 1 s for a replica.
          runbook_url: docs/troubleshooting.md#reads-or-events-are-late
      - alert: TrueKeeperTransactionsInDoubt
        # A busy cluster always has some prepared, so they count only while none ends.
        expr: >-
          max by (namespace, truekeeper_cluster) (truekeeper_prepared_transactions) > 0
          unless sum by (namespace, truekeeper_cluster)
          (rate(truekeeper_transactions_total{outcome!="retried"}[2m])) > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Transactions in {{ $labels.truekeeper_cluster }} hold locks, and none ends.
          runbook_url: docs/troubleshooting.md#transactions-do-not-end

  - name: truekeeper-room
    rules:
      - alert: TrueKeeperTreeNearLimit
        expr: truekeeper_tree_bytes / truekeeper_tree_limit_bytes > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The tree on {{ $labels.instance }} is past 80% of its memory limit.
          runbook_url: docs/troubleshooting.md#memory-runs-short
      - alert: TrueKeeperDiskNearlyFull
        # Twice the free space at which a node refuses growth.
        expr: truekeeper_disk_available_bytes < 2 * (truekeeper_tree_bytes + 64 * 2^20)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The disk of {{ $labels.instance }} has little room for further snapshots.
          runbook_url: docs/troubleshooting.md#the-disk-fills
      - alert: TrueKeeperGrowthRefused
        # A tree at its limit crosses it to and fro.
        expr: max_over_time(truekeeper_growth_refused[5m]) == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} refuses writes that make the tree grow."
          runbook_url: docs/troubleshooting.md#creates-are-refused

  - name: truekeeper-operator
    rules:
      - alert: TrueKeeperClusterNotReady
        # It also covers a Cluster that has no pod to scrape.
        expr: max by (namespace, truekeeper_cluster) (truekeeper_operator_cluster_ready) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The Cluster {{ $labels.truekeeper_cluster }} is not ready.
          runbook_url: docs/troubleshooting.md#a-cluster-is-not-ready
      - alert: TrueKeeperOperatorFails
        expr: >-
          sum by (namespace) (rate(truekeeper_operator_passes_total{outcome="failed"}[5m])
          or rate(truekeeper_operator_watch_failures_total[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The operator in {{ $labels.namespace }} keeps failing to use the Kubernetes API.
          runbook_url: docs/troubleshooting.md#the-operator-fails
