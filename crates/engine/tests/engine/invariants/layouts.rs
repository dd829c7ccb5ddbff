//! Gangs of several sizes and with rules between their pods, against trying every assignment.

use basalt_engine::DEFAULT_POLICY;
use basalt_testkit::*;
use serde_json::json;

use super::*;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Rule {
    None,
    OneNode,
    OneZone,
    OneForEachNode,
}

/// Node `n` is in zone `n / 2`.
fn has_layout(free: &mut [u32], sizes: &[u32], rule: Rule, chosen: &mut Vec<usize>) -> bool {
    let Some(size) = sizes.get(chosen.len()) else { return true };
    (0..free.len()).any(|node| {
        let obeys = chosen.iter().all(|other| match rule {
            Rule::None => true,
            Rule::OneNode => *other == node,
            Rule::OneZone => other / 2 == node / 2,
            Rule::OneForEachNode => *other != node,
        });
        if !obeys || free[node] < *size {
            return false;
        }
        free[node] -= size;
        chosen.push(node);
        let found = has_layout(free, sizes, rule, chosen);
        chosen.pop();
        free[node] += size;
        found
    })
}

#[test]
fn a_gang_starts_exactly_if_it_has_a_layout() {
    let (mut started, mut refused) = (0, 0);
    for_seeds(200, |rng| {
        let mut free: Vec<u32> = (0..rng.u8(2..6)).map(|_| rng.u32(3..10)).collect();
        let sizes: Vec<u32> = (0..rng.u8(2..8)).map(|_| rng.u32(1..6)).collect();
        let rule = rng.choice([Rule::None, Rule::None, Rule::OneNode, Rule::OneZone, Rule::OneForEachNode]).unwrap();
        let mut lab = Lab::new(DEFAULT_POLICY);
        for (index, size) in free.iter().enumerate() {
            lab.add(node(&format!("n{index}")).cpu(size).label(ZONE, &format!("z{}", index / 2)));
        }
        let key = if rule == Rule::OneZone { ZONE } else { HOST };
        let terms = json!({"requiredDuringSchedulingIgnoredDuringExecution": [
            {"labelSelector": {"matchLabels": {"app": "gang"}}, "topologyKey": key}]});
        let affinity = match rule {
            Rule::None => json!({}),
            Rule::OneNode | Rule::OneZone => json!({"podAffinity": terms}),
            Rule::OneForEachNode => json!({"podAntiAffinity": terms}),
        };
        lab.add(group("gang", sizes.len() as u32));
        for (index, size) in sizes.iter().enumerate() {
            let member = pod(&format!("gang-{index}")).group("gang").label("app", "gang").cpu(size);
            lab.add(member.spec(json!({"affinity": affinity})));
        }
        lab.settle();
        let fits = has_layout(&mut free, &sizes, rule, &mut Vec::new());
        assert_eq!(lab.bound("gang"), if fits { sizes.len() } else { 0 }, "{sizes:?} on {free:?} under {rule:?}");
        started += u32::from(fits);
        refused += u32::from(!fits);
    });
    assert!(started > 0 && refused > 0);
}
