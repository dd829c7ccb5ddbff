//! Opens and closes the zones, and drains the closed ones.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use basalt_api::{EvictionCause, Notice, PolicyError, Text, Time};
use basalt_model::{Change, JobId, Model, Node, NodeId, Resource, Resources, TaskId};
use basalt_session::{
    Classify, CycleHooks, Entitle, EventHandler, EvictionRequest, Horizon, JobOrder, Outbox, Plugin, PreFilter, Probe,
    Probes, Reason, Revocation, Revoke, Role, Scoring, Setup, Verdict, VictimPolicy, Vote,
};
use jiff::tz::TimeZone;

use crate::NAME;
use crate::budget::allowance;
use crate::revocable::{is_job_marked_preemptable, is_marked_preemptable, is_revocable, zone_of};
use crate::window::Window;

const ZONE_PREFIX: &str = "tdm.revocable-zone.";
const OPEN_SCORE: f64 = 100.0;

#[derive(Clone)]
struct Tdm {
    /// Each with whether it is open.
    zones: BTreeMap<Text, (Window, bool)>,
    time_zone: TimeZone,
    lent: BTreeSet<NodeId>,
    /// The pause between two rounds of evictions. `None` if the policy has no `shuffle`, or `enabledVictim` is off.
    drain_period: Option<Duration>,
    next_edge: Time,
    next_drain: Time,
    /// The jobs whose budget cannot be read, and that have been told.
    warned: BTreeSet<JobId>,
}

pub(crate) fn build(setup: &Setup<'_>) -> Result<Box<dyn Plugin>, PolicyError> {
    let arguments = setup.arguments;
    let mut zones = BTreeMap::new();
    for key in arguments.keys() {
        if let Some(zone) = key.strip_prefix(ZONE_PREFIX) {
            let window = arguments.text(key)?.and_then(|text| Window::parse(&text));
            let window =
                window.ok_or_else(|| arguments.problem(key, format!("{key} must be a window such as 22:00-6:00")))?;
            zones.insert(zone.into(), (window, false));
        }
    }
    let period = arguments.duration("tdm.evict.period", Duration::from_secs(60))?.max(Duration::from_secs(1));
    let drains = setup.switches.victim && setup.policy.actions.iter().any(|action| action.name == "shuffle");
    Ok(Box::new(Tdm {
        zones,
        time_zone: setup.settings.time_zone.clone(),
        lent: BTreeSet::new(),
        drain_period: drains.then_some(period),
        next_edge: Time::from_millis(i64::MIN),
        next_drain: Time::from_millis(i64::MIN),
        warned: BTreeSet::new(),
    }))
}

basalt_session::plugin!(Tdm);

impl Tdm {
    /// `None` if the node is not lent, or its zone has no window.
    fn is_open(&self, node: &Node) -> Option<bool> {
        self.zones.get(zone_of(&node.spec)?).map(|(_, is_open)| *is_open)
    }

    /// By job, the pods that have overstayed on closed nodes.
    fn overstayers(&self, model: &Model) -> BTreeMap<JobId, Vec<TaskId>> {
        let mut by_job: BTreeMap<JobId, Vec<TaskId>> = BTreeMap::new();
        let closed = self.lent.iter().map(|node| &model.nodes[*node]).filter(|node| self.is_open(node) == Some(false));
        for id in closed.flat_map(|node| &node.tasks) {
            let task = &model.tasks[*id];
            if let Some(job) = task.job.filter(|_| task.is_bound() && task.leaving.is_none()) {
                by_job.entry(job).or_default().push(*id);
            }
        }
        by_job
    }
}

impl EventHandler for Tdm {
    fn observe(&mut self, model: &Model, change: Change<'_>, out: &mut Outbox) {
        match change {
            Change::NodeChanged { node, .. } if zone_of(&model.nodes[node].spec).is_some() => {
                _ = self.lent.insert(node)
            }
            Change::NodeChanged { node, .. } => _ = self.lent.remove(&node),
            Change::JobChanged(id) => match (allowance(&model.jobs[id]), model.jobs[id].reference()) {
                (Ok(_), _) => _ = self.warned.remove(&id),
                (Err(error), Some(group)) if self.warned.insert(id) => {
                    out.notice(Notice::warning(
                        group,
                        "InvalidAnnotation",
                        format!("{error}, so {NAME} evicts none of its pods"),
                    ));
                }
                (Err(_), _) => {}
            },
            _ => {}
        }
    }
}

impl CycleHooks for Tdm {
    fn open(&mut self, model: &Model, out: &mut Outbox) {
        if model.now < self.next_edge {
            return;
        }
        self.next_edge = Time::MAX;
        for (name, (window, was_open)) in &mut self.zones {
            let (is_open, until) = window.state(model.now, &self.time_zone);
            if std::mem::replace(was_open, is_open) != is_open {
                for node in self.lent.iter().filter(|node| zone_of(&model.nodes[**node].spec) == Some(name)) {
                    out.refilter(*node);
                }
                self.next_drain = model.now;
            }
            self.next_edge = self.next_edge.min(until);
            out.wake_at(until);
        }
    }
}

