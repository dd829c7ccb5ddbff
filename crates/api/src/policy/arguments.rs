//! The arguments of a plugin or an action.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use serde::de::DeserializeOwned;

use super::tree::{Field, Tree};
use crate::{Place, Problem, Text, parse_duration};

const MAX_WEIGHT: i64 = 1_000_000;

/// Remembers which keys were asked for, in all of its clones, so that the others can be reported.
#[derive(Clone, Debug, Default)]
pub struct Arguments {
    /// The plugin's or action's own place.
    place: Place,
    fields: BTreeMap<Text, Field>,
    asked: Arc<Mutex<BTreeSet<Text>>>,
}

impl Arguments {
    pub(super) fn new(place: &Place, name: &str, tree: Option<&Tree>) -> Result<Self, Problem> {
        let fields = tree.map(|tree| tree.fields(name)).transpose()?.unwrap_or_default();
        let fields = fields.into_iter().map(|field| (field.key.clone(), field.clone())).collect();
        Ok(Self { place: place.clone(), fields, asked: Arc::default() })
    }

    pub fn boolean(&self, key: &str, default: bool) -> Result<bool, Problem> {
        self.ask(key).map_or(Ok(default), |value| value.boolean(key))
    }

    pub fn integer(&self, key: &str, default: i64) -> Result<i64, Problem> {
        self.parsed(key, default, "a whole number such as 10", whole_number)
    }

    /// A whole number from 0 to 1,000,000.
    pub fn weight(&self, key: &str, default: i64) -> Result<i64, Problem> {
        let wanted = format!("a whole number from 0 to {MAX_WEIGHT}");
        self.parsed(key, default, &wanted, |text| whole_number(text).filter(|weight| (0..=MAX_WEIGHT).contains(weight)))
    }

    pub fn float(&self, key: &str, default: f64) -> Result<f64, Problem> {
        self.parsed(key, default, "a number such as 1.5", |text| text.parse().ok().filter(|x: &f64| x.is_finite()))
    }

    pub fn text(&self, key: &str) -> Result<Option<Text>, Problem> {
        self.ask(key).map(|value| value.text(key)).transpose()
    }

    pub fn duration(&self, key: &str, default: Duration) -> Result<Duration, Problem> {
        self.parsed(key, default, "a duration such as 90s, 5m or 1h30m", |text| parse_duration(text).ok())
    }

    /// A list or a map.
    pub fn structured<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>, Problem> {
        let Some(tree) = self.ask(key) else { return Ok(None) };
        serde_json::from_value(tree.to_value(false))
            .or_else(|_| serde_json::from_value(tree.to_value(true)))
            .map(Some)
            .map_err(|error| Problem::new(&tree.place, format!("{key}: {error}")))
    }

    /// Listing a key does not count as asking for it.
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.fields.keys().map(Text::as_str)
    }

    /// A problem at the key's value, or at the plugin or action if the key is absent.
    pub fn problem(&self, key: &str, message: impl Into<String>) -> Problem {
        Problem::new(self.fields.get(key).map_or(&self.place, |field| &field.value.place), message)
    }

    /// A warning for each key that nobody has asked for.
    pub fn unused(&self) -> Vec<Problem> {
        let asked = self.asked();
        // Some keys are made from the file's own text, so there may be any number of them.
        let known: Vec<&str> = asked.iter().map(Text::as_str).take(64).collect();
        let unused = self.fields.values().filter(|field| !asked.contains(&field.key));
        unused.map(|field| Problem::unknown(&field.place, "argument", &field.key, &known)).collect()
    }

    fn asked(&self) -> MutexGuard<'_, BTreeSet<Text>> {
        self.asked.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn ask(&self, key: &str) -> Option<&Tree> {
        self.asked().insert(key.into());
        self.fields.get(key).map(|field| &field.value)
    }

    fn parsed<T>(&self, key: &str, default: T, wanted: &str, parse: impl Fn(&str) -> Option<T>) -> Result<T, Problem> {
        let Some(value) = self.ask(key) else { return Ok(default) };
        value.scalar().and_then(|text| parse(text.trim())).ok_or_else(|| value.mistyped(key, wanted))
    }
}

fn whole_number(text: &str) -> Option<i64> {
    text.strip_suffix(".0").unwrap_or(text).parse().ok()
}
