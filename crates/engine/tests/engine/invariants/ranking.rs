//! The cached rankings, against a scan of every node.

use basalt_testkit::*;
use serde_json::json;

use super::*;

#[test]
fn each_pod_gets_the_node_that_a_full_scan_prefers() {
    let packing = "{actions: allocate, tiers: [{plugins: [{name: predicates}, {name: binpack}]}]}";
    for_seeds(20, |rng| {
        let mut lab = Lab::new(packing);
        for step in 0..120 {
            let (name, zone) = (format!("n{}", rng.u8(..24)), rng.choice(["a", "b"]).unwrap());
            let running: Vec<String> = lab.placed("").into_keys().map(str::to_owned).collect();
            match (rng.u8(..4), rng.choice(running)) {
                (0, Some(pod)) => lab.delete(Kind::Pod, &pod),
                (1, _) if rng.u8(..4) == 0 && lab.find(Kind::Node, &name).is_some() => lab.delete(Kind::Node, &name),
                _ => lab.add(node(&name).cpu(rng.u8(1..12)).label(ZONE, zone)),
            }
            let (size, is_picky, before) = (rng.i128(1..4), rng.bool(), pods(&lab));
            let name = format!("p{step}");
            lab.add(pod(&name).cpu(size).spec(if is_picky { json!({"nodeSelector": {ZONE: "a"}}) } else { json!({}) }));
            lab.settle();
            let fill = |node: &str| (used_on(&before, node) + size) as f64 / node_size(&lab, node) as f64;
            let allowed = lab.all(Kind::Node).filter(|(_, node)| !is_picky || node["metadata"]["labels"][ZONE] == "a");
            let best = allowed.map(|(node, _)| fill(node)).filter(|fill| *fill <= 1.0).reduce(f64::max);
            assert_eq!(lab.node_of(&name).map(fill), best);
            if best.is_none() {
                lab.delete(Kind::Pod, &name);
            }
        }
    });
}
