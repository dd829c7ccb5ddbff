//! Indivisible gangs under shares, queue trees and quotas: no idle room, no eviction in vain, and a turn for everybody.

use basalt_api::{Decision, Kind};
use basalt_engine::DEFAULT_POLICY;
use basalt_testkit::*;
use fastrand::Rng;
use serde_json::json;

use super::*;

const TEAMS: usize = 3;
const QUOTA: &str = "quota.scheduling.koordinator.sh/name";

#[derive(Clone, Debug)]
struct Gang {
    name: String,
    team: usize,
    pods: u32,
    cpu: u32,
}

/// Each team has a queue and a quota. Teams 0 and 1 have a common parent of either kind.
struct Cluster {
    lab: Lab,
    nodes: Vec<u32>,
    /// Each team's hard limit, in whichever of the two the policy enforces.
    limits: Vec<u32>,
    gangs: Vec<Gang>,
}

fn any_policy(rng: &mut Rng, more: &[&str]) -> String {
    let (tree, quotas) =
        ("{name: capacity, enableHierarchy: true}", "{name: elasticquota, arguments: {monitorAllQuotas: true}}");
    let choices = [&["proportion"][..], &["capacity"], &[tree], &[quotas], &["proportion", quotas], &[tree, quotas]];
    match rng.usize(..choices.len() + 2) {
        index if index < choices.len() => policy(EVICT, &[choices[index], more].concat()),
        _ => DEFAULT_POLICY.to_owned(),
    }
}

impl Cluster {
    fn random(rng: &mut Rng, policy: &str) -> Self {
        let mut lab = Lab::new(policy);
        let nodes: Vec<u32> = (0..rng.u8(1..4)).map(|_| rng.u32(4..10)).collect();
        for (index, size) in nodes.iter().enumerate() {
            lab.add(node(&format!("n{index}")).cpu(size));
        }
        let total: u32 = nodes.iter().sum();
        let promises: Vec<u32> = (0..TEAMS).map(|_| rng.u32(1..=total / 3)).collect();
        let limits: Vec<u32> =
            (0..TEAMS).map(|_| if rng.bool() { total } else { rng.u32(total / 2..=total) }).collect();
        let of_parent = json!({"cpu": promises[0] + promises[1]});
        lab.add(queue("parent").spec(json!({"deserved": of_parent})));
        let parent = object(Kind::ElasticQuota, "parent").label("quota.scheduling.koordinator.sh/is-parent", "true");
        lab.add(parent.spec(json!({"min": of_parent, "max": {"cpu": total}})));
        for team in 0..TEAMS {
            let (name, least, most) =
                (format!("team{team}"), json!({"cpu": promises[team]}), json!({"cpu": limits[team]}));
            let parent = if team < 2 { "parent" } else { "root" };
            lab.add(
                queue(&name)
                    .spec(json!({"weight": rng.u8(1..4), "deserved": least, "capability": most, "parent": parent})),
            );
            let quota = object(Kind::ElasticQuota, &name).spec(json!({"min": least, "max": most}));
            lab.add(if team < 2 { quota.label("quota.scheduling.koordinator.sh/parent", parent) } else { quota });
        }
        Self { lab, nodes, limits, gangs: Vec::new() }
    }

    fn submit(&mut self, team: usize, pods: u32, cpu: u32) -> Gang {
        let (name, account) = (format!("job{:03}", self.gangs.len()), format!("team{team}"));
        self.lab.job(group(&name, pods).queue(&account), pods as usize, pod("").cpu(cpu).label(QUOTA, &account));
        self.gangs.push(Gang { name, team, pods, cpu });
        self.gangs[self.gangs.len() - 1].clone()
    }

    fn end(&mut self, gang: &Gang) {
        let members = pods(&self.lab).into_iter().filter(|pod| pod.metadata.name.starts_with(&gang.name));
        for member in members {
            self.lab.delete(Kind::Pod, &member.metadata.name);
        }
    }

    fn runs(&self, gang: &Gang) -> bool {
        self.lab.bound(&gang.name) > 0
    }

