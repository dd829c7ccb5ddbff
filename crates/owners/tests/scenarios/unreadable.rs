//! An owner that is late, missing or unreadable.

use basalt_api::Event;
use basalt_owners::PYTORCH_JOB;

use super::*;

/// Three workers arrive at a running scheduler that has room for two.
fn workers_without_their_job() -> Lab {
    let mut lab = lab();
    lab.add(node("first").cpu(2));
    lab.settle();
    for index in 0..3 {
        let worker = pod(&format!("train-{index}")).label("training.kubeflow.org/replica-type", "worker");
        lab.add(owned_by(worker, PYTORCH_JOB, "train"));
    }
    lab.advance(2);
    assert!(lab.why("train-0").contains("PyTorchJob \"train\""), "{}", lab.why("train-0"));
    lab
}

#[test]
fn an_owner_that_comes_late_still_makes_a_gang() {
    let mut lab = workers_without_their_job();
    lab.add(owner(PYTORCH_JOB, "train", json!({"pytorchReplicaSpecs": {"Worker": {"replicas": 3}}})));
    assert_eq!(next_to_start(&mut lab), 3);
    assert_eq!(lab.warnings("train-0"), [""; 0]);
}

#[test]
fn without_an_owner_the_pods_start_one_by_one_after_a_moment() {
    let mut lab = workers_without_their_job();
    lab.advance(4);
    assert_eq!(lab.bound("train"), 2);
    assert_eq!(lab.warnings("train-0"), ["PyTorchJob \"train\" was not found, so its pods start one by one"]);
}

#[test]
fn while_owners_cannot_be_listed_the_pods_that_exist_start_together() {
    let mut lab = workers_without_their_job();
    lab.engine.apply(Event::Unlistable { kind: PYTORCH_JOB, error: "forbidden".into() });
    assert_eq!(next_to_start(&mut lab), 3);
    assert!(lab.warnings("train-0")[0].contains("may not list pytorchjobs"));
}

#[test]
fn absurd_sizes_harm_nobody_else() {
    let mut lab = workers_without_their_job();
    let roles = json!({"Master": {"replicas": -5}, "Worker": {"replicas": i32::MAX}, "A": {"replicas": i32::MAX}, "B": {"replicas": 9}});
    lab.add(owner(PYTORCH_JOB, "train", json!({"pytorchReplicaSpecs": roles})));
    lab.add(pod("modest"));
    lab.advance(10);
    assert_eq!((lab.bound("train"), lab.bound("modest")), (0, 1));
}
