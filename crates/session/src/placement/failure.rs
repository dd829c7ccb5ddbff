//! A failure to place, with all that is needed to sleep on it and to tell of it.

use std::fmt;

use basalt_api::Text;
use basalt_model::TaskId;

use super::fit_errors::FitErrors;
use crate::{QueueingHint, Reason, Verdict};

#[derive(Clone, Debug)]
pub enum Obstacle {
    /// The job or the pod is refused, whatever the node.
    Refused(Reason),
    /// The nodes are counted only when somebody is to be told.
    NoNode(Option<Box<FitErrors>>),
}

/// How far the search for a gang's layout went.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Effort {
    /// There is no layout.
    #[default]
    Complete,
    /// It ran out of steps, so there may be one.
    GaveUp,
    /// The cycle had no steps left for it.
    Deferred,
}

/// Which other pods would fail in the same way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Sharing {
    /// All of the same shape, class, queue and priority.
    #[default]
    Alike,
    /// Those of them with the same run time.
    Timed,
    Personal,
}

impl Sharing {
    pub(crate) fn of(is_personal: bool, is_timed: bool) -> Self {
        match (is_personal, is_timed) {
            (true, _) => Self::Personal,
            (false, true) => Self::Timed,
            (false, false) => Self::Alike,
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct PlacementFailure {
    /// `None` if the job as a whole is refused.
    pub(crate) task: Option<TaskId>,
    /// The other tasks that found no place in the same try.
    pub(crate) also: Vec<TaskId>,
    pub(crate) obstacle: Obstacle,
    pub(crate) sharing: Sharing,
    /// With the plugin that named each.
    pub(crate) hints: Vec<(QueueingHint, &'static str)>,
    /// Whether eviction could help.
    pub(crate) curable: bool,
    pub(crate) reaches_beyond_node: bool,
    /// Whether a task of another class could fare better.
    pub(crate) is_about_class: bool,
    /// For a gang: how many pods found a place, of how many.
    pub(crate) progress: Option<(usize, usize)>,
    /// The domain that came nearest.
    pub(crate) domain: Option<Text>,
    pub(crate) effort: Effort,
}

impl PlacementFailure {
    pub(crate) fn new(task: impl Into<Option<TaskId>>, obstacle: Obstacle) -> Box<Self> {
        let (hints, curable) = match &obstacle {
            Obstacle::Refused(reason) => (reason.hints.iter().map(|hint| (*hint, reason.plugin)).collect(), false),
            Obstacle::NoNode(_) => (Vec::new(), true),
        };
        let is_about_class = matches!(obstacle, Obstacle::Refused(_));
        Box::new(Self {
            task: task.into(),
            also: Vec::new(),
            obstacle,
            sharing: Sharing::Alike,
            hints,
            curable,
            reaches_beyond_node: false,
            is_about_class,
            progress: None,
            domain: None,
            effort: Effort::Complete,
        })
    }

    pub(crate) fn refused(task: impl Into<Option<TaskId>>, reason: Reason) -> Box<Self> {
        Self::new(task, Obstacle::Refused(reason))
    }

    /// `None` if the verdict is that it fits.
    pub(crate) fn of(task: impl Into<Option<TaskId>>, verdict: Verdict) -> Option<Box<Self>> {
        let curable = matches!(verdict, Verdict::Full { .. });
        let mut failure = Self::refused(task, verdict.into_reason()?);
        failure.curable = curable;
        Some(failure)
    }

    /// A plugin has rejected the task on all nodes at once.
    pub(crate) fn outright(task: TaskId, verdict: Verdict) -> Box<Self> {
        Self::of(task, verdict).unwrap_or_else(|| Self::new(task, Obstacle::NoNode(None))).personal()
    }

    pub(crate) fn personal(mut self: Box<Self>) -> Box<Self> {
        self.sharing = Sharing::Personal;
        self
    }

    /// Whether a reservation may be what is in the way.
    pub(crate) fn is_timed(&self) -> bool {
        self.sharing == Sharing::Timed
    }

    pub(crate) fn is_hard(&self) -> bool {
        matches!(&self.obstacle, Obstacle::Refused(reason) if reason.hard)
    }

    /// Takes over what another failure of the same claimant knows about waking it.
    pub(crate) fn absorb(&mut self, other: Self) {
        self.sharing = self.sharing.max(other.sharing);
        self.effort = self.effort.max(other.effort);
        self.curable |= other.curable;
        self.reaches_beyond_node |= other.reaches_beyond_node;
        for hint in other.hints {
            if !self.hints.contains(&hint) {
                self.hints.push(hint);
            }
        }
    }
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Refused(reason) => reason.fmt(f),
            Self::NoNode(Some(errors)) => errors.fmt(f),
            Self::NoNode(None) => f.write_str("no node has room"),
        }
    }
}
