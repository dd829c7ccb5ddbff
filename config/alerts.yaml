# Prometheus alert rules. Each `job` is one scheduler, with all its replicas.
groups:
  - name: basalt
    rules:
      - alert: BasaltAbsent
        expr: absent(basalt_leader)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Prometheus scrapes no basalt replica.
          advice: Check that the pods run, and that Prometheus selects their ServiceMonitor.
      - alert: BasaltHasNoLeader
        expr: sum by (job) (basalt_leader) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No replica of {{ $labels.job }} leads, so nothing is scheduled.
          advice: See who holds the Lease, and look in the log for forbidden or failing requests.
      - alert: BasaltHasSeveralLeaders
        expr: sum by (job) (basalt_leader) > 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Several replicas of {{ $labels.job }} schedule at once, and can overfill nodes.
          advice: Turn leader election on in every replica.
      - alert: BasaltPolicyRefused
        expr: min by (job) (basalt_policy_valid) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The policy file of {{ $labels.job }} is invalid. The old policy applies, and a restart would fail.
          advice: Run `basalt check` on the file, and mend the line that it names.
      - alert: BasaltBindsFail
        expr: |
          sum by (job) (rate(basalt_binds_total{result="failed"}[10m]))
            > 0.1 * sum by (job) (rate(basalt_binds_total[10m]))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over a tenth of the binds of {{ $labels.job }} fail.
          advice: Read the message of a pod whose reason is SchedulerError. An admission policy or webhook is the usual cause.
      - alert: BasaltForbidden
        expr: sum by (job, verb) (rate(basalt_api_errors_total{code="403"}[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The API server forbids {{ $labels.verb }} requests of {{ $labels.job }}.
          advice: The log's start has one line that names every missing permission.
      - alert: BasaltApiErrors
        expr: sum by (job) (rate(basalt_api_errors_total{code=~"429|5..|none"}[5m])) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Requests of {{ $labels.job }} are throttled, fail or go unanswered.
          advice: Check the API server's health. For code 429, lower --kube-api-qps or raise basalt's priority level.
      - alert: BasaltSlowCycles
        expr: |
          histogram_quantile(0.9, sum by (job, le) (rate(volcano_e2e_scheduling_latency_milliseconds_bucket[10m])))
            > 2000
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A tenth of the cycles of {{ $labels.job }} take over two seconds.
          advice: Check the pod for CPU throttling, and find the slow action on the overview dashboard.
      - alert: BasaltQueueStalled
        expr: |
          sum by (job, queue) (basalt_waiting_pods{reason="Unschedulable"}) > 0
            unless sum by (job, queue) (rate(basalt_pod_start_seconds_count[1h])) > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: Pods wait in the queue {{ $labels.queue }}, and none has started for an hour.
          advice: Run `basalt explain` on one of them, to see what would unblock it.
      - alert: BasaltEvictsOften
        expr: |
          sum by (job) (increase(basalt_evictions_total[30m])) > 50
            and sum by (job) (rate(basalt_evictions_total[30m])) > 0.5 * sum by (job) (rate(basalt_binds_total[30m]))
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} evicts over half as many pods as it starts."
          advice: Read the victims' Evict events, which name the claimant, and review its priority or its queue's share.
      - alert: BasaltGangsReleased
        expr: sum by (job) (increase(basalt_evictions_total{cause="broken-gang"}[30m])) > 0
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.job }} evicted the members of a gang that it could not complete."
          advice: Find out why the gang's other pods could not be bound, from their FailedScheduling events.
      - alert: BasaltAttachmentsStuck
        expr: sum by (job, driver) (basalt_attach_slots{state="stuck"}) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Volumes of {{ $labels.driver }} that no pod uses still take attach slots.
          advice: Look for detach errors in `kubectl describe volumeattachments`, and check the driver's controller.
      - alert: BasaltAttachSlotsExhausted
        expr: |
          sum by (job, driver) (basalt_attach_slots{state="free"}) == 0
            and sum by (job, driver) (basalt_nodes_at_attach_limit) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: No node has a free attach slot of {{ $labels.driver }}, so no pod with such a volume can start.
          advice: Add nodes, or use a node type that takes more volumes. Free CPUs do not help.
      - alert: BasaltPodsStuckPreparing
        expr: |
          sum by (job, queue) (basalt_waiting_pods{reason="Preparing"}) > 0
            unless sum by (job, queue) (rate(basalt_pod_start_seconds_count[5m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Pods of the queue {{ $labels.queue }} hold nodes and wait for volumes or devices, and none has started.
          advice: Read the events of their claims, and the log of the provisioner or the driver.
      - alert: BasaltQuotaStarved
        expr: max by (job, name, resource) (basalt_quota_starved) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Pods of the quota {{ $labels.name }} wait, though it uses less than its min of {{ $labels.resource }}.
          advice: Run `basalt explain` on one of them. The nodes that it can use may hold less than the quotas promise.
      - alert: BasaltBudgetNearlySpent
        expr: |
          sum by (job, queue, resource) (basalt_budget_used_seconds)
            > 0.9 * sum by (job, queue, resource) (basalt_budget_seconds)
        labels: {severity: warning}
        annotations:
          summary: The queue {{ $labels.queue }} has spent over nine tenths of its budget of {{ $labels.resource }}.
          advice: See who spent it with `basalt usage`. Once it is spent, the queue starts nothing until the next period.
      - alert: BasaltKubeletsRejectPods
        expr: sum by (job) (increase(basalt_kubelet_rejections_total[30m])) > 5
        labels: {severity: warning}
        annotations:
          summary: Kubelets refuse pods that {{ $labels.job }} has bound.
          advice: The log names the nodes. If another scheduler fills them too, give each scheduler nodes of its own.
      - alert: BasaltTopologyBroken
        expr: sum by (job) (basalt_topology_broken_hypernodes) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Some HyperNodes have a cycle, two parents or a bad pattern.
          advice: Run `basalt topology`, which notes each fault beside its HyperNode.
