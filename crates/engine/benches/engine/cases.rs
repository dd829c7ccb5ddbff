//! The workloads. Nodes have 64 CPUs, 512 GiB and 8 GPUs, and there are 20 pods to a node unless a case says otherwise.

use std::time::Duration;

use basalt_api::{Event, Kind, ObjectRef, Pod, Time};
use basalt_testkit::{HOST, Manifest, ZONE, group, node, object, pod, queue};
use serde_json::json;

use crate::rig::{Rig, memory_mib};

pub(crate) struct Case {
    pub(crate) name: &'static str,
    pub(crate) sizes: &'static [usize],
    pub(crate) run: fn(&mut Rig, usize) -> String,
}

const SCALING: &[usize] = &[1000, 10_000];
const WITH_TARGET: &[usize] = &[1000, 5000, 10_000];
const PODS_PER_NODE: usize = 20;
const QUEUES: usize = 8;
pub(crate) const DRIVER: &str = "disk.example.com";

pub(crate) const CASES: &[Case] = &[
    Case { name: "plain pods", sizes: SCALING, run: plain },
    Case { name: "gangs", sizes: WITH_TARGET, run: |rig, nodes| gangs(rig, nodes, |_, _, group, pod| (group, pod)) },
    Case { name: "gangs, unlike nodes", sizes: SCALING, run: unlike_nodes },
    Case { name: "gangs, resource names", sizes: SCALING, run: resource_names },
    Case { name: "every pod its own shape", sizes: SCALING, run: unique_shapes },
    Case { name: "anti-affinity", sizes: WITH_TARGET, run: anti_affinity },
    Case { name: "zone spread", sizes: SCALING, run: spread },
    Case { name: "volumes", sizes: WITH_TARGET, run: volumes },
    Case { name: "quotas", sizes: SCALING, run: quotas },
    Case { name: "topology", sizes: WITH_TARGET, run: topology },
    Case { name: "one large hard gang", sizes: &[10_000], run: large_hard_gang },
    Case { name: "preemption", sizes: WITH_TARGET, run: preemption },
    Case { name: "churn", sizes: WITH_TARGET, run: churn },
    Case { name: "memory, gangs", sizes: SCALING, run: |rig, nodes| waves(rig, nodes, add_plain_gangs) },
    Case { name: "memory, plain pods", sizes: SCALING, run: |rig, nodes| waves(rig, nodes, add_lone_pods) },
    Case { name: "soak", sizes: &[100], run: soak },
];

fn machine(index: usize) -> Manifest {
    let node = node(&format!("node-{index}")).cpu(64).resource("memory", "512Gi").gpu(8);
    node.label(ZONE, &format!("zone-{}", index % 3))
}

pub(crate) fn cluster(rig: &mut Rig, nodes: usize) {
    (0..nodes).for_each(|index| rig.add(machine(index)));
    (0..QUEUES).for_each(|index| rig.add(queue(&format!("team-{index}"))));
    rig.settle();
}

pub(crate) fn typed(manifest: &Manifest) -> Pod {
    serde_json::from_value(manifest.value.clone()).unwrap()
}

pub(crate) fn named(pod: &Pod, name: String) -> Pod {
    let mut pod = pod.clone();
    pod.metadata.name = name.into();
    pod
}

/// One of 40 shapes, of which one in eight has a GPU.
fn any_shape(rig: &mut Rig) -> Manifest {
    let shape = rig.rng.u32(..40);
    pod("")
        .cpu(format!("{}m", 500 + shape % 5 * 500))
        .resource("memory", format!("{}Gi", 1 + shape / 5))
        .gpu(u32::from(shape < 5))
}

fn any_queue(rig: &mut Rig) -> String {
    format!("team-{}", rig.rng.usize(..QUEUES))
}

pub(crate) fn rate(rig: &mut Rig, expected: usize) -> String {
    let run = rig.settle();
    assert_eq!(run.binds.len(), expected, "every pod fits");
    format!("{:.3} s, {:.0} pods/s", run.took.as_secs_f64(), expected as f64 / run.took.as_secs_f64())
}

pub(crate) fn milliseconds(time: Duration) -> String {
    format!("{:.2} ms", time.as_secs_f64() * 1000.0)
}

