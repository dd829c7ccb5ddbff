//! How long cycles and their stages take.

use std::time::Instant;

use basalt_engine::Stage;
use prometheus::{Histogram, HistogramVec};

use super::build::{Builder, geometric};
use super::millis;

pub(crate) struct StageMetrics {
    cycle: Histogram,
    opening: Histogram,
    actions: HistogramVec,
    plugins: HistogramVec,
}

impl StageMetrics {
    pub(super) fn new(make: &Builder) -> prometheus::Result<Self> {
        Ok(Self {
            cycle: make.histogram(
                "volcano_e2e_scheduling_latency_milliseconds",
                "How long a cycle takes",
                geometric(1.0, 5000.0, 20),
            )?,
            opening: make.histogram(
                "volcano_open_session_duration_milliseconds",
                "How long a cycle takes before its first action",
                geometric(1.0, 5000.0, 20),
            )?,
            actions: make.histograms(
                "volcano_action_scheduling_latency_milliseconds",
                "How long an action takes",
                &["action"],
                geometric(1.0, 2000.0, 20),
            )?,
            plugins: make.histograms(
                "volcano_plugin_scheduling_latency_milliseconds",
                "How long a plugin takes at the start and the end of a cycle",
                &["plugin", "OnSession"],
                geometric(0.1, 100.0, 15),
            )?,
        })
    }

    pub(crate) fn start(&self) -> CycleTimer<'_> {
        let now = Instant::now();
        CycleTimer { metrics: self, started: now, stage_started: now, opened: false }
    }
}

pub(crate) struct CycleTimer<'a> {
    metrics: &'a StageMetrics,
    started: Instant,
    stage_started: Instant,
    opened: bool,
}

impl CycleTimer<'_> {
    pub(crate) fn finished(&mut self, stage: Stage) {
        let began = std::mem::replace(&mut self.stage_started, Instant::now());
        let took = millis(self.stage_started - began);
        match stage {
            Stage::Plugin { name, closing } => {
                let phase = if closing { "OnSessionClose" } else { "OnSessionOpen" };
                self.metrics.plugins.with_label_values(&[name, phase]).observe(took);
            }
            Stage::Action(name) => {
                if !std::mem::replace(&mut self.opened, true) {
                    self.metrics.opening.observe(millis(began - self.started));
                }
                self.metrics.actions.with_label_values(&[name]).observe(took);
            }
            Stage::Open | Stage::Close => {}
        }
    }

    pub(crate) fn stop(self) {
        self.metrics.cycle.observe(millis(self.started.elapsed()));
    }
}
