//! `basalt usage`.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use basalt_api::{Text, Time, parse_duration};
use basalt_explain::{PastUse, USUAL_PERIOD};
use basalt_terminal::{usage_csv, usage_tables};
use basalt_views::UsageReport;
use clap::{Args, ValueEnum};

use super::output::{note, print, print_json, warn};
use crate::source::Source;

#[derive(Args)]
pub(crate) struct Usage {
    /// A date such as 2025-01-31, a time, or how far back such as 7d [default: 30d]
    #[arg(long, value_name = "WHEN", value_parser = moment)]
    since: Option<Moment>,
    /// The end of the period, in the same forms [default: now]
    #[arg(long, value_name = "WHEN", value_parser = moment)]
    until: Option<Moment>,
    /// Only this queue; may be repeated
    #[arg(short, long, value_name = "NAME", value_delimiter = ',')]
    queue: Vec<Text>,
    /// Only this namespace [default: all]
    #[arg(short, long)]
    namespace: Option<Text>,
    /// The form of the report
    #[arg(short, long, value_enum, default_value_t = UsageFormat::Table)]
    output: UsageFormat,
    #[command(flatten)]
    source: Source,
    /// The name of the ConfigMap, where several schedulers have stored use
    #[arg(long, value_name = "NAME")]
    state_config_map: Option<Text>,
}

#[derive(Clone, Copy, ValueEnum)]
enum UsageFormat {
    Table,
    Json,
    Csv,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Moment {
    At(Time),
    /// Before the last time that use was stored.
    Ago(Duration),
}

impl Usage {
    pub(super) async fn run(self) -> Result<()> {
        let mut stores = self.source.config_maps().await?;
        stores.retain(|store| self.state_config_map.as_ref().is_none_or(|name| store.metadata().name == *name));
        let found = PastUse::find(&stores);
        let mut report =
            match found.context("cannot report use; --state-namespace and --state-config-map pick a store")? {
                Some(past) => self.report(&past)?,
                None => {
                    warn("no use is stored: it is recorded under the fairshare plugin, or while a queue has a budget");
                    UsageReport::default()
                }
            };
        let is_wanted = |queue: &Text| self.queue.is_empty() || self.queue.contains(queue);
        report
            .items
            .retain(|it| is_wanted(&it.queue) && self.namespace.as_ref().is_none_or(|name| it.namespace == *name));
        report.budgets.retain(|budget| is_wanted(&budget.queue));
        match self.output {
            UsageFormat::Table => print(&usage_tables(&report)),
            UsageFormat::Json => print_json(&report),
            UsageFormat::Csv => print(&usage_csv(&report)?),
        }
    }

    fn report(&self, past: &PastUse) -> Result<UsageReport> {
        let time = |moment| match moment {
            Moment::At(time) => time,
            Moment::Ago(duration) => past.as_of - duration,
        };
        let until = self.until.map(time);
        let since = self.since.map_or(until.unwrap_or(past.as_of) - USUAL_PERIOD, time);
        ensure!(until.is_none_or(|until| since < until), "--since must be before --until");
        let report = past.report(since, until)?;
        note(&format!("from {} to {}, as stored in ConfigMap {}", report.from, report.to, past.store));
        Ok(report)
    }
}

fn moment(text: &str) -> Result<Moment, &'static str> {
    let days = || Some(Duration::from_hours(24) * text.strip_suffix('d')?.parse::<u16>().ok()?.into());
    let time = || text.parse().or_else(|_| format!("{text}T00:00:00Z").parse()).ok();
    let ago = days().or_else(|| parse_duration(text).ok());
    ago.map(Moment::Ago)
        .or_else(|| time().map(Moment::At))
        .ok_or("expected 2025-01-31, 2025-01-31T12:00:00Z, 7d or 12h")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_moment_is_a_date_a_time_or_a_span_back() {
        let new_year = Ok(Moment::At(Time::from_millis(1_735_689_600_000)));
        assert_eq!([moment("2025-01-01"), moment("2025-01-01T01:00:00+01:00")], [new_year; 2]);
        assert_eq!([moment("2d"), moment("48h")], [Ok(Moment::Ago(Duration::from_hours(48))); 2]);
        assert!(["", "d", "-1d", "31/01/2025", "2025-02-30"].iter().all(|text| moment(text).is_err()));
    }
}
