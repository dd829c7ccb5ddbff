//! The variable `device`.

use std::any::Any;
use std::collections::{BTreeMap, btree_map};
use std::sync::Arc;

use basalt_api::{Device, DeviceAttribute, Text};
use cel::common::traits::{self, Container, Indexer, Iterable, Sizer};
use cel::common::types::{CelInt, CelString, MAP_TYPE, Type};
use cel::common::value::{CowVal, StaticVal, Val};
use cel::{ExecutionError, Value};

use super::functions;

/// A CEL map with text keys. Unlike the library's, it is sorted, free to copy and can have a default.
#[derive(Clone, Debug, Default)]
pub(super) struct Table {
    entries: Arc<BTreeMap<Text, Entry>>,
    /// An unknown key gives an empty map, as an unknown domain must.
    lenient: bool,
}

/// The key again, for loops, and the value.
type Entry = (CelString<'static>, Box<dyn Val>);

pub(super) fn of_device(driver: &str, device: &Device) -> Table {
    let attributes = device.attributes.iter().filter_map(|(name, value)| Some((name, attribute(value)?)));
    let capacity = device.capacity.iter().map(|(name, capacity)| (name, functions::quantity(capacity.value)));
    let plain = [("driver", driver.into()), ("allowMultipleAllocations", device.allow_multiple_allocations.into())];
    let grouped = [("attributes", by_domain(driver, attributes)), ("capacity", by_domain(driver, capacity))];
    Table::new(boxed(plain).chain(grouped.map(|(name, table)| (name, table.clone_as_boxed()))))
}

fn attribute(attribute: &DeviceAttribute) -> Option<Value> {
    (attribute.bool.map(Value::Bool))
        .or(attribute.int.map(Value::Int))
        .or_else(|| attribute.string.as_deref().map(Value::from))
        .or_else(|| functions::version(attribute.version.as_deref()?).ok())
}

/// A name with no domain is in the driver's.
fn by_domain<'a>(driver: &'a str, values: impl Iterator<Item = (&'a Text, Value)>) -> Table {
    let mut domains: BTreeMap<&str, Vec<(&str, Value)>> = BTreeMap::new();
    for (name, value) in values {
        let (domain, name) = name.split_once('/').unwrap_or((driver, name));
        domains.entry(domain).or_default().push((name, value));
    }
    let tables = domains.into_iter().map(|(domain, values)| (domain, Table::new(boxed(values)).clone_as_boxed()));
    Table { lenient: true, ..Table::new(tables) }
}

fn boxed<'a>(values: impl IntoIterator<Item = (&'a str, Value)>) -> impl Iterator<Item = (&'a str, Box<dyn Val>)> {
    values.into_iter().filter_map(|(name, value)| Some((name, value.try_into().ok()?)))
}

impl Table {
    fn new<'a>(entries: impl Iterator<Item = (&'a str, Box<dyn Val>)>) -> Self {
        let entries = entries.map(|(key, value)| (key.into(), (key.to_owned().into(), value)));
        Self { entries: Arc::new(entries.collect()), lenient: false }
    }
}

fn text(key: &dyn Val) -> Result<&str, ExecutionError> {
    let mistyped = || ExecutionError::UnexpectedType { got: key.get_type().name().into(), want: "string".into() };
    key.downcast_ref::<CelString>().map(CelString::inner).ok_or_else(mistyped)
}

impl StaticVal for Table {}

impl Val for Table {
    fn get_type(&self) -> &Type {
        &MAP_TYPE
    }

    fn cel_type() -> &'static Type {
        &MAP_TYPE
    }

    fn as_container(&self) -> Option<&dyn Container> {
        Some(self)
    }

    fn as_indexer<'b, 'v>(&'b self) -> Option<&'b (dyn Indexer + 'v)>
    where
        Self: 'v,
    {
        Some(self)
    }

    fn as_iterable<'b, 'v>(&'b self) -> Option<&'b (dyn Iterable + 'v)>
    where
        Self: 'v,
    {
        Some(self)
    }

    fn as_sizer(&self) -> Option<&dyn Sizer> {
        Some(self)
    }

    fn equals(&self, other: &dyn Val) -> bool {
        let (Some(sizer), Some(indexer)) = (other.as_sizer(), other.as_indexer()) else { return false };
        let shares = |(key, value): &Entry| indexer.get(key).is_ok_and(|found| value.equals(found.as_ref()));
        *other.get_type() == MAP_TYPE && sizer.size() == self.size() && self.entries.values().all(shares)
    }

    fn clone_as_boxed<'v>(&self) -> Box<dyn Val + 'v>
    where
        Self: 'v,
    {
        Box::new(self.clone())
    }

    fn as_any(&self) -> Option<&dyn Any> {
        Some(self)
    }
}

impl Container for Table {
    fn contains(&self, key: &dyn Val) -> Result<bool, ExecutionError> {
        Ok(self.entries.contains_key(text(key)?))
    }
}

impl Indexer for Table {
    fn get<'b, 'v>(&'b self, key: &dyn Val) -> Result<CowVal<'b, 'v>, ExecutionError>
    where
        Self: 'v,
    {
        let key = text(key)?;
        match self.entries.get(key) {
            Some((_, value)) => Ok(CowVal::Borrowed(value.as_ref())),
            None if self.lenient => Ok(CowVal::owned(Self::default())),
            None => Err(ExecutionError::no_such_key(key)),
        }
    }

    fn steal<'v>(self: Box<Self>, key: &dyn Val) -> Result<Box<dyn Val + 'v>, ExecutionError>
    where
        Self: 'v,
    {
        self.get(key).map(CowVal::into_owned)
    }
}

impl Sizer for Table {
    fn size(&self) -> CelInt {
        (self.entries.len() as i64).into()
    }
}

struct Keys<'a>(btree_map::Values<'a, Text, Entry>);

impl<'b, 'v> traits::Iterator<'b, 'v> for Keys<'b> {
    fn next(&mut self) -> Option<&'b (dyn Val + 'v)> {
        self.0.next().map(|(key, _)| key as &dyn Val)
    }
}

impl Iterable for Table {
    fn iter<'b, 'v>(&'b self) -> Box<dyn traits::Iterator<'b, 'v> + 'b>
    where
        Self: 'v,
    {
        Box::new(Keys(self.entries.values()))
    }
}
