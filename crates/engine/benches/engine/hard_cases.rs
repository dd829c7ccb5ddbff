//! Workloads that need a search, or whose backlog is as varied as it is long.

use basalt_api::Kind;
use basalt_engine::DEFAULT_POLICY;
use basalt_testkit::{EVICT, GPU, HOST, Manifest, group, node, object, pod, policy, queue};
use serde_json::json;

use crate::cases::{self, Case, DRIVER, milliseconds, tree, typed, within};
use crate::rig::{Rig, Run};

pub(crate) const SIZES: &[usize] = &[500, 5000];
pub(crate) const GPUS: usize = 8;
const SPARE: &str = "spare";

pub(crate) const CASES: &[Case] = &[
    Case { name: "hard: one pod preempts a cluster-wide gang", sizes: SIZES, run: cluster_wide_victim },
    Case { name: "hard: a gang preempts scattered gangs", sizes: SIZES, run: scattered_victims },
    Case { name: "hard: sub-groups preempt rack by rack", sizes: SIZES, run: rack_by_rack },
    Case { name: "hard: preemption for attach slots", sizes: SIZES, run: slot_victims },
    Case { name: "hard: a backlog of shapes finds no victim", sizes: SIZES, run: outranked_backlog },
    Case { name: "hard: many queues reclaim", sizes: SIZES, run: many_queues_reclaim },
    Case { name: "hard: a backlog of shapes on a full cluster", sizes: SIZES, run: full_cluster },
    Case { name: "hard: many queues", sizes: SIZES, run: many_queues },
    Case { name: "hard: many quotas", sizes: SIZES, run: many_quotas },
    Case { name: "hard: fractions of GPUs", sizes: SIZES, run: fractions },
    Case { name: "hard: fair share among namespaces", sizes: SIZES, run: fair_share },
    Case { name: "hard: consolidation", sizes: SIZES, run: consolidation },
];

/// With one more node, which is too small for all pods but the bystanders.
pub(crate) fn cluster(rig: &mut Rig, nodes: usize) {
    rig.add(node(SPARE).cpu("10m"));
    cases::cluster(rig, nodes);
}

fn with_priorities(rig: &mut Rig) {
    for priority in [1, 5, 100] {
        rig.add(object(Kind::PriorityClass, &format!("p{priority}")).with(json!({"value": priority})));
    }
}

pub(crate) fn add(rig: &mut Rig, pod: &Manifest) {
    rig.add_pod(typed(pod));
}

/// One pod for each GPU.
pub(crate) fn fill(rig: &mut Rig, nodes: usize, dress: impl Fn(usize, Manifest) -> Manifest) {
    for index in 0..nodes * GPUS {
        add(rig, &dress(index, pod(&format!("old-{index}")).gpu(1).on(&format!("node-{}", index / GPUS))));
    }
    rig.settle();
}

/// Runs the engine to rest, while small pods keep coming for a node of their own.
pub(crate) fn beside_bystanders(rig: &mut Rig) -> Run {
    rig.settle_beside(Some(&typed(&pod("bystander").cpu("1m").spec(json!({"nodeSelector": {HOST: SPARE}})))))
}

pub(crate) fn report(run: &Run, binds: usize) -> String {
    assert_eq!(run.binds.len(), binds);
    let [all, opening, wait] = [run.in_all, run.opening, run.longest_wait].map(milliseconds);
    format!("{all}, first cycle {opening}, a bystander's longest wait {wait}, {} victims", run.evictions.len())
}

fn cluster_wide_victim(rig: &mut Rig, nodes: usize) -> String {
    cluster(rig, nodes);
    with_priorities(rig);
    rig.add(group("victim", nodes as u32).priority(1));
    for index in 0..nodes {
        add(rig, &pod(&format!("old-{index}")).gpu(8).group("victim").on(&format!("node-{index}")));
    }
    rig.settle();
    add(rig, &pod("urgent").gpu(8).priority(5));
    report(&beside_bystanders(rig), 1)
}