    fn fits_on_free_room(&self, gang: &Gang) -> bool {
        let pods = pods(&self.lab);
        let free = |(index, size): (usize, &u32)| size - used_on(&pods, &format!("n{index}")) as u32;
        let slots: u32 = self.nodes.iter().enumerate().map(|node| free(node) / gang.cpu).sum();
        let of_team = self.gangs.iter().filter(|other| other.team == gang.team && self.runs(other));
        let used: u32 = of_team.map(|other| other.pods * other.cpu).sum();
        slots >= gang.pods && used + gang.pods * gang.cpu <= self.limits[gang.team]
    }
}

/// Invariants 9 and 10.
#[test]
fn no_room_idles_while_a_job_fits_and_every_eviction_starts_a_job() {
    let (mut waits, mut evictions) = (0, 0);
    for_seeds(60, |rng| {
        let policy = any_policy(rng, &[]);
        let mut cluster = Cluster::random(rng, &policy);
        cluster.lab.recreate = true;
        let mut live: Vec<Gang> = Vec::new();
        for _ in 0..12 {
            if rng.u8(..4) == 0 && !live.is_empty() {
                cluster.end(&live.swap_remove(rng.usize(..live.len())));
            } else {
                live.push(cluster.submit(rng.usize(..TEAMS), rng.u32(1..5), rng.u32(1..4)));
            }
            cluster.lab.decisions.clear();
            cluster.lab.advance(15);
            let decisions = &cluster.lab.decisions;
            for (index, decision) in decisions.iter().enumerate() {
                let Decision::Evict(evict) = decision else { continue };
                let is_its_bind = |later: &Decision| matches!(later, Decision::Bind(bind) if Some(bind.pod.to_string()) == evict.claimant);
                assert!(decisions[index..].iter().any(is_its_bind), "nothing started for {evict:?} under {policy}");
                evictions += 1;
            }
            for gang in live.iter().filter(|gang| !cluster.runs(gang)) {
                let is_reserved = !cluster.lab.engine.reserved_nodes().is_empty();
                assert!(
                    is_reserved || !cluster.fits_on_free_room(gang),
                    "{gang:?} waits beside free room under {policy}"
                );
                waits += 1;
            }
        }
    });
    assert!(waits > 0 && evictions > 0);
}

/// Invariant 11.
#[test]
fn a_gang_that_is_larger_than_its_share_gets_its_turn_under_a_steady_load() {
    const STEP: u64 = 600;
    for_seeds(12, |rng| {
        let policy = any_policy(rng, &["reservation"]);
        let mut cluster = Cluster::random(rng, &policy);
        let total: u32 = cluster.nodes.iter().sum();
        let mut small: Vec<(Gang, u32)> = Vec::new();
        let mut large = None;
        for step in 0..40 {
            // Every team always has a pod waiting, and each pod runs for a few steps.
            for team in 0..TEAMS {
                while small.iter().filter(|(gang, _)| gang.team == team).count() < total as usize / 2 + 1 {
                    small.push((cluster.submit(team, 1, 1), rng.u32(1..4)));
                }
            }
            if step == 2 {
                let team = rng.usize(..TEAMS);
                large = Some(cluster.submit(team, cluster.limits[team], 1));
            }
            cluster.lab.advance(STEP);
            if large.as_ref().is_some_and(|gang| {
                cluster.lab.decisions.iter().any(|it| matches!(it, Decision::Bind(bind) if bind.job == gang.name))
            }) {
                return;
            }
            for (gang, left) in &mut small {
                *left -= u32::from(cluster.runs(gang));
            }
            for (gang, _) in small
                .extract_if(.., |(gang, left)| *left == 0 || cluster.lab.evicted.contains(&format!("{}-0", gang.name)))
                .collect::<Vec<_>>()
            {
                cluster.end(&gang);
            }
        }
        let why = large.as_ref().map(|gang| cluster.lab.why(&format!("{}-0", gang.name)));
        panic!("{large:?} starves on {:?}: {why:?}, under {policy}", cluster.nodes);
    });
}
