use basalt_engine::DEFAULT_POLICY;
use basalt_testkit::*;
use serde_json::{Value, json};

use super::*;

fn together(key: &str) -> Value {
    let term = json!([{"labelSelector": {"matchLabels": {"app": "gang"}}, "topologyKey": key}]);
    json!({"affinity": {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": term}}})
}

fn gang_of(lab: &mut Lab, sizes: &[u32]) {
    lab.add(group("gang", sizes.len() as u32));
    for (index, size) in sizes.iter().enumerate() {
        lab.add(pod(&format!("gang-{index}")).group("gang").cpu(size));
    }
}

#[test]
fn a_gang_that_must_share_a_zone_finds_the_only_one_with_room() {
    let mut lab = Lab::new(DEFAULT_POLICY);
    for index in 0..60 {
        let name = format!("n{index}");
        lab.add(node(&name).cpu(32).gpu(4).label(ZONE, &format!("z{}", index / 2)));
        lab.add(pod(&format!("old-{index}")).gpu(if index == 41 { 2 } else { 3 }).on(&name));
    }
    lab.add(node("elsewhere").cpu(32).gpu(2).label(ZONE, "small"));
    lab.job(group("gang", 3), 3, pod("").gpu(1).label("app", "gang").spec(together(ZONE)));
    lab.settle();
    assert_eq!(lab.nodes_of("gang"), ["n40", "n41"].into());
}

#[test]
fn two_sizes_fill_many_nodes_exactly() {
    let mut lab = Lab::new(DEFAULT_POLICY);
    for index in 0..30 {
        lab.add(node(&format!("n{index}")).cpu(7));
    }
    gang_of(&mut lab, &[[3; 30], [2; 30], [2; 30]].concat());
    lab.settle();
    assert_eq!(lab.bound("gang"), 90);
}

#[test]
fn a_search_that_gives_up_says_so() {
    let mut lab = Lab::new(DEFAULT_POLICY);
    // Even sizes leave one CPU of each node, which no bound on sums or slots can see.
    let nodes = (0..16).map(|index| 21 + 2 * index);
    for size in nodes.clone() {
        lab.add(node(&format!("n{size}")).cpu(size));
    }
    let mut sizes = [[2; 39], [4; 39], [8; 39]].concat();
    sizes.push(nodes.sum::<u32>() - 14 - sizes.iter().sum::<u32>());
    gang_of(&mut lab, &sizes);
    lab.settle();
    assert_says(&lab, "gang-0", "the search for a layout of the gang gave up");
}
