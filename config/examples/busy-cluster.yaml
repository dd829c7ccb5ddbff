# Sixteen 8-GPU nodes in four racks at noon on a busy day.
#
#   basalt jobs -f config/examples/busy-cluster.yaml      who runs, who waits, and until when
#   basalt console -f config/examples/busy-cluster.yaml   the same in a browser
apiVersion: v1
kind: List
items:
- &node
  apiVersion: v1
  kind: Node
  metadata: {name: a1, annotations: &a {volcano.sh/hypernodes: "rack-a,spine"}, creationTimestamp: "2025-01-01T12:00:00Z"}
  status:
    allocatable: {cpu: 96, memory: 1Ti, nvidia.com/gpu: 8, pods: 110}
- {<<: *node, metadata: {name: a2, annotations: *a}}
- {<<: *node, metadata: {name: a3, annotations: *a}}
- {<<: *node, metadata: {name: a4, annotations: *a}}
- {<<: *node, metadata: {name: b1, annotations: &b {volcano.sh/hypernodes: "rack-b,spine"}}}
- {<<: *node, metadata: {name: b2, annotations: *b}}
- {<<: *node, metadata: {name: b3, annotations: *b}}
- {<<: *node, metadata: {name: b4, annotations: *b}}
- {<<: *node, metadata: {name: c1, annotations: &c {volcano.sh/hypernodes: "rack-c,spine"}}}
- {<<: *node, metadata: {name: c2, annotations: *c}}
- {<<: *node, metadata: {name: c3, annotations: *c}}
- {<<: *node, metadata: {name: c4, annotations: *c}}
- {<<: *node, metadata: {name: d1, annotations: &d {volcano.sh/hypernodes: "rack-d,spine"}}}
- {<<: *node, metadata: {name: d2, annotations: *d}}
- {<<: *node, metadata: {name: d3, annotations: *d}}
- {<<: *node, metadata: {name: d4, annotations: *d}, spec: {unschedulable: true}}
---
apiVersion: scheduling.volcano.sh/v1beta1
kind: QueueList
items:
- {metadata: {name: language}, spec: {weight: 4, guarantee: {resource: {nvidia.com/gpu: 32}}}}
- {metadata: {name: vision}, spec: {weight: 3, reclaimable: false}}
- {metadata: {name: serving}, spec: {weight: 2, guarantee: {resource: {nvidia.com/gpu: 8}}}}
- {metadata: {name: sandbox}, spec: {weight: 1, capability: {nvidia.com/gpu: 6}}}
---
apiVersion: scheduling.volcano.sh/v1beta1
kind: PodGroupList
items:
- {metadata: {name: pretrain, namespace: language, creationTimestamp: "2025-01-01T03:10:00Z"}, spec: {queue: language, minMember: 6}}
- {metadata: {name: segmenter, namespace: vision, creationTimestamp: "2025-01-01T08:45:00Z"}, spec: {queue: vision, minMember: 2}}
- {metadata: {name: detector, namespace: vision, creationTimestamp: "2025-01-01T10:20:00Z"}, spec: {queue: vision, minMember: 3}}
- {metadata: {name: chat-api, namespace: serving, creationTimestamp: "2025-01-01T00:05:00Z"}, spec: {queue: serving, minMember: 5}}
- {metadata: {name: distil, namespace: language, creationTimestamp: "2025-01-01T11:05:00Z"}, spec: {queue: language, minMember: 1}}
- {metadata: {name: notebook, namespace: sandbox, creationTimestamp: "2025-01-01T09:30:00Z"}, spec: {queue: sandbox, minMember: 2}}
- {metadata: {name: captions, namespace: vision, creationTimestamp: "2025-01-01T11:40:00Z"}, spec: {queue: vision, minMember: 1}}
- {metadata: {name: long-context, namespace: language, creationTimestamp: "2025-01-01T07:20:00Z"}, spec: {queue: language, minMember: 4}}
- {metadata: {name: video-model, namespace: vision, creationTimestamp: "2025-01-01T10:50:00Z"}, spec: {queue: vision, minMember: 2}}
- {metadata: {name: sweep, namespace: sandbox, creationTimestamp: "2025-01-01T11:15:00Z"}, spec: {queue: sandbox, minMember: 4}}
- {metadata: {name: reward-model, namespace: language, creationTimestamp: "2025-01-01T11:35:00Z"}, spec: {queue: language, minMember: 2}}
- {metadata: {name: diffusion, namespace: vision, creationTimestamp: "2025-01-01T11:52:00Z"}, spec: {queue: vision, minMember: 3}}
---
apiVersion: v1
kind: PodList
items:
- metadata:
    <<: &pretrain
      namespace: language
      annotations: {scheduling.k8s.io/group-name: pretrain, basalt.sh/expected-runtime: 14h}
    name: pretrain-0
  spec:
    <<: &gpus8
      schedulerName: basalt
      containers: [{name: main, image: example.com/main, resources: {limits: {cpu: 80, memory: 800Gi, nvidia.com/gpu: 8}}}]
    nodeName: a1
  status: &pretrain-runs {phase: Running, startTime: "2025-01-01T03:12:00Z"}
