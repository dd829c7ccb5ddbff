//! Keeps what plugins must remember in one ConfigMap, with a section of JSON for each plugin.
//!
//! The ConfigMap comes and goes as any other object does, so snapshots carry it and replays can write it. Every write
//! names the version that it replaces, so a deposed leader cannot overwrite its successor.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use basalt_api::{
    CONFIG_MAP, Decision, Lane, Notice, Object, ObjectRef, Operation, Right, Settings, Text, Ticket, Time, Watch,
    Write, WriteError,
};
use basalt_model::Model;
use basalt_session::{Remember, Scheduler, StoreOptions};
use serde_json::{Value, json};

/// The label that marks a ConfigMap as a store. Its value is the version of the layout.
pub const STORE_LABEL: &str = "basalt.sh/state";
const LAYOUT: &str = "1";
const ISSUER: &str = "store";
const FLUSH_INTERVAL: Duration = Duration::from_secs(60);
/// The API server refuses a ConfigMap of over 1 MiB.
const MOST_BYTES: usize = 1000 << 10;

#[derive(Default)]
pub(crate) struct Store {
    sections: BTreeMap<&'static str, Section>,
    /// The plugins that have been told that the store cannot be listed.
    doubting: BTreeSet<&'static str>,
    /// The ConfigMap's version as of our last write, or as it was when the sections were restored.
    version: Option<Text>,
    /// The revisions that the write under way holds.
    in_flight: Option<Vec<(&'static str, u64)>>,
    flushed: Option<Time>,
}

#[derive(Clone, Copy)]
enum Section {
    Stored {
        revision: u64,
    },
    /// It is kept as it is.
    Unreadable,
}

/// Where the store is, and how often it is written.
struct Place {
    object: ObjectRef,
    interval: Duration,
}

fn keepers(scheduler: &Scheduler) -> impl Iterator<Item = (&'static str, &dyn Remember)> {
    scheduler.plugins().iter().filter_map(|loaded| Some((loaded.name(), loaded.plugin.as_remember()?)))
}

fn lasting_keepers(scheduler: &Scheduler) -> impl Iterator<Item = (&'static str, &dyn Remember)> {
    keepers(scheduler).filter(|(_, keeper)| !keeper.store_options().is_volatile)
}

/// `None` if nothing is stored.
fn place(scheduler: &Scheduler, settings: &Settings) -> Option<Place> {
    let options: Vec<StoreOptions> = lasting_keepers(scheduler).map(|(_, keeper)| keeper.store_options()).collect();
    options.first()?;
    let namespace = options.iter().find_map(|it| it.namespace.clone()).or_else(|| settings.state_namespace.clone())?;
    let name = options.iter().find_map(|it| it.name.clone()).unwrap_or_else(|| default_store_name(settings));
    let interval = options.iter().filter_map(|it| it.flush_interval).min().unwrap_or(FLUSH_INTERVAL);
    Some(Place { object: ObjectRef::named(CONFIG_MAP, namespace, name), interval })
}

pub fn default_store_name(settings: &Settings) -> Text {
    format!("{}-state", settings.scheduler_names.first().map_or("basalt", Text::as_str)).into()
}

/// The section of the named plugin in a store. `Ok(None)` if it has none.
pub fn read_section(store: &Object, plugin: &str) -> Result<Option<Value>, String> {
    let Object::Custom(store) = store else { return Ok(None) };
    match store.metadata.labels.get(STORE_LABEL) {
        Some(LAYOUT) | None => {}
        Some(other) => return Err(format!("its layout has version {other:?}, and this release reads {LAYOUT:?}")),
    }
    let text = store.body["data"][plugin].as_str();
    text.map(serde_json::from_str).transpose().map_err(|error| format!("it is not JSON: {error}"))
}

/// Where the settings name no place, as for a snapshot, any store will do to start from.
fn stored<'a>(model: &'a Model, place: Option<&Place>) -> Option<&'a Object> {
    match place {
        Some(Place { object, .. }) => model.objects.get(CONFIG_MAP, &object.namespace, &object.name),
        None => {
            let stores = model.objects.all(CONFIG_MAP).filter(|it| it.metadata().labels.contains_key(STORE_LABEL));
            stores.min_by_key(|store| store.reference())
        }
    }
}

impl Store {
    pub(crate) fn needs(scheduler: &Scheduler, settings: &Settings) -> Option<(Watch, [Right; 2])> {
        let ObjectRef { namespace, name, .. } = place(scheduler, settings)?.object;
        let watch = Watch { kind: CONFIG_MAP, only: Some((namespace, name)), is_required: false };
        Some((watch, ["create", "patch"].map(|verb| Right::to(verb, CONFIG_MAP))))
    }

    /// Hands each new plugin its section. While the store cannot be listed they start empty, and nothing is written.
    pub(crate) fn restore(&mut self, scheduler: &mut Scheduler, settings: &Settings, decisions: &mut Vec<Decision>) {
        let is_new = |name: &&str| !self.sections.contains_key(name);
        let newcomers: Vec<&'static str> = lasting_keepers(scheduler).map(|(name, _)| name).filter(is_new).collect();
        if newcomers.is_empty() {
            return;
        }
        if let Some(error) = scheduler.model().objects.unlistable(CONFIG_MAP).map(str::to_owned) {
            for name in newcomers.into_iter().filter(|name| self.doubting.insert(name)) {
                scheduler.doubt(name, Some(&error));
            }
            return;
        }
        let store = stored(scheduler.model(), place(scheduler, settings).as_ref()).cloned();
        for name in newcomers {
            let saved = store.as_ref().map_or(Ok(None), |store| read_section(store, name));
            let restored = saved.and_then(|saved| saved.map_or(Ok(()), |saved| scheduler.restore(name, &saved)));
            scheduler.doubt(name, restored.as_ref().err().map(String::as_str));
            self.doubting.remove(name);
            let revision = keepers(scheduler).find(|(other, _)| *other == name).map_or(0, |(_, it)| it.revision());
            let section = match (restored, &store) {
                (Err(error), Some(store)) => {
                    let message = format!("the state of plugin {name} cannot be read, and is kept as it is: {error}");
                    decisions.push(Decision::from(Notice::warning(store.reference(), "StateUnreadable", message)));
                    Section::Unreadable
                }
                _ => Section::Stored { revision },
            };
            self.sections.insert(name, section);
        }
        self.version = self.version.take().or(store.map(|store| store.metadata().resource_version.clone()));
    }

