//! Counts of placed pods by topology domain, for the rules that pods have about each other.
//!
//! Each distinct term is counted once, for as long as some task carries it. Placing a pod touches only the terms that
//! it carries or that are filed under its labels.

mod count;
mod index;
mod partition;
mod shared;
mod tally;
mod term;

use std::rc::Rc;

use basalt_api::{Kind, Object};
use basalt_model::{Change, Model, Node, Template};
use basalt_session::Outbox;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

pub use count::Count;
pub use count::Relief;
use count::{Step, TermCounts};
use index::Index;
use partition::{Division, Partition};
use shared::{Serial, Shared};
pub use term::{Purpose, Term};

/// One of a pod's rules about other pods.
#[derive(Clone)]
pub struct Rule<D, T = Term> {
    pub term: T,
    /// Unless it is zero, the rule bears with this weight on the pods that it selects once its owner is placed.
    pub imposes: i32,
    /// Whatever else the plugin needs to know of it.
    pub detail: D,
}

#[derive(Clone)]
pub struct TopologyCounts<D> {
    read_rules: fn(&Template) -> Vec<Rule<D>>,
    /// By the address of the template, which its tasks keep alive.
    carriers: FxHashMap<*const Template, Carriers<D>>,
    terms: Shared<Term, TermCounts>,
    partitions: Shared<Division, Partition>,
    index: Index,
}

#[derive(Clone)]
struct Carriers<D> {
    tasks: usize,
    rules: Box<[Rule<D, Serial>]>,
}

impl<D> TopologyCounts<D> {
    pub fn new(read_rules: fn(&Template) -> Vec<Rule<D>>) -> Self {
        let (carriers, terms, partitions, index) = Default::default();
        Self { read_rules, carriers, terms, partitions, index }
    }

    pub fn observe(&mut self, model: &Model, change: Change<'_>, out: &mut Outbox) {
        match change {
            Change::TaskAdded(task) => self.add_carrier(model, &model.tasks[task].template),
            _ if !self.index.is_awake() => {}
            Change::TaskRemoving(task) => self.remove_carrier(&model.tasks[task].template),
            Change::Placed(task, node) | Change::Unplaced(task, node) => {
                let present = matches!(change, Change::Placed(..));
                self.index.book_pod(task, &model.tasks[task].template, present);
                self.book(model, Step { task, node, present }, |_| true, out);
            }
            Change::NodeChanged { node, .. } => self.follow_node(model, &model.nodes[node], out),
            Change::Object { old, new } => self.follow_namespace(model, old, new, out),
            _ => {}
        }
    }

