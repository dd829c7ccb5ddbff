//! A tree that follows nodes one by one equals one that is built anew.

use std::collections::BTreeMap;

use basalt_api::{Decision, Kind, Policy};
use basalt_testkit::{Lab, PLACE, node, pod, policy};
use fastrand::Rng;
use serde_json::json;

use crate::{confined, lab, within};

fn disturb(lab: &mut Lab, rng: &mut Rng, step: usize) {
    let (name, rack) = (format!("n{}", rng.usize(..14)), rng.usize(..4));
    let chain = format!("r{rack}_s{}", rack / 2);
    let exists = lab.find(Kind::Node, &name).is_some();
    match rng.u8(..8) {
        0 if exists => lab.delete(Kind::Node, &name),
        1 if exists => lab.patch(Kind::Node, &name, json!({"metadata": {"labels": {"volcano.sh/hypernodes": null}}})),
        2 if exists => {
            lab.patch(Kind::Node, &name, json!({"status": {"allocatable": {"cpu": rng.usize(4..40).to_string()}}}))
        }
        3 if lab.find(Kind::HyperNode, &format!("r{rack}")).is_some() => {
            let marks = json!({"basalt.sh/unschedulable": (rng.u8(..3) == 0).to_string()});
            lab.patch(Kind::HyperNode, &format!("r{rack}"), json!({"metadata": {"annotations": marks}}));
        }
        _ if exists => lab.add(pod(&format!("old-{step}")).on(&name)),
        _ => lab.add(node(&name).cpu(rng.usize(4..40)).label("volcano.sh/hypernodes", &chain)),
    }
}

fn binds(decisions: &[Decision]) -> BTreeMap<&str, &str> {
    let binds = decisions.iter().filter_map(|decision| match decision {
        Decision::Bind(bind) => Some((bind.pod.name.as_str(), bind.node.as_str())),
        _ => None,
    });
    binds.collect()
}

#[test]
fn it_shows_the_same_domains_and_places_the_same_pods() {
    let mut placed = 0;
    for seed in 0..6 {
        let (mut rng, mut lab) = (Rng::with_seed(seed), lab());
        for step in 0..50 {
            disturb(&mut lab, &mut rng, step);
            lab.advance(2);
            let name = format!("new-{step}");
            if rng.bool() {
                lab.job(confined(&name, 2, within(rng.u32(1..3))), 2, pod(""));
            } else {
                lab.job(basalt_testkit::group(&name, 2), 2, pod(""));
            }
            // A fork has the same node ids, which break ties, and builds its tree from nothing.
            let mut fork =
                lab.engine.fork(&Policy::parse("policy", &policy(PLACE, &["network-topology"])).unwrap()).unwrap();
            let (expected, decisions) = (fork.cycle(lab.now), lab.cycle());
            assert_eq!(binds(&decisions), binds(&expected), "seed {seed}, step {step}");
            assert_eq!(json!(lab.engine.views().topology), json!(fork.views().topology), "seed {seed}, step {step}");
            placed += binds(&decisions).len();
            for index in 0..2 {
                lab.delete(Kind::Pod, &format!("{name}-{index}"));
            }
        }
    }
    assert!(placed > 250, "{placed}");
}