    /// What each plugin remembers now, so that its successor can go on from there.
    pub(crate) fn handover(&self, scheduler: &Scheduler) -> Vec<(&'static str, u64, Value)> {
        let keeping = scheduler.plugins().iter().filter_map(|it| Some((it, it.plugin.as_remember()?)));
        let keeping =
            keeping.filter(|(it, keeper)| self.sections.contains_key(it.name()) || keeper.store_options().is_volatile);
        keeping.map(|(it, keeper)| (it.name(), it.fingerprint, keeper.save(scheduler.model()))).collect()
    }

    /// Restores the plugins that are not among `kept`. `kept` has the fingerprints of those that live on.
    pub(crate) fn take_over(
        &mut self,
        scheduler: &mut Scheduler,
        saved: Vec<(&'static str, u64, Value)>,
        kept: &[u64],
    ) {
        for (name, _, section) in saved.into_iter().filter(|(_, identity, _)| !kept.contains(identity)) {
            let is_present = keepers(scheduler).any(|(other, _)| other == name);
            if !is_present || scheduler.restore(name, &section).is_err() {
                self.sections.remove(name);
            } else if !matches!(self.sections.get(name), Some(Section::Unreadable) | None) {
                self.sections.insert(name, Section::Stored { revision: u64::MAX });
            }
        }
    }

    /// Hands a fork what the plugins remember now. What they have not been given yet, it reads from the store itself.
    pub(crate) fn fork(&self, parent: &Scheduler, fork: &mut Scheduler) -> Self {
        let mut store = Self { sections: self.sections.clone(), version: self.version.clone(), ..Self::default() };
        store.take_over(fork, self.handover(parent), &[]);
        store
    }

    fn outdated<'a>(&'a self, scheduler: &'a Scheduler) -> impl Iterator<Item = (&'static str, &'a dyn Remember)> {
        lasting_keepers(scheduler).filter(|(name, keeper)| {
            matches!(self.sections.get(name), Some(Section::Stored { revision }) if *revision != keeper.revision())
        })
    }

    pub(crate) fn next_wake(&self, scheduler: &Scheduler, settings: &Settings) -> Option<Time> {
        self.outdated(scheduler).next().filter(|_| self.in_flight.is_none())?;
        let interval = place(scheduler, settings)?.interval;
        Some(self.flushed.map_or(scheduler.model().now, |flushed| flushed + interval))
    }

    /// The write that brings the store up to date, if there is anything new.
    pub(crate) fn flush(&mut self, scheduler: &Scheduler, settings: &Settings) -> Option<Decision> {
        let (model, target) = (scheduler.model(), place(scheduler, settings)?.object);
        let outdated: Vec<_> = self.outdated(scheduler).collect();
        outdated.first().filter(|_| self.in_flight.is_none())?;
        let data: BTreeMap<&str, String> =
            outdated.iter().map(|(name, it)| (*name, it.save(model).to_string())).collect();
        let revisions = outdated.iter().map(|(name, keeper)| (*name, keeper.revision())).collect();
        self.flushed = Some(model.now);
        let bytes: usize = data.values().map(String::len).sum();
        if bytes > MOST_BYTES {
            let message = format!("the state takes {bytes} bytes, which is too much for a ConfigMap; it is not stored");
            return Some(Decision::from(Notice::warning(target, "StateNotStored", message)));
        }
        let labels = json!({STORE_LABEL: LAYOUT});
        let operation = match &self.version {
            Some(version) => {
                Operation::Patch(json!({"metadata": {"resourceVersion": version, "labels": labels}, "data": data}))
            }
            None => {
                let metadata = json!({"namespace": target.namespace, "name": target.name, "labels": labels});
                Operation::Create(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}))
            }
        };
        self.in_flight = Some(revisions);
        let ticket = Some(Ticket { issuer: ISSUER, number: 0 });
        Some(Decision::from(Write { target, operation, lane: Lane::Status, ticket }))
    }

    /// Returns a warning if the write failed.
    pub(crate) fn written(
        &mut self,
        scheduler: &Scheduler,
        settings: &Settings,
        ticket: Ticket,
        result: &Result<Text, WriteError>,
    ) -> Option<Notice> {
        let revisions = self.in_flight.take_if(|_| ticket.issuer == ISSUER)?;
        let place = place(scheduler, settings)?;
        match result {
            Ok(version) => {
                self.version = Some(version.clone());
                self.sections
                    .extend(revisions.into_iter().map(|(name, revision)| (name, Section::Stored { revision })));
                None
            }
            Err(error) => {
                // Only the leader writes, so a conflict is an edit by hand or a write whose answer was lost.
                let seen = stored(scheduler.model(), Some(&place));
                self.version = seen.map(|store| store.metadata().resource_version.clone());
                let message = format!("the state could not be stored, which will be tried again: {}", error.message);
                Some(Notice::warning(place.object, "StateNotStored", message))
            }
        }
    }
}
