//! A tree of accounts, and the pods that are booked in them. It follows every step of a plan.

use std::collections::BTreeSet;

use basalt_api::Time;
use basalt_model::{Model, Resources, Task, TaskId};
use basalt_session::{Outbox, QueueingHint};
use rustc_hash::FxHashSet;

use crate::cycle::Gauge;
use crate::jobs::{JobBooks, Jobs};
use crate::reclaim::Borrowers;
use crate::surplus::Cut;
use crate::unused::{Fence, Unused};
use crate::{Books, Class, Holding, Terms, USED, Watches, Words};

/// An account's index, which it keeps until it is closed.
pub type At = usize;

/// The account that stands for the cluster.
pub const TOP: At = 0;

#[derive(Clone, Default)]
pub struct Account {
    pub terms: Terms,
    pub parent: Option<At>,
    pub children: BTreeSet<At>,
    pub own: Books,
    /// Its own pods and those of all accounts below it.
    pub branch: Books,
    /// Its own pods that hold room.
    pub placed: FxHashSet<TaskId>,
    /// What there is to share, if it has no parent.
    pub size: Resources,
    pub(crate) jobs: JobBooks,
    pub(crate) unused: [Unused; 2],
    /// The sums of its children's terms.
    pub(crate) kept_below: Resources,
    pub(crate) firm_below: Resources,
    pub(crate) cuts: Vec<Cut>,
    /// How many pods and jobs are booked in it.
    pub(crate) entries: usize,
    pub(crate) is_changed: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Member {
    account: u32,
    pub(crate) class: Class,
    pub(crate) holding: Holding,
}

#[derive(Clone)]
pub struct Ledger {
    pub accounts: Vec<Account>,
    /// What other schedulers' pods hold in the accounts.
    pub foreign: Resources,
    pub(crate) words: &'static Words,
    pub(crate) jobs: Jobs,
    pub(crate) watches: Watches<Gauge>,
    pub(crate) borrowers: Borrowers,
    /// With all that are above them.
    pub(crate) changed: Vec<At>,
    /// The pods that are booked as leaving, by the end of their grace period.
    pub(crate) leaving: BTreeSet<(Time, TaskId)>,
    members: Vec<Option<Member>>,
    vacant: Vec<At>,
}

impl Ledger {
    pub fn new(words: &'static Words) -> Self {
        Self {
            accounts: vec![Account::default()],
            foreign: Resources::ZERO,
            words,
            jobs: Jobs::default(),
            watches: Watches::new(words.plugin, words.event),
            borrowers: Borrowers::default(),
            changed: Vec::new(),
            leaving: BTreeSet::new(),
            members: Vec::new(),
            vacant: Vec::new(),
        }
    }

    /// The account, and then those above it.
    pub fn path(&self, at: At) -> impl Iterator<Item = At> + Clone {
        std::iter::successors(Some(at), |at| self.accounts[*at].parent)
    }

    /// The account and all below it, each before its children.
    pub fn branch(&self, at: At) -> impl Iterator<Item = At> {
        let mut ahead = vec![at];
        std::iter::from_fn(move || ahead.pop().inspect(|at| ahead.extend(&self.accounts[*at].children)))
    }

    pub fn account_of(&self, task: TaskId) -> Option<At> {
        self.member(task).map(|member| member.account as At)
    }

    pub fn class_of(&self, task: TaskId) -> Option<Class> {
        self.member(task).map(|member| member.class)
    }

    /// Raised when the account's terms or its parent change.
    pub fn edited(&self, at: At) -> QueueingHint {
        QueueingHint::new(self.words.event, (self.words.plugin, at))
    }

    pub fn open_account(&mut self, parent: At) -> At {
        let at = self.vacant.pop().unwrap_or_else(|| {
            self.accounts.push(Account::default());
            self.accounts.len() - 1
        });
        self.accounts[at].parent = Some(parent);
        self.accounts[parent].children.insert(at);
        self.mark(at);
        at
    }

    /// Whether no pod, job or other account depends on it.
    pub fn is_idle(&self, at: At) -> bool {
        self.accounts[at].entries == 0 && self.accounts[at].children.is_empty()
    }

    /// It must be idle.
    pub fn close_account(&mut self, at: At, out: &mut Outbox) {
        self.edit(at, None, Terms::default(), out);
        self.set_size(at, Resources::ZERO);
        self.vacant.push(at);
    }

