//! What queues and namespaces have used, from the scheduler's store.

use std::time::Duration;

use basalt_api::{CONFIG_MAP, Object, ObjectRef, Text, Time};
use basalt_engine::{STORE_LABEL, default_store_name, read_section};
use basalt_terminal::listed;
use basalt_views::{UsageReport, UsageView};
use serde_json::Value;

use crate::error::Error;
use crate::situation::Situation;

/// What a report covers unless it is told.
pub const USUAL_PERIOD: Duration = Duration::from_hours(30 * 24);

pub struct PastUse {
    /// The ConfigMap.
    pub store: ObjectRef,
    /// When it was last written.
    pub as_of: Time,
    section: Value,
}

impl PastUse {
    /// `None` if no store holds any use.
    pub fn find(objects: &[Object]) -> Result<Option<Self>, Error> {
        Self::find_preferring(objects, |_| false)
    }

    /// Of several stores, it takes the one that the situation's scheduler writes unless it is told otherwise.
    pub fn of(situation: &Situation) -> Result<Option<Self>, Error> {
        let (namespace, name) = (situation.settings.state_namespace.as_ref(), default_store_name(&situation.settings));
        Self::find_preferring(&situation.objects, |store| Some(&store.namespace) == namespace && store.name == name)
    }

    fn find_preferring(objects: &[Object], is_meant: impl Fn(&ObjectRef) -> bool) -> Result<Option<Self>, Error> {
        let is_store = |it: &&Object| it.kind() == CONFIG_MAP && it.metadata().labels.contains_key(STORE_LABEL);
        let with_section =
            |store: &Object| Some((store.reference(), read_section(store, basalt_fairshare::NAME).transpose()?));
        let mut stores: Vec<_> = objects.iter().filter(is_store).filter_map(with_section).collect();
        if stores.iter().any(|(store, _)| is_meant(store)) {
            stores.retain(|(store, _)| is_meant(store));
        }
        if stores.len() > 1 {
            let names = listed(stores.iter().map(|(store, _)| store));
            return Err(Error::Refused(format!("several schedulers have stored use, in the ConfigMaps {names}")));
        }
        let Some((store, section)) = stores.pop() else { return Ok(None) };
        let section = section.map_err(unreadable(&store))?;
        let as_of = basalt_fairshare::usage(&section, None, None).map_err(unreadable(&store))?.to;
        Ok(Some(Self { store, as_of, section }))
    }

    /// It covers whole days, or whole months where days have been rolled up.
    pub fn report(&self, from: Time, to: Option<Time>) -> Result<UsageReport, Error> {
        let usage = basalt_fairshare::usage(&self.section, Some(from), to).map_err(unreadable(&self.store))?;
        let budgets = basalt_fairshare::budgets(&self.section).map_err(unreadable(&self.store))?;
        let rows = usage.rows.into_iter();
        let items = rows.map(|it| UsageView {
            queue: it.queue,
            namespace: it.namespace,
            resource: it.resource,
            seconds: it.seconds,
        });
        Ok(UsageReport { from: usage.from, to: usage.to, items: items.collect(), budgets })
    }

    /// Each queue's seconds of the resource, by the start of the day.
    pub fn daily(&self, resource: &str) -> Result<Vec<(Time, Text, f64)>, Error> {
        basalt_fairshare::daily(&self.section, resource).map_err(unreadable(&self.store))
    }
}

fn unreadable(store: &ObjectRef) -> impl Fn(String) -> Error {
    move |error| Error::Refused(format!("the use in ConfigMap {store} cannot be read: {error}"))
}