- {metadata: {<<: *pretrain, name: pretrain-1}, spec: {<<: *gpus8, nodeName: a2}, status: *pretrain-runs}
- {metadata: {<<: *pretrain, name: pretrain-2}, spec: {<<: *gpus8, nodeName: a3}, status: *pretrain-runs}
- {metadata: {<<: *pretrain, name: pretrain-3}, spec: {<<: *gpus8, nodeName: a4}, status: *pretrain-runs}
- {metadata: {<<: *pretrain, name: pretrain-4}, spec: {<<: *gpus8, nodeName: b1}, status: *pretrain-runs}
- {metadata: {<<: *pretrain, name: pretrain-5}, spec: {<<: *gpus8, nodeName: b2}, status: *pretrain-runs}
- metadata:
    <<: &segmenter
      namespace: vision
      annotations: {scheduling.k8s.io/group-name: segmenter, basalt.sh/expected-runtime: 5h}
    name: segmenter-0
  spec: {<<: *gpus8, nodeName: c1}
  status: &segmenter-runs {phase: Running, startTime: "2025-01-01T08:48:00Z"}
- {metadata: {<<: *segmenter, name: segmenter-1}, spec: {<<: *gpus8, nodeName: c2}, status: *segmenter-runs}
- metadata:
    <<: &detector
      namespace: vision
      annotations: {scheduling.k8s.io/group-name: detector, basalt.sh/expected-runtime: 3h}
    name: detector-0
  spec:
    <<: &gpus4
      schedulerName: basalt
      containers: [{name: main, image: example.com/main, resources: {limits: {cpu: 40, memory: 400Gi, nvidia.com/gpu: 4}}}]
    nodeName: c3
  status: &detector-runs {phase: Running, startTime: "2025-01-01T10:22:00Z"}
- {metadata: {<<: *detector, name: detector-1}, spec: {<<: *gpus4, nodeName: c3}, status: *detector-runs}
- {metadata: {<<: *detector, name: detector-2}, spec: {<<: *gpus4, nodeName: c4}, status: *detector-runs}
- metadata:
    <<: &chat-api
      namespace: serving
      annotations: {scheduling.k8s.io/group-name: chat-api}
    name: chat-api-0
  spec:
    <<: &gpus2
      schedulerName: basalt
      containers: [{name: main, image: example.com/main, resources: {limits: {cpu: 20, memory: 200Gi, nvidia.com/gpu: 2}}}]
    nodeName: d1
  status: &chat-api-runs {phase: Running, startTime: "2025-01-01T00:07:00Z"}
