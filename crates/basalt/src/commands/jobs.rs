//! `basalt jobs`.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::time::Duration;

use anyhow::Result;
use basalt_api::{Text, Time};
use basalt_explain::{Sandbox, forecast, outlook};
use basalt_terminal::{Breadth, JobTable, printable};
use basalt_views::{JobState, JobView};
use clap::{Args, ValueEnum};
use serde::Serialize;

use super::output::{announced_sandbox, note, print, print_json, print_part, warn};
use crate::source::{Inquiry, Reading};

const FORECAST_LIMIT: Duration = Duration::from_secs(5);

#[derive(Args)]
pub(crate) struct Jobs {
    /// The namespace [default: the context's, or all of them with -f]
    #[arg(short, long)]
    namespace: Option<String>,
    /// List the jobs of every namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// List only this queue's jobs; may be repeated
    #[arg(short, long, value_name = "NAME", value_delimiter = ',')]
    queue: Vec<Text>,
    /// List only the jobs in this state
    #[arg(long, value_enum, ignore_case = true)]
    state: Option<StateFlag>,
    /// After the list, print each job again when it changes
    #[arg(short, long)]
    watch: bool,
    /// The form of the list
    #[arg(short, long, value_enum, default_value_t = ListFormat::Table)]
    output: ListFormat,
    #[command(flatten)]
    inquiry: Inquiry,
}

#[derive(Clone, Copy, ValueEnum)]
enum StateFlag {
    #[value(alias = "pending")]
    Waiting,
    Running,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum ListFormat {
    Table,
    Wide,
    Json,
}

#[derive(Serialize)]
struct Listing {
    items: Vec<JobView>,
    #[serde(skip)]
    now: Time,
    /// `None` for all.
    #[serde(skip)]
    namespace: Option<Text>,
}

/// What a watch has printed.
#[derive(Default)]
struct Printed {
    /// By namespace and name, without what changes merely as time passes.
    jobs: Option<BTreeMap<(Text, Text), JobView>>,
    warnings: Vec<String>,
}

impl Jobs {
    pub(super) async fn run(self) -> Result<()> {
        let namespace = self.namespace.as_deref();
        if self.watch {
            let mut printed = Printed::default();
            return self.inquiry.follow(namespace, |reading| self.print_changes(&reading?, &mut printed)).await;
        }
        let reading = self.inquiry.read(namespace).await?;
        let listing = self.list(&reading, announced_sandbox(&reading.situation)?)?;
        match (self.output, &listing.namespace) {
            (ListFormat::Json, _) => return print_json(&listing),
            _ if !listing.items.is_empty() => return print(&self.table(&listing)),
            (_, Some(namespace)) => note(&format!("no jobs found in namespace {namespace}; -A lists every namespace")),
            (_, None) => note("no jobs found"),
        }
        Ok(())
    }

    fn list(&self, reading: &Reading, sandbox: Sandbox<'_>) -> Result<Listing> {
        let namespace = reading.namespace.clone().filter(|_| !self.all_namespaces);
        let state = self.state.map(|state| match state {
            StateFlag::Waiting => JobState::Waiting,
            StateFlag::Running => JobState::Running,
        });
        let mut items = outlook(&sandbox)?.jobs;
        items.retain(|job| {
            namespace.as_ref().is_none_or(|namespace| job.namespace == *namespace)
                && state.is_none_or(|state| job.state == state)
                && (self.queue.is_empty() || job.queue.as_ref().is_some_and(|queue| self.queue.contains(queue)))
        });
        if items.iter().any(|job| job.state == JobState::Waiting && job.expected_start.is_none()) {
            let forecast = forecast(&sandbox.within(FORECAST_LIMIT))?;
            if let Some(end) = forecast.cut_short_at.filter(|_| !self.watch) {
                note(&format!("starts after {end} are not shown; `basalt explain` looks further for one job"));
            }
            for job in &mut items {
                forecast.complete(job);
            }
        }
        Ok(Listing { items, now: reading.situation.now, namespace })
    }

    fn table(&self, listing: &Listing) -> String {
        let breadth = if self.output == ListFormat::Wide { Breadth::Wide } else { Breadth::Brief };
        JobTable { breadth, shows_namespace: listing.namespace.is_none(), now: listing.now }.render(&listing.items)
    }

    fn print_changes(&self, reading: &Reading, printed: &mut Printed) -> Result<ControlFlow<()>> {
        let situation = &reading.situation;
        let sandbox = if printed.jobs.is_none() {
            announced_sandbox(situation)?
        } else {
            for warning in situation.warnings.iter().filter(|warning| !printed.warnings.contains(warning)) {
                warn(warning);
            }
            Sandbox::new(situation)?
        };
        printed.warnings.clone_from(&situation.warnings);
        let listing = self.list(reading, sandbox)?;
        let key = |job: &JobView| (job.namespace.clone(), job.name.clone());
        let timeless = |job: &JobView| JobView { waited_seconds: 0, expected_start: None, ..job.clone() };
        let after: BTreeMap<_, _> = listing.items.iter().map(|job| (key(job), timeless(job))).collect();
        let before = printed.jobs.take();
        let text = match &before {
            Some(before) if *before == after => String::new(),
            _ if self.output == ListFormat::Json => serde_json::to_string(&listing)? + "\n",
            None => self.table(&listing),
            Some(before) => {
                let mut text = String::new();
                for (job, line) in listing.items.iter().zip(self.table(&listing).lines().skip(1)) {
                    if before.get(&key(job)).is_none_or(|old| is_news(old, job)) {
                        text += &format!("{line}\n");
                    }
                }
                for (namespace, name) in before.keys().filter(|job| !after.contains_key(job)) {
                    text += &format!("{} has left the list\n", printable(&format!("{namespace}/{name}")));
                }
                text
            }
        };
        printed.jobs = Some(after);
        print_part(&text)
    }
}

/// Whether its row in the table says something else.
fn is_news(old: &JobView, new: &JobView) -> bool {
    let row = |job: &JobView| {
        let reason = job.wait.as_ref().map(|wait| wait.reason.clone());
        (job.queue.clone(), job.state, job.position, job.running_pods, job.waiting_pods, reason)
    };
    row(old) != row(new)
}
