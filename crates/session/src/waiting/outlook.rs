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
    if let Some(known) = session.feasible_nodes.fits_when_empty.get(&job) {
        return *known;
    }
    let mut is_tried = false;
    let fits = session.suppose(|session| {
        let turn = Turns::of(job).next(session, &mut |session, claimant| {
            is_tried = true;
            let (model, spec) = (&session.model, &session.model.jobs[job].spec);
            let has_rules = spec.topology.is_some()
                || spec.sub_groups.iter().any(|policy| policy.topology.is_some())
                || claimant
                    .tasks
                    .iter()
                    .map(|task| &model.tasks[*task].template)
                    .any(|it| it.peers.is_some() || !it.host_ports.is_empty());
            let request: Resources = claimant.tasks.iter().map(|task| model.tasks[*task].request()).sum();
            let is_too_large = !request.fits_in(&model.total) || lacks_slots(session, &claimant.tasks);
            if is_too_large {
                return Err(PlacementFailure::new(claimant.tasks.first().copied(), Obstacle::NoNode(None)));
            }
            if !has_rules || claimant.tasks.len() > MOST_PODS_TO_TRY {
                return Ok(());
            }
            Search::new(Rules::Anybody(job)).place(session, claimant)
        });
        matches!(turn, Turn::Taken(..))
    });
    session.feasible_nodes.fits_when_empty.insert(job, fits || !is_tried);
    fits || !is_tried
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