    /// The pod's own rules.
    pub fn rules_of<'a>(&'a self, pod: &Rc<Template>) -> impl Iterator<Item = (&'a D, Count<'a>)> + use<'a, D> {
        rules_of(&self.carriers, pod).iter().filter_map(|rule| Some((&rule.detail, self.count(rule.term)?)))
    }

    /// The terms that placed pods impose, and that select this pod.
    pub fn imposed_on(&self, model: &Model, pod: &Template) -> SmallVec<[Count<'_>; 1]> {
        if self.carriers.is_empty() {
            return SmallVec::new();
        }
        let counts = self.index.terms_for(pod).filter_map(|term| self.count(term));
        counts.filter(|count| count.books.is_imposed() && count.selects(model, pod)).collect()
    }

    fn count(&self, term: Serial) -> Option<Count<'_>> {
        let books = self.terms.get(term)?;
        Some(Count { books, partition: self.partitions.get(books.partition)? })
    }

    fn add_carrier(&mut self, model: &Model, pod: &Rc<Template>) {
        if pod.peers.is_none() {
            return;
        }
        if let Some(carriers) = self.carriers.get_mut(&Rc::as_ptr(pod)) {
            carriers.tasks += 1;
            return;
        }
        let rules = (self.read_rules)(pod);
        let share = |Rule { term, imposes, detail }| Rule { term: self.acquire(model, term), imposes, detail };
        let rules: Box<[_]> = rules.into_iter().map(share).collect();
        if !rules.is_empty() {
            self.carriers.insert(Rc::as_ptr(pod), Carriers { tasks: 1, rules });
        }
    }

    fn remove_carrier(&mut self, pod: &Rc<Template>) {
        let Some(carriers) = self.carriers.get_mut(&Rc::as_ptr(pod)) else { return };
        carriers.tasks -= 1;
        if carriers.tasks > 0 {
            return;
        }
        for rule in self.carriers.remove(&Rc::as_ptr(pod)).into_iter().flat_map(|carriers| carriers.rules) {
            if let Some(books) = self.terms.release(rule.term) {
                self.index.remove_term(rule.term, books.anchor.as_ref());
                self.partitions.release(books.partition);
            }
        }
    }

    fn acquire(&mut self, model: &Model, term: Term) -> Serial {
        self.terms.acquire(term, |serial, term| {
            let partition =
                self.partitions.acquire(term.division.clone(), |_, division| Partition::new(model, division));
            let mut books = TermCounts::new(serial, term.clone(), partition, self.index.add_term(model, serial, term));
            recount(model, &mut books, &self.partitions, &self.index);
            books
        })
    }

    /// TermCounts the step for the terms whose partition is `concerned`.
    fn book(&mut self, model: &Model, step: Step, concerned: impl Fn(Serial) -> bool, out: &mut Outbox) {
        let pod = &model.tasks[step.task].template;
        let partition_of =
            |books: &TermCounts| self.partitions.get(books.partition).filter(|_| concerned(books.partition));
        for term in self.index.terms_for(pod) {
            if let Some(books) = self.terms.get_mut(term)
                && let Some(partition) = partition_of(books)
            {
                books.book_match(model, partition, step, out);
            }
        }
        for rule in rules_of(&self.carriers, pod).iter().filter(|rule| rule.imposes != 0) {
            if let Some(books) = self.terms.get_mut(rule.term)
                && let Some(partition) = partition_of(books)
            {
                books.book_imposer(partition, step, rule.imposes, out);
            }
        }
    }

    /// A node that changes its domain takes its pods along.
    fn follow_node(&mut self, model: &Model, node: &Node, out: &mut Outbox) {
        let outdated = self.partitions.iter().filter(|(_, partition)| partition.misplaces(node));
        let outdated: Vec<Serial> = outdated.map(|(serial, _)| serial).collect();
        if outdated.is_empty() {
            return;
        }
        let book_all = |counts: &mut Self, present, out: &mut Outbox| {
            for task in &node.tasks {
                let step = Step { task: *task, node: node.id, present };
                counts.book(model, step, |partition| outdated.contains(&partition), out);
            }
        };
        book_all(self, false, out);
        for serial in &outdated {
            if let Some(partition) = self.partitions.get_mut(*serial) {
                partition.rehome(node, out);
            }
        }
        book_all(self, true, out);
    }

    fn follow_namespace(&mut self, model: &Model, old: Option<&Object>, new: Option<&Object>, out: &mut Outbox) {
        let Some(namespace) = old.or(new).filter(|object| object.kind() == Kind::Namespace) else { return };
        let (name, old, new) = (&namespace.metadata().name, old.map(Object::metadata), new.map(Object::metadata));
        let outdated = self.terms.iter().filter(|(_, books)| books.term.tells_apart(name, old, new));
        for serial in outdated.map(|(serial, _)| serial).collect::<Vec<_>>() {
            if let Some(books) = self.terms.get_mut(serial) {
                recount(model, books, &self.partitions, &self.index);
                books.raise_all(out);
            }
        }
    }
}

fn rules_of<'a, D>(carriers: &'a FxHashMap<*const Template, Carriers<D>>, pod: &Rc<Template>) -> &'a [Rule<D, Serial>] {
    pod.peers.as_ref().and_then(|_| carriers.get(&Rc::as_ptr(pod))).map_or(&[], |carriers| &carriers.rules)
}

fn recount(model: &Model, books: &mut TermCounts, partitions: &Shared<Division, Partition>, index: &Index) {
    if let Some(partition) = partitions.get(books.partition) {
        books.recount(model, partition, index.pods_for(model, books.anchor.as_ref()));
    }
}
