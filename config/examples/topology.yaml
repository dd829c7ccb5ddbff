# Eight 8-GPU nodes in four racks under two spines. The nodes' labels make the HyperNodes.
#
#   basalt topology -f config/examples/topology.yaml   the tree, with free and total resources
#   basalt simulate config/examples/topology.yaml      where each job goes, and why one waits
apiVersion: v1
kind: List
items:
- &node
  apiVersion: v1
  kind: Node
  metadata: {name: a1, labels: {volcano.sh/hypernodes: rack-a_spine-1_core}}
  status:
    allocatable: {cpu: 96, memory: 1Ti, nvidia.com/gpu: 8, pods: 110}
- {<<: *node, metadata: {name: a2, labels: {volcano.sh/hypernodes: rack-a_spine-1_core}}}
- {<<: *node, metadata: {name: b1, labels: {volcano.sh/hypernodes: rack-b_spine-1_core}}}
- {<<: *node, metadata: {name: b2, labels: {volcano.sh/hypernodes: rack-b_spine-1_core}}}
- {<<: *node, metadata: {name: c1, labels: {volcano.sh/hypernodes: rack-c_spine-2_core}}}
- {<<: *node, metadata: {name: c2, labels: {volcano.sh/hypernodes: rack-c_spine-2_core}}}
- {<<: *node, metadata: {name: d1, labels: {volcano.sh/hypernodes: rack-d_spine-2_core}}}
# The annotation says the same with commas.
- {<<: *node, metadata: {name: d2, annotations: {volcano.sh/hypernodes: "rack-d,spine-2,core"}}}
---
# The whole job under one spine, and each of its two stages in one rack.
apiVersion: scheduling.volcano.sh/v1beta1
kind: PodGroup
metadata: {name: pipeline}
spec:
  minMember: 4
  networkTopology: {mode: hard, highestTierAllowed: 2}
  subGroupPolicy:
  - name: stage
    subGroupSize: 2
    minSubGroups: 2
    matchLabelKeys: [stage]
    networkTopology: {mode: hard, highestTierAllowed: 1}
---
# This one needs three nodes in one rack. No rack has them, so it waits.
apiVersion: scheduling.volcano.sh/v1beta1
kind: PodGroup
metadata: {name: strict}
spec:
  minMember: 3
  networkTopology: {mode: hard, highestTierAllowed: 1}
---
# The same size, but it may spill: it takes one rack, and one node of the next.
apiVersion: scheduling.volcano.sh/v1beta1
kind: PodGroup
metadata: {name: tolerant}
spec:
  minMember: 3
  networkTopology: {mode: soft}
---
apiVersion: v1
kind: List
items:
- apiVersion: batch/v1
  kind: Job
  metadata: {name: stage-0}
  spec:
    parallelism: 2
    template:
      metadata: {labels: {stage: "0"}, annotations: {scheduling.k8s.io/group-name: pipeline}}
      spec: &worker
        schedulerName: basalt
        restartPolicy: Never
        containers:
        - name: worker
          image: example.com/trainer
          resources:
            limits: {cpu: 88, memory: 900Gi, nvidia.com/gpu: 8}
- apiVersion: batch/v1
  kind: Job
  metadata: {name: stage-1}
  spec:
    parallelism: 2
    template:
      metadata: {labels: {stage: "1"}, annotations: {scheduling.k8s.io/group-name: pipeline}}
      spec: *worker
- apiVersion: batch/v1
  kind: Job
  metadata: {name: strict}
  spec:
    parallelism: 3
    template:
      metadata: {annotations: {scheduling.k8s.io/group-name: strict}}
      spec: *worker
- apiVersion: batch/v1
  kind: Job
  metadata: {name: tolerant}
  spec:
    parallelism: 3
    template:
      metadata: {annotations: {scheduling.k8s.io/group-name: tolerant}}
      spec: *worker
