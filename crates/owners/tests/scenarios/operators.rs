//! Indexed Job, LeaderWorkerSet, PyTorchJob, MPIJob and RayCluster.

use basalt_owners::{LEADER_WORKER_SET, MPI_JOB, PYTORCH_JOB, RAY_CLUSTER};

use super::*;

#[test]
fn an_indexed_job_starts_as_many_pods_together_as_it_creates() {
    let indexed = |parallelism: u32, completions: u32| {
        let spec = json!({"completionMode": "Indexed", "parallelism": parallelism, "completions": completions});
        owner(Kind::Job, "fit", spec)
    };
    let cases = [
        (indexed(3, 9), 3),
        (indexed(9, 3), 3),
        (indexed(3, 3).annotation("scheduling.volcano.sh/group-min-member", "2"), 2),
        (indexed(3, 3).spec(json!({"completionMode": "NonIndexed"})), 1),
    ];
    for (job, together) in cases {
        let mut lab = lab();
        lab.add(job.clone());
        for index in 0..3 {
            lab.add(owned_by(pod(&format!("fit-{index}")), Kind::Job, "fit"));
        }
        assert_eq!(next_to_start(&mut lab), together, "{}", job.value);
    }
}

fn replica(group: usize, index: usize) -> Manifest {
    let labels =
        [("name", "serve".to_owned()), ("group-index", group.to_string()), ("worker-index", index.to_string())];
    let pod = pod(&format!("serve-{group}-{index}"));
    labels.iter().fold(pod, |pod, (key, value)| pod.label(&format!("leaderworkerset.sigs.k8s.io/{key}"), value))
}

fn leader_worker_set() -> Manifest {
    owner(LEADER_WORKER_SET, "serve", json!({"leaderWorkerTemplate": {"size": 3}}))
}

#[test]
fn each_leader_starts_with_its_workers() {
    let mut lab = lab();
    lab.add(leader_worker_set());
    for index in 0..6 {
        lab.add(replica(index % 2, index / 2));
    }
    assert_eq!([next_to_start(&mut lab), next_to_start(&mut lab)], [3, 3]);
}

#[test]
fn a_leader_that_must_be_first_starts_alone() {
    let exclusive = leader_worker_set().annotation("leaderworkerset.sigs.k8s.io/exclusive-topology", "rack");
    for set in [leader_worker_set().spec(json!({"startupPolicy": "LeaderReady"})), exclusive] {
        let mut lab = lab();
        lab.add(set);
        lab.add(replica(0, 0));
        assert_eq!(next_to_start(&mut lab), 1);
        lab.add(replica(0, 1));
        lab.add(replica(0, 2));
        assert_eq!(next_to_start(&mut lab), 2);
    }
}

#[test]
fn a_pytorch_job_starts_its_master_and_its_fewest_workers() {
    let elastic = json!({"elasticPolicy": {"minReplicas": 2}});
    let lowered = json!({"runPolicy": {"schedulingPolicy": {"minAvailable": 2}}});
    for (extra, together) in [(json!({}), 4), (elastic, 3), (lowered, 2)] {
        let mut lab = lab();
        let spec = json!({"pytorchReplicaSpecs": {"Master": {}, "Worker": {"replicas": 3}}});
        lab.add(owner(PYTORCH_JOB, "train", spec).spec(extra));
        for (index, role) in ["worker", "worker", "worker", "master"].into_iter().enumerate() {
            let pod = pod(&format!("train-{role}-{index}")).label("training.kubeflow.org/replica-type", role);
            lab.add(owned_by(pod, PYTORCH_JOB, "train"));
        }
        assert_eq!((next_to_start(&mut lab), lab.bound("train-master")), (together, 1));
    }
}

