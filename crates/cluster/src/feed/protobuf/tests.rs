use basalt_api::Object;
use prost::encoding::{bytes, uint64};
use serde_json::{Value, json};

use super::schema::Fields;
use super::*;

fn message(fields: &[(u32, &[u8])]) -> Vec<u8> {
    let mut message = Vec::new();
    for (number, content) in fields {
        bytes::encode(*number, &content.to_vec(), &mut message);
    }
    message
}

fn envelope(kind: &str, content: &[u8]) -> Vec<u8> {
    [MAGIC, &message(&[(1, &message(&[(1, b"v1"), (2, kind.as_bytes())])), (2, content)])].concat()
}

fn event(kind: &str, object: &[u8]) -> Vec<u8> {
    message(&[(1, kind.as_bytes()), (2, &message(&[(1, object)]))])
}

/// A message that has a value in every field.
fn filled(fields: Fields) -> Vec<u8> {
    let mut message = Vec::new();
    for (number, _, kind) in fields {
        fill(*number, kind, &mut message);
    }
    message
}

fn fill(number: u32, kind: &Type, into: &mut Vec<u8>) {
    let content = match kind {
        Type::Number | Type::Bool => return uint64::encode(number, &1, into),
        Type::List(kind) => return fill(number, kind, into),
        Type::Text => b"\"text\"\n".to_vec(),
        Type::Quantity => message(&[(1, b"1Gi")]),
        Type::Time => filled(&[(1, "", Type::Number)]),
        Type::Message(fields) | Type::Inline(fields) => filled(fields),
        Type::Map(kind) => {
            let mut entry = message(&[(1, b"storage")]);
            fill(2, kind, &mut entry);
            entry
        }
    };
    bytes::encode(number, &content, into);
}

#[test]
fn the_schema_has_every_field_that_basalt_reads() {
    for (kind, fields, item) in [(Kind::Pod, POD, &Type::Message(POD)), (Kind::Node, NODE, &Type::Message(NODE))] {
        let json = serde_json::to_string(&Envelope { bytes: &envelope(kind.name(), &filled(fields)), item }).unwrap();
        let shown = format!("{:#?}", Object::decode(kind, &json).unwrap());
        let is_unset = |line: &&str| {
            [": \"\",", ": None,", ": [],", ": {},", ": 0,", ": false,"].iter().any(|end| line.ends_with(end))
        };
        let unset: Vec<&str> = shown.lines().filter(is_unset).map(str::trim).collect();
        // Only a persistent volume has a handle.
        assert_eq!(unset, if kind == Kind::Pod { vec!["volume_handle: \"\","] } else { vec![] });
    }
}

#[test]
fn an_empty_list_and_an_expired_watch_read_as_their_json_does() {
    let item = &Type::Message(POD);
    let list = envelope("PodList", &message(&[(1, &message(&[(2, b"7")]))]));
    let expected = json!({"apiVersion": "v1", "kind": "PodList", "metadata": {"resourceVersion": "7"}, "items": []});
    assert_eq!(json!(Envelope { bytes: &list, item }), expected);

    let mut status = message(&[(4, b"Expired")]);
    uint64::encode(6, &410, &mut status);
    let line = line_of(&event("ERROR", &envelope("Status", &status)), item).unwrap();
    let expected =
        json!({"type": "ERROR", "object": {"apiVersion": "v1", "kind": "Status", "reason": "Expired", "code": 410}});
    assert_eq!(serde_json::from_slice::<Value>(&line).unwrap(), expected);
}

#[test]
fn damaged_bytes_give_an_error_or_one_line_of_json() {
    let (whole, mut random) = (event("ADDED", &envelope("Pod", &filled(POD))), fastrand::Rng::with_seed(1));
    let mut errors = 0;
    for _ in 0..300 {
        let mut damaged = whole.clone();
        damaged[random.usize(..whole.len())] = random.u8(..);
        match line_of(&damaged, &Type::Message(POD)) {
            Ok(line) => assert_eq!(
                str::from_utf8(&line).unwrap().lines().map(serde_json::from_str::<Value>).map(Result::unwrap).count(),
                1
            ),
            Err(_) => errors += 1,
        }
    }
    assert!(errors > 0);
}
