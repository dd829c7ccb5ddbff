//! The queues' settings, arranged as a tree. Without hierarchy, every queue is at the top.

use std::collections::BTreeMap;
use std::ops::Range;

use basalt_api::{ObjectRef, QueueSpec, Text};
use basalt_model::{Model, Queue, QueueId, Resource, Resources};

use crate::amounts::{Bounds, counted};
use crate::fill::MAX_WEIGHT;

const ROOT: &str = "root";
pub(crate) const MAX_DEPTH: usize = 32;

/// A queue's position in [`Tree::branches`].
pub(super) type At = usize;

#[derive(Default)]
pub(super) struct Tree {
    /// Each queue is followed by all that are below it, and siblings go by name.
    pub(super) branches: Vec<Branch>,
    pub(super) tops: Vec<At>,
    positions: Vec<Option<At>>,
}

pub(super) struct Branch {
    pub(super) id: QueueId,
    pub(super) object: ObjectRef,
    pub(super) parent: Option<At>,
    pub(super) children: Vec<At>,
    /// The queue and all that are below it.
    pub(super) span: Range<At>,
    pub(super) weight: i128,
    pub(super) priority: i32,
    pub(super) capability: Bounds,
    pub(super) deserved: Bounds,
    pub(super) guarantee: Resources,
    /// Why it, or a queue above it, is broken.
    pub(super) fault: Option<Text>,
}

pub(crate) fn is_reclaimable(queue: &Queue) -> bool {
    queue.object.as_ref().and_then(|queue| queue.spec.reclaimable).unwrap_or(true)
}

impl Branch {
    fn new(id: QueueId, queue: &Queue) -> Self {
        let unset = QueueSpec::default();
        let spec = queue.object.as_ref().map_or(&unset, |queue| &queue.spec);
        // The root stands for the cluster, whatever size was once written into it.
        let entitled = if queue.name == ROOT { &unset } else { spec };
        Self {
            id,
            object: queue.reference(),
            parent: None,
            children: Vec::new(),
            span: 0..0,
            weight: i128::from(spec.weight.unwrap_or(1)).clamp(1, MAX_WEIGHT),
            priority: spec.priority,
            capability: Bounds::from_list(&spec.capability),
            deserved: Bounds::from_list(&entitled.deserved),
            guarantee: Bounds::from_list(&entitled.guarantee.resource).to_resources(),
            fault: None,
        }
    }
}

impl Tree {
    pub(super) fn flat(model: &Model) -> Self {
        let mut tree = Self { positions: vec![None; model.queues.span()], ..Self::default() };
        by_name(model).for_each(|id| tree.graft(model, id, None, None, &BTreeMap::new()));
        tree
    }

    /// A queue that cannot reach the root hangs directly below it, with a fault.
    pub(super) fn nested(model: &Model) -> Self {
        let mut children: BTreeMap<Option<QueueId>, Vec<_>> = BTreeMap::new();
        let root = model.queue_named(ROOT);
        for id in by_name(model).filter(|id| Some(*id) != root) {
            let (parent, fault) = match parent_of(model, id) {
                Ok(parent) => (parent.or(root), None),
                Err(fault) => (root, Some(fault.into())),
            };
            children.entry(parent).or_default().push((id, fault));
        }
        let mut tree = Self { positions: vec![None; model.queues.span()], ..Self::default() };
        let tops = root.map(|root| vec![(root, None)]).or_else(|| children.remove(&None)).unwrap_or_default();
        tops.into_iter().for_each(|(id, fault)| tree.graft(model, id, None, fault, &children));
        for at in 0..tree.branches.len() {
            let inherited = tree.branches[at].parent.and_then(|parent| tree.branches[parent].fault.clone());
            let fault = tree.branches[at].fault.take().or(inherited).or_else(|| tree.wrong_sum(at));
            tree.branches[at].fault = fault;
        }
        tree
    }

    pub(super) fn position(&self, queue: QueueId) -> Option<At> {
        *self.positions.get(queue.index())?
    }

