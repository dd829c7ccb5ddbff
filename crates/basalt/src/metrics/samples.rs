//! The engine's samples as metric families.

use std::collections::BTreeMap;

use basalt_api::Sample;
use prometheus::proto::{Counter, Gauge, LabelPair, Metric, MetricFamily, MetricType};

/// How much one address shows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Exposure {
    HealthOnly,
    /// But for the series that name jobs, which would tell each tenant what the others run.
    Metrics,
    JobNames,
}

pub(crate) fn names_a_job(sample: &Sample) -> bool {
    sample.labels.iter().any(|(label, _)| matches!(*label, "job" | "job_id" | "job_name" | "pod" | "pod_name"))
}

pub(super) fn families(samples: Vec<Sample>) -> impl Iterator<Item = MetricFamily> {
    let mut families = BTreeMap::new();
    for Sample { name, help, labels, value } in samples {
        let counts = name.ends_with("_total");
        let family = families.entry(name).or_insert_with(|| {
            let mut family = MetricFamily::default();
            family.set_name(name.to_owned());
            family.set_help(help.to_owned());
            family.set_field_type(if counts { MetricType::COUNTER } else { MetricType::GAUGE });
            family
        });
        let mut metric = Metric::from_label(labels.into_iter().map(label).collect());
        if counts {
            let mut counter = Counter::default();
            counter.set_value(value);
            metric.set_counter(counter);
        } else {
            let mut gauge = Gauge::default();
            gauge.set_value(value);
            metric.set_gauge(gauge);
        }
        family.mut_metric().push(metric);
    }
    families.into_values()
}

fn label((name, value): (&str, String)) -> LabelPair {
    let mut pair = LabelPair::default();
    pair.set_name(name.to_owned());
    pair.set_value(value);
    pair
}
