//! What a job's tasks hold.

use std::ops::Deref;
use std::rc::Rc;

use crate::{Resources, Shape, Task};

/// Most jobs hold nothing or one pod's request, and a sum of their own would be a third of their size.
#[derive(Clone, Debug, Default)]
pub(crate) enum Allocated {
    #[default]
    Nothing,
    RequestOf(Rc<Shape>),
    Sum(Box<Resources>),
}

impl Allocated {
    /// Adds the task's charge, or with a `sign` of -1 takes it away.
    #[inline]
    pub(crate) fn shift(&mut self, task: &Task, sign: i8) {
        match self {
            Self::Sum(sum) => sum.shift(task.charge(), sign),
            Self::RequestOf(_) if sign < 0 => *self = Self::Nothing,
            Self::Nothing if task.surcharged.is_none() => *self = Self::RequestOf(task.shape().clone()),
            _ => *self = Self::Sum(Box::new(Resources::clone(self) + task.charge())),
        }
    }
}

impl Deref for Allocated {
    type Target = Resources;

    #[inline]
    fn deref(&self) -> &Resources {
        static NOTHING: Resources = Resources::ZERO;
        match self {
            Self::Nothing => &NOTHING,
            Self::RequestOf(shape) => &shape.request,
            Self::Sum(sum) => sum,
        }
    }
}
