# The built-in policy without `reservation` and `runtimes`: the oldest job that fits starts. docs/replay.md compares the two.
actions: "enqueue, allocate, preempt, reclaim, backfill"
tiers:
- plugins:
  - name: priority
  - name: gang
    arguments:
      deriveFromOwners: true
  - name: conformance
  - name: pdb
  - name: cdp
- plugins:
  - name: overcommit
  - name: drf
    # Jobs of equal priority take turns, and do not evict each other.
    enablePreemptable: false
  - name: predicates
    arguments:
      # Does for devices in ResourceSlices what gpupack does for extended resources.
      dynamicresources.packWeight: 1
  - name: capacity
    enableHierarchy: true
    arguments:
      # A queue that gives no amount shares by its weight.
      shareByWeight: true
  - name: nodegroup
    enableHierarchy: true
    arguments:
      # A queue with no affinity may use every node.
      exclusiveGroups: false
  - name: nodehealth
  - name: elasticquota
    arguments:
      monitorAllQuotas: true
      # Creating a first quota must not end preemption among the pods that have none.
      disableDefaultQuotaPreemption: false
  - name: network-topology
  - name: nodeorder
    arguments:
      # Spreading by load would scatter GPU pods, which gpupack keeps together.
      leastrequested.weight: 0
      balancedresource.weight: 0
  - name: gpupack
configurations:
- name: allocate
  arguments:
    strandedGangTimeout: 10m