#[test]
fn an_mpi_launcher_is_required_unless_it_waits_for_the_workers() {
    let member = |name, role| {
        pod(name).label("training.kubeflow.org/job-name", "pi").label("training.kubeflow.org/job-role", role)
    };
    for (creation, starts) in [("AtStartup", [0, 3]), ("WaitForWorkersReady", [2, 1])] {
        let mut lab = lab();
        let roles = json!({"Launcher": {"replicas": 1}, "Worker": {"replicas": 2}});
        lab.add(owner(MPI_JOB, "pi", json!({"mpiReplicaSpecs": roles, "launcherCreationPolicy": creation})));
        for name in ["pi-worker-0", "pi-worker-1"] {
            lab.add(owned_by(member(name, "worker"), MPI_JOB, "pi"));
        }
        let first = next_to_start(&mut lab);
        lab.add(owner(Kind::Job, "pi-launcher", json!({})));
        lab.add(owned_by(member("pi-launcher", "launcher"), Kind::Job, "pi-launcher"));
        assert_eq!([first, next_to_start(&mut lab)], starts);
    }
}

fn ray(cluster: Value, group: Value) -> Lab {
    let mut lab = lab();
    let mut workers = json!({"groupName": "gpu", "replicas": 4, "minReplicas": 1, "maxReplicas": 8});
    workers.as_object_mut().unwrap().extend(group.as_object().unwrap().clone());
    let idle = json!({"groupName": "idle", "replicas": 5, "minReplicas": 5, "suspend": true});
    lab.add(owner(RAY_CLUSTER, "ray", json!({"workerGroupSpecs": [workers, idle]})).with(cluster));
    for index in 0..4 {
        let worker = pod(&format!("ray-gpu-{index}")).label("ray.io/node-type", "worker").label("ray.io/group", "gpu");
        let worker = worker.label("ray.io/worker-group-replica-name", &format!("gpu-{}", index / 2));
        lab.add(owned_by(worker, RAY_CLUSTER, "ray"));
    }
    lab.add(owned_by(pod("ray-head").label("ray.io/node-type", "head"), RAY_CLUSTER, "ray"));
    lab
}

#[test]
fn a_ray_cluster_starts_its_head_and_the_workers_that_it_cannot_do_without() {
    let autoscaling = json!({"spec": {"enableInTreeAutoscaling": true}});
    let is_up = json!({"status": {"conditions": [{"type": "RayClusterProvisioned", "status": "True"}]}});
    for (cluster, together) in [(json!({}), 5), (autoscaling, 2), (is_up, 2)] {
        let mut lab = ray(cluster, json!({}));
        assert_eq!((next_to_start(&mut lab), lab.bound("ray-head")), (together, 1));
    }
}

#[test]
fn the_hosts_of_one_ray_replica_start_together() {
    let mut lab = ray(json!({"spec": {"enableInTreeAutoscaling": true}}), json!({"replicas": 2, "numOfHosts": 2}));
    assert_eq!([next_to_start(&mut lab), next_to_start(&mut lab)], [3, 2]);
}

#[test]
fn kuberays_labels_name_the_queue_and_the_topology() {
    let labelled = |key: &str, value| ray(json!({"metadata": {"labels": {key: value}}}), json!({}));
    let mut lab = labelled("volcano.sh/queue-name", "research");
    lab.advance(2);
    assert!(lab.why("ray-head").contains("research"), "{}", lab.why("ray-head"));
    let mut lab = labelled("volcano.sh/network-topology-highest-tier-allowed", "1");
    racks(&mut lab, 4);
    lab.advance(2);
    assert_eq!(lab.bound("ray"), 0);
}

#[test]
fn a_job_replaces_evicted_pods_only_while_it_has_retries_or_ignores_evictions() {
    let rule = |action| json!({"action": action, "onPodConditions": [{"type": "DisruptionTarget"}]});
    let on_exit = json!({"action": "FailJob", "onExitCodes": {"operator": "NotIn", "values": [0]}});
    let cases = [
        (json!({}), true),
        (json!({"backoffLimit": 2}), false),
        (json!({"backoffLimitPerIndex": 1}), false),
        (json!({"backoffLimitPerIndex": 2}), true),
        (json!({"backoffLimit": 0, "podFailurePolicy": {"rules": [rule("Ignore"), on_exit]}}), true),
        (json!({"podFailurePolicy": {"rules": [on_exit, rule("Ignore")]}}), false),
        (json!({"podFailurePolicy": {"rules": [rule("FailJob")]}}), false),
    ];
    for (spec, replaces) in cases {
        let job: basalt_api::Workload = serde_json::from_value(json!({"spec": spec, "status": {"failed": 1}})).unwrap();
        assert_eq!(job.replaces_evicted_pods(2), replaces, "{spec}");
    }
}
