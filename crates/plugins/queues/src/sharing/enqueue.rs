//! The limits on admitting a job: its minimum must fit beside the minimums of those admitted before.

use basalt_model::{Model, Queue, QueueId, Resource};
use basalt_session::{Applicant, Limit, Outbox, Reason};

use super::admit::Bound;
use super::tree::At;
use super::{Cure, Sharing};
use crate::amounts::counted;
use crate::applicant::{is_implicit, is_left_to_nodes};

/// The room under a bound or, with no bound, a reading that is zero when nothing is promised and less otherwise.
#[derive(PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Gauge(QueueId, Resource, Option<Bound>);

/// One resource under one bound.
struct Books {
    limit: i128,
    held: i128,
    promised: i128,
    elastic: i128,
}

impl Books {
    fn room(&self) -> i128 {
        self.limit - self.held - self.promised + self.elastic
    }
}

impl Sharing {
    pub(super) fn refuse_applicant(&self, model: &Model, leaf: At, applicant: &Applicant<'_>) -> Option<Reason> {
        let job = &model.jobs[applicant.job];
        let bounds = [(Bound::Capability, is_implicit(job)), (Bound::Fence, is_left_to_nodes(model, job))];
        let reason = bounds.into_iter().find_map(|(bound, only_for_promises)| {
            let mut checks = self.tree.path(leaf).flat_map(|at| counted(applicant.need).map(move |need| (at, need)));
            checks.find_map(|(at, (resource, asked))| {
                let books = self.books(model, at, resource, bound)?;
                // The pods that it could preempt may be the elastic ones, so the two do not add up.
                let credit = (applicant.credit.get(resource) - books.elastic).max(0);
                if asked - credit <= books.room() || only_for_promises && books.promised == 0 {
                    return None;
                }
                let gauge = |bound| Gauge(self.tree.branches[at].id, resource.clone(), bound);
                let mut reason = self.reason(at, bound, resource, &books, credit, asked);
                reason.hints.push(self.watches.until(gauge(Some(bound)), asked - credit));
                reason.hints.extend(only_for_promises.then(|| self.watches.until(gauge(None), 0)));
                reason.hints.extend((credit > 0).then(|| self.topic(at, Cure::UseFell(resource))));
                Some(reason)
            })
        });
        reason.map(|reason| reason.woken_by(self.topic(leaf, Cure::Rearranged)))
    }

    pub(super) fn review_admission(&self, model: &Model, out: &mut Outbox) {
        self.watches.review(out, |Gauge(queue, resource, bound)| {
            let at = self.tree.position(*queue)?;
            self.tree.queues(model, at).find(|queue| !queue.jobs.is_empty())?;
            let books = self.books(model, at, resource, bound.unwrap_or(Bound::Fence))?;
            Some(if bound.is_some() { books.room() } else { -books.promised })
        });
    }

    fn books(&self, model: &Model, at: At, resource: &Resource, bound: Bound) -> Option<Books> {
        let (limit, held) = match bound {
            Bound::Capability => (self.tree.branches[at].capability.get(resource)?, &self.usage[at].allocated),
            Bound::Fence | Bound::Share => (self.allotments[at].room.get(resource), &self.usage[at].staying),
        };
        let sum = |part: &dyn Fn(&Queue) -> i128| self.tree.queues(model, at).map(part).sum();
        let (promised, elastic) =
            (sum(&|queue| queue.inqueue.get(resource)), sum(&|queue| queue.elastic.get(resource)));
        Some(Books { limit, held: held.get(resource), promised, elastic })
    }

    fn reason(&self, at: At, bound: Bound, resource: &Resource, books: &Books, credit: i128, asked: i128) -> Reason {
        let is_fenced = |at: At| self.allotments[at].fence.get(resource).is_some();
        let (owner, name) = match bound {
            Bound::Fence if !self.tree.path(at).any(is_fenced) => (None, "size"),
            _ => (Some(self.tree.branches[at].object.clone()), bound.name()),
        };
        let (limit, used) = (books.limit, books.limit - books.room() - credit);
        let reason =
            Reason::limit(self.name, Limit { owner, bound: name, resource: resource.clone(), used, asked, limit });
        if bound == Bound::Capability { reason.hard() } else { reason }
    }
}
