//! Tries remedies, alone and then in chains, and keeps those that start the job.

use std::collections::{BTreeSet, VecDeque};

use basalt_engine::Explanation;
use basalt_fake_cluster::FakeCluster;

use crate::answer::Cure;
use crate::change::Change;
use crate::eviction;
use crate::goal::Goal;
use crate::remedies::{self, Means, Remedy};
use crate::sandbox::{Deadline, Sandbox};

const LONGEST_CHAIN: usize = 5;
const MOST_CURES: usize = 5;
/// Every trial copies the whole cluster, so a large one gets fewer.
const OBJECTS_IN_ALL_TRIALS: usize = 4_000_000;
const FEWEST_TRIALS: usize = 16;
const MOST_TRIALS: usize = 80;

struct Search<'a> {
    sandbox: &'a Sandbox<'a>,
    deadline: Deadline,
    goal: &'a Goal,
    trials_left: usize,
}

/// Steps that are not enough, and a remedy to add to them.
struct Lead {
    so_far: Cure,
    /// Of all its remedies.
    keys: BTreeSet<String>,
    remedy: Remedy,
}

enum Trial {
    Started(Cure),
    Blocked(Cure, Vec<Remedy>),
}

pub(crate) fn cures(
    sandbox: &Sandbox<'_>,
    deadline: Deadline,
    goal: &Goal,
    cluster: &FakeCluster,
    obstacles: &[Explanation],
) -> Vec<Cure> {
    let trials_left =
        (OBJECTS_IN_ALL_TRIALS / sandbox.situation.objects.len().max(1)).clamp(FEWEST_TRIALS, MOST_TRIALS);
    let mut search = Search { sandbox, deadline, goal, trials_left };
    let first = remedies::propose(&sandbox.policy, goal, cluster, obstacles);
    let mut leads: VecDeque<Lead> = extend(Cure::default(), BTreeSet::new(), first).collect();
    let (mut cures, mut tried) = (Vec::<(BTreeSet<String>, Cure)>::new(), BTreeSet::new());
    while cures.len() < MOST_CURES
        && let Some(lead) = leads.pop_front()
    {
        // Shorter chains go first, so a longer one that holds a cure has a needless step.
        if cures.iter().any(|(keys, _)| keys.is_subset(&lead.keys)) || !tried.insert(lead.keys.clone()) {
            continue;
        }
        match search.dose(&lead) {
            Some(Trial::Started(cure)) => cures.push((lead.keys, cure)),
            Some(Trial::Blocked(so_far, next)) if so_far.steps.len() < LONGEST_CHAIN => {
                leads.extend(extend(so_far, lead.keys, next));
            }
            _ => {}
        }
    }
    cures.into_iter().map(|(_, cure)| cure).collect()
}

fn extend(so_far: Cure, keys: BTreeSet<String>, remedies: Vec<Remedy>) -> impl Iterator<Item = Lead> {
    remedies.into_iter().filter_map(move |remedy| {
        let mut keys = keys.clone();
        keys.insert(remedy.key.clone()).then(|| Lead { so_far: so_far.clone(), keys, remedy })
    })
}

impl Search<'_> {
    /// Doubles the dose while the same remedy is called for, and then narrows down on the least that works.
    fn dose(&mut self, lead: &Lead) -> Option<Trial> {
        let remedy = &lead.remedy;
        let (mut too_little, mut dose) = (0, remedy.guess.clamp(1, remedy.most.max(1)));
        let mut cure = loop {
            match self.trial(lead, dose)? {
                Trial::Started(cure) => break cure,
                Trial::Blocked(_, next) if next.iter().any(|it| it.key == remedy.key) => {
                    // It may still help at the end of another chain, and there in a smaller dose.
                    if dose >= remedy.most {
                        return None;
                    }
                    (too_little, dose) = (dose, dose.saturating_mul(2).min(remedy.most));
                }
                blocked @ Trial::Blocked(..) => return Some(blocked),
            }
        };
        // A guess that works is most often exact.
        let mut less = if too_little == 0 { dose - 1 } else { too_little.midpoint(dose) };
        while less > too_little {
            match self.trial(lead, less) {
                Some(Trial::Started(smaller)) => (cure, dose) = (smaller, less),
                Some(Trial::Blocked(..)) => too_little = less,
                None => break,
            }
            less = too_little.midpoint(dose);
        }
        Some(Trial::Started(cure))
    }

    fn trial(&mut self, lead: &Lead, dose: usize) -> Option<Trial> {
        self.trials_left = self.trials_left.checked_sub(1).filter(|_| !self.deadline.has_passed())?;
        let step = (lead.remedy.make)(dose);
        let mut cure = lead.so_far.clone();
        cure.steps.push(step.words);
        if step.means == Means::Kubectl {
            cure.commands.extend(step.changes.iter().filter_map(Change::command));
        }
        cure.changes.extend(step.changes);
        // A guess may be one that cannot be carried out.
        let mut cluster = self.sandbox.trial(&cure.changes).ok()?;
        if self.goal.is_met(&cluster) {
            return Some(Trial::Started(Cure { evictions: eviction::victims(self.goal, &cluster).len(), ..cure }));
        }
        let obstacles = self.goal.obstacles(&mut cluster);
        Some(Trial::Blocked(cure, remedies::propose(&self.sandbox.policy, self.goal, &cluster, &obstacles)))
    }
}
