//! From documents to typed objects.

use std::collections::hash_map::Entry as Slot;
use std::collections::{BTreeMap, BTreeSet};

use basalt_api::{Kind, Object, Text, closest};
use basalt_fake_cluster::key;
use rustc_hash::FxHashMap;
use serde_json::Value;

use crate::files::Document;
use crate::near_miss::{self, is_slip, typed};
use crate::recipe::{Flavour, Recipe};
use crate::{Error, kinds, operators};

/// What admission needs to know of the document that an object came from.
#[derive(Clone, Default)]
pub(crate) struct Source {
    pub(crate) origin: Text,
    pub(crate) runtime_class: Option<Text>,
}

pub(crate) struct Entry {
    pub(crate) source: Source,
    pub(crate) object: Object,
    /// How it makes pods, if it is a workload.
    pub(crate) recipe: Option<Box<Recipe>>,
}

/// Of two objects with one name the later wins, as with `kubectl apply`.
pub(crate) fn entries(documents: Vec<Document>, notes: &mut Vec<String>) -> Result<Vec<Entry>, Error> {
    let mut entries: Vec<Entry> = Vec::new();
    let kinds = kinds::readable();
    let mut positions = FxHashMap::default();
    let mut skipped = BTreeMap::<String, usize>::new();
    for (number, Document { origin, value }) in documents.into_iter().enumerate() {
        if value.get("actions").is_some() && value.get("kind").is_none() {
            notes.push(format!("skipped the policy in {origin}; pass it with --scheduler-conf"));
            continue;
        }
        let (api_version, name) = type_of(&value).map_err(|message| Error::new(&origin, message))?;
        let flavour = Flavour::of(api_version, name);
        let Some(kind) =
            flavour.map(Flavour::kind).or(kinds.iter().copied().find(|kind| kind.is_called(api_version, name)))
        else {
            if !operators::reads(api_version, name) {
                if let Some(meant) = kind_meant(api_version, name, &kinds) {
                    return Err(Error::new(
                        &origin,
                        format!("unknown kind {name:?} ({api_version}); did you mean {meant}?"),
                    ));
                }
                *skipped.entry(describe_unknown(api_version, name, &kinds)).or_default() += 1;
            }
            continue;
        };
        let (object, recipe) = decode(kind, flavour, &value, number).map_err(|message| {
            Error::new(&origin, format!("{name} {}: {message}", value["metadata"]["name"].as_str().unwrap_or("?")))
        })?;
        let source = Source { origin: origin.clone(), runtime_class: runtime_class(&value) };
        match positions.entry((key(&object), flavour)) {
            Slot::Occupied(slot) => {
                notes.push(format!(
                    "{name} {} is given again in {origin}, and the later one counts",
                    object.reference()
                ));
                entries[*slot.get()] = Entry { source, object, recipe };
            }
            Slot::Vacant(slot) => {
                slot.insert(entries.len());
                entries.push(Entry { source, object, recipe });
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

/// `kubectl` would refuse a slip, and skipping it would give the answer for another cluster.
fn kind_meant(api_version: &str, name: &str, kinds: &BTreeSet<Kind>) -> Option<String> {
    let known = kinds.iter().flat_map(|kind| kind.api_versions().map(|version| (version, kind.name())));
    let mut known = known.chain([("apps/v1", "Deployment")]);
    let is_meant = |(version, kind): &(&str, &str)| version.eq_ignore_ascii_case(api_version) && is_slip(name, kind);
    known.find(is_meant).map(|(version, kind)| format!("{kind} ({version})"))
}

fn describe_unknown(api_version: &str, name: &str, kinds: &BTreeSet<Kind>) -> String {
    let names: Vec<&str> = kinds.iter().map(|kind| kind.name()).chain(["Deployment"]).collect();
    let is_of_group =
        |kind: &&Kind| kind.name() == name && (kind.group().is_empty() || api_version.starts_with(kind.group()));
    let advice = match kinds.iter().find(is_of_group) {
        Some(kind) => format!("basalt reads it as {}", kind.api_version()),
        None => match closest(name, &names).filter(|known| known.len().abs_diff(name.len()) <= 1) {
            Some("Deployment") if name == "Deployment" => "basalt reads it as apps/v1".to_owned(),
            Some(known) if known != name => format!("did you mean {known}?"),
            _ => "the simulator does not read it".to_owned(),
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
    let mut object = near_miss::decode(kind, value)?;
    if kind == kinds::LIMIT_RANGE {
        typed::<kinds::LimitRange>(value)?;
    }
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

/// The wire type of a pod leaves it out, as a real pod's overhead is already filled in.
fn runtime_class(value: &Value) -> Option<Text> {
    let names = [&value["spec"]["runtimeClassName"], &value["spec"]["template"]["spec"]["runtimeClassName"]];
    names.into_iter().find_map(Value::as_str).filter(|name| !name.is_empty()).map(Text::from)
}
