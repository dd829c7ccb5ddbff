//! Lists and watches pods and nodes as protobuf, which costs the API server far less to write than JSON.
//!
//! kube reads only JSON. So this turns each answer into the JSON of the few fields that basalt reads.

mod message;
mod schema;
#[cfg(test)]
mod tests;

use std::io;

use basalt_api::Kind;
use bytes::Bytes;
use futures::{TryStreamExt, future};
use http::header::{ACCEPT, CONTENT_TYPE};
use http::{HeaderValue, Request, Response};
use http_body::Frame;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use kube::client::Body;
use serde::ser::{Error as _, SerializeMap};
use serde::{Serialize, Serializer};
use tokio_util::codec::LengthDelimitedCodec;
use tokio_util::io::StreamReader;

use self::message::{Field, Malformed, Message};
use self::schema::{LIST_META, NODE, POD, STATUS, TYPE_META, Type};

const PROTOBUF: &str = "application/vnd.kubernetes.protobuf";
const PROTOBUF_OR_JSON: &str = "application/vnd.kubernetes.protobuf, application/json";
const MAGIC: &[u8] = b"k8s\0";
/// etcd stores no object of even a tenth of this.
const LARGEST_EVENT: usize = 128 << 20;

/// The client for a watcher of the kind.
pub(super) fn client_for(kind: Kind, client: kube::Client) -> kube::Client {
    let item: &'static Type = match kind {
        Kind::Pod => &Type::Message(POD),
        Kind::Node => &Type::Message(NODE),
        _ => return client,
    };
    let send = move |mut request: Request<Body>| {
        let client = client.clone();
        async move {
            request.headers_mut().insert(ACCEPT, HeaderValue::from_static(PROTOBUF_OR_JSON));
            as_json(client.send(request).await?, item).await
        }
    };
    kube::Client::new(tower::service_fn(send), "")
}

async fn as_json(
    response: Response<Body>,
    item: &'static Type,
) -> kube::Result<Response<UnsyncBoxBody<Bytes, tower::BoxError>>> {
    let (head, body) = response.into_parts();
    let media_type = head.headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
    let body = match media_type.and_then(|media_type| media_type.strip_prefix(PROTOBUF)) {
        None => body.map_err(Into::into).boxed_unsync(),
        Some(parameters) if parameters.contains("stream=watch") => {
            let bytes = StreamReader::new(TryStreamExt::map_err(body.into_data_stream(), io::Error::other));
            let events = LengthDelimitedCodec::builder().max_frame_length(LARGEST_EVENT).new_read(bytes);
            let lines = events.and_then(move |event| future::ready(line_of(&event, item).map(Frame::data)));
            BodyExt::map_err(StreamBody::new(lines), Into::into).boxed_unsync()
        }
        Some(_) => {
            let json = serde_json::to_vec(&Envelope { bytes: &body.collect_bytes().await?, item });
            Full::from(json.map_err(kube::Error::SerdeError)?).map_err(Into::into).boxed_unsync()
        }
    };
    Ok(Response::from_parts(head, body))
}

fn line_of(event: &[u8], item: &'static Type) -> io::Result<Bytes> {
    #[derive(Serialize)]
    struct WatchEvent<'a> {
        r#type: Field<'a>,
        object: Envelope<'a>,
    }
    let event = Message::parse(event).map_err(io::Error::other)?;
    let object = Envelope { bytes: Message::parse(event.bytes(2)).map_err(io::Error::other)?.bytes(1), item };
    let mut line =
        serde_json::to_vec(&WatchEvent { r#type: Field { of: &event, number: 1, kind: &Type::Text }, object })?;
    line.push(b'\n');
    Ok(line.into())
}

/// An item, a list of them or a status, with its kind.
struct Envelope<'a> {
    bytes: &'a [u8],
    item: &'static Type,
}

impl Serialize for Envelope<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let parse = |bytes| Message::parse(bytes).map_err(S::Error::custom);
        let envelope = parse(self.bytes.strip_prefix(MAGIC).ok_or_else(|| S::Error::custom(Malformed))?)?;
        let (type_meta, content) = (parse(envelope.bytes(1))?, parse(envelope.bytes(2))?);
        let mut object = serializer.serialize_map(None)?;
        type_meta.write_fields(TYPE_META, &mut object)?;
        match (type_meta.bytes(2), self.item) {
            (b"Status", _) => content.write_fields(STATUS, &mut object)?,
            (kind, _) if kind.ends_with(b"List") => {
                content.write_field(1, "metadata", &LIST_META, &mut object)?;
                object.serialize_entry("items", &Field { of: &content, number: 2, kind: &Type::List(self.item) })?;
            }
            (_, Type::Message(fields)) => content.write_fields(fields, &mut object)?,
            _ => return Err(S::Error::custom(Malformed)),
        }
        object.end()
    }
}
