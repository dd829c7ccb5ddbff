//! Reads manifests, and makes of them the objects that an API server and its controllers would.

mod decode;
mod defaults;
mod files;
mod workloads;

use std::collections::BTreeMap;
use std::path::PathBuf;

use basalt_api::{Object, ObjectRef, Text, Time};

pub use defaults::default_storage_class;

use crate::Error;

/// The clock of an input that names no time: 2025-01-01.
const DEFAULT_START: Time = Time(1_735_689_600_000);

#[derive(Clone, Debug, Default)]
pub struct Manifests {
    /// In the order of the input, each workload followed by its pods.
    pub objects: Vec<Object>,
    /// What was skipped or assumed.
    pub notes: Vec<String>,
    /// The latest time that the input itself names. Later creation times were made up, to keep the input's order.
    pub(crate) written: Time,
    /// For each Job, how many more pods it runs as its first ones finish.
    pub(crate) further_pods: BTreeMap<ObjectRef, u32>,
}

impl Manifests {
    /// Each path is a file, a folder, or `-` for standard input.
    pub fn read(paths: &[PathBuf]) -> Result<Self, Error> {
        let mut manifests = Self::default();
        let entries = decode::entries(files::documents(paths)?, &mut manifests.notes)?;
        manifests.written = named_times(entries.iter().map(|entry| &entry.object)).max().unwrap_or(DEFAULT_START);
        let admitted = workloads::expand(entries, &mut manifests)?;
        manifests.objects = defaults::apply(admitted, &mut manifests.notes)?;
        if manifests.objects.is_empty() {
            let skipped: String = manifests.notes.iter().map(|note| format!("; {note}")).collect();
            return Err(Error::Usage(format!("the input holds no object that scheduling reads{skipped}")));
        }
        Ok(manifests)
    }
}

/// [`Manifests::read`] without the notes.
pub fn read_manifests(paths: &[PathBuf]) -> Result<Vec<Object>, Error> {
    Manifests::read(paths).map(|manifests| manifests.objects)
}

/// The last moment that the objects know of, rounded up to a second: the best guess at when they were saved.
pub fn latest_time(objects: &[Object]) -> Time {
    let Time(millis) = named_times(objects.iter()).max().unwrap_or(DEFAULT_START);
    Time(millis.saturating_add(999).div_euclid(1000).saturating_mul(1000))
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

/// Names an object whatever its UID.
pub(crate) fn key(object: &Object) -> ObjectRef {
    ObjectRef { uid: Text::default(), ..object.reference() }
}

/// UIDs that sort in the order of their making. Each maker has its own `series`.
pub(crate) fn uid(series: u8, number: u64) -> Text {
    format!("sim-{series}-{number:010}").into()
}
