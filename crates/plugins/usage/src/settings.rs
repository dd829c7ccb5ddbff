//! The plugin's arguments.

use std::ops::RangeInclusive;

use basalt_api::{Arguments, PolicyError, Quantity};
use basalt_model::{Qos, Template};
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::MEASURED;

#[derive(Clone)]
pub(crate) struct Settings {
    pub(crate) weight: f64,
    pub(crate) resource_weights: [f64; 2],
    /// In percent.
    pub(crate) thresholds: [f64; 2],
    request_ratio: f64,
    burst_ratio: f64,
    pub(crate) risk_threshold: f64,
    pub(crate) risk_factor: f64,
    best_effort: [f64; 2],
}

/// An argument that is a map.
struct Section<'a> {
    arguments: &'a Arguments,
    name: &'static str,
    values: Map<String, Value>,
}

impl Settings {
    pub(crate) fn read(arguments: &Arguments) -> Result<Self, PolicyError> {
        let weight = |key, default| arguments.weight(key, default).map(|weight| weight as f64);
        let (thresholds, estimator) = (Section::read(arguments, "thresholds")?, Section::read(arguments, "estimator")?);
        // Early releases of Volcano had other keys.
        let threshold = |key, early| thresholds.number(key, thresholds.number(early, 80.0, 0.0..=100.0)?, 0.0..=100.0);
        Ok(Self {
            weight: weight("usage.weight", 5)?,
            resource_weights: [weight("cpu.weight", 1)?, weight("memory.weight", 1)?],
            thresholds: [threshold("cpu", "CPUUsageAvg.5m")?, threshold("mem", "MEMUsageAvg.5m")?],
            request_ratio: estimator.number("request_ratio", 0.7, 0.0..=1.0)?,
            burst_ratio: estimator.number("burst_ratio", 0.0, 0.0..=1.0)?,
            risk_threshold: estimator.number("risk_threshold", 0.6, 0.0..=1.0)?,
            risk_factor: estimator.number("risk_factor", 1.2, 1.0..=100.0)?,
            best_effort: [
                estimator.amount("be_cpu", 250.0, 1.0, Quantity::milli)?,
                estimator.amount("be_mem", 200.0, f64::from(1 << 20), Quantity::whole)?,
            ],
        })
    }

    /// What the pod is expected to use of each of [`MEASURED`].
    pub(crate) fn estimate(&self, pod: &Template) -> [f64; 2] {
        if pod.sizing.qos == Qos::BestEffort {
            return self.best_effort;
        }
        std::array::from_fn(|index| {
            let request = pod.shape.request.approximate(&MEASURED[index]);
            request * self.request_ratio + (pod.sizing.limits[index] as f64 - request).max(0.0) * self.burst_ratio
        })
    }
}

impl<'a> Section<'a> {
    fn read(arguments: &'a Arguments, name: &'static str) -> Result<Self, PolicyError> {
        Ok(Self { arguments, name, values: arguments.structured(name)?.unwrap_or_default() })
    }

    fn mistyped(&self, key: &str, wanted: &str) -> PolicyError {
        self.arguments.problem(self.name, format!("{}.{key} must be {wanted}", self.name))
    }

    fn number(&self, key: &str, default: f64, range: RangeInclusive<f64>) -> Result<f64, PolicyError> {
        let Some(value) = self.values.get(key) else { return Ok(default) };
        let number = bare_number(value).filter(|number| range.contains(number));
        number.ok_or_else(|| self.mistyped(key, &format!("a number from {} to {}", range.start(), range.end())))
    }

    /// A quantity, or a bare whole number of `unit`s.
    fn amount(
        &self,
        key: &str,
        default: f64,
        unit: f64,
        of_quantity: fn(Quantity) -> i128,
    ) -> Result<f64, PolicyError> {
        let Some(value) = self.values.get(key) else { return Ok(default * unit) };
        let amount = match value.as_u64() {
            Some(units) => Some(units as f64 * unit),
            None => Quantity::deserialize(value).ok().map(|quantity| of_quantity(quantity) as f64),
        };
        amount.filter(|amount| *amount >= 0.0).ok_or_else(|| self.mistyped(key, "a quantity such as 250m or 200Mi"))
    }
}

fn bare_number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.trim().parse().ok())
}
