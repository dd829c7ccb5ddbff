//! JobSet and TrainJob.

use basalt_owners::{JOB_SET, TRAIN_JOB};

use super::*;

const TIER: &str = "volcano.sh/network-topology-highest-tier";

fn role(name: &str, jobs: usize, pods: usize) -> Value {
    json!({"name": name, "replicas": jobs, "template": {"spec": {"parallelism": pods, "completions": pods}}})
}

fn job_set(roles: &[Value]) -> Manifest {
    owner(JOB_SET, "train", json!({"replicatedJobs": roles}))
}

fn member(role: &str, job: usize, index: usize) -> Manifest {
    let child = format!("train-{role}-{job}");
    let labels = [("jobset-name", "train"), ("replicatedjob-name", role), ("job-index", &job.to_string())];
    let pod = owned_by(pod(&format!("{child}-{index}")), Kind::Job, &child);
    labels.iter().fold(pod, |pod, (key, value)| pod.label(&format!("jobset.sigs.k8s.io/{key}"), value))
}

fn create(lab: &mut Lab, role: &str, jobs: usize, pods: usize) {
    for job in 0..jobs {
        let child = owner(Kind::Job, &format!("train-{role}-{job}"), json!({}));
        lab.add(child.label("jobset.sigs.k8s.io/jobset-name", "train"));
        for index in 0..pods {
            lab.add(member(role, job, index));
        }
    }
}

fn with_driver_and_workers(mut lab: Lab) -> Lab {
    lab.add(job_set(&[role("driver", 1, 1), role("workers", 2, 2)]));
    create(&mut lab, "driver", 1, 1);
    create(&mut lab, "workers", 2, 2);
    lab
}

#[test]
fn all_roles_start_together() {
    assert_eq!(next_to_start(&mut with_driver_and_workers(lab())), 5);
}

#[test]
fn the_argument_takes_effect_on_reload_and_adds_its_watches() {
    let watches_job_sets = |lab: &Lab| lab.engine.needs().watches.iter().any(|watch| watch.kind == JOB_SET);
    let mut lab = with_driver_and_workers(Lab::new(&plain_policy()));
    assert_eq!((next_to_start(&mut lab), watches_job_sets(&lab)), (1, false));
    lab.reload(&deriving_policy());
    assert_eq!((next_to_start(&mut lab), watches_job_sets(&lab)), (4, true));
}

#[test]
fn a_role_that_waits_for_another_starts_whole_once_it_has_a_pod() {
    let mut dependent = role("node", 1, 3);
    dependent["dependsOn"] = json!([{"name": "data", "status": "Complete"}]);
    let in_order = json!({"startupPolicy": {"startupPolicyOrder": "InOrder"}});
    for set in
        [job_set(&[role("data", 1, 1), dependent]), job_set(&[role("data", 1, 1), role("node", 1, 3)]).spec(in_order)]
    {
        for is_cleaned_up in [false, true] {
            let mut lab = lab();
            lab.add(set.clone());
            create(&mut lab, "data", 1, 1);
            assert_eq!(next_to_start(&mut lab), 1);
            lab.finish("train-data-0-0");
            lab.patch(Kind::Job, "train-data-0", json!({"status": {"succeeded": 1}}));
            create(&mut lab, "node", 1, 2);
            if is_cleaned_up {
                lab.delete(Kind::Pod, "train-data-0-0");
            }
            assert_eq!(next_to_start(&mut lab), 0);
            lab.add(member("node", 0, 2));
            assert_eq!(next_to_start(&mut lab), 3);
        }
    }
}

#[test]
fn exclusive_placement_requires_only_the_first_pod_of_each_job() {
    let mut lab = lab();
    lab.add(job_set(&[role("workers", 2, 4)]).annotation("alpha.jobset.sigs.k8s.io/exclusive-topology", "rack"));
    create(&mut lab, "workers", 2, 1);
    assert_eq!(next_to_start(&mut lab), 2);
}

#[test]
fn a_role_that_has_completed_and_gone_is_not_waited_for() {
    let mut lab = lab();
    lab.add(job_set(&[role("driver", 1, 1), role("workers", 1, 2)]));
    create(&mut lab, "driver", 1, 0);
    create(&mut lab, "workers", 1, 2);
    lab.patch(Kind::Job, "train-driver-0", json!({"status": {"succeeded": 1}}));
    assert_eq!(next_to_start(&mut lab), 2);
}

#[test]
fn the_pods_of_the_last_attempt_do_not_count_for_the_next() {
    let mut lab = lab();
    lab.add(job_set(&[role("workers", 1, 2)]));
    create(&mut lab, "workers", 1, 2);
    assert_eq!(next_to_start(&mut lab), 2);
    for index in 2..4 {
        lab.add(member("workers", 0, index).label("jobset.sigs.k8s.io/restart-attempt", "1"));
    }
    assert_eq!(next_to_start(&mut lab), 2);
}

#[test]
fn an_explicit_group_wins_but_one_from_volcanos_controller_does_not() {
    for (name, together) in [("chosen", 1), ("podgroup-train-workers-0", 3)] {
        let mut lab = lab();
        lab.add(job_set(&[role("workers", 1, 3)]));
        lab.add(basalt_testkit::group(name, 1).cpu(1));
        create(&mut lab, "workers", 1, 0);
        for index in 0..3 {
            lab.add(member("workers", 0, index).group(name));
        }
        assert_eq!(next_to_start(&mut lab), together);
    }
}

#[test]
fn a_topology_on_the_set_binds_all_pods_and_one_on_a_role_binds_each_job() {
    let mut lab = lab();
    racks(&mut lab, 3);
    lab.add(job_set(&[role("workers", 2, 2)]).annotation(TIER, "1"));
    create(&mut lab, "workers", 2, 2);
    lab.advance(10);
    assert_eq!(lab.bound("train"), 0);

    let mut confined = role("workers", 2, 2);
    confined["template"]["metadata"] = json!({"annotations": {TIER: "1", "example.com/token": "SECRET"}});
    assert!(!job_set(&[confined.clone()]).decode().to_value().to_string().contains("SECRET"));
    lab.add(job_set(&[confined]));
    lab.advance(10);
    assert_eq!(lab.bound("train"), 4);
    assert_eq!([0, 1].map(|job| lab.nodes_of(&format!("train-workers-{job}")).len()), [1, 1]);
}

#[test]
fn a_train_job_names_the_queue_of_its_job_set() {
    let mut lab = lab();
    lab.add(owned_by(job_set(&[role("node", 1, 2)]), TRAIN_JOB, "train"));
    create(&mut lab, "node", 1, 2);
    lab.add(owner(TRAIN_JOB, "train", json!({})).annotation("scheduling.volcano.sh/queue-name", "research"));
    lab.advance(2);
    assert!(lab.why("train-node-0-0").contains("research"), "{}", lab.why("train-node-0-0"));
    lab.add(basalt_testkit::queue("research"));
    assert_eq!(next_to_start(&mut lab), 2);
}