fn add_lone_pods(rig: &mut Rig, pods: usize) {
    for _ in 0..pods {
        let (name, queue) = (format!("pod-{}", rig.pods), any_queue(rig));
        let manifest = any_shape(rig).named(&name).queue(&queue);
        rig.add_pod(typed(&manifest));
    }
}

fn add_plain_gangs(rig: &mut Rig, pods: usize) {
    add_gangs(rig, pods, |_, _, group, pod| (group, pod), |_, _| {});
}

type Dress = fn(&mut Rig, &str, Manifest, Manifest) -> (Manifest, Manifest);

/// Gangs of 8 to 64 pods. `dress` finishes each group and its pod, and `own` each pod.
fn add_gangs(rig: &mut Rig, pods: usize, dress: Dress, own: fn(&mut Rig, &mut Pod)) {
    let end = rig.pods + pods;
    while rig.pods < end {
        let (name, size) = (format!("job-{}", rig.pods), (8 << rig.rng.u32(..4)).min(end - rig.pods));
        let (queue, member) = (any_queue(rig), any_shape(rig).group(&name).label("job", &name));
        let (group, member) = dress(rig, &name, group(&name, size as u32).queue(&queue), member);
        rig.add(group);
        let member = typed(&member);
        for index in 0..size {
            let mut member = named(&member, format!("{name}-{index}"));
            own(rig, &mut member);
            rig.add_pod(member);
        }
    }
}

fn gangs(rig: &mut Rig, nodes: usize, dress: Dress) -> String {
    cluster(rig, nodes);
    add_gangs(rig, nodes * PODS_PER_NODE, dress, |_, _| {});
    rate(rig, nodes * PODS_PER_NODE)
}

fn plain(rig: &mut Rig, nodes: usize) -> String {
    cluster(rig, nodes);
    add_lone_pods(rig, nodes * PODS_PER_NODE);
    rate(rig, nodes * PODS_PER_NODE)
}

/// No two nodes have the same memory, so none shares another's score.
fn unlike_nodes(rig: &mut Rig, nodes: usize) -> String {
    gangs_on(rig, nodes, |index| machine(index).resource("memory", (512 << 30) + index))
}

/// Each node differs by a resource of its own name, which no pod asks for.
fn resource_names(rig: &mut Rig, nodes: usize) -> String {
    gangs_on(rig, nodes, |index| machine(index).resource(&format!("example.com/part-{index}"), 1))
}

fn gangs_on(rig: &mut Rig, nodes: usize, node: fn(usize) -> Manifest) -> String {
    (0..nodes).for_each(|index| rig.add(node(index)));
    cluster(rig, 0);
    add_plain_gangs(rig, nodes * PODS_PER_NODE);
    rate(rig, nodes * PODS_PER_NODE)
}

/// Two pods to a node.
fn unique_shapes(rig: &mut Rig, nodes: usize) -> String {
    cluster(rig, nodes);
    (0..nodes * 2)
        .for_each(|index| rig.add_pod(typed(&pod(&format!("pod-{index}")).resource("memory", (1 << 30) + index))));
    rate(rig, nodes * 2)
}

