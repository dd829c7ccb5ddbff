use basalt_manifests::{Manifests, Milestone};
use serde_json::{Value, json};

use crate::support::{admitted, object, pod, pod_names, pods, read, with};

fn template() -> Value {
    json!({"spec": {"containers": [{"name": "node", "resources": {"limits": {"cpu": 1}}}]}})
}

fn role(name: &str, replicas: u32, pods: u32) -> Value {
    json!({"name": name, "replicas": replicas, "template": {"spec": {"parallelism": pods, "template": template()}}})
}

fn job_set(spec: Value) -> Value {
    object("jobset.x-k8s.io/v1alpha2", "JobSet", "s", json!({"spec": spec}))
}

fn replicas(count: u32) -> Value {
    json!({"replicas": count, "template": template()})
}

fn label<'a>(manifests: &'a Manifests, key: &str) -> Vec<&'a str> {
    pods(manifests).iter().map(|pod| pod.metadata.labels.get(key).unwrap_or("-")).collect()
}

/// What the last member of each stage waits for.
fn stages(manifests: &Manifests) -> Vec<(&str, Vec<(&str, Milestone)>)> {
    let stages = manifests.stages.iter().map(|stage| {
        let needs = stage.needs.iter().map(|(object, milestone)| (object.name.as_str(), *milestone));
        (stage.members.last().unwrap().name.as_str(), needs.collect())
    });
    stages.collect()
}

#[test]
fn a_job_set_makes_jobs_whose_roles_may_wait_for_each_other() {
    let workers = with(role("work", 2, 1), json!({"dependsOn": [{"name": "fetch", "status": "Complete"}]}));
    let manifests = admitted(&[job_set(json!({"replicatedJobs": [role("fetch", 1, 2), workers]}))]);
    assert_eq!(label(&manifests, "job-name"), ["s-fetch-0", "s-fetch-0", "s-work-0", "s-work-1"]);
    assert_eq!(label(&manifests, "jobset.sigs.k8s.io/replicatedjob-name"), ["fetch", "fetch", "work", "work"]);
    assert_eq!(stages(&manifests), [("s-work-1-0", vec![("s-fetch-0", Milestone::Finished)])]);

    let roles = [role("a", 1, 1), role("b", 1, 1)];
    let in_order = job_set(json!({"replicatedJobs": roles, "startupPolicy": {"startupPolicyOrder": "InOrder"}}));
    assert_eq!(stages(&admitted(&[in_order])), [("s-b-0-0", vec![("s-a-0-0", Milestone::Running)])]);
}

#[test]
fn a_leader_worker_set_makes_a_group_for_each_replica() {
    let spec = json!({"replicas": 2, "startupPolicy": "LeaderReady", "leaderWorkerTemplate": {"size": 2, "workerTemplate": template()}});
    let manifests = admitted(&[object("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", "l", json!({"spec": spec}))]);
    assert_eq!(label(&manifests, "leaderworkerset.sigs.k8s.io/group-index"), ["0", "0", "1", "1"]);
    assert_eq!(label(&manifests, "leaderworkerset.sigs.k8s.io/worker-index"), ["0", "1", "0", "1"]);
    assert_eq!(stages(&manifests)[1], ("l-1-1", vec![("l-1", Milestone::Running)]));
}

#[test]
fn kubeflow_s_jobs_make_pods_for_each_role() {
    let spec = json!({"pytorchReplicaSpecs": {"Master": replicas(1), "Worker": replicas(2)}});
    let pytorch = object("kubeflow.org/v1", "PyTorchJob", "p", json!({"spec": spec}));
    assert_eq!(pod_names(&[pytorch]), ["p-master-0", "p-worker-0", "p-worker-1"]);

    let roles = json!({"Launcher": replicas(1), "Worker": replicas(1)});
    let spec = json!({"mpiReplicaSpecs": roles, "launcherCreationPolicy": "WaitForWorkersReady"});
    let mpi = admitted(&[object("kubeflow.org/v2beta1", "MPIJob", "m", json!({"spec": spec}))]);
    assert_eq!(label(&mpi, "training.kubeflow.org/job-role"), ["worker", "launcher"]);
    assert_eq!(stages(&mpi), [("m-launcher-0", vec![("m-worker-0", Milestone::Running)])]);
}