    /// The queue, and then those above it.
    pub(super) fn path(&self, at: At) -> impl Iterator<Item = At> + Clone {
        std::iter::successors(Some(at), |at| self.branches[*at].parent)
    }

    /// The queue and those below it.
    pub(super) fn queues<'a>(&'a self, model: &'a Model, at: At) -> impl Iterator<Item = &'a Queue> {
        self.branches[self.branches[at].span.clone()].iter().filter_map(|branch| model.queues.get(branch.id))
    }

    /// Why the queue's own jobs cannot run.
    pub(super) fn obstacle(&self, at: At) -> Option<Text> {
        let branch = &self.branches[at];
        let is_parent = || format!("queue {:?} has child queues, so it cannot hold jobs", branch.object.name).into();
        branch.fault.clone().or_else(|| (!branch.children.is_empty()).then(is_parent))
    }

    fn graft(
        &mut self,
        model: &Model,
        id: QueueId,
        parent: Option<At>,
        fault: Option<Text>,
        children: &BTreeMap<Option<QueueId>, Vec<(QueueId, Option<Text>)>>,
    ) {
        let at = self.branches.len();
        self.branches.push(Branch { parent, fault, ..Branch::new(id, &model.queues[id]) });
        self.positions[id.index()] = Some(at);
        parent.map_or(&mut self.tops, |parent| &mut self.branches[parent].children).push(at);
        for (child, fault) in children.get(&Some(id)).into_iter().flatten() {
            self.graft(model, *child, Some(at), fault.clone(), children);
        }
        self.branches[at].span = at..self.branches.len();
    }

    /// Only the resources that the parent names are checked.
    fn wrong_sum(&self, at: At) -> Option<Text> {
        let parent = &self.branches[at];
        let check = |field: &str, resource: &Resource, own: i128, part: fn(&Branch, &Resource) -> i128| {
            let sum: i128 = parent.children.iter().map(|child| part(&self.branches[*child], resource)).sum();
            (sum > own).then(|| {
                let (name, sum, own) = (&parent.object.name, resource.quantity(sum), resource.quantity(own));
                format!("the children of queue {name:?} add up to a {field} of {sum} {resource}, above its own {own}")
                    .into()
            })
        };
        let deserved = |branch: &Branch, resource: &Resource| branch.deserved.get(resource).unwrap_or(0);
        let guarantee = |branch: &Branch, resource: &Resource| branch.guarantee.get(resource);
        (parent.deserved.iter().find_map(|(resource, own)| check("deserved share", resource, own, deserved))).or_else(
            || counted(&parent.guarantee).find_map(|(resource, own)| check("guarantee", resource, own, guarantee)),
        )
    }
}

fn by_name(model: &Model) -> impl Iterator<Item = QueueId> {
    let mut ids: Vec<QueueId> = model.queues.ids().collect();
    ids.sort_by_key(|id| &model.queues[*id].name);
    ids.into_iter()
}

/// `None` stands for the root. It fails unless the parents lead there.
fn parent_of(model: &Model, id: QueueId) -> Result<Option<QueueId>, String> {
    let mut chain = vec![id];
    let mut queue = &model.queues[id];
    while let Some(name) =
        queue.object.as_ref().map(|queue| &queue.spec.parent).filter(|name| !["", ROOT].contains(&name.as_str()))
    {
        let parent = model.queue_named(name).filter(|parent| model.queues[*parent].object.is_some());
        let parent = parent.ok_or_else(|| format!("the parent {name:?} of queue {:?} does not exist", queue.name))?;
        if chain.contains(&parent) {
            let names: Vec<&str> = chain.iter().chain([&parent]).map(|id| model.queues[*id].name.as_str()).collect();
            return Err(format!(
                "the parents of queue {:?} form a cycle: {}",
                model.queues[id].name,
                names.join(" -> ")
            ));
        }
        if chain.len() == MAX_DEPTH {
            return Err(format!("queue {:?} is more than {MAX_DEPTH} levels below the root", model.queues[id].name));
        }
        chain.push(parent);
        queue = &model.queues[parent];
    }
    Ok(chain.get(1).copied())
}
