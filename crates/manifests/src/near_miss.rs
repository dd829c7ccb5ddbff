//! Decodes a manifest, and refuses a field that is a slip for one that scheduling reads.
//!
//! Any other unknown field passes, as it may belong to a newer Kubernetes.

use basalt_api::{Kind, Object};
use serde::Deserialize;
use serde::de::value::BorrowedStrDeserializer;
use serde::de::{self, DeserializeSeed, Deserializer, Error as _, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

/// Real fields that are spelt almost like one that is read.
const LOOK_ALIKES: &[&str] = &["attachError", "bools", "detachError", "ints", "strings", "versions"];

/// An error begins with the path of the field.
pub(crate) fn decode(kind: Kind, manifest: &Value) -> Result<Object, String> {
    Object::deserialize(kind, Checked::new(manifest)).map_err(Error::describe)
}

pub(crate) fn typed<T: for<'de> Deserialize<'de>>(manifest: &Value) -> Result<T, String> {
    T::deserialize(Checked::new(manifest)).map_err(Error::describe)
}

/// It gathers its path on the way out. `serde_path_to_error` would compile every type's decoder once more, for minutes.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
struct Error {
    path: String,
    message: String,
}

impl de::Error for Error {
    fn custom<T: std::fmt::Display>(message: T) -> Self {
        Self { path: String::new(), message: message.to_string() }
    }
}

impl Error {
    fn under(mut self, step: std::fmt::Arguments<'_>) -> Self {
        self.path.insert_str(0, &step.to_string());
        self
    }

    fn describe(self) -> String {
        let Self { path, message } = self;
        let is_unquoted = message.ends_with("expected a string") && message.contains('`');
        let place = if path.is_empty() { path } else { format!("{}: ", path.trim_start_matches('.')) };
        format!("{place}{message}{}", if is_unquoted { "; put the value in quotes" } else { "" })
    }
}

fn check(map: &Map<String, Value>, fields: &[&str]) -> Result<(), Error> {
    for key in map.keys().filter(|key| !fields.contains(&key.as_str()) && !LOOK_ALIKES.contains(&key.as_str())) {
        if let Some(meant) = fields.iter().find(|field| is_slip(key, field) && !map.contains_key(**field)) {
            return Err(Error::custom(format!("unknown field {key:?}; did you mean {meant:?}?")));
        }
    }
    Ok(())
}

pub(crate) fn is_slip(written: &str, field: &str) -> bool {
    let slips = match field.len() {
        ..4 => 0,
        4..10 => 1,
        _ => 2,
    };
    written.len().abs_diff(field.len()) <= 4
        && strsim::osa_distance(&written.replace(['_', '-'], "").to_lowercase(), &field.to_lowercase()) <= slips
}

#[derive(Clone, Copy)]
struct Checked<'a> {
    value: &'a Value,
    /// What an API server has stored is spelt right.
    is_stored: bool,
}

impl<'a> Checked<'a> {
    fn new(value: &'a Value) -> Self {
        let is_stored = value["metadata"]["resourceVersion"].as_str().is_some_and(|version| !version.is_empty());
        Self { value, is_stored }
    }
}

struct Fields<'a> {
    rest: serde_json::map::Iter<'a>,
    key: &'a str,
    current: Checked<'a>,
}

impl<'de> MapAccess<'de> for Fields<'de> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Error> {
        let Some((key, value)) = self.rest.next() else { return Ok(None) };
        (self.key, self.current.value) = (key, value);
        seed.deserialize(BorrowedStrDeserializer::new(key)).map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Error> {
        seed.deserialize(self.current).map_err(|error| error.under(format_args!(".{}", self.key)))
    }
}

struct Items<'a> {
    rest: std::iter::Enumerate<std::slice::Iter<'a, Value>>,
    list: Checked<'a>,
}

impl<'de> SeqAccess<'de> for Items<'de> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Error> {
        let Some((index, value)) = self.rest.next() else { return Ok(None) };
        seed.deserialize(Checked { value, ..self.list }).map(Some).map_err(|it| it.under(format_args!("[{index}]")))
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.rest.len())
    }
}

impl<'de> Deserializer<'de> for Checked<'de> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.value {
            Value::Object(map) => visitor.visit_map(Fields { rest: map.iter(), key: "", current: self }),
            Value::Array(items) => visitor.visit_seq(Items { rest: items.iter().enumerate(), list: self }),
            Value::String(text) => visitor.visit_borrowed_str(text),
            Value::Bool(flag) => visitor.visit_bool(*flag),
            Value::Number(number) => number.deserialize_any(visitor).map_err(Error::custom),
            Value::Null => visitor.visit_unit(),
        }
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        match self.value {
            Value::Object(map) if !self.is_stored => check(map, fields)?,
            Value::Array(_) => return Err(Error::custom("this must be a map of fields, not a list")),
            _ => {}
        }
        self.deserialize_any(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.value.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &'static str, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.value.deserialize_enum(name, variants, visitor).map_err(Error::custom)
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_unit()
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf unit unit_struct seq tuple
        tuple_struct map identifier
    }
}
