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

/// Enough nodes and rejections that lines are copied, and enough equal nodes that new shapes share their scores.
#[test]
fn so_does_each_member_of_a_gang_that_keeps_apart() {
    let packing = "{actions: allocate, tiers: [{plugins: [{name: gang}, {name: predicates}, {name: binpack}]}]}";
    for_seeds(5, |rng| {
        let mut lab = Lab::new(packing);
        let mut used: Vec<(i128, i128)> = (0..80).map(|_| (0, rng.i128(2..5) * 8)).collect();
        (0..80).for_each(|index| lab.add(node(&format!("n{index}")).cpu(used[index].1)));
        for job in (0..12).map(|job| format!("job{job:02}")) {
            let terms = json!([{"labelSelector": {"matchLabels": {"job": job}}, "topologyKey": HOST}]);
            let apart = json!({"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}});
            let (size, members) = (rng.i128(1..6), rng.u32(2..30));
            let member = pod("").cpu(size).label("job", &job).spec(json!({"affinity": apart}));
            lab.job(group(&job, members), members as usize, member);
            lab.settle();
            let fill = |(used, room): (i128, i128)| (used + size) * 1_000_000 / room;
            let mut best: Vec<i128> = used.iter().copied().map(fill).filter(|fill| *fill <= 1_000_000).collect();
            best.sort_unstable_by(|a, b| b.cmp(a));
            let nodes: Vec<usize> = lab.nodes_of(&job).iter().map(|node| node[1..].parse().unwrap()).collect();
            let mut taken: Vec<i128> = nodes.iter().map(|node| fill(used[*node])).collect();
            taken.sort_unstable_by(|a, b| b.cmp(a));
            assert_eq!(taken, best[..members as usize]);
            nodes.into_iter().for_each(|node| used[node].0 += size);
        }
    });
}
