# A policy without the reservation plugin, to compare with the built-in one on the synthetic week:
#
#   cargo run --release -p basalt-simulator --example week > week.json
#   basalt simulate week.json --scheduler-conf config/examples/week-no-reservation.yaml --scheduler-conf config/scheduler.yaml
actions: "enqueue, allocate, preempt, reclaim, backfill"
tiers:
- plugins:
  - name: priority
  - name: gang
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
  - name: proportion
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
