//! The policy's plugins, and how their answers combine.

use basalt_api::{EvictionCause, Kind, Labels, Switches, Text};
use basalt_model::{
    Change, JobId, Model, Node, NodeId, Observer, QueueId, Resources, Shape, Task, TaskId, fingerprint,
};

use crate::outbox::Outbox;
use crate::plugin::{
    Admission, Applicant, CycleHooks, Demand, Entitle, EvictionRequest, Lack, LaneOrder, Plugin, Predict, Rank,
    Registration, ReservationLimits, Reserve, ShapeRange, Topology, VictimPolicy, Vote,
};
use crate::probe::Probes;
use crate::verdict::{CORE, Horizon, QueueingHint, Reason, Verdict};

/// A plugin in its place in the policy.
pub struct LoadedPlugin {
    pub registration: &'static Registration,
    pub tier: usize,
    pub switches: Switches,
    /// Of its entry in the policy. A reload keeps a plugin whose entry is the same, with what it has under way.
    pub fingerprint: u64,
    pub plugin: Box<dyn Plugin>,
}

impl LoadedPlugin {
    pub fn name(&self) -> &'static str {
        self.registration.name()
    }

    fn votes_on(&self, cause: EvictionCause) -> bool {
        match cause {
            EvictionCause::Preempt => self.switches.preemptable,
            EvictionCause::Reclaim => self.switches.reclaimable,
            _ => self.switches.preemptable || self.switches.reclaimable,
        }
    }
}

/// What the scheduler itself must hear of, once the change is over.
#[derive(Clone, Copy)]
pub(crate) enum Note {
    TaskAdded(TaskId),
    TaskRemoved(TaskId),
    JobChanged(JobId),
    JobRemoved(JobId),
    NodeChanged(NodeId),
    /// A member's plan failed at its bind, or its kubelet rejected it.
    MemberRefused(JobId),
    /// The job may have been evicted only in part.
    EvictionRefused(JobId),
    Other,
}

