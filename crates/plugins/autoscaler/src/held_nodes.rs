//! Keeps new nodes for the jobs that they were bought for.

use std::collections::{BTreeMap, BTreeSet};

use basalt_api::Text;
use basalt_model::{JobId, Model, Node, NodeId, fingerprint};
use basalt_session::{Outbox, Probe, Reason, Role, Verdict};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::NAME;
use crate::order::Order;
use crate::shortfall::Shortfall;

#[derive(Clone, Default)]
pub(crate) struct HeldNodes {
    holders: FxHashMap<Text, JobId>,
    /// The nodes that came while some requests were open and that are not held, each with those requests' tickets.
    /// A node's labels, taints and devices settle only after it has registered.
    newcomers: FxHashMap<Text, FxHashSet<u64>>,
    changed: BTreeSet<NodeId>,
}

impl HeldNodes {
    pub(crate) fn len(&self) -> usize {
        self.holders.len()
    }

    pub(crate) fn node_registered(&mut self, node: &Node, orders: &BTreeMap<JobId, Order>) {
        let tickets: FxHashSet<u64> = orders.values().filter(|it| it.is_placed()).map(|it| it.names.ticket()).collect();
        if !tickets.is_empty() {
            self.newcomers.insert(node.name.clone(), tickets);
            self.changed.insert(node.id);
        }
    }

    pub(crate) fn node_changed(&mut self, node: &Node) {
        if self.newcomers.contains_key(&node.name) {
            self.changed.insert(node.id);
        }
    }

    /// Gives each new node to the oldest request that it has room for a further pod of. Says whether it gave any.
    pub(crate) fn assign(&mut self, model: &Model, orders: &mut BTreeMap<JobId, Order>, out: &mut Outbox) -> bool {
        if self.changed.is_empty() {
            return false;
        }
        let changed = std::mem::take(&mut self.changed);
        let nodes: Vec<&Node> = changed.into_iter().filter_map(|node| model.nodes.get(node)).collect();
        let mut oldest_first: Vec<_> = orders.iter_mut().collect();
        oldest_first.sort_by_key(|(job, order)| (order.made, model.jobs[**job].serial));
        let before = self.len();
        for (job, order) in oldest_first {
            let Some(mut shortfall) = Shortfall::of(model, &model.jobs[*job]) else { continue };
            for held in order.nodes.iter().filter_map(|name| model.node_named(name)) {
                shortfall.take(&model.nodes[held]);
            }
            let (ticket, held_any) = (order.names.ticket(), !order.nodes.is_empty());
            for node in nodes.iter().filter(|node| node.spec.is_ours()) {
                if self.newcomers.get(&node.name).is_some_and(|open| open.contains(&ticket)) && shortfall.take(node) {
                    self.newcomers.remove(&node.name);
                    self.holders.insert(node.name.clone(), *job);
                    order.nodes.push(node.name.clone());
                }
            }
            // The job may no longer sleep with others that are like it.
            if !held_any && !order.nodes.is_empty() {
                out.retry_all();
            }
        }
        self.len() > before
    }

    pub(crate) fn restore(&mut self, job: JobId, order: &Order) {
        self.holders.extend(order.nodes.iter().map(|node| (node.clone(), job)));
    }

    pub(crate) fn release(&mut self, model: &Model, order: &Order, out: &mut Outbox) {
        for name in &order.nodes {
            self.holders.remove(name);
            if let Some(node) = model.node_named(name) {
                out.freed(node);
            }
        }
        let ticket = order.names.ticket();
        self.newcomers.retain(|_, open| {
            open.remove(&ticket);
            !open.is_empty()
        });
    }
}

/// As with a reservation, a job of higher priority may pass: it could preempt the holder anyway.
pub(crate) struct NotHeld<'a> {
    pub(crate) model: &'a Model,
    pub(crate) held: &'a HeldNodes,
    /// The pod's job, if it has a request.
    pub(crate) own: Option<JobId>,
    pub(crate) priority: i32,
}

impl Probe for NotHeld<'_> {
    fn key(&self) -> u64 {
        fingerprint((self.own, self.priority))
    }

    fn role(&self) -> Role {
        Role::Shared
    }

    fn check(&self, node: &Node) -> Verdict {
        match self.held.holders.get(&node.name) {
            Some(holder) if Some(*holder) != self.own && self.model.jobs[*holder].spec.priority >= self.priority => {
                let reason = Reason::fixed(NAME, "node(s) were provisioned for another job");
                Verdict::Full { reason, holders: Vec::new() }
            }
            _ => Verdict::Fits,
        }
    }
}
