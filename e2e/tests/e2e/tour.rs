//! A workload that takes the shipped policy through each kind of decision and write. Every stop has nodes of its own.

use anyhow::{Context, Result, ensure};
use basalt_e2e::kinds::{
    CLAIM, DISRUPTION_BUDGET, ELASTIC_QUOTA, HYPER_NODE, NODE, POD, POD_GROUP, QUEUE, RESOURCE_CLAIM, VOLUME,
};
use basalt_e2e::manifests::{
    GPU, claim, csi_node, device_claim, device_class, device_slice, group, members, node, pod, pod_requesting,
    priority_class, queue, storage_class, volume,
};
use basalt_e2e::{Manifest, eventually};
use serde_json::json;

use crate::lab::Lab;

const POOL: &str = "example.com/pool";
const DISKS: &str = "disk.example.com";
const DEVICES: &str = "gpu.example.com";

/// Needs the CRDs, the controllers, the kubelet and a running basalt. Leaves some pods running and some waiting.
pub(crate) fn take(lab: &Lab) -> Result<()> {
    queues(lab).context("queues")?;
    eviction(lab).context("eviction")?;
    volumes(lab).context("volumes")?;
    quotas(lab).context("quotas")?;
    topology(lab).context("topology")?;
    devices(lab).context("devices")
}

fn in_pool(pod: Manifest, pool: &str) -> Manifest {
    pod.spec(json!({"nodeSelector": {POOL: pool}}))
}

fn pool_node(name: &str, cpus: u32) -> Manifest {
    node(name, cpus).label(POOL, name)
}

fn queues(lab: &Lab) -> Result<()> {
    let share = json!({"cpu": "4", "memory": "8Gi", GPU: "2"});
    lab.api.create_each([
        pool_node("gpus", 8).offering(json!({GPU: "4"})),
        queue("team")
            .annotation("basalt.sh/budget", "nvidia.com/gpu=100h")
            .spec(json!({"deserved": share, "capability": share})),
        group("training", 2).spec(json!({"queue": "team"})),
    ])?;
    let size = json!({"cpu": "1", "memory": "1Gi", GPU: "1"});
    let member = |name| pod_requesting(name, size.clone()).in_group("training");
    lab.api.create_each(["training-0", "training-1"].map(member))?;
    eventually(|| lab.check_field(POD_GROUP, "training", "/status/phase", "Running"))?;
    eventually(|| lab.check_field(QUEUE, "team", "/status/allocated/cpu", "2"))?;
    lab.api.create(&member("training-2"))?;
    eventually(|| lab.check_waits("training-2", "WaitingForQuota", "team"))
}

fn eviction(lab: &Lab) -> Result<()> {
    let budget = json!({"minAvailable": 0, "selector": {"matchLabels": {"app": "low"}}});
    lab.api.create_each([
        pool_node("contested", 2),
        priority_class("high", 1000),
        in_pool(pod("low", 2), "contested").label("app", "low"),
        Manifest::new(DISRUPTION_BUDGET, "low").spec(budget),
    ])?;
    eventually(|| lab.check_field(DISRUPTION_BUDGET, "low", "/status/disruptionsAllowed", 1))?;
    lab.create_once_admitted(&in_pool(pod("high", 2), "contested").spec(json!({"priorityClassName": "high"})))?;
    eventually(|| lab.check_bound("high", 1))?;
    lab.check_bound("low", 0)
}

fn volumes(lab: &Lab) -> Result<()> {
    lab.api.create_each([
        pool_node("disks", 8),
        csi_node("disks", DISKS, 2),
        storage_class("dynamic", DISKS),
        storage_class("static", "kubernetes.io/no-provisioner"),
        volume("ready-made", DISKS, "static"),
        claim("provisioned", "dynamic"),
        claim("matched", "static"),
        claim("surplus", "dynamic"),
    ])?;
    eventually(|| lab.check_field(VOLUME, "ready-made", "/status/phase", "Available"))?;
    lab.api.create(&in_pool(pod("database", 1), "disks").mounting("provisioned").mounting("matched"))?;
    eventually(|| lab.check_bound("database", 1))?;
    lab.check_field(CLAIM, "provisioned", "/status/phase", "Bound")?;
    lab.check_field(CLAIM, "matched", "/spec/volumeName", "ready-made")?;
    lab.api.create(&in_pool(pod("over-the-limit", 1), "disks").mounting("surplus"))?;
    eventually(|| lab.check_waits("over-the-limit", "Unschedulable", "max volume count"))
}

fn quotas(lab: &Lab) -> Result<()> {
    let quota = Manifest::new(ELASTIC_QUOTA, "research").spec(json!({"min": {"cpu": "2"}, "max": {"cpu": "3"}}));
    lab.api.create_each([pool_node("metered", 8), quota])?;
    // Until basalt has seen the quota, its pods would count as the default quota's.
    eventually(|| {
        let reported = lab.api.get(ELASTIC_QUOTA, "research")?["metadata"]["annotations"].is_object();
        ensure!(reported, "nothing was written back to the quota");
        Ok(())
    })?;
    let metered = |name| in_pool(pod(name, 2), "metered").label("quota.scheduling.koordinator.sh/name", "research");
    lab.api.create(&metered("within-max"))?;
    eventually(|| lab.check_field(ELASTIC_QUOTA, "research", "/status/used/cpu", "2"))?;
    lab.api.create(&metered("over-max"))?;
    eventually(|| lab.check_waits("over-max", "WaitingForQuota", "research"))
}

fn topology(lab: &Lab) -> Result<()> {
    let racked = |(name, rack)| {
        node(name, 2).offering(json!({GPU: "1"})).label(POOL, "racked").label("volcano.sh/hypernodes", rack)
    };
    lab.api.create_each([("a0", "a_spine"), ("b0", "b_spine"), ("c0", "c_spine")].map(racked))?;
    eventually(|| lab.check_field(HYPER_NODE, "spine", "/status/nodeCount", 3))?;
    lab.api.create(&racked(("b1", "b_spine")))?;
    lab.api.delete(NODE, "c0")?;
    eventually(|| {
        let count = lab.api.list(HYPER_NODE)?.len();
        ensure!(count == 3, "there are {count} HyperNodes, where two racks and a spine are left");
        lab.check_field(HYPER_NODE, "b", "/status/nodeCount", 2)
    })?;

    lab.api.create(&group("tight", 2).spec(json!({"networkTopology": {"mode": "hard", "highestTierAllowed": 1}})))?;
    lab.api.create_each(members("tight", 2, 2).map(|member| in_pool(member, "racked")))?;
    eventually(|| lab.check_bound("tight", 2))?;
    let placements = lab.placements("tight")?;
    ensure!(placements.values().all(|node| node.starts_with('b')), "the gang left its rack: {placements:?}");
    Ok(())
}

fn devices(lab: &Lab) -> Result<()> {
    lab.api.create_each([
        pool_node("accelerated", 8),
        device_class("gpu", DEVICES),
        device_claim("one-gpu", "gpu"),
        pod("inference", 1).claiming("one-gpu"),
    ])?;
    eventually(|| lab.check_waits("inference", "Unschedulable", ""))?;
    lab.api.create(&device_slice("accelerated", DEVICES, 1))?;
    eventually(|| lab.check_field(POD, "inference", "/spec/nodeName", "accelerated"))?;
    lab.check_field(RESOURCE_CLAIM, "one-gpu", "/status/allocation/devices/results/0/device", "gpu-0")?;
    lab.check_field(RESOURCE_CLAIM, "one-gpu", "/status/reservedFor/0/name", "inference")
}
