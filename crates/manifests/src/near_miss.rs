//! Decodes a manifest, and refuses a field that is a slip for one that scheduling reads.
//!
//! Any other unknown field passes, as it may belong to a newer Kubernetes.

use std::marker::PhantomData;

use basalt_api::{Kind, Object};
use serde::Deserialize;
use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{Deserializer, Error as _, IntoDeserializer, Visitor};
use serde_json::{Error, Map, Value};

/// Real fields that are spelt almost like one that is read.
const LOOK_ALIKES: &[&str] = &["attachError", "bools", "detachError", "ints", "strings", "versions"];

/// Runs `decode` on the manifest. An error begins with the path of the field.
pub(crate) fn decode<D: Decode>(decode: D, manifest: &Value) -> Result<D::Output, String> {
    // What an API server has stored is spelt right.
    let is_stored = manifest["metadata"]["resourceVersion"].as_str().is_some_and(|version| !version.is_empty());
    let attempt = if is_stored { decode.run(manifest) } else { decode.run(Checked(manifest)) };
    attempt.map_err(|error| {
        // Tracking the path is slow, so it takes a second pass.
        let mut track = serde_path_to_error::Track::new();
        let error =
            decode.run(serde_path_to_error::Deserializer::new(Checked(manifest), &mut track)).err().unwrap_or(error);
        let (path, message) = (track.path().to_string(), error.to_string());
        let is_unquoted = message.ends_with("expected a string") && message.contains('`');
        let place = if path == "." { String::new() } else { format!("{path}: ") };
        format!("{place}{message}{}", if is_unquoted { "; put the value in quotes" } else { "" })
    })
}

pub(crate) fn typed<T: for<'de> Deserialize<'de>>(manifest: &Value) -> Result<T, String> {
    decode(PhantomData::<T>, manifest)
}

/// A decoding that can be run twice, on different deserializers.
pub(crate) trait Decode {
    type Output;
    fn run<'de, D: Deserializer<'de>>(&self, source: D) -> Result<Self::Output, D::Error>;
}

impl<T: for<'de> Deserialize<'de>> Decode for PhantomData<T> {
    type Output = T;

    fn run<'de, D: Deserializer<'de>>(&self, source: D) -> Result<T, D::Error> {
        T::deserialize(source)
    }
}

impl Decode for Kind {
    type Output = Object;

    fn run<'de, D: Deserializer<'de>>(&self, source: D) -> Result<Self::Output, D::Error> {
        Object::deserialize(*self, source)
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
struct Checked<'a>(&'a Value);

impl<'de> IntoDeserializer<'de, Error> for Checked<'de> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl<'de> Deserializer<'de> for Checked<'de> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.0 {
            Value::Object(map) => {
                visitor.visit_map(MapDeserializer::new(map.iter().map(|(key, value)| (key.as_str(), Checked(value)))))
            }
            Value::Array(items) => visitor.visit_seq(SeqDeserializer::new(items.iter().map(Checked))),
            scalar => scalar.deserialize_any(visitor),
        }
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        match self.0 {
            Value::Object(map) => check(map, fields)?,
            Value::Array(_) => return Err(Error::custom("this must be a map of fields, not a list")),
            _ => {}
        }
        self.deserialize_any(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.0.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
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
        self.0.deserialize_enum(name, variants, visitor)
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_unit()
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf unit unit_struct seq tuple
        tuple_struct map identifier
    }
}
