//! From paths to the documents in them.

use std::path::{Path, PathBuf};
use std::{fs, io};

use basalt_api::{Limits, Place, Problem, Text, TextFile, from_yaml};
use serde_json::Value;

use crate::Error;

pub(crate) const LIMITS: Limits = Limits { bytes: 512 << 20, depth: 64, alias_expansion: 5_000_000 };

/// One manifest, and the file that it came from.
pub(crate) struct Document {
    pub(crate) origin: Text,
    pub(crate) value: Value,
}

pub(crate) fn documents(paths: &[PathBuf]) -> Result<Vec<Document>, Error> {
    let mut files = Vec::new();
    for path in paths {
        if path.is_dir() {
            collect(path, &mut files)
                .map_err(|error| Error::new(&path.to_string_lossy(), format!("cannot be read: {error}")))?;
        } else {
            files.push(path.clone());
        }
    }
    let mut documents = Vec::new();
    for file in files {
        let TextFile { origin, text } = TextFile::read(&file, &LIMITS)?;
        parse(&origin, &text, &mut documents)?;
    }
    Ok(documents)
}

/// Links to folders are not followed, as they can form a loop.
fn collect(folder: &Path, files: &mut Vec<PathBuf>) -> io::Result<()> {
    let mut entries = fs::read_dir(folder)?.collect::<io::Result<Vec<_>>>()?;
    entries.retain(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    entries.sort_by_key(fs::DirEntry::file_name);
    for entry in entries {
        let path = entry.path();
        if entry.file_type()?.is_dir() {
            collect(&path, files)?;
        } else if ["yaml", "yml", "json"].iter().any(|wanted| has_extension(&path, wanted)) {
            files.push(path);
        }
    }
    Ok(())
}

fn has_extension(path: &Path, wanted: &str) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
}

/// JSON goes first: it is read far faster, and a run of JSON values, as `jq` prints them, is not YAML.
pub(crate) fn parse(origin: &Text, text: &str, documents: &mut Vec<Document>) -> Result<(), Problem> {
    LIMITS.check_size(origin, text.len())?;
    let values = match serde_json::Deserializer::from_str(text).into_iter().collect::<Result<Vec<Value>, _>>() {
        Ok(values) => values,
        Err(error) if has_extension(Path::new(origin.as_str()), "json") => {
            from_yaml(origin, text, &LIMITS).map_err(|_| Problem::new(&Place::file(origin), error.to_string()))?
        }
        Err(_) => from_yaml(origin, text, &LIMITS)?,
    };
    for value in values {
        unwrap_lists(value, &mut |value| documents.push(Document { origin: origin.clone(), value }));
    }
    Ok(())
}

fn unwrap_lists(mut value: Value, found: &mut impl FnMut(Value)) {
    let item_kind = value["kind"].as_str().and_then(|kind| kind.strip_suffix("List")).map(str::to_owned);
    match (item_kind, value.get_mut("items").map(Value::take)) {
        (Some(kind), Some(Value::Array(items))) => {
            for mut item in items {
                // The items of a typed list, such as a PodList, leave their type out.
                if let Value::Object(fields) = &mut item {
                    fields.entry("kind").or_insert_with(|| kind.as_str().into());
                    fields.entry("apiVersion").or_insert_with(|| value["apiVersion"].clone());
                }
                unwrap_lists(item, found);
            }
        }
        (Some(_), Some(Value::Null)) => {}
        _ => match value {
            Value::Null => {}
            Value::Array(items) => {
                for item in items {
                    unwrap_lists(item, found);
                }
            }
            value => found(value),
        },
    }
}
