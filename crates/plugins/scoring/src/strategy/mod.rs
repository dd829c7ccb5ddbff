//! `resource-strategy-fit`: packs some resources and spreads others, and guards nodes that have scarce ones.

mod proportional;
mod scarce;
pub(crate) mod table;

use basalt_api::{Notice, PolicyError};
use basalt_model::{Change, Model, Node, Shape, TaskId, fingerprint};
use basalt_session::{
    EventHandler, Horizon, Outbox, Plugin, PreFilter, Probe, Probes, Role, Score, Scoring, Setup, Verdict,
};

use proportional::Proportional;
use scarce::Scarce;
use table::Table;

pub(crate) const NAME: &str = "resource-strategy-fit";

#[derive(Clone)]
struct StrategyFit {
    weight: f64,
    table: Table,
    scarce: Option<Scarce>,
    proportional: Option<Proportional>,
}

pub(crate) fn build(setup: &Setup<'_>) -> Result<Box<dyn Plugin>, PolicyError> {
    let arguments = setup.arguments;
    Ok(Box::new(StrategyFit {
        weight: arguments.weight("resourceStrategyFitWeight", 10)? as f64,
        table: Table::of_policy(arguments)?,
        scarce: Scarce::read(arguments)?,
        proportional: Proportional::read(arguments)?,
    }))
}

basalt_session::plugin!(StrategyFit);

impl EventHandler for StrategyFit {
    fn observe(&mut self, model: &Model, change: Change<'_>, out: &mut Outbox) {
        match change {
            Change::Placed(task, _) => {
                if let Some(proportional) = &self.proportional {
                    proportional.placed(model.tasks[task].shape(), out);
                }
            }
            Change::TaskAdded(task) if model.tasks[task].is_waiting() => {
                let task = &model.tasks[task];
                if let Err(fault) = Table::of_pod(&task.template.annotations) {
                    let message = format!("{fault}; the policy's strategies apply instead");
                    out.notice(Notice::warning(task.reference(), "InvalidAnnotation", message));
                }
            }
            _ => {}
        }
    }
}

impl Score for StrategyFit {
    fn score_basis(&self, _: &Node) -> u64 {
        0
    }

    fn score(&self, shape: &Shape, node: &Node) -> f64 {
        self.weight * self.table.score(shape, node) + self.scarce.as_ref().map_or(0.0, |scarce| scarce.score(node))
    }
}

impl PreFilter for StrategyFit {
    fn probe<'a>(&'a self, model: &'a Model, task: TaskId, horizon: Horizon, probes: &mut Probes<'a>) -> Verdict {
        let pod = &model.tasks[task].template;
        if let Ok(Some(own)) = Table::of_pod(&pod.annotations) {
            probes.add(Override { plugin: self, shape: &pod.shape, own });
        }
        if let Some(proportional) = &self.proportional {
            proportional.probe(model, &pod.shape, horizon, probes);
        }
        Verdict::Fits
    }
}

/// Swaps the policy's part of the shape's cached score for the one that a pod's annotations ask for.
struct Override<'a> {
    plugin: &'a StrategyFit,
    shape: &'a Shape,
    own: Table,
}

impl Probe for Override<'_> {
    fn key(&self) -> u64 {
        fingerprint(&self.own)
    }

    fn role(&self) -> Role {
        Role::Scores
    }

    fn scoring(&self) -> Scoring {
        Scoring::Steady
    }

    fn score(&self, node: &Node) -> f64 {
        self.plugin.weight * (self.own.score(self.shape, node) - self.plugin.table.score(self.shape, node))
    }
}