#[derive(Default)]
pub(crate) struct Framework {
    pub(crate) plugins: Vec<LoadedPlugin>,
    pub(crate) phases: Phases,
    pub(crate) features: Features,
    pub(crate) out: Outbox,
    pub(crate) notes: Vec<Note>,
    /// The plugins that neither hear of the steps under way nor are asked about them.
    pub(crate) muted: Vec<usize>,
    /// Whether the policy lacks the `reclaim` action, so that only plugins which reclaim without it may.
    pub(crate) lacks_reclaim: bool,
    pub(crate) max_lost_work_ratio: f64,
    /// What no plugin in the policy serves, each with the plugin that would.
    unserved: Vec<(Demand, &'static str)>,
}

/// For each phase that runs often, the positions of the plugins that take part in it.
#[derive(Default)]
pub(crate) struct Phases {
    handlers: Vec<usize>,
    filters: Vec<usize>,
    scorers: Vec<usize>,
    pre_filters: Vec<usize>,
    job_orders: Vec<usize>,
    queue_orders: Vec<usize>,
    lane_orders: Vec<usize>,
    growers: Vec<usize>,
    reports: Vec<usize>,
    enqueuers: Vec<usize>,
    admitters: Vec<usize>,
    classifiers: Vec<usize>,
    entitlers: Vec<usize>,
    victim_policies: Vec<usize>,
    reservers: Vec<usize>,
    predictors: Vec<usize>,
    cycle_hooks: Vec<usize>,
    pub(crate) pre_binders: Vec<usize>,
    pub(crate) binders: Vec<usize>,
    topology: Option<usize>,
}

/// What follows from the phases that the policy's plugins implement.
#[derive(Default)]
pub(crate) struct Features {
    pub(crate) enforces_gangs: bool,
    pub(crate) orders_tasks_by_priority: bool,
    pub(crate) respects_budgets: bool,
    pub(crate) reclaims_without_action: bool,
    pub(crate) reserves: Option<ReservationLimits>,
}

/// The positions of the plugins by whose rules a claimant may evict.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Entitlement(Vec<usize>);

/// What the plugins' votes on a victim come to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Ruling {
    Allowed,
    /// Allowed, but all other victims go first.
    LastResort,
    Denied,
    /// A plugin's shares speak against it.
    Objected(&'static str),
    Vetoed(&'static str),
}

impl Entitlement {
    pub(crate) fn any(&self) -> bool {
        !self.0.is_empty()
    }
}

impl Phases {
    fn of(plugins: &[LoadedPlugin]) -> Self {
        let those = |takes_part: fn(&dyn Plugin, &Switches) -> bool| -> Vec<usize> {
            (0..plugins.len()).filter(|index| takes_part(&*plugins[*index].plugin, &plugins[*index].switches)).collect()
        };
        Self {
            handlers: those(|plugin, _| plugin.as_event_handler().is_some()),
            filters: those(|plugin, on| on.predicate && plugin.as_filter().is_some()),
            scorers: those(|plugin, on| on.node_order && plugin.as_score().is_some()),
            pre_filters: those(|plugin, _| plugin.as_pre_filter().is_some()),
            job_orders: those(|plugin, on| on.job_order && plugin.as_job_order().is_some()),
            queue_orders: those(|plugin, on| on.queue_order && plugin.as_queue_order().is_some()),
            lane_orders: those(|plugin, on| on.queue_order && plugin.as_lane_order().is_some()),
            growers: those(|plugin, _| plugin.as_grow().is_some()),
            reports: those(|plugin, _| plugin.as_report().is_some()),
            enqueuers: those(|plugin, on| on.job_enqueued && plugin.as_enqueue().is_some()),
            admitters: those(|plugin, on| on.allocatable && plugin.as_admit().is_some()),
            classifiers: those(|plugin, _| plugin.as_classify().is_some()),
            entitlers: those(|plugin, _| plugin.as_entitle().is_some()),
            victim_policies: those(|plugin, _| plugin.as_victim_policy().is_some()),
            reservers: those(|plugin, _| plugin.as_reserve().is_some()),
            predictors: those(|plugin, _| plugin.as_predict().is_some()),
            cycle_hooks: those(|plugin, _| plugin.as_cycle_hooks().is_some()),
            pre_binders: those(|plugin, on| on.predicate && plugin.as_pre_bind().is_some()),
            binders: those(|plugin, on| on.predicate && plugin.as_binder().is_some()),
            topology: those(|plugin, _| plugin.as_topology().is_some()).first().copied(),
        }
    }
}

impl Features {
    fn of(plugins: &[LoadedPlugin]) -> Self {
        let each = || plugins.iter().map(|loaded| (&*loaded.plugin, &loaded.switches));
        let limits = each().filter_map(|(plugin, _)| Some(plugin.as_reserve()?.limits()));
        let goes_out_of_turn = limits.clone().any(|limits| limits.goes_out_of_turn);
        Self {
            enforces_gangs: each().any(|(plugin, on)| on.job_ready && plugin.as_gang().is_some()),
            orders_tasks_by_priority: each().any(|(plugin, on)| on.task_order && plugin.as_task_order().is_some()),
            respects_budgets: each()
                .filter_map(|(plugin, _)| plugin.as_victim_policy())
                .any(|it| it.needs_eviction_api()),
            reclaims_without_action: each()
                .filter_map(|(plugin, _)| plugin.as_victim_policy())
                .any(|it| it.reclaims_without_action()),
            reserves: limits.max_by_key(|limits| limits.count).map(|it| ReservationLimits { goes_out_of_turn, ..it }),
        }
    }
}

impl Framework {
    /// `registry` has all plugins, in the policy or not.
    pub(crate) fn new(plugins: Vec<LoadedPlugin>, registry: &[&'static Registration]) -> Self {
        let is_on = |name| plugins.iter().any(|loaded| loaded.name() == name && loaded.switches.predicate);
        let absent = registry.iter().filter(|registration| !is_on(registration.name()));
        let unserved = absent.flat_map(|it| it.serves.iter().map(|demand| (*demand, it.name()))).collect();
        Self { phases: Phases::of(&plugins), features: Features::of(&plugins), unserved, plugins, ..Self::default() }
    }

    /// The same plugins in the same state, with an empty outbox.
    pub(crate) fn fork(&self) -> Self {
        let plugins: Vec<LoadedPlugin> =
            self.plugins.iter().map(|loaded| LoadedPlugin { plugin: loaded.plugin.boxed_clone(), ..*loaded }).collect();
        Self {
            unserved: self.unserved.clone(),
            lacks_reclaim: self.lacks_reclaim,
            max_lost_work_ratio: self.max_lost_work_ratio,
            ..Self::new(plugins, &[])
        }
    }

    /// Calls `finished` with each plugin's name.
    pub(crate) fn open_cycle(&mut self, model: &Model, finished: &mut dyn FnMut(&'static str)) {
        self.run_hooks(|hooks, out| hooks.open(model, out), finished);
    }

    pub(crate) fn close_cycle(&mut self, model: &Model, finished: &mut dyn FnMut(&'static str)) {
        self.run_hooks(|hooks, out| hooks.close(model, out), finished);
    }

    fn run_hooks(&mut self, run: impl Fn(&mut dyn CycleHooks, &mut Outbox), finished: &mut dyn FnMut(&'static str)) {
        for index in &self.phases.cycle_hooks {
            let loaded = &mut self.plugins[*index];
            if let Some(hooks) = loaded.plugin.as_cycle_hooks_mut() {
                run(hooks, &mut self.out);
            }
            finished(loaded.name());
        }
    }

    fn each<'a, Phase: ?Sized + 'a>(
        &'a self,
        positions: &'a [usize],
        phase: impl Fn(&'a dyn Plugin) -> Option<&'a Phase>,
    ) -> impl Iterator<Item = &'a Phase> {
        positions.iter().filter_map(move |index| phase(&*self.plugins[*index].plugin))
    }

    /// The positions, split by tier.
    fn tiers<'a>(&'a self, positions: &'a [usize]) -> impl Iterator<Item = &'a [usize]> {
        positions.chunk_by(|a, b| self.plugins[*a].tier == self.plugins[*b].tier)
    }

    /// With the plugin's name.
    pub(crate) fn topology(&self) -> Option<(&dyn Topology, &'static str)> {
        let loaded = &self.plugins[self.phases.topology?];
        Some((loaded.plugin.as_topology()?, loaded.name()))
    }

    pub(crate) fn accepts(&self, shape: &Shape, node: &Node) -> Result<(), Reason> {
        if !node.spec.is_ours() {
            return Err(Reason::fixed(CORE, "node(s) were outside this scheduler's pool"));
        }
        if node.spec.unaccounted {
            return Err(Reason::fixed(CORE, "node(s) ran a pod that could not be decoded"));
        }
        self.each(&self.phases.filters, Plugin::as_filter).try_for_each(|filter| filter.accepts(shape, node))
    }

    /// Whether the node could take the shape if it were empty.
    pub(crate) fn could_take(&self, shape: &Shape, node: &Node) -> bool {
        shape.request.fits_in(&node.spec.allocatable) && self.accepts(shape, node).is_ok()
    }

    pub(crate) fn required_labels<'a>(&'a self, shape: &'a Shape) -> impl Iterator<Item = (&'a Text, &'a Text)> {
        let filters = self.each(&self.phases.filters, Plugin::as_filter);
        filters.filter_map(|filter| filter.required_labels(shape)).flat_map(Labels::iter)
    }

    pub(crate) fn filters_read_requests(&self) -> bool {
        self.each(&self.phases.filters, Plugin::as_filter).any(|filter| filter.filter_reads_requests())
    }

    pub(crate) fn score_basis(&self, node: &Node) -> u64 {
        combine(self.each(&self.phases.scorers, Plugin::as_score).map(|scorer| scorer.score_basis(node))).unwrap_or(0)
    }

    pub(crate) fn score(&self, shape: &Shape, node: &Node) -> f64 {
        self.each(&self.phases.scorers, Plugin::as_score).map(|scorer| scorer.score(shape, node)).sum()
    }

    pub(crate) fn highest_score(&self, shapes: &ShapeRange, node: &Node) -> f64 {
        self.each(&self.phases.scorers, Plugin::as_score).map(|scorer| scorer.highest_score(shapes, node)).sum()
    }

    /// `Err` rejects the task on all nodes, and prefers a rejection that is final.
    pub(crate) fn probes<'a>(
        &'a self,
        model: &'a Model,
        task: TaskId,
        horizon: Horizon,
    ) -> Result<Probes<'a>, Box<Verdict>> {
        let mut probes = Probes::default();
        let mut rejection = None;
        for index in self.phases.pre_filters.iter().filter(|index| !self.muted.contains(index)) {
            let loaded = &self.plugins[*index];
            let Some(pre_filter) = loaded.plugin.as_pre_filter() else { continue };
            probes.asking = (loaded.name(), loaded.switches.predicate, loaded.switches.node_order);
            match pre_filter.probe(model, task, horizon, &mut probes) {
                Verdict::Fits => {}
                _ if !loaded.switches.predicate => {}
                never @ Verdict::Never(_) => return Err(Box::new(never)),
                not_yet @ Verdict::NotYet(_) => rejection = Some(Box::new(not_yet)),
                full => rejection = rejection.or(Some(Box::new(full))),
            }
        }
        if let Some(reason) = self.unserved_demand(&model.tasks[task]) {
            return Err(Box::new(Verdict::Never(reason)));
        }
        rejection.map_or(Ok(probes), Err)
    }

    fn unserved_demand(&self, task: &Task) -> Option<Reason> {
        self.unserved.iter().find_map(|(demand, plugin)| match demand {
            Demand::ResourceClaims => (!task.devices().is_empty()).then(|| {
                let text = "the pod has resource claims, but the policy does not turn on Dynamic Resource Allocation";
                Reason::fixed(CORE, text)
            }),
            Demand::Resources(prefix) => {
                let resource = task.request().extended().find(|resource| resource.name().starts_with(prefix))?;
                let text = format!("the pod requests {resource}, but the policy lacks the {plugin} plugin");
                Some(Reason::text(CORE, text))
            }
        })
    }

    pub(crate) fn job_rank(&self, model: &Model, job: JobId) -> Rank {
        self.each(&self.phases.job_orders, Plugin::as_job_order)
            .filter_map(|order| order.job_rank(model, job))
            .collect()
    }

    pub(crate) fn queue_rank(&self, model: &Model, queue: QueueId) -> Rank {
        let mut rank = Rank::new();
        for order in self.each(&self.phases.queue_orders, Plugin::as_queue_order) {
            order.queue_rank(model, queue, &mut rank);
        }
        rank
    }

    /// A hard rejection comes before any other.
    pub(crate) fn enqueue(&self, model: &Model, applicant: &Applicant<'_>) -> Result<(), Reason> {
        for tier in self.tiers(&self.phases.enqueuers) {
            let (mut rejection, mut permitted) = (None, false);
            for voter in self.each(tier, Plugin::as_enqueue) {
                match voter.enqueue(model, applicant) {
                    Admission::Reject(reason) if reason.hard => return Err(reason),
                    Admission::Reject(reason) => rejection = rejection.or(Some(reason)),
                    Admission::Permit => permitted = true,
                    Admission::Abstain => {}
                }
            }
            if permitted || rejection.is_some() {
                return rejection.map_or(Ok(()), Err);
            }
        }
        Ok(())
    }

    /// A hard rejection comes first, and then a final one.
    pub(crate) fn admit(
        &self,
        model: &Model,
        job: JobId,
        tasks: &[TaskId],
        charge: &Resources,
        horizon: Horizon,
    ) -> Verdict {
        let mut worst = Verdict::Fits;
        for admitter in self.each(&self.phases.admitters, Plugin::as_admit) {
            match admitter.admit(model, job, tasks, charge, horizon) {
                Verdict::Fits => {}
                verdict if verdict.reason().is_some_and(|reason| reason.hard) => return verdict,
                verdict @ Verdict::Never(_) if !matches!(worst, Verdict::Never(_)) => worst = verdict,
                verdict if worst.fits() => worst = verdict,
                _ => {}
            }
        }
        worst
    }

    pub(crate) fn class_of(&self, model: &Model, task: TaskId) -> Option<u64> {
        combine(self.each(&self.phases.classifiers, Plugin::as_classify).filter_map(|it| it.class_of(model, task)))
    }

    pub(crate) fn class_of_job(&self, model: &Model, job: JobId) -> Option<u64> {
        combine(self.each(&self.phases.classifiers, Plugin::as_classify).filter_map(|it| it.class_of_job(model, job)))
    }

    pub(crate) fn reservers(&self) -> impl Iterator<Item = &dyn Reserve> {
        self.each(&self.phases.reservers, Plugin::as_reserve)
    }

    pub(crate) fn predictors(&self) -> impl Iterator<Item = &dyn Predict> {
        self.each(&self.phases.predictors, Plugin::as_predict)
    }

    pub(crate) fn victim_policies(&self) -> impl Iterator<Item = &dyn VictimPolicy> {
        self.each(&self.phases.victim_policies, Plugin::as_victim_policy)
    }

    /// The plugins that may give a right to evict under the cause, each with its position.
    fn entitlers(&self, cause: EvictionCause) -> impl Iterator<Item = (usize, &dyn Entitle)> {
        let has_action = cause != EvictionCause::Reclaim || !self.lacks_reclaim;
        self.phases.entitlers.iter().filter_map(move |index| {
            let loaded = Some(&self.plugins[*index]).filter(|loaded| loaded.votes_on(cause))?;
            Some((*index, loaded.plugin.as_entitle().filter(|it| has_action || it.reclaims_without_action())?))
        })
    }

    pub(crate) fn entitlement(&self, model: &Model, request: &EvictionRequest<'_>) -> Entitlement {
        let entitling = self.entitlers(request.cause).filter(|(_, it)| it.is_entitled(model, request));
        Entitlement(entitling.map(|(index, _)| index).collect())
    }

    pub(crate) fn may_entitle_anybody(&self, model: &Model, cause: EvictionCause, priority: i32) -> bool {
        self.entitlers(cause).any(|(_, it)| it.may_entitle_anybody(model, cause, priority))
    }

    pub(crate) fn vote(
        &self,
        model: &Model,
        request: &EvictionRequest<'_>,
        entitlement: &Entitlement,
        victims: &[TaskId],
    ) -> Ruling {
        let mut allowed = !matches!(request.cause, EvictionCause::Preempt | EvictionCause::Reclaim);
        let (mut objection, mut owed) = (None, None);
        for tier in self.tiers(&self.phases.victim_policies) {
            let (mut allows, mut denies) = (false, false);
            for index in tier.iter().filter(|index| self.plugins[**index].votes_on(request.cause)) {
                let Some(policy) = self.plugins[*index].plugin.as_victim_policy() else { continue };
                let is_entitled = entitlement.0.contains(index);
                match policy.vote(model, request, victims) {
                    Vote::Veto(why) => return Ruling::Vetoed(why),
                    Vote::Object(why) => objection = objection.or(Some(why)),
                    Vote::Owed { last_resort } if is_entitled => owed = Some(last_resort && owed.unwrap_or(true)),
                    Vote::Allow if is_entitled => allows = true,
                    Vote::Allow | Vote::Owed { .. } if request.cause == EvictionCause::Reclaim => {
                        objection = objection.or(Some("belong to others, and the job would pass its own share"));
                    }
                    Vote::Allow | Vote::Owed { .. } | Vote::Deny => denies = true,
                    Vote::Abstain => {}
                }
            }
            allowed |= allows && !denies;
        }
        match (owed, objection) {
            (Some(false), None) => Ruling::Allowed,
            (Some(_), _) => Ruling::LastResort,
            (None, Some(why)) => Ruling::Objected(why),
            (None, None) if allowed => Ruling::Allowed,
            (None, None) => Ruling::Denied,
        }
    }

    pub(crate) fn budget_of(&self, model: &Model, victim: TaskId) -> Option<Text> {
        self.each(&self.phases.victim_policies, Plugin::as_victim_policy).find_map(|it| it.budget_of(model, victim))
    }

    pub(crate) fn quota_of(&self, model: &Model, job: JobId) -> Option<Text> {
        self.each(&self.phases.reports, Plugin::as_report).find_map(|it| it.quota_of(model, job))
    }

    pub(crate) fn surplus(&self, model: &Model, task: TaskId) -> Option<Reason> {
        self.each(&self.phases.admitters, Plugin::as_admit).find_map(|it| it.surplus(model, task))
    }

    pub(crate) fn lane_of(&self, model: &Model, job: JobId) -> Option<u64> {
        combine(self.each(&self.phases.lane_orders, Plugin::as_lane_order).filter_map(|it| it.lane_of(model, job)))
    }

    pub(crate) fn lane_rank(&self, model: &Model, job: JobId) -> Rank {
        rank_by(self.each(&self.phases.lane_orders, Plugin::as_lane_order), model, job)
    }

    /// It is empty unless some plugin orders the job's lane by past use.
    pub(crate) fn past_use_rank(&self, model: &Model, job: JobId) -> Rank {
        rank_by(
            self.each(&self.phases.lane_orders, Plugin::as_lane_order).filter(|it| it.goes_by_past_use()),
            model,
            job,
        )
    }

    pub(crate) fn expects_room(&self, model: &Model, applicant: &Applicant<'_>) -> bool {
        self.each(&self.phases.growers, Plugin::as_grow).any(|it| it.expects_room(model, applicant))
    }

    pub(crate) fn may_evict(&self, model: &Model, job: JobId) -> bool {
        self.each(&self.phases.growers, Plugin::as_grow).all(|it| it.may_evict(model, job))
    }

    pub(crate) fn tell_growers(&mut self, model: &Model, job: JobId, lack: Lack) {
        for index in &self.phases.growers {
            let on_order = self.plugins[*index].plugin.as_grow().map(|grower| grower.on_order(model, job));
            let is_beyond =
                lack == Lack::Room && on_order.is_some_and(|ordered| self.exceeds_limits(model, job, ordered));
            if let Some(grower) = self.plugins[*index].plugin.as_grow_mut() {
                grower.waits(model, job, if is_beyond { Lack::RoomBeyondOrders } else { lack }, &mut self.out);
            }
        }
    }

    /// Whether the job's minimum would pass a hard limit, on top of what has been ordered for others.
    fn exceeds_limits(&self, model: &Model, id: JobId, ordered: Resources) -> bool {
        if ordered.is_zero() {
            return false;
        }
        let job = &model.jobs[id];
        let missing = job.spec.min_member.saturating_sub(job.counts.standing()).max(1) as usize;
        let of_pods: Resources = job.waiting_tasks().take(missing).map(|task| model.tasks[task].charge()).sum();
        let need = &(ordered + &of_pods.max(&job.unmet_resources()));
        self.enqueue(model, &Applicant { job: id, need, credit: &Resources::ZERO }).is_err_and(|reason| reason.hard)
    }
}

fn rank_by<'a>(orders: impl Iterator<Item = &'a dyn LaneOrder>, model: &Model, job: JobId) -> Rank {
    let mut rank = Rank::new();
    for order in orders {
        order.lane_rank(model, job, &mut rank);
    }
    rank
}

fn combine(classes: impl Iterator<Item = u64>) -> Option<u64> {
    classes.reduce(|a, b| fingerprint((a, b)))
}

impl Observer for Framework {
    fn observe(&mut self, model: &Model, change: Change<'_>) {
        let muted = &self.muted;
        for index in self.phases.handlers.iter().filter(|index| muted.is_empty() || !muted.contains(index)) {
            if let Some(handler) = self.plugins[*index].plugin.as_event_handler_mut() {
                handler.observe(model, change, &mut self.out);
            }
        }
        let note = match change {
            Change::Placed(..) | Change::DemandChanged(_) | Change::NodeRetried(_) | Change::AdmissionChanged(_) => {
                return;
            }
            Change::TaskEnding { task, failure } => match model.tasks[task].job {
                // The kubelet rejected the pod, as when another scheduler filled its node at the same moment.
                Some(job) if failure.is_some_and(is_rejection) && !model.tasks[task].running => {
                    Note::MemberRefused(job)
                }
                _ => return,
            },
            Change::Unplaced(_, node) => return self.out.freed.push(node),
            Change::TaskAdded(task) => Note::TaskAdded(task),
            Change::TaskRemoving(task) => Note::TaskRemoved(task),
            Change::JobChanged(job) => Note::JobChanged(job),
            Change::JobRemoving(job) => Note::JobRemoved(job),
            Change::NodeChanged { node, .. } => Note::NodeChanged(node),
            Change::QueueChanged(queue) | Change::QueueRemoving(queue) => {
                self.out.raise(QueueingHint::object(Kind::Queue, "", &model.queues[queue].name));
                Note::Other
            }
            Change::Object { old, new } => {
                if let Some(object) = new.or(old) {
                    let metadata = object.metadata();
                    self.out.raise(QueueingHint::object(object.kind(), &metadata.namespace, &metadata.name));
                    self.out.raise(QueueingHint::kind(object.kind()));
                }
                Note::Other
            }
            Change::Doubt(_) => {
                self.out.retry_all();
                Note::Other
            }
        };
        self.notes.push(note);
    }
}

fn is_rejection(reason: &str) -> bool {
    reason.starts_with("OutOf")
        || matches!(reason, "UnexpectedAdmissionError" | "NodeAffinity" | "NodePorts" | "TopologyAffinityError")
}
