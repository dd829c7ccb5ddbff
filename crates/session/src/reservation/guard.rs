//! The probe that keeps other jobs out of reserved room.

use basalt_model::{Model, Node, Resources, TaskId, fingerprint};

use super::{PLUGIN, Reservation, Reservations, Timing};
use crate::framework::Framework;
use crate::{Horizon, Probe, Probes, Reason, Role, Verdict};

impl Reservations {
    /// Adds the probe that keeps the task out of reserved room, and says whether its run time could matter.
    pub(crate) fn guard<'a>(
        &'a self,
        model: &'a Model,
        framework: &'a Framework,
        task: TaskId,
        horizon: Horizon,
        probes: &mut Probes<'a>,
    ) -> bool {
        let (timing, task) = (Timing { model, framework }, &model.tasks[task]);
        let mut binding =
            self.all.iter().filter(|reservation| task.job.is_some_and(|job| reservation.binds(model, job))).peekable();
        let is_bound = binding.peek().is_some();
        let barring: Vec<&Reservation> = binding
            .filter(|reservation| reservation.holds_nodes() && !reservation.may_backfill(timing, task))
            .collect();
        if !barring.is_empty() {
            probes.asking = (PLUGIN, true, false);
            probes.add(Guard { timing, request: task.request(), barring, epoch: self.epoch, horizon });
        }
        is_bound
    }
}

struct Guard<'a> {
    timing: Timing<'a>,
    request: &'a Resources,
    barring: Vec<&'a Reservation>,
    epoch: u64,
    horizon: Horizon,
}

impl Probe for Guard<'_> {
    fn key(&self) -> u64 {
        self.barring.iter().fold(self.epoch, |key, reservation| fingerprint((key, reservation.job)))
    }

    fn role(&self) -> Role {
        Role::Shared
    }

    /// The task must fit beside the reserved room and the pods that will still be there at the start.
    fn check(&self, node: &Node) -> Verdict {
        let mut here =
            self.barring.iter().filter_map(|reservation| Some((reservation, reservation.room.get(&node.id)?)));
        let Some((first, room)) = here.next() else { return Verdict::Fits };
        let (model, spare) = (self.timing.model, node.spec.allocatable.clone() - room);
        let staying = node.tasks.iter().copied().filter(|task| first.outlasts(self.timing, *task));
        let taken = staying.clone().map(|task| model.tasks[task].request()).chain(here.map(|(_, room)| room));
        if self.request.fits_in(&spare) && self.request.fits_in(&(spare - &taken.sum())) {
            return Verdict::Fits;
        }
        let owner = &model.jobs[first.job].key.name;
        Verdict::full(Reason::naming(PLUGIN, "node(s) were reserved for {}", owner.clone()), self.horizon, || {
            staying.collect()
        })
    }
}
