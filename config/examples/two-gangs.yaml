# Two gangs of ten whole nodes, for the playground's sixteen. docs/first-hour.md walks through it.
apiVersion: batch/v1
kind: Job
metadata: {name: first, labels: {gang: first}}
spec:
  completionMode: Indexed
  parallelism: 10
  completions: 10
  template:
    spec:
      schedulerName: basalt
      restartPolicy: Never
      containers:
      - name: worker
        image: registry.example.com/train
        resources:
          limits: {nvidia.com/gpu: 8}
---
apiVersion: batch/v1
kind: Job
metadata: {name: second, labels: {gang: second}}
spec:
  completionMode: Indexed
  parallelism: 10
  completions: 10
  template:
    spec:
      schedulerName: basalt
      restartPolicy: Never
      containers:
      - name: worker
        image: registry.example.com/train
        resources:
          limits: {nvidia.com/gpu: 8}
