//! Required pod affinity and anti-affinity.

use std::rc::Rc;

use basalt_model::{Model, Node, Template, fingerprint};
use basalt_session::{Horizon, Probe, Probes, QueueingHint, Reason, Role, Verdict};
use smallvec::SmallVec;

use crate::verdict::{NAME, full};
use basalt_affinity::topology_counts::{Count, Purpose, Relief, Rule, Term, TopologyCounts};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Stance {
    Seeks,
    Shuns,
}

type Counts<'a> = SmallVec<[Count<'a>; 1]>;

pub(crate) fn rules(pod: &Template) -> Vec<Rule<Stance>> {
    let Some(peers) = &pod.peers else { return Vec::new() };
    let sought = &peers.affinity.required;
    // A peer counts only if it matches all the affinity terms at once.
    let seeks = sought.iter().map(|term| Rule {
        term: Term::between_pods(Purpose::Affinity, pod, sought, &term.topology_key),
        imposes: 0,
        detail: Stance::Seeks,
    });
    let shuns = peers.anti_affinity.required.iter().map(|term| Rule {
        term: Term::between_pods(Purpose::AntiAffinity, pod, std::slice::from_ref(term), &term.topology_key),
        imposes: 1,
        detail: Stance::Shuns,
    });
    seeks.chain(shuns).collect()
}

pub(crate) fn probe<'a>(
    counts: &'a TopologyCounts<Stance>,
    model: &Model,
    pod: &Rc<Template>,
    horizon: Horizon,
    probes: &mut Probes<'a>,
) {
    let own = |wanted| -> Counts<'a> {
        counts.rules_of(pod).filter(|(stance, _)| **stance == wanted).map(|(_, count)| count).collect()
    };
    let sought = own(Stance::Seeks);
    if let Some(first) = sought.first() {
        let is_own_peer = first.selects(model, pod);
        let is_first = is_own_peer && sought.iter().all(|count| !count.has_matches());
        probes.add(Affinity { sought, is_own_peer, is_first });
    }
    let (shunned, shunning) = (own(Stance::Shuns), counts.imposed_on(model, pod));
    if !(shunned.is_empty() && shunning.is_empty()) {
        probes.add(AntiAffinity { shunned, shunning, horizon });
    }
}

struct Affinity<'a> {
    sought: Counts<'a>,
    is_own_peer: bool,
    /// The first of a set of pods that seek each other may go anywhere.
    is_first: bool,
}

impl Probe for Affinity<'_> {
    fn key(&self) -> u64 {
        fingerprint((versions(&self.sought), self.is_first))
    }

    fn role(&self) -> Role {
        // Whether a pod is the first depends on every node.
        if self.is_own_peer { Role::Global } else { role(&self.sought) }
    }

    fn check(&self, node: &Node) -> Verdict {
        let reason = || Reason::fixed(NAME, "node(s) didn't match pod affinity rules");
        if self.sought.iter().any(|count| !count.has_key(node)) {
            Verdict::Never(reason())
        } else if self.is_first || self.sought.iter().all(|count| !count.matches_near(node).is_empty()) {
            Verdict::Fits
        } else {
            Verdict::Full { reason: reason(), holders: Vec::new() }
        }
    }

    fn hints(&self, hints: &mut Vec<QueueingHint>) {
        hints.extend(self.sought.iter().map(|count| count.topic(Relief::Matches)));
        if self.is_own_peer {
            hints.extend(self.sought.iter().map(|count| count.topic(Relief::NoMatchLeft)));
        }
    }
}

struct AntiAffinity<'a> {
    /// The pod's own terms.
    shunned: Counts<'a>,
    /// The placed pods' terms that select it.
    shunning: Counts<'a>,
    horizon: Horizon,
}

impl Probe for AntiAffinity<'_> {
    fn key(&self) -> u64 {
        // A gang's own term starts to shun it with the first member placed. That must not cost a new ranking.
        let (own, mut others) = (versions(&self.shunned), versions(&self.shunning));
        others.retain(|version| !own.contains(version));
        fingerprint((own, others))
    }

    fn role(&self) -> Role {
        role(self.shunned.iter().chain(&self.shunning))
    }

    fn check(&self, node: &Node) -> Verdict {
        let shunned = self.shunned.iter().flat_map(|count| count.matches_near(node));
        let shunning = self.shunning.iter().flat_map(|count| count.imposers_near(node));
        let text = if shunned.clone().next().is_some() {
            "node(s) didn't match pod anti-affinity rules"
        } else if shunning.clone().next().is_some() {
            "node(s) didn't satisfy existing pods anti-affinity rules"
        } else {
            return Verdict::Fits;
        };
        full(Reason::fixed(NAME, text), self.horizon, shunned.chain(shunning).copied())
    }

    fn hints(&self, hints: &mut Vec<QueueingHint>) {
        hints.extend(self.shunned.iter().map(|count| count.topic(Relief::Matches)));
        hints.extend(self.shunning.iter().map(|count| count.topic(Relief::Imposers)));
    }
}

fn versions(counts: &[Count<'_>]) -> SmallVec<[(u64, u64); 2]> {
    counts.iter().map(Count::version).collect()
}

fn role<'a, 'b: 'a>(counts: impl IntoIterator<Item = &'a Count<'b>>) -> Role {
    if counts.into_iter().all(Count::is_per_node) { Role::Local } else { Role::Global }
}
