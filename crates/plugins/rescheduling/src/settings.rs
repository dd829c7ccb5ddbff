//! The plugin's arguments.

use std::time::Duration;

use basalt_api::{Arguments, Labels, PolicyError, Text};
use basalt_model::{Model, TaskId};
use serde::Deserialize;

const STRATEGIES: &str = "strategies";
const STRATEGY: &str = "lowNodeUtilization";
/// Volcano's documents list them, and its code passes over them.
const IDLE_STRATEGIES: [&str; 2] = ["offlineOnly", "lowPriorityFirst"];
const FIVE_MINUTES: Duration = Duration::from_secs(300);
const SHORTEST: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub(crate) struct Settings {
    pub(crate) interval: Duration,
    /// What the load is a mean over.
    pub(crate) window: Duration,
    /// A node is low below both, and high above either target. They are parts of CPU and of memory.
    pub(crate) thresholds: [f64; 2],
    pub(crate) targets: [f64; 2],
    /// Empty for all.
    queues: Vec<Text>,
    labels: Labels,
}

#[derive(Deserialize)]
struct Strategy {
    name: Text,
    params: Option<Params>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Params {
    thresholds: Percents,
    target_thresholds: Percents,
}

#[derive(Default, Deserialize)]
struct Percents {
    cpu: Option<f64>,
    memory: Option<f64>,
}

impl Settings {
    pub(crate) fn read(arguments: &Arguments) -> Result<Self, PolicyError> {
        let mut params = Params::default();
        for strategy in arguments.structured::<Vec<Strategy>>(STRATEGIES)?.unwrap_or_default() {
            if strategy.name == STRATEGY {
                params = strategy.params.unwrap_or_default();
            } else if !IDLE_STRATEGIES.contains(&strategy.name.as_str()) {
                let message = format!("there is no strategy {:?}; the only one is {STRATEGY}", strategy.name);
                return Err(arguments.problem(STRATEGIES, message));
            }
        }
        let [thresholds, targets] = [params.thresholds, params.target_thresholds]
            .map(|percents| [percents.cpu, percents.memory].map(|percent| percent.unwrap_or(100.0) / 100.0));
        if !thresholds.iter().chain(&targets).all(|part| (0.0..=1.0).contains(part)) {
            return Err(arguments.problem(STRATEGIES, format!("the thresholds of {STRATEGY} must be from 0 to 100")));
        }
        Ok(Self {
            interval: arguments.duration("interval", FIVE_MINUTES)?.max(SHORTEST),
            window: arguments.duration("metricsPeriod", FIVE_MINUTES)?.max(SHORTEST),
            thresholds,
            targets,
            queues: arguments.structured("queueSelector")?.unwrap_or_default(),
            labels: arguments.structured("labelSelector")?.unwrap_or_default(),
        })
    }

    pub(crate) fn selects(&self, model: &Model, task: TaskId) -> bool {
        let is_listed = |queue| self.queues.is_empty() || self.queues.contains(&model.queues[queue].name);
        model.queue_of(task).is_some_and(is_listed) && model.tasks[task].labels().includes(&self.labels)
    }
}
