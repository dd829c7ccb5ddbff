# Four 8-GPU nodes and a CPU node, shared by three teams.
#
#   basalt simulate config/examples/gpu-cluster.yaml            who is placed, and who waits and why
#   basalt simulate config/examples/gpu-cluster.yaml --replay   how long they wait
apiVersion: v1
kind: List
items:
- &gpu-node
  apiVersion: v1
  kind: Node
  metadata: {name: gpu-1, labels: {kubernetes.io/hostname: gpu-1}}
  status:
    allocatable: {cpu: 96, memory: 1Ti, nvidia.com/gpu: 8, pods: 110}
- {<<: *gpu-node, metadata: {name: gpu-2, labels: {kubernetes.io/hostname: gpu-2}}}
- {<<: *gpu-node, metadata: {name: gpu-3, labels: {kubernetes.io/hostname: gpu-3}}}
- {<<: *gpu-node, metadata: {name: gpu-4, labels: {kubernetes.io/hostname: gpu-4}}}
- apiVersion: v1
  kind: Node
  metadata: {name: cpu-1, labels: {kubernetes.io/hostname: cpu-1}}
  status:
    allocatable: {cpu: 64, memory: 256Gi, pods: 110}
---
apiVersion: scheduling.volcano.sh/v1beta1
kind: Queue
metadata: {name: production}
spec:
  weight: 2
  deserved: {nvidia.com/gpu: 10}
---
apiVersion: scheduling.volcano.sh/v1beta1
kind: Queue
metadata: {name: research}
spec:
  weight: 4
  deserved: {nvidia.com/gpu: 20}
---
apiVersion: scheduling.volcano.sh/v1beta1
kind: Queue
metadata: {name: sandbox}
spec:
  weight: 1
  deserved: {nvidia.com/gpu: 2}
  capability: {nvidia.com/gpu: 2}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: inference, namespace: serving}
spec:
  replicas: 3
  selector:
    matchLabels: {app: inference}
  template:
    metadata:
      labels: {app: inference}
      annotations: {scheduling.volcano.sh/queue-name: production}
    spec:
      schedulerName: basalt
      containers:
      - name: server
        image: example.com/inference
        resources:
          limits: {cpu: 16, memory: 128Gi, nvidia.com/gpu: 2}
---
# A gang with a PodGroup: both workers start, or neither does.
apiVersion: scheduling.volcano.sh/v1beta1
kind: PodGroup
metadata: {name: pretrain, namespace: ml}
spec: {minMember: 2, queue: research}
---
apiVersion: batch/v1
kind: Job
metadata: {name: pretrain, namespace: ml}
spec:
  parallelism: 2
  template:
    metadata:
      annotations: {scheduling.k8s.io/group-name: pretrain, basalt.sh/expected-runtime: 6h}
    spec:
      schedulerName: basalt
      restartPolicy: Never
      containers:
      - name: worker
        image: example.com/trainer
        resources:
          limits: {cpu: 88, memory: 900Gi, nvidia.com/gpu: 8}
---
# A gang without one. It needs two whole nodes, so it waits for the first gang to end.
apiVersion: batch/v1
kind: Job
metadata:
  name: ablation
  namespace: ml
  annotations: {scheduling.volcano.sh/group-min-member: "2"}
spec:
  parallelism: 2
  template:
    metadata:
      annotations: {scheduling.volcano.sh/queue-name: research, basalt.sh/expected-runtime: 8h}
    spec:
      schedulerName: basalt
      restartPolicy: Never
      containers:
      - name: worker
        image: example.com/trainer
        resources:
          limits: {cpu: 88, memory: 900Gi, nvidia.com/gpu: 8}
---
apiVersion: batch/v1
kind: Job
metadata: {name: tokenize, namespace: ml}
spec:
  parallelism: 2
  template:
    metadata:
      annotations: {scheduling.volcano.sh/queue-name: research, basalt.sh/expected-runtime: 45m}
    spec:
      schedulerName: basalt
      restartPolicy: Never
      containers:
      - name: worker
        image: example.com/tokenizer
        resources:
          requests: {cpu: 24, memory: 64Gi}
---
# The third trial would take the queue past its capability.
apiVersion: batch/v1
kind: Job
metadata: {name: sweep, namespace: sandbox}
spec:
  parallelism: 3
  template:
    metadata:
      annotations: {scheduling.volcano.sh/queue-name: sandbox, basalt.sh/expected-runtime: 2h}
    spec:
      schedulerName: basalt
      restartPolicy: Never
      containers:
      - name: trial
        image: example.com/trainer
        resources:
          limits: {cpu: 8, memory: 64Gi, nvidia.com/gpu: 1}
