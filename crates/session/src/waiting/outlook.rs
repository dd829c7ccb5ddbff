//! Whether a waiting job could start if there were room. If not, its pods hold no share and justify no eviction.

use basalt_model::{JobId, Resources, TaskId};

use crate::placement::{Obstacle, PlacementFailure, Turn, Turns};
use crate::session::Session;
use crate::victims::{Rules, Search};

/// A larger gang is judged by arithmetic alone.
const MOST_PODS_TO_TRY: usize = 256;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Outlook {
    #[default]
    NeedsRoom,
    Blocked,
}

impl Outlook {
    /// `None` if the failures do not tell, as the job was turned away before it met the limits and the nodes.
    pub(crate) fn of<'a>(
        session: &mut Session,
        job: JobId,
        failures: impl IntoIterator<Item = &'a PlacementFailure>,
    ) -> Option<Self> {
        let mut outlook = Some(Self::Blocked);
        for failure in failures {
            match &failure.obstacle {
                Obstacle::Refused(reason) if reason.hard && !reason.is_contested => {}
                Obstacle::Refused(reason) if reason.hard => return Some(Self::NeedsRoom),
                // Whether a lone pod is hopeless is in its own books.
                _ if failure.task.is_some() && failure.progress.is_none() => return Some(Self::NeedsRoom),
                Obstacle::Refused(_) if failure.curable || failure.is_timed() => outlook = None,
                _ if !failure.curable => {}
                _ => return Some(if fits_the_empty_cluster(session, job) { Self::NeedsRoom } else { Self::Blocked }),
            }
        }
        outlook
    }
}

fn fits_the_empty_cluster(session: &mut Session, job: JobId) -> bool {
    if !session.feasible_nodes.on_empty_nodes.contains_key(&job) {
        let request = session.suppose(|session| request_on_empty_nodes(session, job));
        session.feasible_nodes.on_empty_nodes.insert(job, request);
    }
    let request = session.feasible_nodes.on_empty_nodes.get(&job).and_then(Option::as_ref);
    request.is_some_and(|request| request.fits_in(&session.model.total))
}

/// What the job's minimum requests, if it has a place once all our other pods are gone.
fn request_on_empty_nodes(session: &mut Session, job: JobId) -> Option<Resources> {
    let turn = Turns::of(job).next(session, &mut |session, claimant| {
        let (model, spec) = (&session.model, &session.model.jobs[job].spec);
        let mut templates = claimant.tasks.iter().map(|task| &model.tasks[*task].template);
        let has_rules = spec.topology.is_some()
            || spec.sub_groups.iter().any(|policy| policy.topology.is_some())
            || templates.any(|template| template.peers.is_some() || !template.host_ports.is_empty());
        if lacks_slots(session, &claimant.tasks) {
            Err(PlacementFailure::new(claimant.tasks.first().copied(), Obstacle::NoNode(None)))
        } else if has_rules && claimant.tasks.len() <= MOST_PODS_TO_TRY {
            Search::new(Rules::Anybody(job)).place(session, claimant)
        } else {
            Ok(())
        }
    });
    let Turn::Taken(claimant, ()) = turn else { return None };
    Some(claimant.tasks.iter().map(|task| session.model.tasks[*task].request()).sum())
}

/// Whether the empty nodes take too few pods of some shape.
fn lacks_slots(session: &Session, tasks: &[TaskId]) -> bool {
    let model = &session.model;
    let mut shapes: Vec<_> = tasks.iter().map(|task| model.tasks[*task].shape()).collect();
    shapes.sort_unstable_by_key(|shape| shape.id);
    shapes.chunk_by(|a, b| a.id == b.id).any(|alike| {
        let nodes = model.nodes.values().filter(|node| session.framework.could_take(alike[0], node));
        let mut sums = nodes.scan(0, |sum, node| {
            *sum += alike[0].request.times_in(&node.spec.allocatable) as usize;
            Some(*sum)
        });
        sums.all(|slots| slots < alike.len())
    })
}