fn scattered_victims(rig: &mut Rig, nodes: usize) -> String {
    cluster(rig, nodes);
    with_priorities(rig);
    let mut gangs: Vec<usize> = (0..nodes * GPUS).map(|index| index / 16).collect();
    rig.rng.shuffle(&mut gangs);
    for gang in 0..nodes * GPUS / 16 {
        rig.add(group(&format!("victim-{gang}"), 16).priority(1));
    }
    fill(rig, nodes, |index, pod| pod.group(&format!("victim-{}", gangs[index])));
    rig.add(group("urgent", nodes as u32 / 2).priority(5));
    for index in 0..nodes / 2 {
        add(rig, &pod(&format!("urgent-{index}")).gpu(8).group("urgent"));
    }
    report(&beside_bystanders(rig), nodes / 2)
}

fn rack_by_rack(rig: &mut Rig, nodes: usize) -> String {
    tree(rig, nodes);
    cluster(rig, nodes);
    with_priorities(rig);
    fill(rig, nodes, |_, pod| pod.priority(1));
    let size = nodes / 16 * 4;
    let racks = json!([{"name": "rack", "subGroupSize": 4, "minSubGroups": size / 4, "matchLabelKeys": ["part"],
        "networkTopology": {"mode": "hard", "highestTierAllowed": 1}}]);
    rig.add(within(group("urgent", size as u32), 3).priority(5).spec(json!({"subGroupPolicy": racks})));
    for index in 0..size {
        add(rig, &pod(&format!("urgent-{index}")).gpu(8).group("urgent").label("part", &(index / 4).to_string()));
    }
    report(&beside_bystanders(rig), size)
}

/// One pod on each node outranks the backlog, in which every pod has its own shape.
fn outranked_backlog(rig: &mut Rig, nodes: usize) -> String {
    cluster(rig, nodes);
    with_priorities(rig);
    fill(rig, nodes, |index, pod| pod.priority(if index % GPUS == 0 { 100 } else { 1 }));
    for index in 0..nodes {
        add(rig, &pod(&format!("waiting-{index}")).gpu(8).priority(5).resource("memory", (1 << 20) + index));
    }
    report(&beside_bystanders(rig), 0)
}

/// Half the queues hold the cluster, and each of the others asks for four GPUs.
fn many_queues_reclaim(rig: &mut Rig, nodes: usize) -> String {
    cluster(rig, nodes);
    for index in 0..nodes {
        rig.add(queue(&format!("queue-{index}")));
    }
    fill(rig, nodes, |index, pod| pod.queue(&format!("queue-{}", index / 16)));
    for index in 0..nodes * 2 {
        add(rig, &pod(&format!("waiting-{index}")).gpu(1).queue(&format!("queue-{}", nodes / 2 + index / 4)));
    }
    report(&beside_bystanders(rig), nodes * 2)
}

fn full_cluster(rig: &mut Rig, nodes: usize) -> String {
    cluster(rig, nodes);
    fill(rig, nodes, |_, pod| pod);
    for index in 0..nodes {
        add(rig, &pod(&format!("waiting-{index}")).gpu(1).resource("memory", (1 << 20) + index));
    }
    report(&beside_bystanders(rig), 0)
}

/// As many queues as nodes wait with twice the pods that fit.
fn many_queues(rig: &mut Rig, nodes: usize) -> String {
    cluster(rig, nodes);
    for index in 0..nodes {
        rig.add(queue(&format!("queue-{index}")).spec(json!({"weight": 1 + index % 5})));
    }
    for index in 0..nodes * GPUS * 2 {
        add(rig, &pod(&format!("pod-{index}")).gpu(1).queue(&format!("queue-{}", index / 16)));
    }
    report(&beside_bystanders(rig), nodes * GPUS)
}

fn many_quotas(rig: &mut Rig, nodes: usize) -> String {
    cluster(rig, nodes);
    for index in 0..nodes {
        rig.add(object(Kind::ElasticQuota, &format!("quota-{index}")).spec(json!({"min": {GPU: 4}, "max": {GPU: 32}})));
    }
    for index in 0..nodes * GPUS * 2 {
        let quota = format!("quota-{}", index / 16);
        add(rig, &pod(&format!("pod-{index}")).gpu(1).label("quota.scheduling.koordinator.sh/name", &quota));
    }
    report(&beside_bystanders(rig), nodes * GPUS)
}

