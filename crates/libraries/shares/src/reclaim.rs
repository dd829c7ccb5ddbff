//! Who may take room back, and from whom.

use std::cell::Cell;

use basalt_model::{Model, Resource, Resources, TaskId};
use basalt_session::{EvictionRequest, Vote};

use crate::{ANY_CLASS, At, Ledger, STAYING, Shares, Standing, TOP, counted, is_device};

/// Saves a pass over all accounts for each claimant.
#[derive(Clone, Default)]
pub(crate) struct Borrowers {
    /// The last account that was found to have something to give.
    last: Cell<At>,
    /// No account has anything to give to a claimant of this standing or a worse one.
    none_for: Cell<Option<Standing>>,
}

impl Borrowers {
    pub(crate) fn outdate(&self) {
        self.none_for.set(None);
    }
}

/// How far up the tree promises count against an account that stays within its own.
#[derive(Clone, Copy)]
pub enum Ancestors {
    /// The promise of any ancestor covers a victim.
    Cover,
    /// That of so many levels does, and as many of the claimant's ancestors must stay within theirs.
    Levels(usize),
}

/// A claimant of one account, against the pods of others.
pub struct Contest<'a> {
    pub ledger: &'a Ledger,
    pub model: &'a Model,
    pub request: &'a EvictionRequest<'a>,
    pub claimant: At,
    pub shares: Shares<'a>,
}

