//! The limits that one queue's annotations set.

use std::collections::BTreeSet;
use std::time::Duration;

use basalt_api::{Text, parse_duration};
use basalt_model::Queue;

use crate::keys::{MAX_RUNNING_JOBS, MAX_RUNTIME, MIN_RUNTIME, NAMESPACES};
use crate::queue::setting;

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Settings {
    pub(super) namespaces: Option<BTreeSet<Text>>,
    pub(super) min_runtime: Option<Duration>,
    pub(super) max_runtime: Option<Duration>,
    pub(super) max_running_jobs: Option<u32>,
    /// A limit that cannot be read starts nothing.
    pub(super) barred_by: Option<String>,
    pub(super) faults: Vec<String>,
}

impl Settings {
    pub(super) fn of(queue: &Queue) -> Self {
        let mut settings = Self::default();
        if let Some(Ok(listed)) = setting(queue, NAMESPACES, |text| Ok(names(text).map(Text::from).collect())) {
            settings.namespaces = Some(listed);
        }
        settings.faults.extend(setting(queue, NAMESPACES, check_namespaces).and_then(Result::err));
        settings.min_runtime = setting(queue, MIN_RUNTIME, duration).map(|read| {
            read.unwrap_or_else(|fault| {
                settings.faults.push(format!("{fault}; its jobs are not evicted"));
                Duration::MAX
            })
        });
        settings.max_runtime = settings.limit(setting(queue, MAX_RUNTIME, duration));
        settings.max_running_jobs = settings.limit(setting(queue, MAX_RUNNING_JOBS, count));
        settings
    }

    fn limit<T>(&mut self, read: Option<Result<T, String>>) -> Option<T> {
        match read? {
            Ok(limit) => Some(limit),
            Err(fault) => {
                self.faults.push(format!("{fault}; its jobs wait"));
                self.barred_by = Some(fault);
                None
            }
        }
    }
}

fn names(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| letter == ',' || letter.is_whitespace()).filter(|name| !name.is_empty())
}

/// A bad name matches no namespace, so the others still hold.
fn check_namespaces(text: &str) -> Result<(), String> {
    let is_label = |name: &str| name.chars().all(|letter| matches!(letter, 'a'..='z' | '0'..='9' | '-'));
    match names(text).find(|name| !is_label(name)) {
        Some(name) => Err(format!("{name:?} is not the name of a namespace")),
        None if names(text).next().is_none() => Err("it lists no namespace, so none may use the queue".to_owned()),
        None => Ok(()),
    }
}

fn duration(text: &str) -> Result<Duration, String> {
    parse_duration(text).map_err(|error| error.to_string())
}

fn count(text: &str) -> Result<u32, String> {
    text.parse().map_err(|_| format!("{text:?} is not a whole number"))
}
