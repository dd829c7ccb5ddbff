//! Workloads whose backlog waits for objects that come, or for pods that end, one by one.

use std::time::Duration;

use basalt_api::{Event, Kind, ObjectRef};
use basalt_testkit::{GPU, HOST, group, node, object, pod};
use serde_json::json;

use crate::cases::Case;
use crate::hard_cases::{GPUS, SIZES, add, add_disk, add_slots, beside_bystanders, cluster, fill, report};
use crate::rig::{Rig, Run};

const MOMENT: Duration = Duration::from_millis(100);

pub(crate) const CASES: &[Case] = &[
    Case { name: "hard: a reservation follows a busy cluster", sizes: SIZES, run: reservation },
    Case { name: "hard: claims arrive one by one", sizes: SIZES, run: late_claims },
    Case { name: "hard: local volumes arrive one by one", sizes: SIZES, run: late_local_volumes },
    Case { name: "hard: quotas arrive one by one", sizes: SIZES, run: late_quotas },
    Case { name: "hard: labelled nodes arrive one by one", sizes: SIZES, run: late_nodes },
    Case { name: "hard: elastic jobs outrun the cluster", sizes: SIZES, run: elastic_jobs },
    Case { name: "hard: a backlog drains through attach slots", sizes: SIZES, run: attach_slots },
];

/// Time passes, and the engine comes to rest.
fn go_on(rig: &mut Rig, run: &mut Run, time: Duration) {
    rig.now = rig.now + time;
    let next = rig.settle();
    run.in_all += next.in_all;
    run.longest_wait = run.longest_wait.max(next.opening).max(next.longest_wait);
    run.binds.extend(next.binds);
}

fn end(rig: &mut Rig, name: &str) {
    rig.apply(Event::Deleted(ObjectRef::named(Kind::Pod, "default", name)));
}

/// A gang has waited for a day for a quarter of the nodes. Within 500 seconds, one pod on each node ends.
fn reservation(rig: &mut Rig, nodes: usize) -> String {
    cluster(rig, nodes);
    fill(rig, nodes, |index, pod| pod.annotation("basalt.sh/expected-runtime", &format!("{}m", 1500 + index % 97)));
    rig.add(group("wide", nodes as u32 / 4));
    for index in 0..nodes / 4 {
        add(rig, &pod(&format!("wide-{index}")).gpu(8).group("wide"));
    }
    let mut run = beside_bystanders(rig);
    rig.now = rig.now + Duration::from_secs(24 * 3600);
    for node in 0..nodes {
        end(rig, &format!("old-{}", node * GPUS));
        go_on(rig, &mut run, Duration::from_secs(500) / nodes as u32);
    }
    assert_eq!(rig.engine.reserved_nodes().len(), 1);
    report(&run, 0)
}

/// Jobs of eight pods fill the cluster. Then each asks for two more, and one of its pods ends.
fn elastic_jobs(rig: &mut Rig, nodes: usize) -> String {
    cluster(rig, nodes);
    for job in 0..nodes {
        rig.add(group(&format!("app-{job}"), 1));
    }
    fill(rig, nodes, |index, pod| pod.group(&format!("app-{}", index / GPUS)));
    let mut run = Run::default();
    for job in 0..nodes {
        for index in 0..2 {
            add(rig, &pod(&format!("more-{job}-{index}")).gpu(1).group(&format!("app-{job}")));
        }
        end(rig, &format!("old-{}", job * GPUS));
        go_on(rig, &mut run, MOMENT);
    }
    report(&run, nodes)
}

fn late_claims(rig: &mut Rig, nodes: usize) -> String {
    cluster(rig, nodes);
    add_slots(rig, nodes, 8);
    let names: Vec<String> = (0..nodes * 2).map(|index| format!("disk-{index}")).collect();
    for name in &names {
        add(rig, &pod(name).claim(name));
    }
    let mut run = beside_bystanders(rig);
    for name in &names {
        add_disk(rig, name);
        go_on(rig, &mut run, MOMENT);
    }
    report(&run, names.len())
}

