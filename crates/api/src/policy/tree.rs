//! A YAML document in which every key and value knows its place.

use std::fmt;

use serde::de::{self, MapAccess, SeqAccess};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_saphyr::Spanned;

use crate::{Place, Problem, Text, closest};

#[derive(Clone, Debug)]
pub(super) struct Tree {
    pub(super) place: Place,
    shape: Shape,
}

#[derive(Clone, Debug)]
enum Shape {
    Scalar(Value),
    List(Vec<Tree>),
    Map(Vec<Field>),
}

#[derive(Clone, Debug)]
pub(super) struct Field {
    pub(super) key: Text,
    pub(super) place: Place,
    pub(super) value: Tree,
}

impl Tree {
    /// The parser knows lines but not the file's name.
    pub(super) fn name_file(&mut self, file: &Text) {
        self.place.file = file.clone();
        match &mut self.shape {
            Shape::Scalar(_) => {}
            Shape::List(items) => items.iter_mut().for_each(|item| item.name_file(file)),
            Shape::Map(fields) => fields.iter_mut().for_each(|field| {
                field.place.file = file.clone();
                field.value.name_file(file);
            }),
        }
    }

    pub(super) fn is_null(&self) -> bool {
        matches!(self.shape, Shape::Scalar(Value::Null))
    }

    /// A scalar as text, however it was quoted.
    pub(super) fn scalar(&self) -> Option<String> {
        match &self.shape {
            Shape::Scalar(Value::String(text)) => Some(text.clone()),
            Shape::Scalar(value @ (Value::Number(_) | Value::Bool(_))) => Some(value.to_string()),
            _ => None,
        }
    }

    pub(super) fn text(&self, name: &str) -> Result<Text, Problem> {
        self.scalar().map(Text::from).ok_or_else(|| self.mistyped(name, "text"))
    }

    pub(super) fn boolean(&self, name: &str) -> Result<bool, Problem> {
        let text = self.scalar().unwrap_or_default();
        match text.trim().to_lowercase().as_str() {
            "true" | "yes" | "on" | "t" | "y" | "1" => Ok(true),
            "false" | "no" | "off" | "f" | "n" | "0" => Ok(false),
            other => {
                let mut problem = self.mistyped(name, "true or false");
                if let Some(meant) = closest(other, &["true", "false"]) {
                    problem.message += &format!("; did you mean {meant}?");
                }
                Err(problem)
            }
        }
    }

    pub(super) fn list(&self, name: &str) -> Result<&[Tree], Problem> {
        match &self.shape {
            Shape::List(items) => Ok(items),
            Shape::Scalar(Value::Null) => Ok(&[]),
            _ => Err(self.mistyped(name, "a list, with `- ` before each item")),
        }
    }

    /// The fields that have a value.
    pub(super) fn fields(&self, name: &str) -> Result<Vec<&Field>, Problem> {
        match &self.shape {
            Shape::Map(fields) => Ok(fields.iter().filter(|field| !field.value.is_null()).collect()),
            Shape::Scalar(Value::Null) => Ok(Vec::new()),
            _ => Err(self.mistyped(name, "a map of `key: value` pairs")),
        }
    }

    pub(super) fn mistyped(&self, name: &str, wanted: &str) -> Problem {
        let found = match &self.shape {
            Shape::Scalar(Value::String(text)) => format!("{:?}", text.chars().take(60).collect::<String>()),
            Shape::Scalar(value) => value.to_string(),
            Shape::List(_) => "a list".to_owned(),
            Shape::Map(_) => "a map".to_owned(),
        };
        Problem::new(&self.place, format!("{name} must be {wanted}, not {found}"))
    }

    /// With `unquote`, text that spells a number or a boolean becomes one.
    pub(super) fn to_value(&self, unquote: bool) -> Value {
        match &self.shape {
            Shape::Scalar(Value::String(text)) if unquote => match text.parse() {
                Ok(value @ (Value::Number(_) | Value::Bool(_))) => value,
                _ => text.as_str().into(),
            },
            Shape::Scalar(value) => value.clone(),
            Shape::List(items) => items.iter().map(|item| item.to_value(unquote)).collect(),
            Shape::Map(fields) => {
                fields.iter().map(|field| (field.key.as_str(), field.value.to_value(unquote))).collect()
            }
        }
    }
}

impl<'de> Deserialize<'de> for Tree {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let spanned = Spanned::<Shape>::deserialize(deserializer)?;
        Ok(Tree { place: Place::default().at(spanned.defined), shape: spanned.value })
    }
}

impl<'de> Deserialize<'de> for Shape {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AnyShape)
    }
}

struct AnyShape;

macro_rules! scalars {
    ($($method:ident($type:ty)),*) => {$(
        fn $method<E: de::Error>(self, value: $type) -> Result<Shape, E> {
            Ok(Shape::Scalar(value.into()))
        }
    )*};
}

impl<'de> de::Visitor<'de> for AnyShape {
    type Value = Shape;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a YAML value")
    }

    scalars!(visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str));

    fn visit_unit<E: de::Error>(self) -> Result<Shape, E> {
        Ok(Shape::Scalar(Value::Null))
    }

    fn visit_none<E: de::Error>(self) -> Result<Shape, E> {
        self.visit_unit()
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Shape, A::Error> {
        std::iter::from_fn(|| list.next_element().transpose()).collect::<Result<_, _>>().map(Shape::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Shape, A::Error> {
        let mut fields = std::collections::BTreeMap::new();
        while let Some((key, value)) = map.next_entry::<Spanned<String>, Tree>()? {
            let field = Field { key: key.value.into(), place: Place::default().at(key.defined), value };
            fields.insert(field.key.clone(), field);
        }
        let mut fields: Vec<Field> = fields.into_values().collect();
        fields.sort_by_key(|field| (field.place.line, field.place.column));
        Ok(Shape::Map(fields))
    }
}