    /// Costs the depth of the tree, however many pods the account has. `parent` must not be below it.
    pub fn edit(&mut self, at: At, parent: Option<At>, terms: Terms, out: &mut Outbox) {
        if self.accounts[at].parent == parent && self.accounts[at].terms == terms {
            return;
        }
        self.count_in_parent(at, -1);
        let account = &mut self.accounts[at];
        (account.parent, account.terms) = (parent, terms);
        for fence in Fence::ALL {
            account.recount_unused(fence);
        }
        self.count_in_parent(at, 1);
        out.raise(self.edited(at));
    }

    pub fn set_size(&mut self, at: At, size: Resources) {
        if self.accounts[at].size != size {
            self.accounts[at].size = size;
            self.mark(at);
        }
    }

    /// Books the task in that account as it is now.
    pub fn book(&mut self, model: &Model, id: TaskId, at: At) {
        let task = &model.tasks[id];
        let member = Member { account: at as u32, class: Class::of(model, task), holding: Holding::of(model, task) };
        self.replace(id, task, Some(member));
    }

    /// Follows a change of the task's state. Returns its account, if it is booked.
    pub fn rebook(&mut self, model: &Model, id: TaskId) -> Option<At> {
        let (member, task) = (self.member(id)?, &model.tasks[id]);
        self.replace(id, task, Some(Member { holding: Holding::of(model, task), ..member }));
        Some(member.account as At)
    }

    pub fn unbook(&mut self, model: &Model, id: TaskId) {
        self.replace(id, &model.tasks[id], None);
    }

    pub(crate) fn member(&self, task: TaskId) -> Option<Member> {
        *self.members.get(task.index())?
    }

    /// Notes a change of the account, and so of all above it.
    pub fn mark(&mut self, at: At) {
        let mut next = Some(at);
        while let Some(at) = next {
            if !std::mem::replace(&mut self.accounts[at].is_changed, true) {
                self.changed.push(at);
            }
            next = self.accounts[at].parent;
        }
    }

    /// Adds the whole branch to the accounts above it, or with a `sign` of -1 takes it out of them.
    fn count_in_parent(&mut self, at: At, sign: i8) {
        self.mark(at);
        let account = &self.accounts[at];
        let Some(parent) = account.parent else { return };
        let (books, promised, elastic) =
            (account.branch.clone(), account.jobs.promised.clone(), account.jobs.elastic.clone());
        let (kept, firm) = (account.terms.kept.to_resources(), account.terms.firm.to_resources());
        let unused = Fence::ALL.map(|fence| account.unused(fence).all.clone());
        for above in self.path(parent).collect::<Vec<_>>() {
            let above = &mut self.accounts[above];
            above.branch.shift_all(&books, sign);
            above.jobs.promised.shift(&promised, sign);
            above.jobs.elastic.shift(&elastic, sign);
        }
        let above = &mut self.accounts[parent];
        above.kept_below.shift(&kept, sign);
        above.firm_below.shift(&firm, sign);
        if sign > 0 {
            above.children.insert(at);
        } else {
            above.children.remove(&at);
        }
        for (fence, unused) in Fence::ALL.into_iter().zip(unused) {
            self.accounts[parent].unused[fence as usize].below.shift(&unused, sign);
            self.recount_unused(parent, fence);
        }
    }

    fn replace(&mut self, id: TaskId, task: &Task, new: Option<Member>) {
        if self.members.len() <= id.index() {
            self.members.resize(id.index() + 1, None);
        }
        let old = std::mem::replace(&mut self.members[id.index()], new);
        if old == new {
            return;
        }
        for (member, sign) in [(old, -1), (new, 1)] {
            if let Some(member) = member {
                self.count(id, task, member, sign);
            }
        }
    }

    fn count(&mut self, id: TaskId, task: &Task, Member { account, class, holding }: Member, sign: i8) {
        let (at, charge) = (account as At, task.charge());
        let account = &mut self.accounts[at];
        account.own.shift(holding, class, charge, sign);
        account.entries = account.entries.wrapping_add_signed(sign.into());
        if USED.contains(&holding) {
            if sign > 0 {
                account.placed.insert(id);
                self.borrowers.outdate();
            } else {
                account.placed.remove(&id);
            }
            if task.job.is_none() {
                self.foreign.shift(charge, sign);
            }
        }
        match task.leaving.filter(|_| holding == Holding::Leaving) {
            Some(due) if sign > 0 => drop(self.leaving.insert((due, id))),
            Some(due) => drop(self.leaving.remove(&(due, id))),
            None => {}
        }
        let mut next = Some(at);
        while let Some(above) = next {
            self.accounts[above].branch.shift(holding, class, charge, sign);
            next = self.accounts[above].parent;
        }
        self.mark(at);
        for fence in Fence::ALL {
            if holding == Holding::Staying && fence.classes().contains(&class) {
                self.recount_unused(at, fence);
            }
        }
    }
}
