//! How much room each domain has: free resources, and places for pods of one shape.

use std::ops::{AddAssign, SubAssign};

use basalt_model::{Job, Model, Node, NodeId, Resources, Shape, TaskId};
use basalt_session::DomainQuery;
use rustc_hash::FxHashMap;

use crate::occupancy;
use crate::tree::Tree;

/// The counts of all shapes together take at most 16 MiB.
const MOST_COUNTS: usize = 1 << 20;
const MOST_SHAPES: usize = 256;

/// Valid for one tree.
#[derive(Clone, Default)]
pub(crate) struct Rooms {
    free: Totals<Resources>,
    used_nodes: Totals<u32>,
    /// By the shape's id, the last used first.
    slots: Vec<(u64, Totals<Slots>)>,
}

/// The room for one query's pods, by switch.
pub(crate) struct Room<'a> {
    pub(crate) free: &'a [Resources],
    pub(crate) used_nodes: &'a [u32],
    pub(crate) slots: &'a [Slots],
    /// How many of the pods have the shape that `slots` counts.
    pub(crate) needed: u64,
    /// The same with the job's other waiting pods, which will have to join them.
    pub(crate) wanted: u64,
    /// The unmet `minResources` of the job, which also speak for the pods that do not exist yet.
    pub(crate) announced: Resources,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Slots {
    /// By resources alone. No policy can place more, so this may rule a domain out.
    pub(crate) most: u64,
    /// On the nodes that the usual filters pass. A policy may lack those, so this only ranks.
    pub(crate) likely: u64,
}

impl Rooms {
    /// Slots are counted for the shape that makes up most of the tasks.
    pub(crate) fn measure(&mut self, tree: &Tree, model: &Model, query: &DomainQuery<'_>) -> Room<'_> {
        let no_shape = Shape { id: u64::MAX, ..Shape::default() };
        let (shape, needed) = main_shape(model, query.tasks).unwrap_or((&no_shape, 0));
        let position = self.slots.iter().position(|(id, _)| *id == shape.id).unwrap_or_else(|| {
            self.slots.truncate((MOST_COUNTS / model.nodes.span().max(1)).clamp(2, MOST_SHAPES) - 1);
            self.slots.push((shape.id, Totals::default()));
            self.slots.len() - 1
        });
        self.slots[..=position].rotate_right(1);
        let job = confined_job(model, query);
        Room {
            free: self.free.refresh(tree, model, |node| node.free.max(&Resources::ZERO)),
            used_nodes: self.used_nodes.refresh(tree, model, |node| occupancy::is_used(model, node).into()),
            slots: self.slots[0].1.refresh(tree, model, |node| Slots::on(node, shape)),
            needed,
            wanted: needed.max(job.map_or(0, |job| waiting_of_shape(job, shape))),
            announced: job.map(Job::unmet_resources).unwrap_or_default(),
        }
    }
}

fn main_shape<'a>(model: &'a Model, tasks: &[TaskId]) -> Option<(&'a Shape, u64)> {
    // With the position of the first task, which breaks ties.
    let mut shapes: FxHashMap<u64, (&Shape, u64, usize)> = FxHashMap::default();
    for (position, task) in tasks.iter().enumerate() {
        let shape = model.tasks[*task].shape();
        shapes.entry(shape.id).or_insert((shape, 0, position)).1 += 1;
    }
    let bulk = |(shape, count, _): &(&Shape, u64, usize)| shape.request.dominant_share(&model.total) * *count as f64;
    let main = shapes.into_values().max_by(|a, b| bulk(a).total_cmp(&bulk(b)).then(b.2.cmp(&a.2)));
    main.map(|(shape, count, _)| (shape, count))
}

/// `None` if the query is about a sub-group.
fn confined_job<'a>(model: &'a Model, query: &DomainQuery<'_>) -> Option<&'a Job> {
    model.job_of(*query.tasks.first()?).filter(|job| job.spec.topology.is_some() && query.within.is_none())
}

fn waiting_of_shape(job: &Job, shape: &Shape) -> u64 {
    job.waiting.iter().filter(|(lot, _)| lot.shape == shape.id).map(|(_, turns)| turns.len() as u64).sum()
}

impl Slots {
    fn on(node: &Node, shape: &Shape) -> Self {
        if !shape.request.fits_in(&node.free) {
            return Self::default();
        }
        let most = shape.request.times_in(&node.free).into();
        Self { most, likely: if is_likely(node, shape) { most } else { 0 } }
    }
}

fn is_likely(node: &Node, shape: &Shape) -> bool {
    let spec = &node.spec;
    let required = shape.node_affinity.required.as_ref();
    let mut barriers = spec.taints.iter().filter(|taint| taint.effect != "PreferNoSchedule");
    spec.is_usable()
        && spec.labels.includes(&shape.node_selector)
        && required.is_none_or(|selector| selector.matches(&node.name, &spec.labels))
        && barriers.all(|taint| shape.tolerations.iter().any(|toleration| toleration.tolerates(taint)))
}

impl AddAssign<&Slots> for Slots {
    fn add_assign(&mut self, other: &Slots) {
        self.most += other.most;
        self.likely += other.likely;
    }
}

impl SubAssign<&Slots> for Slots {
    fn sub_assign(&mut self, other: &Slots) {
        self.most -= other.most;
        self.likely -= other.likely;
    }
}

/// A sum over the nodes below each switch that may take pods.
#[derive(Clone, Default)]
struct Totals<T> {
    /// The model's node clock at the last refresh.
    as_of: Option<u64>,
    /// Each with the switch under which it was counted.
    by_node: Vec<(T, Option<usize>)>,
    by_switch: Vec<T>,
}

impl<T: Clone + Default + PartialEq + for<'a> AddAssign<&'a T> + for<'a> SubAssign<&'a T>> Totals<T> {
    /// Looks only at the nodes that changed.
    fn refresh(&mut self, tree: &Tree, model: &Model, measure: impl Fn(&Node) -> T) -> &[T] {
        self.by_node.resize(model.nodes.span(), Default::default());
        self.by_switch.resize(tree.switches.len(), T::default());
        let mut recount = |id: NodeId| {
            let node = model.nodes.get(id).filter(|node| node.spec.is_ours() && tree.offline_above(id).is_none());
            let (new, old) = ((node.map(&measure).unwrap_or_default(), tree.home(id)), &mut self.by_node[id.index()]);
            if new != *old {
                for switch in tree.upwards(new.1) {
                    self.by_switch[switch] += &new.0;
                }
                for switch in tree.upwards(old.1) {
                    self.by_switch[switch] -= &old.0;
                }
                *old = new;
            }
        };
        if let Some(clock) = self.as_of.replace(model.node_clock()) {
            for id in model.nodes_changed_since(clock) {
                recount(id);
            }
        } else {
            for id in model.nodes.ids() {
                recount(id);
            }
        }
        &self.by_switch
    }
}