impl PreFilter for Tdm {
    fn probe<'a>(&'a self, model: &'a Model, task: TaskId, _: Horizon, probes: &mut Probes<'a>) -> Verdict {
        if !self.lent.is_empty() {
            probes.add(Lending { tdm: self, is_revocable: is_revocable(&model.tasks[task].template) });
        }
        Verdict::Fits
    }
}

impl Classify for Tdm {
    fn class_of(&self, model: &Model, task: TaskId) -> Option<u64> {
        let pod = &model.tasks[task].template;
        let class = u64::from(is_revocable(pod)) + 2 * u64::from(is_marked_preemptable(pod));
        (class > 0).then_some(class)
    }

    fn class_of_job(&self, model: &Model, job: JobId) -> Option<u64> {
        is_job_marked_preemptable(model, &model.jobs[job]).then_some(1)
    }
}

impl JobOrder for Tdm {
    fn job_rank(&self, model: &Model, job: JobId) -> Option<i64> {
        Some(is_job_marked_preemptable(model, &model.jobs[job]).into())
    }
}

impl Entitle for Tdm {
    fn is_entitled(&self, model: &Model, request: &EvictionRequest<'_>) -> bool {
        let yields = |task: &TaskId| {
            let pod = &model.tasks[*task].template;
            is_revocable(pod) || is_marked_preemptable(pod)
        };
        request.cause == EvictionCause::Preempt
            && request.job.is_some_and(|job| !is_job_marked_preemptable(model, &model.jobs[job]))
            && !request.tasks.iter().any(yields)
    }
}

impl VictimPolicy for Tdm {
    fn vote(&self, model: &Model, request: &EvictionRequest<'_>, victims: &[TaskId]) -> Vote {
        let Some(job) = victims.first().and_then(|victim| model.job_of(*victim)) else { return Vote::Abstain };
        let is_closed = |task: &TaskId| {
            model.tasks[*task].assigned.is_some_and(|node| self.is_open(&model.nodes[node]) == Some(false))
        };
        let has_volunteered = is_job_marked_preemptable(model, job)
            || victims.iter().all(|victim| is_marked_preemptable(&model.tasks[*victim].template));
        let vote = match (request.cause, request.job) {
            (EvictionCause::Revoke, _) if victims.iter().any(is_closed) => Vote::Abstain,
            // A more important victim would take its room back by priority.
            (EvictionCause::Preempt, Some(claimant))
                if has_volunteered && job.spec.priority <= model.jobs[claimant].spec.priority =>
            {
                Vote::Allow
            }
            _ => return Vote::Abstain,
        };
        match allowance(job) {
            Ok(allowed) if allowed.is_none_or(|allowed| victims.len() <= allowed as usize) => vote,
            _ => Vote::Veto("are protected by their job's disruption budget"),
        }
    }
}

impl Revoke for Tdm {
    fn revocations(&mut self, model: &Model, out: &mut Outbox) -> Vec<Revocation> {
        let Some(period) = self.drain_period else { return Vec::new() };
        if model.now < self.next_drain {
            return Vec::new();
        }
        let overstayers = self.overstayers(model);
        self.next_drain = model.now + period;
        if !overstayers.is_empty() {
            out.wake_at(self.next_drain);
        }
        let revocation = |(job, mut candidates): (JobId, Vec<TaskId>)| {
            candidates.sort_by_key(|task| (model.tasks[*task].template.priority, &model.tasks[*task].name));
            let pods = allowance(&model.jobs[job]).map_or(0, |allowed| allowed.unwrap_or(1));
            let excess: Resources = [(Resource::Pods, pods.into())].into_iter().collect();
            Revocation { candidates, excess, message: "the window in which its node is lent has closed".into() }
        };
        overstayers.into_iter().map(revocation).collect()
    }

    fn revoked(&mut self, _: &Model, _: &[TaskId]) {}
}

struct Lending<'a> {
    tdm: &'a Tdm,
    is_revocable: bool,
}

impl Probe for Lending<'_> {
    fn key(&self) -> u64 {
        self.is_revocable.into()
    }

    fn role(&self) -> Role {
        Role::Shared
    }

    fn check(&self, node: &Node) -> Verdict {
        let text = match zone_of(&node.spec) {
            None => return Verdict::Fits,
            Some(_) if !self.is_revocable => "node(s) were lent to revocable pods only",
            Some(_) => match self.tdm.is_open(node) {
                Some(true) => return Verdict::Fits,
                Some(false) => "node(s) were outside the window in which they are lent",
                None => "node(s) were in a revocable zone that has no window",
            },
        };
        Verdict::Never(Reason::fixed(NAME, text))
    }

    fn scoring(&self) -> Scoring {
        if self.is_revocable { Scoring::Steady } else { Scoring::None }
    }

    fn score(&self, node: &Node) -> f64 {
        if self.tdm.is_open(node) == Some(true) { OPEN_SCORE } else { 0.0 }
    }
}
