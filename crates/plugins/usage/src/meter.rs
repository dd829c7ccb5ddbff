//! Asks the policy's source of metrics for the nodes' load, and keeps the answers.

use std::time::Duration;

use basalt_api::{Arguments, Call, CustomKind, Kind, PolicyError, Right, Text, Ticket, Time, fields_of};
use basalt_model::{Model, Node, Resource};
use basalt_session::Outbox;
use rustc_hash::FxHashMap;
use serde_json::Value;

use crate::source::{Measurement, Source};

/// The order of the pairs in this crate.
pub const MEASURED: [Resource; 2] = [Resource::Cpu, Resource::Memory];
const INTERVAL: Duration = Duration::from_secs(30);
const SHORTEST_INTERVAL: Duration = Duration::from_secs(1);
const TIMEOUT: Duration = Duration::from_secs(60);
const FRESH_FOR: Duration = Duration::from_secs(300);

/// Only names the permission. Nothing of this kind is watched.
static NODE_METRICS: CustomKind = CustomKind {
    api_versions: &["custom.metrics.k8s.io/v1beta1"],
    name: "MetricValueList",
    plural: "*",
    namespaced: false,
    fields: fields_of::<Value>,
};

#[derive(Clone)]
pub struct Meter {
    issuer: &'static str,
    source: Option<Source>,
    /// What the load is a mean over.
    pub(crate) window: Duration,
    pub(crate) interval: Duration,
    /// By resource and node: the part that is in use, and when that was measured.
    readings: [FxHashMap<Text, (f64, Time)>; 2],
    /// Each call's number, and the resources that it asks about.
    in_flight: Vec<(u64, &'static [usize])>,
    last_ticket: u64,
    pub(crate) failures: u64,
}

impl Meter {
    /// `metrics` is the policy's section of that name.
    pub fn new(issuer: &'static str, metrics: &Arguments, window: Duration) -> Result<Self, PolicyError> {
        Ok(Self {
            issuer,
            source: Source::read(metrics)?,
            window,
            interval: metrics.duration("interval", INTERVAL)?.max(SHORTEST_INTERVAL),
            readings: Default::default(),
            in_flight: Vec::new(),
            last_ticket: 0,
            failures: 0,
        })
    }

    pub fn has_source(&self) -> bool {
        self.source.is_some()
    }

    pub fn is_waiting(&self) -> bool {
        !self.in_flight.is_empty()
    }

    pub fn rights(&self) -> Vec<Right> {
        match self.source {
            Some(Source::CustomMetrics) => vec![Right::to("get", Kind::Custom(&NODE_METRICS))],
            _ => Vec::new(),
        }
    }

    /// Does nothing while an earlier question is unanswered.
    pub fn ask(&mut self, model: &Model, out: &mut Outbox) {
        let Some(source) = self.source.as_ref().filter(|_| self.in_flight.is_empty()) else { return };
        for query in source.queries(model, self.window) {
            let ticket = Ticket::after(self.issuer, self.last_ticket, model.now);
            self.last_ticket = ticket.number;
            self.in_flight.push((ticket.number, query.resources));
            let (server, path, body) = (source.server(), query.path, query.body);
            out.call(Call { ticket, server, path, body, whole_objects: Vec::new(), timeout: TIMEOUT });
        }
    }

    /// Says whether the reply was to one of its calls. After a failure the last readings stay while they are fresh.
    pub fn hear(&mut self, model: &Model, ticket: Ticket, result: &Result<Value, String>) -> bool {
        let asked =
            self.in_flight.iter().position(|(number, _)| ticket == Ticket { issuer: self.issuer, number: *number });
        let (Some(source), Some(position)) = (&self.source, asked) else { return false };
        let (_, resources) = self.in_flight.swap_remove(position);
        let Some(measurements) = result.as_ref().ok().and_then(|reply| source.measurements(resources, reply)) else {
            self.failures += 1;
            return true;
        };
        for resource in resources {
            self.readings[*resource].clear();
        }
        for Measurement { host, resource, part, taken } in measurements {
            // Prometheus names an instance with its port, unless it is told otherwise.
            let name = host.rsplit_once(':').map_or(host.as_str(), |(name, _)| name);
            if model.node_named(name).is_some() {
                let reading = (part, taken.unwrap_or(model.now).min(model.now));
                let known = self.readings[resource].entry(name.into()).or_insert(reading);
                if reading > *known {
                    *known = reading;
                }
            }
        }
        true
    }

    /// The part of each of [`MEASURED`] that is in use, where there is a fresh measurement.
    pub fn load(&self, node: &Node, now: Time) -> [Option<f64>; 2] {
        let is_fresh = |taken: Time| now.since(taken) <= FRESH_FOR.max(self.interval.saturating_mul(2));
        self.readings
            .each_ref()
            .map(|readings| readings.get(&node.name).filter(|(_, taken)| is_fresh(*taken)).map(|(part, _)| *part))
    }
}
