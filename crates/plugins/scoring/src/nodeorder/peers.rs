//! Preferred pod affinity and `ScheduleAnyway` topology spread, which are scaled over the nodes that fit.

use std::rc::Rc;

use basalt_affinity::topology_counts::{Purpose, Rule, Term, TopologyCounts};
use basalt_api::PodAffinityTerm;
use basalt_model::{Model, Node, Template};
use basalt_session::{Probe, Probes, Role, Scoring};

use super::truncated;
use crate::usage::FULL_MARKS;

/// What a placed pod's required affinity adds for the pods that it selects.
const REQUIRED_AFFINITY_WEIGHT: i32 = 1;

#[derive(Clone)]
pub(super) struct PodAffinity {
    weight: f64,
    /// A rule's detail is what each selected pod nearby adds to its owner's score.
    pub(super) counts: TopologyCounts<i32>,
}

impl PodAffinity {
    pub(super) fn new(weight: f64) -> Self {
        Self { weight, counts: TopologyCounts::new(affinity_rules) }
    }

    pub(super) fn probe<'a>(&'a self, model: &Model, pod: &Rc<Template>, probes: &mut Probes<'a>) {
        let own: Vec<_> =
            self.counts.rules_of(pod).filter(|(each, count)| **each != 0 && count.has_matches()).collect();
        let imposed = self.counts.imposed_on(model, pod);
        if own.is_empty() && imposed.is_empty() {
            return;
        }
        let raw = move |node: &Node| {
            let own = own.iter().map(|(each, count)| f64::from(**each) * count.matches_near(node).len() as f64);
            own.chain(imposed.iter().map(|count| count.weight_near(node) as f64)).sum()
        };
        let normalise = |raw, lowest, highest| {
            if highest > lowest { truncated(FULL_MARKS * (raw - lowest) / (highest - lowest)) } else { 0.0 }
        };
        probes.add(Relative { weight: self.weight, raw, normalise });
    }
}

fn affinity_rules(pod: &Template) -> Vec<Rule<i32>> {
    let Some(peers) = &pod.peers else { return Vec::new() };
    let rule = |term: &PodAffinityTerm, imposes, detail| Rule {
        term: Term::between_pods(Purpose::Score, pod, std::slice::from_ref(term), &term.topology_key),
        imposes,
        detail,
    };
    let required = peers.affinity.required.iter().map(|term| rule(term, REQUIRED_AFFINITY_WEIGHT, 0));
    let liked = peers.affinity.preferred.iter().map(|it| (it, it.weight));
    let disliked = peers.anti_affinity.preferred.iter().map(|it| (it, it.weight.saturating_neg()));
    required.chain(liked.chain(disliked).map(|(it, weight)| rule(&it.pod_affinity_term, weight, weight))).collect()
}

#[derive(Clone)]
pub(super) struct Spread {
    weight: f64,
    /// A rule's detail is its `maxSkew`.
    pub(super) counts: TopologyCounts<i32>,
}

impl Spread {
    pub(super) fn new(weight: f64) -> Self {
        Self { weight, counts: TopologyCounts::new(spread_rules) }
    }

    pub(super) fn probe<'a>(&'a self, pod: &Rc<Template>, probes: &mut Probes<'a>) {
        // A pod weighs more where domains are many, so that hosts matter beside zones.
        let rules = self.counts.rules_of(pod).map(|(skew, count)| (count, (count.domains() as f64 + 2.0).ln(), *skew));
        let rules: Vec<_> = rules.collect();
        if rules.is_empty() {
            return;
        }
        let raw = move |node: &Node| {
            let crowding = rules.iter().map(|(count, each, skew)| match count.has_key(node) {
                true => count.matches_near(node).len() as f64 * each + f64::from(*skew) - 1.0,
                false => f64::NAN,
            });
            crowding.sum::<f64>().round()
        };
        let normalise = |raw, lowest, highest| {
            if highest > 0.0 { truncated(FULL_MARKS * (highest + lowest - raw) / highest) } else { FULL_MARKS }
        };
        probes.add(Relative { weight: self.weight, raw, normalise });
    }
}

fn spread_rules(pod: &Template) -> Vec<Rule<i32>> {
    let all = pod.peers.iter().flat_map(|peers| &peers.spread);
    let soft: Vec<_> = all.filter(|constraint| constraint.when_unsatisfiable == "ScheduleAnyway").collect();
    let term = |constraint| Term::spreading(Purpose::Score, pod, constraint, &soft);
    soft.iter().map(|constraint| Rule { term: term(constraint), imposes: 0, detail: constraint.max_skew }).collect()
}

struct Relative<F> {
    weight: f64,
    raw: F,
    normalise: fn(f64, f64, f64) -> f64,
}

impl<F: Fn(&Node) -> f64> Probe for Relative<F> {
    /// It rejects no node and has no steady score, so it promises nothing.
    fn key(&self) -> u64 {
        0
    }

    fn role(&self) -> Role {
        Role::Scores
    }

    fn scoring(&self) -> Scoring {
        Scoring::Relative { weight: self.weight, normalise: self.normalise }
    }

    fn score(&self, node: &Node) -> f64 {
        (self.raw)(node)
    }
}
