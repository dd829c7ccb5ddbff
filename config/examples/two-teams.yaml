# Two teams own 8 GPUs each and may borrow up to 16. Vision has borrowed all that speech left idle.
# Now speech submits work, and gets its 8 back at once: two of vision's four pods are evicted.
#
#   basalt simulate config/examples/two-teams.yaml
apiVersion: v1
kind: Node
metadata: {name: gpu-1}
status:
  allocatable: {cpu: "96", memory: 768Gi, nvidia.com/gpu: "8", pods: "110"}
---
apiVersion: v1
kind: Node
metadata: {name: gpu-2}
status:
  allocatable: {cpu: "96", memory: 768Gi, nvidia.com/gpu: "8", pods: "110"}
---
# A quota that is named after its namespace covers that namespace's pods.
apiVersion: scheduling.sigs.k8s.io/v1alpha1
kind: ElasticQuota
metadata: {name: vision, namespace: vision}
spec:
  min: {nvidia.com/gpu: "8"}
  max: {nvidia.com/gpu: "16"}
---
apiVersion: scheduling.sigs.k8s.io/v1alpha1
kind: ElasticQuota
metadata: {name: speech, namespace: speech}
spec:
  min: {nvidia.com/gpu: "8"}
  max: {nvidia.com/gpu: "16"}
---
apiVersion: v1
kind: Pod
metadata: {name: sweep-0, namespace: vision}
spec:
  schedulerName: basalt
  nodeName: gpu-1
  containers:
  - name: main
    image: example.com/worker
    resources:
      limits: {cpu: "32", memory: 256Gi, nvidia.com/gpu: "4"}
status: {phase: Running, startTime: "2025-03-03T08:00:00Z"}
---
apiVersion: v1
kind: Pod
metadata: {name: sweep-1, namespace: vision}
spec:
  schedulerName: basalt
  nodeName: gpu-1
  containers:
  - name: main
    image: example.com/worker
    resources:
      limits: {cpu: "32", memory: 256Gi, nvidia.com/gpu: "4"}
status: {phase: Running, startTime: "2025-03-03T09:00:00Z"}
---
apiVersion: v1
kind: Pod
metadata: {name: sweep-2, namespace: vision}
spec:
  schedulerName: basalt
  nodeName: gpu-2
  containers:
  - name: main
    image: example.com/worker
    resources:
      limits: {cpu: "32", memory: 256Gi, nvidia.com/gpu: "4"}
status: {phase: Running, startTime: "2025-03-03T10:00:00Z"}
---
apiVersion: v1
kind: Pod
metadata: {name: sweep-3, namespace: vision}
spec:
  schedulerName: basalt
  nodeName: gpu-2
  containers:
  - name: main
    image: example.com/worker
    resources:
      limits: {cpu: "32", memory: 256Gi, nvidia.com/gpu: "4"}
status: {phase: Running, startTime: "2025-03-03T11:00:00Z"}
---
# Non-preemptible pods stay within their quota's min, and are never evicted.
apiVersion: apps/v1
kind: Deployment
metadata: {name: transcribe, namespace: speech}
spec:
  replicas: 2
  selector:
    matchLabels: {app: transcribe}
  template:
    metadata:
      labels: {app: transcribe, quota.scheduling.koordinator.sh/preemptible: "false"}
    spec:
      schedulerName: basalt
      containers:
      - name: main
        image: example.com/worker
        resources:
          limits: {cpu: "16", memory: 128Gi, nvidia.com/gpu: "2"}
---
# Only two of these three fit in what is left of speech's runtime.
apiVersion: batch/v1
kind: Job
metadata: {name: finetune, namespace: speech}
spec:
  parallelism: 3
  completions: 3
  template:
    spec:
      schedulerName: basalt
      restartPolicy: Never
      containers:
      - name: main
        image: example.com/worker
        resources:
          limits: {cpu: "16", memory: 128Gi, nvidia.com/gpu: "2"}