impl Contest<'_> {
    /// Whether the claimant would stand better than some account does for which `may_yield` holds.
    pub fn is_entitled(&self, may_yield: impl Fn(At) -> bool) -> bool {
        let (ledger, borrowers) = (self.ledger, &self.ledger.borrowers);
        let standing = self.standing(ledger.path(self.claimant).filter(|at| *at != TOP));
        let Some(standing) = standing.filter(|standing| *standing < Standing::Borrowing) else { return false };
        if ledger.accounts[self.claimant].terms.obstacle.is_some()
            || borrowers.none_for.get().is_some_and(|none_for| none_for <= standing)
        {
            return false;
        }
        let yields = |at: &At| may_yield(*at) && self.holds_worse_than(*at, standing);
        let (last, count) = (borrowers.last.get(), ledger.accounts.len());
        match (last..count).chain(0..last).filter(|at| *at != self.claimant).find(yields) {
            Some(found) => {
                borrowers.last.set(found);
                true
            }
            None => {
                // The claimant's own account may have something to give to another.
                if !self.request.admitting && !yields(&self.claimant) {
                    borrowers.none_for.set(Some(standing));
                }
                false
            }
        }
    }

    /// Whether the claimant's own account would stay within its promise or its share.
    pub fn stays_within(&self) -> bool {
        self.standing([self.claimant].into_iter()).is_some_and(|standing| standing < Standing::Borrowing)
    }

    /// Votes on evicting the victims, which are in `holder`, another account.
    pub fn vote(&self, holder: At, victims: &[TaskId], ancestors: Ancestors) -> Vote {
        let (ledger, words) = (self.ledger, self.ledger.words);
        let loss: Resources = victims.iter().map(|task| self.model.tasks[*task].charge()).sum();
        let (mine, theirs) = (self.side(self.claimant, holder), self.side(holder, self.claimant));
        let claim = self.standing(mine.clone());
        let promised_claim = claim.filter(|claim| claim.is_promised());

        let is_covered = promised_claim.is_none() || !self.misses_what_is_short(holder, victims, &loss);
        let title = self.title(holder, &loss, &self.surplus_among(victims, &loss), ancestors).filter(|_| is_covered);
        if title.is_some_and(|title| promised_claim.is_none_or(|claim| title <= claim)) {
            return Vote::Veto(words.within_promise);
        }
        let promise = |at: At, resource: &Resource| match claim {
            Some(Standing::Firm) => None,
            Some(Standing::Promised) => ledger.firm(at, resource),
            _ => ledger.accounts[at].terms.promise.get(resource),
        };
        if theirs.clone().any(|at| self.cuts_into(at, &loss, promise)) {
            return Vote::Veto("are covered in part by a promise that comes before the job's claim");
        }
        if let Ancestors::Levels(levels) = ancestors
            && mine.skip(1).take(levels).any(|at| self.standing([at].into_iter()) == Some(Standing::Borrowing))
        {
            return Vote::Veto("are outside a parent queue that would pass its share");
        }

        let by_share = |at: At| {
            Ledger::standing_by_share(at, &loss, |resource| ledger.accounts[at].branch.staying(resource), self.shares)
        };
        let share = theirs.clone().filter_map(by_share).min();
        if promised_claim.is_some() {
            return Vote::Owed {
                last_resort: title.is_some() || share.is_some_and(|share| share < Standing::Borrowing),
            };
        }
        let has_share =
            self.request.charge.iter().any(|(resource, _)| (self.shares)(self.claimant, resource).is_some());
        let floor = |at: At, resource: &Resource| Some((self.shares)(at, resource)?.floor);
        match claim.zip(share).filter(|_| has_share) {
            None => Vote::Abstain,
            Some((Standing::AtShare, _)) if theirs.clone().any(|at| self.cuts_into(at, &loss, floor)) => {
                Vote::Object(words.within_share)
            }
            Some((claim, share)) if claim < share => Vote::Allow,
            Some((_, Standing::Borrowing)) => Vote::Object("belong to others, and the job would pass its own share"),
            Some(_) => Vote::Object(words.within_share),
        }
    }

    /// `from` and those above it, short of what it has in common with `other`: that stays as it is.
    fn side(&self, from: At, other: At) -> impl Iterator<Item = At> + Clone {
        let is_common = move |at: At| at == TOP || self.ledger.path(other).any(|above| above == at);
        self.ledger.path(from).take_while(move |at| !is_common(*at))
    }

    /// The best standing that any of these accounts will have with the claimant.
    fn standing(&self, accounts: impl Iterator<Item = At>) -> Option<Standing> {
        let request = self.request;
        let standing = |at: At| {
            let held = |resource: &Resource| {
                let placed = request.job.map_or(0, |job| self.model.jobs[job].allocated().get(resource));
                let promised = if request.admitting { self.ledger.promised(at).get(resource) } else { 0 };
                self.ledger.accounts[at].branch.staying(resource) + promised + request.allocated_after.get(resource)
                    - placed
            };
            self.ledger.standing(at, request.charge, held, self.shares)
        };
        accounts.filter_map(standing).min()
    }

    /// The best promise that covers the holder's use of the resources in `loss`, less `surplus`.
    fn title(&self, holder: At, loss: &Resources, surplus: &Resources, ancestors: Ancestors) -> Option<Standing> {
        let by_promise = |at: At| {
            let held = |resource: &Resource| self.ledger.accounts[at].branch.staying(resource) - surplus.get(resource);
            self.ledger.standing_by_promise(at, loss, held)
        };
        let levels = match ancestors {
            Ancestors::Levels(levels)
                if by_promise(holder).is_some()
                    && self.standing([self.claimant].into_iter()).is_some_and(Standing::is_promised) =>
            {
                levels
            }
            _ => usize::MAX,
        };
        let titles = self.side(holder, self.claimant).enumerate().filter_map(|(level, at)| {
            by_promise(at).filter(|title| *title == Standing::Firm || title.is_promised() && level <= levels)
        });
        titles.min()
    }

    /// A promise of CPUs does not cover the GPUs that the same pods hold, if those are promised to the claimant and
    /// short on their node. Where each side lacks a promise that the other has, a device outweighs the rest, so that
    /// the two cannot take turns.
    fn misses_what_is_short(&self, holder: At, victims: &[TaskId], loss: &Resources) -> bool {
        let names = |from: At, other: At, resource: &Resource| {
            self.side(from, other).any(|at| self.ledger.accounts[at].terms.promise.get(resource).is_some())
        };
        let is_short = |resource: &Resource| {
            let mut nodes = victims.iter().filter_map(|task| self.model.tasks[*task].node());
            nodes.any(|node| self.model.nodes[node].free.get(resource) < self.request.charge.get(resource))
        };
        let contested = || counted(loss).map(|(resource, _)| resource).filter(|it| self.request.charge.get(it) > 0);
        let only_named_by = |from: At, other: At| {
            contested().filter(move |resource| names(from, other, resource) && !names(other, from, resource))
        };
        let theirs = only_named_by(self.claimant, holder).filter(|resource| is_short(resource)).map(is_device).max();
        theirs > only_named_by(holder, self.claimant).map(is_device).max()
    }

    /// Whether the account is above the bound, and would fall below it. If that bound gave it a better title than the
    /// claimant's, it would take the room back.
    fn cuts_into(&self, at: At, loss: &Resources, bound: impl Fn(At, &Resource) -> Option<i128>) -> bool {
        loss.iter().any(|(resource, loss)| {
            let held = self.ledger.accounts[at].branch.staying(resource);
            bound(at, resource).is_some_and(|bound| held > bound && held - loss < bound)
        })
    }

    /// What a running job that would go whole holds above its minimum. It must not cost the minimum its cover.
    fn surplus_among(&self, victims: &[TaskId], loss: &Resources) -> Resources {
        let job = victims.first().and_then(|task| self.model.job_of(*task));
        let whole = job.filter(|job| job.counts.bound as usize == victims.len() && !job.spec.is_indivisible);
        let Some(job) = whole else { return Resources::ZERO };
        let (members, least) = (i128::from(job.counts.bound), i128::from(job.spec.min_member.max(1)));
        loss.map(|amount| amount * (members - least).max(0) / members)
    }

    /// Whether the account's own pods hold some resource by a worse title than that.
    fn holds_worse_than(&self, at: At, standing: Standing) -> bool {
        let account = &self.ledger.accounts[at];
        !account.placed.is_empty()
            && counted(&account.own.sum(STAYING, ANY_CLASS)).any(|(resource, amount)| {
                let one = Resources::from_iter([(resource.clone(), amount)]);
                match self.ledger.standing(at, &one, |resource| account.branch.staying(resource), self.shares) {
                    Some(theirs) => theirs > standing,
                    None => standing.is_promised(),
                }
            })
    }
}
