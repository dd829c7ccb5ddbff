//! A queue's status follows what it and the queues below it hold.

use std::collections::BTreeSet;

use basalt_testkit::queue;
use fastrand::Rng;

use super::*;

const QUEUES: [&str; 5] = ["a", "b", "c", "d", "e"];

/// The stored queues from this one upwards.
fn lineage(lab: &Lab, name: &str) -> BTreeSet<String> {
    let (mut line, mut next) = (BTreeSet::new(), name);
    while let Some(stored) = lab.find(Kind::Queue, next).filter(|_| line.insert(next.to_owned())) {
        next = stored["spec"]["parent"].as_str().unwrap_or("root");
    }
    line
}

#[test]
fn it_equals_a_recount_whatever_happens_to_the_tree() {
    for seed in 0..20 {
        let (mut rng, mut lab) = (Rng::with_seed(seed), Lab::new(&policy("allocate", &[])));
        lab.add(node("n0").cpu(99));
        for step in 0..40 {
            let ([name, parent], pod_name) = ([(); 2].map(|()| QUEUES[rng.usize(..5)]), format!("p{}", rng.u8(..8)));
            match rng.u8(..6) {
                0 if lab.find(Kind::Queue, name).is_some() => lab.delete(Kind::Queue, name),
                1 if lab.find(Kind::Pod, &pod_name).is_some() => lab.delete(Kind::Pod, &pod_name),
                2 => lab.add(queue(name)),
                3 => lab.add(queue(name).spec(json!({"parent": parent}))),
                _ => lab.add(pod(&pod_name).queue(name).on("n0")),
            }
            lab.advance(2);
            for (name, stored) in lab.all(Kind::Queue) {
                let queues = lab.all(Kind::Pod).map(|(_, pod)| pod["metadata"]["annotations"][QUEUE].as_str().unwrap());
                let pods = queues.filter(|queue| lineage(&lab, queue).contains(name)).count();
                let reported = stored["status"]["allocated"]["cpu"].as_str().unwrap_or("0");
                assert_eq!(reported, pods.to_string(), "seed {seed}, step {step}, queue {name}");
            }
        }
    }
}
