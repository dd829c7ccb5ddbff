//! The list of nodes.

use std::collections::BTreeMap;

use basalt_api::Text;
use basalt_fake_cluster::FakeCluster;
use basalt_model::{JobId, Model, Node, NodeId, Resource, Resources};
use basalt_views::{Amounts, ClosedNode, IdleCause, JobView, NodeView, Occupant, Views, WaitCause};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::forecast::group_name;
use crate::owners::{full_name, name_of};
use crate::volumes::ZONE;

/// Of the sizes of waiting pods, each node is held against this many of the smallest.
const MOST_SIZES: usize = 64;

/// What waiting pods ask for, among those that need the main resource.
struct Demand {
    lacking_room: Vec<Resources>,
    at_a_limit: Vec<Resources>,
}

pub(super) fn views(
    model: &Model,
    settled: &FakeCluster,
    jobs: &[JobView],
    views: &Views,
    main: &Resource,
) -> Vec<NodeView> {
    let after = settled.engine().model();
    let by_group: FxHashMap<_, _> = jobs.iter().map(|job| ((job.namespace.clone(), job.group.clone()), job)).collect();
    let waiting_for = |cause| {
        let has_cause = |view: &&JobView| view.wait.as_ref().is_some_and(|wait| wait.cause == cause);
        let jobs = after.jobs.values().filter(|job| by_group.get(&group_name(job)).is_some_and(has_cause));
        let tasks = jobs.flat_map(|job| job.waiting.values().filter_map(|turns| turns.first()));
        smallest(tasks.map(|turn| after.tasks[turn.task].request()), main)
    };
    let demand = Demand { lacking_room: waiting_for(WaitCause::Room), at_a_limit: waiting_for(WaitCause::Limit) };
    let mut reserved: FxHashMap<NodeId, String> = FxHashMap::default();
    for (job, nodes, _) in settled.engine().reserved_nodes() {
        let name = full_name(after, &after.jobs[job]);
        reserved.extend(nodes.into_iter().map(|node| (node, name.clone())));
    }
    let members = views.topology.iter().flat_map(|domain| domain.members.iter().map(move |node| (node, &domain.name)));
    let domains: FxHashMap<&Text, &Text> = members.collect();
    let listed_name = |job: JobId| {
        let job = &model.jobs[job];
        by_group.get(&group_name(job)).map_or_else(|| name_of(model, job).clone(), |view| view.name.clone())
    };

    let mut nodes = Vec::new();
    for node in model.nodes.values().filter(|node| node.spec.is_ours()) {
        let later = after.node_named(&node.name).map_or(node, |id| &after.nodes[id]);
        let mut view = NodeView {
            name: node.name.clone(),
            domain: domains.get(&node.name).map(|domain| (*domain).clone()),
            zone: node.spec.labels.get(ZONE).map(Text::from),
            allocatable: Amounts::from(&node.spec.allocatable),
            free: Amounts::from(&node.free.max(&Resources::ZERO)),
            occupants: occupants(model, node, &listed_name),
            cards: views.cards.get(&node.name).cloned().unwrap_or_default(),
            closed: closure(node).or_else(|| views.closed_nodes.get(&node.name).cloned()),
            reserved_for: reserved.get(&later.id).cloned(),
            idle: None,
        };
        if node.free.get(main) > 0 {
            view.idle = Some(match &view {
                _ if later.free.get(main) < node.free.get(main) => IdleCause::Starting,
                NodeView { closed: Some(_), .. } => IdleCause::Closed,
                NodeView { reserved_for: Some(_), .. } => IdleCause::Reserved,
                _ => demand.why_idle(node),
            });
        }
        nodes.push(view);
    }
    nodes.sort_by(|a, b| (a.name.len(), &a.name).cmp(&(b.name.len(), &b.name)));
    nodes
}

fn smallest<'a>(requests: impl Iterator<Item = &'a Resources>, main: &Resource) -> Vec<Resources> {
    let distinct: FxHashSet<&Resources> = requests.filter(|request| request.get(main) > 0).collect();
    let mut requests: Vec<&Resources> = distinct.into_iter().collect();
    requests.sort_by_key(|request| [main, &Resource::Cpu, &Resource::Memory].map(|resource| request.get(resource)));
    requests.into_iter().take(MOST_SIZES).cloned().collect()
}

impl Demand {
    fn why_idle(&self, node: &Node) -> IdleCause {
        let any_fits = |requests: &[Resources], room| requests.iter().any(|request| request.fits_in(room));
        if any_fits(&self.lacking_room, &node.free) {
            IdleCause::Unsuitable
        } else if any_fits(&self.at_a_limit, &node.free) {
            IdleCause::Limited
        } else if any_fits(&self.lacking_room, &node.spec.allocatable) {
            IdleCause::Fragmented
        } else if self.lacking_room.is_empty() {
            IdleCause::Unwanted
        } else {
            IdleCause::Unsuitable
        }
    }
}

fn closure(node: &Node) -> Option<ClosedNode> {
    let reason = match &*node.spec {
        spec if !spec.ready => "not ready",
        spec if spec.cordoned => "cordoned",
        spec if spec.unaccounted => "it runs a pod that cannot be read",
        _ => return None,
    };
    Some(ClosedNode { reason: reason.to_owned(), until: None })
}

fn occupants(model: &Model, node: &Node, listed_name: &dyn Fn(JobId) -> Text) -> Vec<Occupant> {
    let mut by_job: BTreeMap<Option<JobId>, Resources> = BTreeMap::new();
    for task in node.tasks.iter().map(|task| &model.tasks[*task]) {
        *by_job.entry(task.job).or_default() += task.request();
    }
    let occupant = |(job, used): (Option<JobId>, Resources)| {
        let used = Amounts::from(&used);
        let Some(id) = job else { return Occupant { used, ..Occupant::default() } };
        let job = &model.jobs[id];
        let queue = job.spec.queue.map(|queue| model.queues[queue].name.clone()).unwrap_or_default();
        Occupant { namespace: job.key.namespace.clone(), job: listed_name(id), queue, used }
    };
    let mut occupants: Vec<Occupant> = by_job.into_iter().map(occupant).collect();
    occupants.sort_by_cached_key(|it| (it.job.is_empty(), it.queue.clone(), it.namespace.clone(), it.job.clone()));
    occupants
}
