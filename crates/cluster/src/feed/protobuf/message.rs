//! One protobuf message, shown as JSON shows the same object.

use basalt_api::Time;
use prost::encoding::{WireType, decode_key, decode_varint};
use serde::ser::{Error as _, SerializeMap};
use serde::{Serialize, Serializer};

use super::schema::{Fields, Type};

#[derive(Debug, thiserror::Error)]
#[error("malformed protobuf")]
pub(super) struct Malformed;

#[derive(Clone, Copy)]
enum Raw<'a> {
    Number(u64),
    Bytes(&'a [u8]),
}

/// Its fields by number, in the order in which they came.
pub(super) struct Message<'a>(Vec<(u32, Raw<'a>)>);

impl<'a> Message<'a> {
    pub(super) fn parse(mut bytes: &'a [u8]) -> Result<Self, Malformed> {
        let mut fields = Vec::new();
        while !bytes.is_empty() {
            let (number, wire_type) = decode_key(&mut bytes).or(Err(Malformed))?;
            let length = match wire_type {
                WireType::Varint => {
                    fields.push((number, Raw::Number(decode_varint(&mut bytes).or(Err(Malformed))?)));
                    continue;
                }
                WireType::LengthDelimited => prost::decode_length_delimiter(&mut bytes).or(Err(Malformed))?,
                WireType::SixtyFourBit => 8,
                WireType::ThirtyTwoBit => 4,
                WireType::StartGroup | WireType::EndGroup => return Err(Malformed),
            };
            fields.push((number, Raw::Bytes(bytes.split_off(..length).ok_or(Malformed)?)));
        }
        Ok(Self(fields))
    }

    /// Empty if the field is absent.
    pub(super) fn bytes(&self, number: u32) -> &'a [u8] {
        match self.all(number).next_back() {
            Some(Raw::Bytes(bytes)) => bytes,
            _ => &[],
        }
    }

    fn all(&self, number: u32) -> impl DoubleEndedIterator<Item = Raw<'a>> {
        self.0.iter().filter(move |(other, _)| *other == number).map(|(_, raw)| *raw)
    }

    pub(super) fn write_fields<M: SerializeMap>(&self, fields: Fields, object: &mut M) -> Result<(), M::Error> {
        for (number, name, kind) in fields {
            self.write_field(*number, name, kind, object)?;
        }
        Ok(())
    }

    pub(super) fn write_field<M: SerializeMap>(
        &self,
        number: u32,
        name: &str,
        kind: &Type,
        object: &mut M,
    ) -> Result<(), M::Error> {
        match kind {
            _ if self.all(number).next().is_none() => Ok(()),
            Type::Inline(fields) => {
                Message::parse(self.bytes(number)).map_err(M::Error::custom)?.write_fields(fields, object)
            }
            _ => object.serialize_entry(name, &Field { of: self, number, kind }),
        }
    }
}

pub(super) struct Field<'a> {
    pub(super) of: &'a Message<'a>,
    pub(super) number: u32,
    pub(super) kind: &'a Type,
}

impl Serialize for Field<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut values = self.of.all(self.number);
        match self.kind {
            Type::List(kind) => serializer.collect_seq(values.map(|raw| Value(raw, kind))),
            Type::Map(kind) => {
                let mut map = serializer.serialize_map(None)?;
                for raw in values {
                    let Raw::Bytes(entry) = raw else { return Err(S::Error::custom(Malformed)) };
                    let entry = Message::parse(entry).map_err(S::Error::custom)?;
                    map.serialize_entry(
                        &String::from_utf8_lossy(entry.bytes(1)),
                        &Value(Raw::Bytes(entry.bytes(2)), kind),
                    )?;
                }
                map.end()
            }
            kind => values.next_back().map(|raw| Value(raw, kind)).serialize(serializer),
        }
    }
}

struct Value<'a>(Raw<'a>, &'a Type);

impl Serialize for Value<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let parse = |bytes| Message::parse(bytes).map_err(S::Error::custom);
        match (self.0, self.1) {
            (Raw::Number(number), Type::Number) => serializer.serialize_i64(number.cast_signed()),
            (Raw::Number(number), Type::Bool) => serializer.serialize_bool(number != 0),
            (Raw::Bytes(bytes), Type::Text) => serializer.serialize_str(&String::from_utf8_lossy(bytes)),
            (Raw::Bytes(bytes), Type::Quantity) => {
                serializer.serialize_str(&String::from_utf8_lossy(parse(bytes)?.bytes(1)))
            }
            (Raw::Bytes(bytes), Type::Time) => match parse(bytes)?.all(1).next_back() {
                Some(Raw::Number(seconds)) => {
                    Time::from_millis(seconds.cast_signed().saturating_mul(1000)).serialize(serializer)
                }
                _ => serializer.serialize_none(),
            },
            (Raw::Bytes(bytes), Type::Message(fields)) => {
                let mut object = serializer.serialize_map(None)?;
                parse(bytes)?.write_fields(fields, &mut object)?;
                object.end()
            }
            _ => Err(S::Error::custom(Malformed)),
        }
    }
}
