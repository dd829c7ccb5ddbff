//! The two forms of a watch's events.

use std::io::{self, BufRead};

use serde_json::json;

#[derive(Clone, Copy)]
pub(super) enum Encoding {
    Json,
    Protobuf,
}

impl Encoding {
    pub(super) fn of(media_type: &str) -> Self {
        if media_type.contains("protobuf") { Self::Protobuf } else { Self::Json }
    }

    /// With its framing. `None` at the end of the stream.
    pub(super) fn next_event(self, stream: &mut impl BufRead) -> io::Result<Option<Vec<u8>>> {
        if stream.fill_buf()?.is_empty() {
            return Ok(None);
        }
        let mut event = Vec::new();
        match self {
            Self::Json => _ = stream.read_until(b'\n', &mut event)?,
            Self::Protobuf => {
                let mut length = [0; 4];
                stream.read_exact(&mut length)?;
                event.extend(length);
                event.resize(4 + u32::from_be_bytes(length) as usize, 0);
                stream.read_exact(&mut event[4..])?;
            }
        }
        Ok(Some(event))
    }

    /// The event that says "410 Gone".
    pub(super) fn expiry(self) -> Vec<u8> {
        if let Self::Json = self {
            let status =
                json!({"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": 410, "reason": "Expired"});
            return format!("{}\n", json!({"type": "ERROR", "object": status})).into_bytes();
        }
        const CODE_410: [u8; 3] = [6 << 3, 0x9a, 0x03];
        let status = [field(4, b"Expired"), CODE_410.to_vec()].concat();
        let envelope = [b"k8s\0".to_vec(), field(1, &field(2, b"Status")), field(2, &status)].concat();
        let event = [field(1, b"ERROR"), field(2, &field(1, &envelope))].concat();
        [&(event.len() as u32).to_be_bytes()[..], &event].concat()
    }
}

/// For fewer than 128 bytes.
fn field(number: u8, content: &[u8]) -> Vec<u8> {
    [&[number << 3 | 2, content.len() as u8], content].concat()
}
