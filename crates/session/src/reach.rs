//! The most room that preemption could make on any one node, so that hopeless searches need not survey the nodes.

use basalt_model::{Model, Node, QueueId, Resources};

const MOST_CLASSES: usize = 8;

/// The claimants' queue and priority.
type Class = (Option<QueueId>, i32);

/// It is kept only for the classes whose searches have failed of late, the latest last.
#[derive(Default)]
pub(crate) struct Reaches(Vec<(Class, Reach)>);

#[derive(Default)]
struct Reach {
    as_of: u64,
    by_node: Vec<Resources>,
    most: Resources,
}

impl Reaches {
    pub(crate) fn note_failure(&mut self, class: Class) {
        if self.0.iter().all(|(known, _)| *known != class) {
            if self.0.len() == MOST_CLASSES {
                self.0.remove(0);
            }
            self.0.push((class, Reach::default()));
        }
    }

    /// Whether it is known that no node has room for the request, even without all that the class could preempt.
    pub(crate) fn rules_out(&mut self, model: &Model, class: Class, request: &Resources) -> bool {
        let Some((_, reach)) = self.0.iter_mut().find(|(known, _)| *known == class) else { return false };
        reach.by_node.resize(model.nodes.span(), Resources::ZERO);
        let mut has_shrunk = false;
        for id in model.nodes_changed_since(reach.as_of) {
            let room = model.nodes.get(id).map(|node| room_on(model, node, class)).unwrap_or_default();
            has_shrunk |= !reach.by_node[id.index()].fits_in(&room);
            reach.most = reach.most.max(&room);
            reach.by_node[id.index()] = room;
        }
        reach.as_of = model.node_clock();
        if has_shrunk && request.fits_in(&reach.most) {
            reach.most = reach.by_node.iter().fold(Resources::ZERO, |most, room| most.max(room));
        }
        !request.fits_in(&reach.most)
    }
}

fn room_on(model: &Model, node: &Node, (queue, priority): Class) -> Resources {
    let within_reach = node.tasks.iter().filter(|task| {
        model.job_of(**task).is_some_and(|job| job.spec.queue == queue && job.spec.priority <= priority)
    });
    within_reach.fold(node.free.clone(), |room, task| room + model.tasks[*task].request())
}
