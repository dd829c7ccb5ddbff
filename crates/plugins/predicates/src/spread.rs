//! Topology spread constraints with `DoNotSchedule`.

use std::rc::Rc;

use basalt_model::{Model, Node, Template, fingerprint};
use basalt_session::{Horizon, Probe, Probes, QueueingHint, Reason, Role, Verdict};
use smallvec::SmallVec;

use crate::verdict::{NAME, full};
use basalt_affinity::topology_counts::{Count, Purpose, Relief, Rule, Term, TopologyCounts};

#[derive(Clone)]
pub(crate) struct Bounds {
    max_skew: i64,
    min_domains: usize,
}

pub(crate) fn rules(pod: &Template) -> Vec<Rule<Bounds>> {
    let all = pod.peers.iter().flat_map(|peers| &peers.spread);
    let hard: Vec<_> = all.filter(|constraint| constraint.when_unsatisfiable != "ScheduleAnyway").collect();
    let rules = hard.iter().map(|constraint| Rule {
        term: Term::spreading(Purpose::Spread, pod, constraint, &hard),
        imposes: 0,
        detail: Bounds {
            max_skew: constraint.max_skew.into(),
            min_domains: constraint.min_domains.and_then(|least| least.try_into().ok()).unwrap_or(1),
        },
    });
    rules.collect()
}

pub(crate) fn probe<'a>(
    counts: &'a TopologyCounts<Bounds>,
    model: &Model,
    pod: &Rc<Template>,
    horizon: Horizon,
    probes: &mut Probes<'a>,
) {
    let limit = |(bounds, count): (&Bounds, Count<'a>)| {
        let lacks_domains = count.domains() < bounds.min_domains;
        let fewest = if lacks_domains { 0 } else { count.fewest_matches() as i64 };
        Limit { count, lacks_domains, most: fewest + bounds.max_skew - i64::from(count.selects(model, pod)) }
    };
    let limits: SmallVec<_> = counts.rules_of(pod).map(limit).collect();
    if !limits.is_empty() {
        probes.add(Spread { limits, horizon });
    }
}

struct Limit<'a> {
    count: Count<'a>,
    lacks_domains: bool,
    /// How many peers a domain may already have.
    most: i64,
}

struct Spread<'a> {
    limits: SmallVec<[Limit<'a>; 2]>,
    horizon: Horizon,
}

impl Probe for Spread<'_> {
    fn key(&self) -> u64 {
        let parts: SmallVec<[_; 2]> = self.limits.iter().map(|limit| (limit.count.version(), limit.most)).collect();
        fingerprint(parts)
    }

    fn role(&self) -> Role {
        Role::Global
    }

    fn check(&self, node: &Node) -> Verdict {
        if !self.limits.iter().all(|limit| limit.count.has_key(node)) {
            let text = "node(s) didn't match pod topology spread constraints (missing required label)";
            return Verdict::Never(Reason::fixed(NAME, text));
        }
        let peers = self.limits.iter().map(|limit| (limit.count.matches_near(node), limit.most));
        let mut crowds = peers.filter(|(peers, most)| peers.len() as i64 > *most).peekable();
        if crowds.peek().is_none() {
            return Verdict::Fits;
        }
        let reason = Reason::fixed(NAME, "node(s) didn't match pod topology spread constraints");
        full(reason, self.horizon, crowds.flat_map(|(peers, _)| peers).copied())
    }

    fn hints(&self, hints: &mut Vec<QueueingHint>) {
        for Limit { count, lacks_domains, .. } in &self.limits {
            hints.extend([count.topic(Relief::Matches), count.domain_lost()]);
            if *lacks_domains {
                hints.push(count.domain_gained());
            }
        }
    }
}