/// Each node has two slots, and there are six pods to a node. They end one by one.
fn attach_slots(rig: &mut Rig, nodes: usize) -> String {
    cluster(rig, nodes);
    add_slots(rig, nodes, 2);
    for name in (0..nodes * 6).map(|index| format!("disk-{index}")) {
        add_disk(rig, &name);
        add(rig, &pod(&name).claim(&name));
    }
    let mut run = beside_bystanders(rig);
    for ended in 0..nodes * 4 {
        end(rig, &run.binds[ended].pod.name);
        go_on(rig, &mut run, MOMENT);
    }
    report(&run, nodes * 6)
}

/// Each node gets one volume, for which any pod of the backlog would do.
fn late_local_volumes(rig: &mut Rig, nodes: usize) -> String {
    cluster(rig, nodes);
    let class = json!({"provisioner": "kubernetes.io/no-provisioner", "volumeBindingMode": "WaitForFirstConsumer"});
    rig.add(object(Kind::StorageClass, "local").with(class));
    let terms = json!({"storageClassName": "local", "accessModes": ["ReadWriteOnce"]});
    for name in (0..nodes).map(|index| format!("data-{index}")) {
        rig.add(object(Kind::PersistentVolumeClaim, &name).spec(terms.clone()));
        add(rig, &pod(&name).claim(&name));
    }
    let mut run = beside_bystanders(rig);
    for index in 0..nodes {
        let (name, host) = (format!("local-{index}"), [format!("node-{index}")]);
        let place = json!([{"matchExpressions": [{"key": HOST, "operator": "In", "values": host}]}]);
        let affinity = json!({"nodeAffinity": {"required": {"nodeSelectorTerms": place}}});
        let volume = object(Kind::PersistentVolume, &name).spec(terms.clone()).spec(affinity);
        rig.add(volume.clone());
        go_on(rig, &mut run, MOMENT);
        // The volume controller binds the two.
        let pod = rig.engine.model().nodes[rig.engine.model().node_named(&host[0]).unwrap()].tasks[0];
        let claim = rig.engine.model().tasks[pod].name.clone();
        rig.add(volume.spec(json!({"claimRef": {"namespace": "default", "name": claim}})));
        let bound = json!({"spec": {"volumeName": name}, "status": {"phase": "Bound"}});
        rig.add(object(Kind::PersistentVolumeClaim, &claim).spec(terms.clone()).with(bound));
        go_on(rig, &mut run, MOMENT);
    }
    report(&run, nodes)
}

/// Four pods wait for each quota.
fn late_quotas(rig: &mut Rig, nodes: usize) -> String {
    cluster(rig, nodes);
    for index in 0..nodes * 4 {
        let quota = format!("quota-{}", index / 4);
        add(rig, &pod(&format!("pod-{index}")).gpu(1).label("quota.scheduling.koordinator.sh/name", &quota));
    }
    let mut run = beside_bystanders(rig);
    for index in 0..nodes {
        rig.add(object(Kind::ElasticQuota, &format!("quota-{index}")).spec(json!({"min": {GPU: 4}, "max": {GPU: 32}})));
        go_on(rig, &mut run, MOMENT);
    }
    report(&run, nodes * 4)
}

/// Four pods wait for each node, by a label of its own.
fn late_nodes(rig: &mut Rig, nodes: usize) -> String {
    cluster(rig, 0);
    for index in 0..nodes * 4 {
        add(rig, &pod(&format!("pod-{index}")).gpu(1).spec(json!({"nodeSelector": {"team": (index / 4).to_string()}})));
    }
    let mut run = beside_bystanders(rig);
    for index in 0..nodes {
        rig.add(node(&format!("node-{index}")).cpu(64).gpu(8).label("team", &index.to_string()));
        go_on(rig, &mut run, MOMENT);
    }
    report(&run, nodes * 4)
}