fn anti_affinity(rig: &mut Rig, nodes: usize) -> String {
    gangs(rig, nodes, |_, name, group, pod| {
        let terms = json!([{"labelSelector": {"matchLabels": {"job": name}}, "topologyKey": HOST}]);
        (
            group,
            pod.spec(
                json!({"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}}}),
            ),
        )
    })
}

fn spread(rig: &mut Rig, nodes: usize) -> String {
    gangs(rig, nodes, |_, name, group, pod| {
        let rule = json!({"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": {"matchLabels": {"job": name}}});
        (group, pod.spec(json!({"topologySpreadConstraints": [rule]})))
    })
}

/// Each pod has a bound volume in one of three zones, and each node 25 attach slots.
fn volumes(rig: &mut Rig, nodes: usize) -> String {
    let drivers = json!({"drivers": [{"name": DRIVER, "allocatable": {"count": 25}}]});
    (0..nodes).for_each(|index| rig.add(object(Kind::CsiNode, &format!("node-{index}")).spec(drivers.clone())));
    cluster(rig, nodes);
    add_gangs(
        rig,
        nodes * PODS_PER_NODE,
        |_, _, group, pod| (group, pod.claim("data")),
        |rig, pod| {
            let (name, zone) = (pod.metadata.name.clone(), format!("zone-{}", rig.pods % 3));
            let claim = json!({"namespace": "default", "name": name});
            rig.add(
                object(Kind::PersistentVolume, &name)
                    .label(ZONE, &zone)
                    .spec(json!({"claimRef": claim, "csi": {"driver": DRIVER, "volumeHandle": name}})),
            );
            rig.add(
                object(Kind::PersistentVolumeClaim, &name)
                    .annotation("pv.kubernetes.io/bind-completed", "yes")
                    .spec(json!({"volumeName": name})),
            );
            pod.spec.volumes[0].persistent_volume_claim.as_mut().unwrap().claim_name = name;
        },
    );
    rate(rig, nodes * PODS_PER_NODE)
}

/// 100 quotas under 10 parents.
fn quotas(rig: &mut Rig, nodes: usize) -> String {
    const KEY: &str = "quota.scheduling.koordinator.sh";
    let quota = |name: String, share: usize| {
        object(Kind::ElasticQuota, &name).spec(json!({"min": {"cpu": nodes * 64 / share}, "max": {"cpu": nodes * 64}}))
    };
    (0..10).for_each(|index| rig.add(quota(format!("org-{index}"), 10).label(&format!("{KEY}/is-parent"), "true")));
    (0..100).for_each(|index| {
        rig.add(quota(format!("quota-{index}"), 100).label(&format!("{KEY}/parent"), &format!("org-{}", index % 10)))
    });
    gangs(rig, nodes, |rig, _, group, pod| {
        (group, pod.label(&format!("{KEY}/name"), &format!("quota-{}", rig.rng.u8(..100))))
    })
}

/// Racks of 32 nodes, 16 racks to a spine, and one core.
pub(crate) fn tree(rig: &mut Rig, nodes: usize) {
    let (mut kind, mut below) = ("Node", (0..nodes).map(|index| format!("node-{index}")).collect::<Vec<_>>());
    for (tier, name, width) in [(1, "rack", 32), (2, "spine", 16), (3, "core", nodes)] {
        let switches = below.chunks(width).enumerate().map(|(index, members)| {
            let members: Vec<_> = members
                .iter()
                .map(|member| json!({"type": kind, "selector": {"exactMatch": {"name": member}}}))
                .collect();
            rig.add(
                object(Kind::HyperNode, &format!("{name}-{index}")).spec(json!({"tier": tier, "members": members})),
            );
            format!("{name}-{index}")
        });
        (below, kind) = (switches.collect(), "HyperNode");
    }
}

pub(crate) fn within(group: Manifest, tier: u8) -> Manifest {
    group.spec(json!({"networkTopology": {"mode": "hard", "highestTierAllowed": tier}}))
}

fn topology(rig: &mut Rig, nodes: usize) -> String {
    tree(rig, nodes);
    gangs(rig, nodes, |_, _, group, pod| (within(group, 2), pod))
}

/// 1,024 pods of 8 GPUs, with half the nodes taken at random.
fn large_hard_gang(rig: &mut Rig, nodes: usize) -> String {
    tree(rig, nodes);
    cluster(rig, nodes);
    let large = pod("").cpu(60).gpu(8);
    for index in 0..nodes {
        if rig.rng.bool() {
            rig.add_pod(typed(&large.clone().named(&format!("old-{index}")).on(&format!("node-{index}"))));
        }
    }
    rig.settle();
    rig.add(within(group("large", 1024), 3));
    let member = typed(&large.group("large"));
    (0..1024).for_each(|index| rig.add_pod(named(&member, format!("large-{index}"))));
    let run = rig.settle();
    assert_eq!(run.binds.len(), 1024);
    format!("{} for 1,024 pods", milliseconds(run.took))
}

/// Fills each node with 20 running pods of 3.2 CPUs, in elastic jobs of 10 of mixed priority and age.
fn fill(rig: &mut Rig, nodes: usize, queue: fn(&mut Rig) -> String, priorities: &[i32]) {
    cluster(rig, nodes);
    for priority in [0, 1, 2, 3, 100] {
        rig.add(object(Kind::PriorityClass, &format!("p{priority}")).with(json!({"value": priority})));
    }
    let mut seats: Vec<usize> = (0..nodes * PODS_PER_NODE).map(|seat| seat / PODS_PER_NODE).collect();
    rig.rng.shuffle(&mut seats);
    for (job, seats) in seats.chunks(10).enumerate() {
        let (name, queue, priority) = (format!("old-{job}"), queue(rig), *rig.rng.choice(priorities).unwrap());
        rig.add(group(&name, 5).queue(&queue).priority(priority));
        let mut member = typed(&pod("").cpu("3200m").group(&name).on(""));
        member.status.start_time = Some(Time::from_millis(rig.now.millis() - rig.rng.i64(..86_400_000)));
        for (index, node) in seats.iter().enumerate() {
            member.spec.node_name = format!("node-{node}").into();
            rig.add_pod(named(&member, format!("{name}-{index}")));
        }
    }
    rig.settle();
}

/// A gang of 16-CPU pods, one for every ten nodes, onto a full cluster.
fn preemption(rig: &mut Rig, nodes: usize) -> String {
    fill(rig, nodes, |_| "default".into(), &[1, 2, 3]);
    rig.add(group("urgent", nodes as u32 / 10).priority(100));
    let member = typed(&pod("").cpu(16).group("urgent"));
    (0..nodes / 10).for_each(|index| rig.add_pod(named(&member, format!("urgent-{index}"))));
    let run = rig.settle();
    assert_eq!(run.binds.len(), nodes / 10);
    format!("{} for {} pods and {} victims", milliseconds(run.first), nodes / 10, run.evictions.len())
}

/// A full cluster with 10 waiting pods to a node. Every 100 ms one pod ends and another arrives.
fn churn(rig: &mut Rig, nodes: usize) -> String {
    const ROUNDS: usize = 2000;
    fill(rig, nodes, any_queue, &[0]);
    add_lone_pods(rig, nodes * 10);
    rig.settle();
    let (mut waits, mut busy, mut evictions) = (Vec::new(), Duration::ZERO, 0);
    for round in 0..ROUNDS {
        rig.now = rig.now + Duration::from_millis(100);
        let name = format!("old-{}-{}", round % (nodes * 2), round / (nodes * 2));
        let before = rig.ingest;
        rig.apply(Event::Deleted(ObjectRef::named(Kind::Pod, "default", name)));
        let (taking_in, run) = (rig.ingest - before, rig.settle());
        waits.extend((!run.binds.is_empty()).then_some(taking_in + run.first));
        add_lone_pods(rig, 1);
        for run in [run, rig.settle()] {
            (busy, evictions) = (busy + run.in_all, evictions + run.evictions.len());
        }
    }
    waits.sort_unstable();
    let [median, slow] = [50, 99].map(|percent| milliseconds(waits[waits.len() * percent / 100]));
    format!(
        "next bind: median {median}, 99th percentile {slow}; all cycles {} a round; {evictions} evictions",
        milliseconds(busy / ROUNDS as u32)
    )
}

/// 30 pods to a node, arriving in ten waves.
fn waves(rig: &mut Rig, nodes: usize, add: fn(&mut Rig, usize)) -> String {
    cluster(rig, nodes);
    let mut took = Duration::ZERO;
    for _ in 0..10 {
        add(rig, nodes * 3);
        let run = rig.settle();
        assert_eq!(run.binds.len(), nodes * 3);
        took += run.took;
    }
    format!("{:.3} s", took.as_secs_f64())
}

/// 200,000 jobs come and go, each with its own labels and shape.
fn soak(rig: &mut Rig, nodes: usize) -> String {
    cluster(rig, nodes);
    let mut readings = Vec::new();
    for wave in 1..=2000 {
        let names: Vec<String> = (0..100).map(|index| format!("job-{wave}-{index}")).collect();
        for name in &names {
            let (queue, member) = (any_queue(rig), pod(name).resource("memory", (1 << 30) + rig.pods));
            rig.add(group(name, 1).queue(&queue));
            rig.add_pod(typed(&member.group(name).label("job", name)));
        }
        rig.now = rig.now + Duration::from_secs(1);
        assert_eq!(rig.settle().binds.len(), names.len());
        if [200, 1000, 2000].contains(&wave) {
            readings.push(format!(
                "{} jobs: {} MiB, {} series",
                wave * 100,
                memory_mib("VmRSS"),
                rig.engine.samples().len()
            ));
        }
        for (kind, name) in
            [Kind::Pod, Kind::PodGroup].into_iter().flat_map(|kind| names.iter().map(move |name| (kind, name)))
        {
            rig.apply(Event::Deleted(ObjectRef::named(kind, "default", name)));
        }
    }
    readings.join("; ")
}
