image:
  # Required. No image is published: build one from the Dockerfile, and push it to your registry.
  repository: ""
  # Empty means the chart's appVersion.
  tag: ""
  # Such as `sha256:…`. It wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
  pullSecrets: []
# Added to `image.pullSecrets`. Each is a Secret's name, or `{name: …}`.
imagePullSecrets: []

# Replaces `basalt` in names and labels.
nameOverride: ""
# Replaces the whole name of the objects.
fullnameOverride: ""

# One replica leads. The others keep a warm cache and write nothing.
replicas: 2

# The `schedulerName` values that basalt answers to.
schedulerNames: [basalt]

# The nodes to schedule: those with any of these labels and values. Empty means every node.
nodePool: {}

# The text of the policy file. Empty means the shipped policy. A change applies without a restart.
policy: ""
# A ConfigMap of your own that holds the policy, in place of `policy`.
existingConfigMap: ""
existingConfigMapKey: scheduler.yaml
# Runs `basalt check` on your policy as a hook, so that one that is refused fails the install or the upgrade.
checkPolicy: true

# Writes nothing, and reports what basalt would do differently. Its roles only read.
shadow: false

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

serviceAccount:
  create: true
  # Empty means the name of the other objects.
  name: ""
  annotations: {}
rbac:
  create: true
  # More rules for the scheduler's ClusterRole.
  extraRules: []

metrics:
  # Also serve the series that name jobs. Any pod that reaches the port can then read them.
  jobNames: false
  # Put `prometheus.io/scrape` on the Service, as Volcano does, unless there is a ServiceMonitor.
  scrapeAnnotations: true

# The web console, under an account that only reads. Reach it with `kubectl port-forward`.
console:
  enabled: false
  # Also serve it to the cluster's network. It has no sign-in, and shows every tenant's jobs.
  service: false
  resources:
    requests:
      cpu: 100m
      memory: 256Mi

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
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
