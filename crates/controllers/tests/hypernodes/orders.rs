//! Any order of valid node events gives the same tree.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use basalt_api::Kind;
use fastrand::Rng;
use serde_json::Value;

use crate::server::Server;

const NODES: usize = 10;
const RACKS: usize = 8;

/// Two racks to a spine, and two spines to a core.
fn switches(rack: usize) -> [String; 3] {
    [format!("rack{rack}"), format!("spine{}", rack / 2), format!("core{}", rack / 4)]
}

fn expected(racks: &BTreeMap<String, usize>) -> Vec<String> {
    let mut tree: BTreeMap<String, (usize, BTreeSet<String>)> = BTreeMap::new();
    for (node, rack) in racks {
        let mut member = node.clone();
        for (switch, tier) in switches(*rack).into_iter().zip(1..) {
            let (_, members) = tree.entry(switch.clone()).or_insert((tier, BTreeSet::new()));
            members.insert(std::mem::replace(&mut member, switch));
        }
    }
    let line = |(name, (tier, members)): (String, (usize, BTreeSet<String>))| {
        format!("{name} tier {tier} nodes {}: {}", members.len(), Vec::from_iter(members).join(" "))
    };
    tree.into_iter().map(line).collect()
}

#[test]
fn any_order_of_valid_events_gives_the_same_tree_despite_lag_failures_and_crashes() {
    for seed in 0..200 {
        let (mut rng, mut server) = (Rng::with_seed(seed), Server::with_nodes(&[]));
        let mut racks: BTreeMap<String, usize> = BTreeMap::new();
        // A departure that was never written is unknown after a crash, so these keep their spine when they return.
        let mut spines: BTreeMap<String, usize> = BTreeMap::new();
        let crashes = seed % 2 == 0;
        for _ in 0..80 {
            let node = format!("n{}", rng.usize(..NODES));
            match rng.u32(..10) {
                0..=3 => {
                    let spine = match racks.get(&node) {
                        Some(rack) => rack / 2,
                        None if crashes => *spines.entry(node.clone()).or_insert(rng.usize(..RACKS / 2)),
                        None => rng.usize(..RACKS / 2),
                    };
                    let rack = spine * 2 + rng.usize(..2);
                    server.label(&node, switches(rack).join("_"));
                    racks.insert(node, rack);
                }
                4 => {
                    if rng.bool() {
                        server.delete(Kind::Node, &node)
                    } else {
                        server.label(&node, Value::Null)
                    }
                    racks.remove(&node);
                }
                5 => {
                    (server.lags, server.loses_answers) = (rng.bool(), rng.u32(..4) == 0);
                    server.refusal = (rng.u32(..4) == 0).then_some(500);
                }
                6 => server.deliver(rng.usize(..8)),
                7 if crashes => {
                    server.now = server.now + Duration::from_secs(1);
                    server.decide().into_iter().filter(|_| rng.bool()).for_each(|decision| server.carry_out(decision));
                    server.restart();
                }
                _ => server.advance(Duration::from_millis(rng.u64(..1500))),
            }
        }
        (server.refusal, server.loses_answers) = (None, false);
        server.settle();
        assert_eq!(server.tree(), expected(&racks), "seed {seed}");
        assert_eq!(server.notices, [], "seed {seed}");
    }
}
