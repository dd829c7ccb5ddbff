//! Which waiting pods a limit would still refuse once those ahead of them run. No node must be bought for them.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Bound::{Included, Unbounded};

use basalt_model::{Model, Resource, TaskId};
use basalt_session::{Outbox, Reason};
use rustc_hash::FxHashSet;

use crate::jobs::Place;
use crate::{ANY_CLASS, At, Holding, Ledger, STAYING, WAITING};

/// Bounds the work for one limit in one cycle. Beyond it, all pods ask for nodes.
const MOST_STEPS: usize = 10_000;

/// Where the room under a limit runs out, along the line of waiting jobs.
#[derive(Clone, PartialEq)]
pub(crate) struct Cut {
    resource: Resource,
    place: Place,
    /// The pods of that job for which there still is room.
    covered: FxHashSet<TaskId>,
}

impl Ledger {
    pub fn surplus(&self, model: &Model, task: TaskId) -> Option<Reason> {
        let job = model.tasks[task].job?;
        let place = Place::of(job, &model.jobs[job]);
        let is_beyond = |cut: &&Cut| {
            model.tasks[task].charge().get(&cut.resource) > 0 && place >= cut.place && !cut.covered.contains(&task)
        };
        self.path(self.account_of(task)?).map(|at| &self.accounts[at]).find_map(|account| {
            let (resource, owner) = (&account.cuts.iter().find(is_beyond)?.resource, account.terms.owner.as_ref()?);
            let (kind, limit) =
                (owner.kind.name().to_lowercase(), resource.display(account.terms.limit.get(resource)?));
            let text = format!(
                "{kind} \"{}\" reaches its {} of {limit} {resource} with the waiting pods that are ahead of this one",
                owner.name, self.words.limit
            );
            Some(Reason::text(self.words.plugin, text).hard())
        })
    }

    pub(crate) fn move_cuts(&mut self, model: &Model, at: At, out: &mut Outbox) {
        let limits = self.accounts[at].terms.limit.iter();
        let cuts: Vec<Cut> = limits.filter_map(|(resource, limit)| self.cut(model, at, resource, limit)).collect();
        let old = std::mem::replace(&mut self.accounts[at].cuts, cuts);
        let new = &self.accounts[at].cuts;
        for (cuts, others) in [(&old, new), (new, &old)] {
            for cut in cuts.iter().filter(|cut| !others.contains(cut)) {
                let other = others.iter().find(|other| other.resource == cut.resource).map(|other| other.place);
                if other.is_some_and(|other| other < cut.place) {
                    continue;
                }
                let between = (Included(cut.place), other.map_or(Unbounded, Included));
                for place in self.branch(at).flat_map(|below| self.accounts[below].jobs.line.range(between)) {
                    out.retell(place.job);
                }
            }
        }
    }

    fn cut(&self, model: &Model, at: At, resource: &Resource, limit: i128) -> Option<Cut> {
        let books = &self.accounts[at].branch;
        let room = limit - books.amount(STAYING, ANY_CLASS, resource);
        // With no room at all, the limit itself refuses every pod.
        if room <= 0 || books.amount(WAITING, ANY_CLASS, resource) <= room {
            return None;
        }
        let (mut left, mut steps) = (room, 0);
        let amount = |task: TaskId| model.tasks[task].charge().get(resource);
        for place in self.line(at) {
            let job = &model.jobs[place.job];
            let is_demand = |task: &TaskId| self.member(*task).is_some_and(|member| member.holding == Holding::Waiting);
            let mut tasks = job.waiting_tasks().filter(is_demand);
            let missing = job.spec.min_member.saturating_sub(job.counts.standing()).max(1) as usize;
            let mut unit: Vec<TaskId> = tasks.by_ref().take(missing).collect();
            let mut covered = FxHashSet::default();
            steps += 1;
            // What is too large for the room by itself is refused outright, and takes none of it.
            while let need @ 1.. = unit.iter().copied().map(amount).sum::<i128>()
                && need <= room
            {
                if need > left {
                    return Some(Cut { resource: resource.clone(), place, covered });
                }
                left -= need;
                steps += unit.len();
                covered.extend(unit.drain(..));
                unit.extend(tasks.next());
            }
            if steps > MOST_STEPS {
                break;
            }
        }
        None
    }

    /// The waiting jobs of the branch, in order.
    fn line(&self, at: At) -> impl Iterator<Item = Place> {
        let open =
            self.branch(at).map(|below| &self.accounts[below]).filter(|account| account.terms.obstacle.is_none());
        let mut lines: Vec<_> = open.map(|account| account.jobs.line.iter()).collect();
        let heads = lines.iter_mut().enumerate().filter_map(|(index, line)| Some(Reverse((*line.next()?, index))));
        let mut heads: BinaryHeap<_> = heads.collect();
        std::iter::from_fn(move || {
            let Reverse((place, index)) = heads.pop()?;
            heads.extend(lines[index].next().map(|next| Reverse((*next, index))));
            Some(place)
        })
    }
}
