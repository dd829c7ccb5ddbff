//! The cached rankings, against a scan of every node.

use std::collections::BTreeMap;

use basalt_api::{Decision, Policy};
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

/// Enough nodes and shapes that the index of free room answers in place of rankings.
#[test]
fn so_does_each_pod_with_a_shape_of_its_own_and_its_message_counts_every_node() {
    let packing = "{actions: allocate, tiers: [{plugins: [{name: predicates}, {name: binpack}]}]}";
    for_seeds(4, |rng| {
        let mut lab = Lab::new(packing);
        let mut nodes: Vec<(i128, i128)> = (0..48).map(|_| (0, rng.i128(1..4) * 4000)).collect();
        for (index, (_, size)) in nodes.iter().enumerate() {
            lab.add(node(&format!("n{index}")).cpu(format!("{size}m")));
        }
        lab.add(node("cordoned").cpu(64).spec(json!({"unschedulable": true})));
        let mut running: Vec<(String, usize, i128)> = Vec::new();
        for step in 0..200 {
            if rng.u8(..5) == 0 && !running.is_empty() {
                let (name, node, size) = running.swap_remove(rng.usize(..running.len()));
                lab.delete(Kind::Pod, &name);
                nodes[node].0 -= size;
            }
            let (name, size) = (format!("p{step}"), rng.i128(1..60) * 100);
            lab.add(pod(&name).cpu(format!("{size}m")));
            lab.settle();
            let fill = |(used, room): (i128, i128)| (used + size) * 1_000_000 / room;
            let best = nodes.iter().copied().map(fill).filter(|fill| *fill <= 1_000_000).max();
            let chosen: Option<usize> = lab.node_of(&name).map(|node| node[1..].parse().unwrap());
            assert_eq!(chosen.map(|node| fill(nodes[node])), best);
            if let Some(node) = chosen {
                nodes[node].0 += size;
                running.push((name, node, size));
            } else {
                let why = lab.why(&name);
                assert!(why.starts_with("0/49 nodes are available: 48 Insufficient cpu"), "{why}");
                lab.delete(Kind::Pod, &name);
            }
        }
    });
}

/// A fork has no shortlist, and scores every node for its first shape.
#[test]
fn a_shape_that_is_like_earlier_ones_gets_the_node_that_a_fresh_ranking_gives() {
    let most = "{name: nodeorder, arguments: {leastrequested.weight: 0, mostrequested.weight: 1}}";
    for scorers in ["{name: gpupack}", "{name: nodeorder}", most, "{name: nodeorder}, {name: binpack}"] {
        let text = format!("{{actions: allocate, tiers: [{{plugins: [{{name: predicates}}, {scorers}]}}]}}");
        let policy = Policy::parse("policy", &text).unwrap();
        for_seeds(1, |rng| {
            let mut lab = Lab::new(&text);
            for index in 0..40 {
                let memory = format!("{}Gi", rng.u8(1..4) * 16);
                lab.add(
                    node(&format!("n{index}")).cpu(rng.u8(1..4) * 8).resource("memory", memory).gpu(rng.u32(..2) * 8),
                );
            }
            for name in (0..200).map(|step| format!("p{step}")) {
                let running: Vec<String> = lab.placed("").into_keys().map(str::to_owned).collect();
                if let Some(ended) = rng.choice(running).filter(|_| rng.u8(..3) == 0) {
                    lab.delete(Kind::Pod, &ended);
                }
                let (cpu, memory) = (format!("{}m", rng.u32(1800..2400)), format!("{}Mi", rng.u32(3600..4700)));
                let ports = json!([{"containerPort": 80, "hostPort": 80 * i32::from(rng.u8(..12) == 0)}]);
                let mut manifest = pod(&name).cpu(cpu).resource("memory", memory).gpu(u32::from(rng.u8(..3) == 0));
                manifest.value["spec"]["containers"][0]["ports"] = ports;
                lab.add(manifest);
                let expected = lab.engine.fork(&policy).unwrap().cycle(lab.now).into_iter().find_map(|it| match it {
                    Decision::Bind(bind) => Some(bind.node),
                    _ => None,
                });
                lab.settle();
                assert_eq!(lab.node_of(&name), expected.as_deref(), "{name} under {scorers}");
                if expected.is_none() {
                    lab.delete(Kind::Pod, &name);
                }
            }
            assert!(lab.placed("").len() > 80);
        });
    }
}

/// A label that few nodes have is looked up in an index, which must follow the nodes.
#[test]
fn a_pod_that_selects_a_rare_label_starts_when_and_only_when_a_node_has_it() {
    for_seeds(10, |rng| {
        let mut lab = Lab::new("{actions: allocate, tiers: [{plugins: [{name: predicates}]}]}");
        let (mut teams, mut waiting) = (BTreeMap::<String, u8>::new(), Vec::<(String, u8)>::new());
        for step in 0..80 {
            let (name, team) = (format!("n{}", rng.u8(..14)), if rng.bool() { 0 } else { rng.u8(..8) });
            if rng.u8(..4) == 0 && teams.remove(&name).is_some() {
                lab.delete(Kind::Node, &name);
            } else {
                lab.add(node(&name).cpu(1000).label("team", &team.to_string()));
                teams.insert(name, team);
            }
            let (name, team) = (format!("p{step}"), rng.u8(..8));
            lab.add(pod(&name).cpu(1).spec(json!({"nodeSelector": {"team": team.to_string()}})));
            waiting.push((name, team));
            lab.settle();
            waiting.retain(|(name, team)| {
                let found = lab.node_of(name).map(|node| &teams[node]);
                assert_eq!(found, teams.values().find(|own| *own == team), "{name}");
                found.is_none()
            });
        }
    });
}
