//! `proportional`: keeps CPU and memory free beside each idle unit of a scarce resource.

use std::collections::BTreeMap;

use basalt_api::{Arguments, PolicyError, Text};
use basalt_model::{Model, Node, Resource, Resources, Shape};
use basalt_session::{Horizon, Outbox, Probe, Probes, QueueingHint, Reason, Role, Verdict};
use serde::Deserialize;

use super::NAME;
use crate::usage::resources_in;

const MILLICORES_PER_CORE: f64 = 1e3;
const BYTES_PER_GIGABYTE: f64 = 1e9;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Section {
    enable: bool,
    resources: Text,
    resource_proportion: BTreeMap<Text, f64>,
}

#[derive(Clone)]
pub(super) struct Proportional(Vec<Reserve>);

#[derive(Clone)]
struct Reserve {
    scarce: Resource,
    per_unit: [(Resource, f64); 2],
}

impl Reserve {
    /// Whether the amounts hold less CPU or memory than is due to their units of the scarce resource.
    fn is_short(&self, amount: impl Fn(&Resource) -> f64) -> bool {
        self.per_unit.iter().any(|(resource, each)| amount(resource) < each * amount(&self.scarce))
    }
}

impl Proportional {
    /// Each field may also stand by itself, as `proportional.enable`.
    pub(super) fn read(arguments: &Arguments) -> Result<Option<Self>, PolicyError> {
        let section: Section = arguments.structured("proportional")?.unwrap_or_default();
        let rates = arguments.structured("proportional.resourceProportion")?.unwrap_or(section.resource_proportion);
        if let Some((key, _)) = rates.iter().find(|(_, rate)| **rate < 0.0) {
            return Err(arguments.problem("proportional", format!("resourceProportion: {key:?} must not be negative")));
        }
        let reserve = |scarce: Resource| {
            let per_unit =
                [(Resource::Cpu, MILLICORES_PER_CORE), (Resource::Memory, BYTES_PER_GIGABYTE)].map(|(it, unit)| {
                    let rate = rates.get(format!("{scarce}.{it}").as_str()).unwrap_or(&1.0);
                    (it, rate * unit)
                });
            Reserve { scarce, per_unit }
        };
        let resources = resources_in(&arguments.text("proportional.resources")?.unwrap_or(section.resources));
        let enabled = arguments.boolean("proportional.enable", section.enable)?;
        Ok(enabled.then(|| Self(resources.into_iter().map(reserve).collect())))
    }

    /// A pod that takes less than was kept for it leaves the rest to others.
    pub(super) fn placed(&self, shape: &Shape, out: &mut Outbox) {
        if self.0.iter().any(|reserve| reserve.is_short(|resource| shape.request.approximate(resource))) {
            out.raise(reserve_released());
        }
    }

    pub(super) fn probe<'a>(&'a self, model: &'a Model, shape: &'a Shape, horizon: Horizon, probes: &mut Probes<'a>) {
        if !self.is_scarce(&shape.request) {
            probes.add(Guard { proportional: self, model, shape, horizon });
        }
    }

    fn is_scarce(&self, request: &Resources) -> bool {
        self.0.iter().any(|reserve| request.get(&reserve.scarce) > 0)
    }
}

fn reserve_released() -> QueueingHint {
    QueueingHint::new("Pod", NAME)
}

struct Guard<'a> {
    proportional: &'a Proportional,
    model: &'a Model,
    shape: &'a Shape,
    horizon: Horizon,
}

impl Probe for Guard<'_> {
    fn key(&self) -> u64 {
        0
    }

    fn role(&self) -> Role {
        Role::Shared
    }

    fn check(&self, node: &Node) -> Verdict {
        let left = |resource: &Resource| node.free.approximate(resource) - self.shape.request.approximate(resource);
        let mut idle = self.proportional.0.iter().filter(|reserve| node.free.get(&reserve.scarce) > 0);
        let Some(broken) = idle.find(|reserve| reserve.is_short(left)) else { return Verdict::Fits };
        let reason = Reason::naming(NAME, "node(s) kept their CPU and memory for idle {}", broken.scarce.name());
        Verdict::full(reason, self.horizon, || {
            let others =
                node.tasks.iter().filter(|task| !self.proportional.is_scarce(self.model.tasks[**task].request()));
            others.copied().collect()
        })
    }

    fn hints(&self, hints: &mut Vec<QueueingHint>) {
        hints.push(reserve_released());
    }
}
