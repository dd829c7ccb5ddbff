//! From documents to typed objects.

use std::collections::BTreeMap;
use std::collections::hash_map::Entry as Slot;

use basalt_api::{Kind, Object, Text, closest};
use rustc_hash::FxHashMap;
use serde::Deserialize;
use serde_json::Value;

use super::files::Document;
use super::key;
use super::workloads::{Flavour, Recipe};
use crate::Error;

pub(super) struct Entry {
    pub(super) origin: Text,
    pub(super) object: Object,
    /// How it makes pods, if it is a workload.
    pub(super) recipe: Option<Box<Recipe>>,
}

/// Of two objects with one name the later wins, as with `kubectl apply`.
pub(super) fn entries(documents: Vec<Document>, notes: &mut Vec<String>) -> Result<Vec<Entry>, Error> {
    let mut entries: Vec<Entry> = Vec::new();
    let kinds = basalt_engine::kinds();
    let mut positions = FxHashMap::default();
    let mut skipped = BTreeMap::<String, usize>::new();
    for (number, Document { origin, value }) in documents.into_iter().enumerate() {
        if value.get("actions").is_some() && value.get("kind").is_none() {
            notes.push(format!("skipped the policy in {origin}; pass it with --scheduler-conf"));
            continue;
        }
        let (api_version, name) = type_of(&value).map_err(|message| Error::input(&origin, message))?;
        let flavour = Flavour::of(api_version, name);
        let Some(kind) =
            flavour.map(Flavour::kind).or(kinds.iter().copied().find(|kind| kind.is_called(api_version, name)))
        else {
            *skipped.entry(describe_unknown(api_version, name)).or_default() += 1;
            continue;
        };
        let (object, recipe) = decode(kind, flavour, &value, number).map_err(|message| {
            Error::input(&origin, format!("{name} {}: {message}", value["metadata"]["name"].as_str().unwrap_or("?")))
        })?;
        match positions.entry((key(&object), flavour)) {
            Slot::Occupied(slot) => {
                notes.push(format!(
                    "{name} {} is given again in {origin}, and the later one counts",
                    object.reference()
                ));
                entries[*slot.get()] = Entry { origin, object, recipe };
            }
            Slot::Vacant(slot) => {
                slot.insert(entries.len());
                entries.push(Entry { origin, object, recipe });
            }
        }
    }
    notes.extend(skipped.iter().map(|(what, count)| format!("skipped {count} of kind {what}")));
    Ok(entries)
}

fn type_of(value: &Value) -> Result<(&str, &str), String> {
    let field = |name: &str| {
        value[name].as_str().filter(|text| !text.is_empty()).ok_or_else(|| {
            let shown: String = value.get("metadata").unwrap_or(value).to_string().chars().take(80).collect();
            format!("a document has no `{name}`, so it is not a Kubernetes manifest: {shown}")
        })
    };
    let kind = field("kind")?;
    Ok((field("apiVersion")?, kind))
}

fn describe_unknown(api_version: &str, name: &str) -> String {
    let names: Vec<&str> = Kind::BUILT_IN.iter().map(|kind| kind.name()).chain(["Deployment"]).collect();
    let advice = match Kind::BUILT_IN.iter().find(|kind| kind.name() == name) {
        Some(kind) => format!("basalt reads it as {}", kind.api_version()),
        None => match closest(name, &names).filter(|known| known.len().abs_diff(name.len()) <= 1) {
            Some("Deployment") if name == "Deployment" => "basalt reads it as apps/v1".to_owned(),
            Some(known) => format!("did you mean {known}?"),
            None => "the simulator does not read it".to_owned(),
        },
    };
    format!("{name} ({api_version}): {advice}")
}

fn decode(
    kind: Kind,
    flavour: Option<Flavour>,
    value: &Value,
    number: usize,
) -> Result<(Object, Option<Box<Recipe>>), String> {
    let mut track = serde_path_to_error::Track::new();
    let mut object = Object::deserialize(kind, serde_path_to_error::Deserializer::new(value, &mut track))
        .map_err(|error| describe(&track.path().to_string(), &error))?;
    let metadata = object.metadata_mut();
    if metadata.name.is_empty() {
        let prefix = value["metadata"]["generateName"].as_str().ok_or("metadata.name is missing")?;
        metadata.name = format!("{prefix}{number:05}").into();
    }
    if !kind.namespaced() {
        metadata.namespace = Text::default();
    } else if metadata.namespace.is_empty() {
        metadata.namespace = "default".into();
    }
    let recipe = flavour.map(|flavour| typed(value).map(|recipe| Box::new(Recipe { flavour, ..recipe })));
    Ok((object, recipe.transpose()?))
}

fn typed<'a, T: Deserialize<'a>>(value: &'a Value) -> Result<T, String> {
    serde_path_to_error::deserialize(value).map_err(|error| describe(&error.path().to_string(), error.inner()))
}

fn describe(path: &str, error: &serde_json::Error) -> String {
    let message = error.to_string();
    let unquoted = message.ends_with("expected a string") && message.contains('`');
    format!("{path}: {message}{}", if unquoted { "; put the value in quotes" } else { "" })
}
