//! The plugin's arguments.

use std::time::Duration;

use basalt_api::{Arguments, Problem};

const HOUR: Duration = Duration::from_secs(3600);

#[derive(Clone)]
pub(crate) struct Settings {
    /// So many failures within `window` close a node.
    pub(crate) failures: usize,
    pub(crate) window: Duration,
    pub(crate) first_pause: Duration,
    pub(crate) longest_pause: Duration,
    pub(crate) max_closed_percent: usize,
    /// A gang with at least this minimum avoids the nodes that had a fault within `memory`.
    pub(crate) large_gang: u32,
    pub(crate) memory: Duration,
    pub(crate) weight: f64,
}

impl Settings {
    pub(crate) fn read(arguments: &Arguments) -> Result<Self, Problem> {
        let within = |key: &str, default: i64, least: i64, most: i64| {
            let value = arguments.integer(key, default)?;
            if (least..=most).contains(&value) {
                Ok(value as u32)
            } else {
                Err(arguments.problem(key, format!("{key} must be from {least} to {most}")))
            }
        };
        let first_pause = arguments.duration("nodehealth.pause", HOUR / 12)?;
        Ok(Self {
            failures: within("nodehealth.failures", 3, 2, 32)? as usize,
            window: arguments.duration("nodehealth.window", HOUR)?,
            first_pause,
            longest_pause: arguments.duration("nodehealth.maxPause", 6 * HOUR)?.max(first_pause),
            max_closed_percent: within("nodehealth.maxClosedPercent", 10, 0, 100)? as usize,
            large_gang: within("nodehealth.largeGang", 4, 1, i32::MAX.into())?,
            memory: arguments.duration("nodehealth.faultMemory", 7 * 24 * HOUR)?,
            weight: arguments.weight("nodehealth.weight", 5)? as f64,
        })
    }

    /// It doubles with each closure.
    pub(crate) fn pause(&self, earlier_closures: u32) -> Duration {
        self.first_pause.saturating_mul(1 << earlier_closures.min(31)).min(self.longest_pause)
    }

    /// A small cluster may close one node, but none closes its last.
    pub(crate) fn most_closed(&self, nodes: usize) -> usize {
        let at_least = usize::from(self.max_closed_percent > 0);
        (nodes * self.max_closed_percent / 100).max(at_least).min(nodes.saturating_sub(1))
    }
}