pub(crate) fn add_slots(rig: &mut Rig, nodes: usize, slots: usize) {
    let drivers = json!({"drivers": [{"name": DRIVER, "allocatable": {"count": slots}}]});
    for index in 0..nodes {
        rig.add(object(Kind::CsiNode, &format!("node-{index}")).spec(drivers.clone()));
    }
}

/// A volume and the claim that is bound to it.
pub(crate) fn add_disk(rig: &mut Rig, name: &str) {
    let claim_ref = json!({"namespace": "default", "name": name});
    let csi = json!({"driver": DRIVER, "volumeHandle": name});
    rig.add(object(Kind::PersistentVolume, name).spec(json!({"csi": csi, "claimRef": claim_ref})));
    let claim = object(Kind::PersistentVolumeClaim, name).annotation("pv.kubernetes.io/bind-completed", "yes");
    rig.add(claim.spec(json!({"volumeName": name})).with(json!({"status": {"phase": "Bound"}})));
}

/// Each node has two slots, both taken, and one urgent pod to a node needs one.
fn slot_victims(rig: &mut Rig, nodes: usize) -> String {
    cluster(rig, nodes);
    with_priorities(rig);
    add_slots(rig, nodes, 2);
    for (index, name) in (0..nodes * 2).map(|index| (index, format!("old-{index}"))) {
        add_disk(rig, &name);
        add(rig, &pod(&name).claim(&name).priority(1).on(&format!("node-{}", index / 2)));
    }
    rig.settle();
    for name in (0..nodes).map(|index| format!("urgent-{index}")) {
        add_disk(rig, &name);
        add(rig, &pod(&name).claim(&name).priority(5));
    }
    report(&beside_bystanders(rig), nodes)
}

/// One pod to a node, as a node's next pod binds only once the device plugin has served the last.
fn fractions(rig: &mut Rig, nodes: usize) -> String {
    rig.reload(&policy(EVICT, &["{name: deviceshare, arguments: {deviceshare.VGPUEnable: true}}", "gpupack"]));
    cluster(rig, 0);
    for index in 0..nodes {
        let cards: String =
            (0..GPUS).map(|card| format!("GPU-{index}-{card},10,16000,NVIDIA-A100,true,hami-core:")).collect();
        let machine = node(&format!("node-{index}")).cpu(64).annotation("volcano.sh/node-vgpu-register", &cards);
        let machine = machine.resource("volcano.sh/vgpu-number", 80).resource("volcano.sh/vgpu-memory", 128_000);
        rig.add(machine.resource("pods", 1));
    }
    for index in 0..nodes {
        let limits =
            json!({"volcano.sh/vgpu-number": "1", "volcano.sh/vgpu-memory": (1000 * (1 + index % 12)).to_string()});
        let container = json!({"name": "main", "resources": {"requests": limits, "limits": limits}});
        add(rig, &pod(&format!("share-{index}")).spec(json!({"containers": [container]})));
    }
    report(&beside_bystanders(rig), nodes)
}

/// As many namespaces as nodes wait with twice the pods that fit.
fn fair_share(rig: &mut Rig, nodes: usize) -> String {
    rig.reload(&policy(EVICT, &["fairshare", "proportion"]));
    cluster(rig, nodes);
    for index in 0..nodes * GPUS * 2 {
        add(rig, &pod(&format!("pod-{index}")).namespace(&format!("user-{}", index % nodes)).gpu(1));
    }
    report(&beside_bystanders(rig), nodes * GPUS)
}

/// Every node runs one small replica, and a gang needs a tenth of the nodes whole.
fn consolidation(rig: &mut Rig, nodes: usize) -> String {
    rig.reload(&DEFAULT_POLICY.replace("allocate, preempt", "allocate, consolidate, preempt"));
    cluster(rig, nodes);
    for name in (0..nodes).map(|index| format!("node-{index}")) {
        let owner =
            json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": name, "uid": name, "controller": true});
        add(rig, &pod(&name).gpu(1).on(&name).with(json!({"metadata": {"ownerReferences": [owner]}})));
    }
    rig.settle();
    rig.add(group("wide", nodes as u32 / 10));
    for index in 0..nodes / 10 {
        add(rig, &pod(&format!("wide-{index}")).gpu(8).group("wide"));
    }
    report(&beside_bystanders(rig), nodes / 10)
}