- {metadata: {<<: *chat-api, name: chat-api-1}, spec: {<<: *gpus2, nodeName: d1}, status: *chat-api-runs}
- {metadata: {<<: *chat-api, name: chat-api-2}, spec: {<<: *gpus2, nodeName: d2}, status: *chat-api-runs}
- {metadata: {<<: *chat-api, name: chat-api-3}, spec: {<<: *gpus2, nodeName: d2}, status: *chat-api-runs}
- {metadata: {<<: *chat-api, name: chat-api-4}, spec: {<<: *gpus2, nodeName: d3}, status: *chat-api-runs}
- metadata:
    <<: &distil
      namespace: language
      annotations: {scheduling.k8s.io/group-name: distil, basalt.sh/expected-runtime: 4h}
    name: distil-0
  spec:
    <<: &gpus6
      schedulerName: basalt
      containers: [{name: main, image: example.com/main, resources: {limits: {cpu: 60, memory: 600Gi, nvidia.com/gpu: 6}}}]
    nodeName: b3
  status: &distil-runs {phase: Running, startTime: "2025-01-01T11:12:00Z"}
- metadata:
    <<: &notebook
      namespace: sandbox
      annotations: {scheduling.k8s.io/group-name: notebook, basalt.sh/expected-runtime: 8h}
    name: notebook-0
  spec:
    <<: &gpus3
      schedulerName: basalt
      containers: [{name: main, image: example.com/main, resources: {limits: {cpu: 30, memory: 300Gi, nvidia.com/gpu: 3}}}]
    nodeName: d1
  status: &notebook-runs {phase: Running, startTime: "2025-01-01T09:32:00Z"}
- {metadata: {<<: *notebook, name: notebook-1}, spec: {<<: *gpus3, nodeName: d2}, status: *notebook-runs}
- metadata:
    <<: &captions
      namespace: vision
      annotations: {scheduling.k8s.io/group-name: captions, basalt.sh/expected-runtime: 2h}
    name: captions-0
  spec: {<<: *gpus4, nodeName: d3}
  status: &captions-runs {phase: Running, startTime: "2025-01-01T11:42:00Z"}
- metadata:
    <<: &long-context
      namespace: language
      annotations: {scheduling.k8s.io/group-name: long-context, basalt.sh/expected-runtime: 10h}
    name: long-context-0
  spec: *gpus8
- {metadata: {<<: *long-context, name: long-context-1}, spec: *gpus8}
- {metadata: {<<: *long-context, name: long-context-2}, spec: *gpus8}
- {metadata: {<<: *long-context, name: long-context-3}, spec: *gpus8}
- metadata:
    <<: &video-model
      namespace: vision
      annotations: {scheduling.k8s.io/group-name: video-model, basalt.sh/expected-runtime: 6h}
    name: video-model-0
  spec: *gpus8
- {metadata: {<<: *video-model, name: video-model-1}, spec: *gpus8}
- metadata:
    <<: &sweep
      namespace: sandbox
      annotations: {scheduling.k8s.io/group-name: sweep, basalt.sh/expected-runtime: 1h}
    name: sweep-0
  spec:
    <<: &gpus1
      schedulerName: basalt
      containers: [{name: main, image: example.com/main, resources: {limits: {cpu: 10, memory: 100Gi, nvidia.com/gpu: 1}}}]
- {metadata: {<<: *sweep, name: sweep-1}, spec: *gpus1}
- {metadata: {<<: *sweep, name: sweep-2}, spec: *gpus1}
- {metadata: {<<: *sweep, name: sweep-3}, spec: *gpus1}
- metadata:
    <<: &reward-model
      namespace: language
      annotations: {scheduling.k8s.io/group-name: reward-model, basalt.sh/expected-runtime: 3h}
    name: reward-model-0
  spec: *gpus8
- {metadata: {<<: *reward-model, name: reward-model-1}, spec: *gpus8}
- metadata:
    <<: &diffusion
      namespace: vision
      annotations: {scheduling.k8s.io/group-name: diffusion, basalt.sh/expected-runtime: 5h}
    name: diffusion-0
  spec: *gpus8
- {metadata: {<<: *diffusion, name: diffusion-1}, spec: *gpus8}
- {metadata: {<<: *diffusion, name: diffusion-2}, spec: *gpus8}
