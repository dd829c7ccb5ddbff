//! A job's waiting tasks, in order and by class.
//!
//! Most jobs have one class, and most of those one task. A B-tree's first leaf alone is larger than all else that is
//! kept about such a job, so a sole entry is kept inline.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, btree_map, btree_set};
use std::iter::Chain;
use std::ops::RangeBounds;
use std::option;

use basalt_api::Time;

use crate::TaskId;

/// Waiting tasks of one job that have the same priority and shape.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TaskClass {
    pub priority: Reverse<i32>,
    pub shape: u64,
}

/// A waiting task's place in line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Turn {
    pub(crate) ordinal: u32,
    pub(crate) created: Time,
    pub task: TaskId,
}

/// The tasks of one class, in order.
#[derive(Clone, Debug)]
pub enum TaskLine {
    One(Turn),
    /// Never empty.
    Many(BTreeSet<Turn>),
}

/// The line of each class that has any task, in order.
#[derive(Clone, Debug, Default)]
pub enum Waiting {
    #[default]
    Nobody,
    One(TaskClass, TaskLine),
    /// Never empty.
    Many(BTreeMap<TaskClass, TaskLine>),
}

impl TaskLine {
    pub fn iter(&self) -> <&Self as IntoIterator>::IntoIter {
        self.into_iter()
    }

    pub fn range(&self, range: impl RangeBounds<Turn>) -> impl Iterator<Item = &Turn> {
        let (one, many) = match self {
            Self::One(turn) => (Some(turn).filter(|turn| range.contains(turn)), btree_set::Range::default()),
            Self::Many(turns) => (None, turns.range(range)),
        };
        one.into_iter().chain(many)
    }

    pub fn first(&self) -> Option<&Turn> {
        match self {
            Self::One(turn) => Some(turn),
            Self::Many(turns) => turns.first(),
        }
    }

    pub fn contains(&self, wanted: &Turn) -> bool {
        match self {
            Self::One(turn) => turn == wanted,
            Self::Many(turns) => turns.contains(wanted),
        }
    }

    #[expect(clippy::len_without_is_empty, reason = "a line is never empty")]
    pub fn len(&self) -> usize {
        match self {
            Self::One(_) => 1,
            Self::Many(turns) => turns.len(),
        }
    }

    fn insert(&mut self, turn: Turn) {
        match self {
            Self::One(first) => *self = Self::Many(BTreeSet::from([*first, turn])),
            Self::Many(turns) => _ = turns.insert(turn),
        }
    }

    /// Says whether the turn was the last, in which case the line must be dropped.
    fn remove(&mut self, turn: Turn) -> bool {
        match self {
            Self::One(only) => *only == turn,
            Self::Many(turns) => turns.remove(&turn) && turns.is_empty(),
        }
    }
}

impl<'a> IntoIterator for &'a TaskLine {
    type Item = &'a Turn;
    type IntoIter = Chain<option::IntoIter<&'a Turn>, btree_set::Iter<'a, Turn>>;

    fn into_iter(self) -> Self::IntoIter {
        match self {
            TaskLine::One(turn) => Some(turn).into_iter().chain(btree_set::Iter::default()),
            TaskLine::Many(turns) => None.into_iter().chain(turns),
        }
    }
}

impl Waiting {
    pub fn iter(&self) -> <&Self as IntoIterator>::IntoIter {
        self.into_iter()
    }

    pub fn keys(&self) -> impl Iterator<Item = &TaskClass> + Clone {
        self.iter().map(|(class, _)| class)
    }

    pub fn values(&self) -> impl Iterator<Item = &TaskLine> + Clone {
        self.iter().map(|(_, line)| line)
    }

    pub fn get(&self, wanted: &TaskClass) -> Option<&TaskLine> {
        match self {
            Self::One(class, line) if class == wanted => Some(line),
            Self::Many(lines) => lines.get(wanted),
            _ => None,
        }
    }

    /// The number of classes.
    pub fn len(&self) -> usize {
        match self {
            Self::Nobody => 0,
            Self::One(..) => 1,
            Self::Many(lines) => lines.len(),
        }
    }

    pub fn is_empty(&self) -> bool {
        matches!(self, Self::Nobody)
    }

    pub(super) fn insert(&mut self, class: TaskClass, turn: Turn) {
        match self {
            Self::Nobody => *self = Self::One(class, TaskLine::One(turn)),
            Self::One(only, line) if *only == class => line.insert(turn),
            Self::One(first, line) => {
                let line = std::mem::replace(line, TaskLine::One(turn));
                *self = Self::Many(BTreeMap::from([(*first, line), (class, TaskLine::One(turn))]));
            }
            Self::Many(lines) => {
                _ = lines.entry(class).and_modify(|line| line.insert(turn)).or_insert(TaskLine::One(turn))
            }
        }
    }

    pub(super) fn remove(&mut self, class: TaskClass, turn: Turn) {
        let is_emptied = match self {
            Self::Nobody => false,
            Self::One(only, line) => *only == class && line.remove(turn),
            Self::Many(lines) => {
                if lines.get_mut(&class).is_some_and(|line| line.remove(turn)) {
                    lines.remove(&class);
                }
                lines.is_empty()
            }
        };
        if is_emptied {
            *self = Self::Nobody;
        }
    }
}

impl<'a> IntoIterator for &'a Waiting {
    type Item = (&'a TaskClass, &'a TaskLine);
    type IntoIter = Chain<option::IntoIter<Self::Item>, btree_map::Iter<'a, TaskClass, TaskLine>>;

    fn into_iter(self) -> Self::IntoIter {
        match self {
            Waiting::Nobody => None.into_iter().chain(btree_map::Iter::default()),
            Waiting::One(class, line) => Some((class, line)).into_iter().chain(btree_map::Iter::default()),
            Waiting::Many(lines) => None.into_iter().chain(lines),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fingerprint;
    use crate::ids::Id;

    #[test]
    fn it_holds_what_a_sorted_set_would() {
        let (mut waiting, mut expected) = (Waiting::default(), BTreeSet::new());
        for step in 0..2000 {
            let random = fingerprint(step);
            let class = TaskClass { priority: Reverse(0), shape: random % 2 };
            let turn = Turn { ordinal: (random >> 8) as u32 % 3, created: Time::EPOCH, task: TaskId::new(0, 0) };
            if expected.remove(&(class, turn)) {
                waiting.remove(class, turn);
            } else {
                expected.insert((class, turn));
                waiting.insert(class, turn);
            }
            let held = waiting.iter().flat_map(|(class, line)| line.iter().map(|turn| (*class, *turn)));
            assert!(held.eq(expected.iter().copied()));
            assert_eq!(waiting.is_empty(), expected.is_empty());
            let later = expected.range((class, turn)..).filter(|(other, _)| *other == class).map(|(_, turn)| turn);
            assert!(waiting.get(&class).into_iter().flat_map(|line| line.range(turn..)).eq(later));
        }
    }
}
