//! The input, from its files to its objects.

use std::collections::BTreeMap;
use std::path::PathBuf;

use basalt_api::{Object, ObjectRef, Time};
use basalt_fake_cluster::Waiting;

use crate::files::{self, Document};
use crate::recipe::Allowance;
use crate::stages::{self, Stage};
use crate::workloads::Expansion;
use crate::{Error, JobTables, admission, decode, operators, workloads};

/// The clock of an input that names no time: 2025-01-01.
const DEFAULT_START: Time = Time::from_millis(1_735_689_600_000);
const MOST_PODS: usize = 1_000_000;

#[derive(Clone, Debug, Default)]
pub struct Manifests {
    /// In the order of the input, each workload followed by its pods.
    pub objects: Vec<Object>,
    /// Pods that the API server would not create. They are not among the objects.
    pub forbidden: Vec<Waiting>,
    /// What was skipped or assumed.
    pub notes: Vec<String>,
    /// The latest time that the input itself names. Later creation times were made up, to keep the input's order.
    pub written: Time,
    /// For each Job, how many more pods it runs as its first ones finish.
    pub further_pods: BTreeMap<ObjectRef, u32>,
    pub stages: Vec<Stage>,
}

/// What the documents are added to.
struct Base<'a> {
    existing: &'a [Object],
    now: Option<Time>,
    most_pods: usize,
    /// See [`basalt_fake_cluster::uid`]. It takes this series and the next two.
    uid_series: u8,
}

impl Manifests {
    /// Each path is a file, a folder, or `-` for standard input.
    pub fn read(paths: &[PathBuf]) -> Result<Self, Error> {
        Self::read_with(paths, &JobTables::default())
    }

    pub fn read_with(paths: &[PathBuf], tables: &JobTables) -> Result<Self, Error> {
        let mut manifests = Self::default();
        let mut documents = files::documents(paths)?;
        tables.add_to(&mut documents, &mut manifests.notes)?;
        manifests.make(documents, &Base { existing: &[], now: None, most_pods: MOST_PODS, uid_series: 4 })
    }

    /// Only the objects that the text adds to a cluster, under that cluster's classes and LimitRanges.
    pub fn added_to(existing: &[Object], origin: &str, text: &str, most_pods: usize, now: Time) -> Result<Self, Error> {
        let mut documents = Vec::new();
        files::parse(&origin.into(), text, &mut documents)?;
        Self::default().make(documents, &Base { existing, now: Some(now), most_pods, uid_series: 7 })
    }

    fn make(mut self, documents: Vec<Document>, base: &Base<'_>) -> Result<Self, Error> {
        let series = base.uid_series;
        let documents = operators::expand(documents, &mut self.stages, Allowance::of(base.most_pods), series)?;
        let entries = decode::entries(documents, &mut self.notes)?;
        let named = || named_times(entries.iter().map(|entry| &entry.object)).max().unwrap_or(DEFAULT_START);
        self.written = base.now.unwrap_or_else(named);
        let expansion = Expansion::new(&entries, base.existing, Allowance::of(base.most_pods), series + 1);
        let made = expansion.expand(entries, self.written)?;
        self.further_pods = made.further_pods;
        let admitted = admission::admit(made.objects, base.existing, series + 2, &mut self.notes)?;
        (self.objects, self.forbidden) = (admitted.objects, admitted.forbidden);
        workloads::place_daemons(&mut self.objects, base.existing);
        if let Some(now) = base.now {
            for object in &mut self.objects {
                object.metadata_mut().creation_timestamp = Some(now);
            }
        }
        stages::complete(&mut self.stages, &self.objects);
        if self.objects.is_empty() && self.forbidden.is_empty() {
            let skipped: String = self.notes.iter().map(|note| format!("; {note}")).collect();
            return Err(Error::new("the input", format!("it holds no object that scheduling reads{skipped}")));
        }
        Ok(self)
    }
}

/// The last moment that the objects know of, rounded up to a second: the best guess at when they were saved.
pub fn latest_time(objects: &[Object]) -> Time {
    let millis = named_times(objects.iter()).max().unwrap_or(DEFAULT_START).millis();
    Time::from_millis(millis.saturating_add(999).div_euclid(1000).saturating_mul(1000))
}

fn named_times<'a>(objects: impl Iterator<Item = &'a Object>) -> impl Iterator<Item = Time> {
    objects.filter_map(|object| {
        let changed = match object {
            Object::Pod(pod) => {
                let conditions = pod.status.conditions.iter().filter_map(|condition| condition.last_transition_time);
                conditions.chain(pod.status.start_time).max()
            }
            _ => None,
        };
        changed.max(object.metadata().creation_timestamp)
    })
}