#[test]
fn a_train_job_sizes_the_job_set_of_its_runtime() {
    let api = "trainer.kubeflow.org/v1alpha1";
    let runtime =
        json!({"spec": {"mlPolicy": {"numNodes": 1}, "template": {"spec": {"replicatedJobs": [role("node", 1, 1)]}}}});
    let trainer = json!({"numNodes": 2, "resourcesPerNode": {"limits": {"nvidia.com/gpu": 8}}});
    let job = object(api, "TrainJob", "t", json!({"spec": {"runtimeRef": {"name": "torch"}, "trainer": trainer}}));
    let message = read(job.to_string()).unwrap_err().to_string();
    assert!(message.contains(r#"TrainJob t: the input has no ClusterTrainingRuntime "torch""#), "{message}");
    let manifests = admitted(&[job, object(api, "ClusterTrainingRuntime", "torch", runtime)]);
    assert_eq!(label(&manifests, "jobset.sigs.k8s.io/jobset-name"), ["t", "t"]);
    assert_eq!(json!(pods(&manifests)[1].spec.containers[0].resources.requests), json!({"nvidia.com/gpu": "8"}));
    assert_eq!(manifests.notes, [""; 0]);
}

#[test]
fn a_ray_job_makes_its_cluster_and_hands_down_its_times() {
    let workers = with(replicas(5), json!({"groupName": "gpu", "maxReplicas": 1, "numOfHosts": 2}));
    let cluster = json!({"headGroupSpec": {"template": template()}, "workerGroupSpecs": [workers]});
    let body = json!({"metadata": {"namespace": "ml", "annotations": {"basalt.sh/arrival": "5m"}}, "spec": {"rayClusterSpec": cluster}});
    let manifests = admitted(&[object("ray.io/v1", "RayJob", "r", body)]);
    assert_eq!(label(&manifests, "ray.io/node-type"), ["head", "worker", "worker"]);
    let metadata = &pods(&manifests)[2].metadata;
    assert_eq!((metadata.namespace.as_str(), metadata.annotations.get("basalt.sh/arrival")), ("ml", Some("5m")));
}

#[test]
fn a_volcano_job_makes_its_group_and_its_pods() {
    let tasks = [with(replicas(1), json!({"name": "ps"})), with(replicas(3), json!({"name": "w", "minAvailable": 2}))];
    let manifests = admitted(&[object("batch.volcano.sh/v1alpha1", "Job", "v", json!({"spec": {"tasks": tasks}}))]);
    assert_eq!(label(&manifests, "volcano.sh/task-spec"), ["ps", "w", "w", "w"]);
    let spec = json!({"minMember": 3, "minTaskMember": {"ps": 1, "w": 2}, "queue": "default"});
    assert_eq!(manifests.objects[0].to_value()["spec"], spec);
}

#[test]
fn nothing_is_made_of_what_is_suspended_or_already_has_pods() {
    let set = job_set(json!({"replicatedJobs": [role("a", 1, 4)]}));
    let running =
        with(pod("given", 1, json!({})), json!({"metadata": {"labels": {"jobset.sigs.k8s.io/jobset-name": "s"}}}));
    assert_eq!(pod_names(&[set.clone(), running]), ["given"]);
    assert_eq!(pod_names(&[with(set, json!({"spec": {"suspend": true}})), pod("other", 1, json!({}))]), ["other"]);
}

#[test]
fn a_bad_resource_is_named() {
    for (spec, expected) in [
        (json!({"replicatedJobs": [role("a", 4_000_000_000, 1)]}), "too many pods"),
        (json!({"replicatedJob": []}), r#"did you mean "replicatedJobs"?"#),
        (json!({"replicatedJobs": [with(role("a", 1, 1), json!({"dependsOn": [{"name": "b"}]}))]}), "depends on"),
        (json!({"replicatedJobs": [{"name": "a", "template": {}}]}), "spec.containers is missing"),
    ] {
        let message = read(job_set(spec).to_string()).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}
