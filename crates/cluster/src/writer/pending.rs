//! The unit of writing.

use std::time::Duration;

use basalt_api::{Bind, Evict, Kind, Lane, Nominate, Notice, ObjectRef, Text, Time, Wait, Write};
use tokio::time::Instant;

/// A job's objects come one after the other, and what is true of the first few is often outdated a moment later.
const SETTLING_TIME: Duration = Duration::from_millis(50);

/// The engine's lanes, with evictions set apart from binds and events from status. Most urgent first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Class {
    Urgent,
    Eviction,
    Status,
    Event,
    Rewording,
}

impl Class {
    /// Whether a job waits for it.
    pub(super) fn is_pressing(self) -> bool {
        self <= Self::Eviction
    }
}

impl From<Lane> for Class {
    fn from(lane: Lane) -> Self {
        match lane {
            Lane::Urgent => Self::Urgent,
            Lane::Status => Self::Status,
            Lane::Rewording => Self::Rewording,
        }
    }
}

#[derive(Debug)]
pub(super) struct PendingWrite {
    pub(super) work: Work,
    pub(super) class: Class,
    pub(super) failures: u32,
}

#[derive(Debug)]
pub(super) enum Work {
    /// `doubt` is the time until which an earlier attempt may still land.
    Bind {
        bind: Box<Bind>,
        doubt: Option<Instant>,
    },
    Evict(Box<Eviction>),
    Report(Box<Report>),
    /// Sets the `DisruptionTarget` condition with this message, or removes it.
    Mark {
        pod: Box<ObjectRef>,
        message: Option<String>,
    },
    Write(Box<Write>),
    /// `serial` names the event, so that a repeated attempt makes no second one.
    Notice {
        notice: Box<Notice>,
        at: Time,
        serial: u64,
    },
}

#[derive(Debug)]
pub(super) struct Eviction {
    pub(super) evict: Evict,
    /// Whether the pod may carry our `DisruptionTarget` condition.
    pub(super) is_marked: bool,
    /// When it first reached the server in vain.
    pub(super) refused_since: Option<Instant>,
}

/// What an unbound pod's status should say.
#[derive(Debug)]
pub(super) struct Report {
    pub(super) pod: ObjectRef,
    pub(super) wait: Option<Box<Wait>>,
    pub(super) nomination: Option<Option<Text>>,
}

impl PendingWrite {
    pub(super) fn new(work: Work, class: Class) -> Self {
        Self { work, class, failures: 0 }
    }

    /// How long it waits at first, so that a newer write can replace it and a bind need not compete with it.
    pub(super) fn delay(&self) -> Duration {
        let only_reports = match &self.work {
            Work::Write(write) => write.target.kind == Kind::PodGroup && write.ticket.is_none(),
            Work::Report(_) | Work::Notice { .. } => self.class != Class::Urgent,
            Work::Bind { .. } | Work::Evict(_) | Work::Mark { .. } => false,
        };
        if only_reports { SETTLING_TIME } else { Duration::ZERO }
    }

    pub(super) fn notice(notice: Notice) -> Self {
        let class = if notice.lane == Lane::Status { Class::Event } else { notice.lane.into() };
        Self::new(Work::Notice { notice: Box::new(notice), at: crate::Clock::wall(), serial: fastrand::u64(..) }, class)
    }
}

impl From<basalt_api::Decision> for PendingWrite {
    fn from(decision: basalt_api::Decision) -> Self {
        use basalt_api::Decision;
        match decision {
            Decision::Bind(bind) => Self::new(Work::Bind { bind, doubt: None }, Class::Urgent),
            Decision::Evict(evict) => {
                let eviction = Eviction { evict: *evict, is_marked: false, refused_since: None };
                Self::new(Work::Evict(Box::new(eviction)), Class::Eviction)
            }
            Decision::Wait(wait) => {
                let (pod, class) = (wait.pod.clone(), wait.lane.into());
                Self::new(Work::Report(Box::new(Report { pod, wait: Some(wait), nomination: None })), class)
            }
            Decision::Nominate(nomination) => {
                let Nominate { pod, node } = *nomination;
                // A nomination is what keeps freed room across a restart, so it travels with the evictions.
                let class = if node.is_some() { Class::Urgent } else { Class::Status };
                Self::new(Work::Report(Box::new(Report { pod, wait: None, nomination: Some(node) })), class)
            }
            Decision::Write(write) => {
                let class = write.lane.into();
                Self::new(Work::Write(write), class)
            }
            Decision::Notice(notice) => Self::notice(*notice),
        }
    }
}

impl Work {
    pub(super) fn object(&self) -> &ObjectRef {
        match self {
            Self::Bind { bind, .. } => &bind.pod,
            Self::Evict(eviction) => &eviction.evict.pod,
            Self::Report(report) => &report.pod,
            Self::Mark { pod, .. } => pod,
            Self::Write(write) => &write.target,
            Self::Notice { notice, .. } => &notice.object,
        }
    }
}
