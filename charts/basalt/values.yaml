image:
  # Required. No image is published: build one from the Dockerfile, and push it to your registry.
  repository: ""
  # Empty means the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# One replica leads. The others keep a warm cache and write nothing.
replicas: 2

# The `schedulerName` values that basalt answers to.
schedulerNames: [basalt]

# The nodes to schedule: those with any of these labels and values. Empty means every node.
nodePool: {}

# The text of the policy file. Empty means the shipped policy. A change applies without a restart.
policy: ""

# More flags, such as `--kube-api-qps=500`.
extraArgs: []

leaderElection:
  enabled: true
  # Empty means the first scheduler name.
  leaseName: ""
  # Empty means the release's namespace.
  leaseNamespace: ""
  # Has the API server queue lease renewals apart from basalt's binds.
  flowSchema: true

# Turn off those that the cluster already has. `helm uninstall` keeps them.
crds:
  # PodGroup, Queue and HyperNode
  volcano: true
  # Koordinator's ElasticQuota
  elasticQuota: true

# These two need the Prometheus Operator. Its selectors usually want a label.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}

# A ConfigMap for each dashboard, labelled for Grafana's sidecar.
dashboards:
  enabled: false
  labels:
    grafana_dashboard: "1"

# The rest concerns basalt's own pods.
resources:
  requests:
    cpu: 500m
    memory: 512Mi
priorityClassName: system-cluster-critical
podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
