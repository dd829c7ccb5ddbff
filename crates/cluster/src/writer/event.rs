//! Kubernetes events. They go to the core API, which is the one that Volcano's role allows.

use basalt_api::{Notice, Time};
use serde_json::json;

use crate::api::{Call, segment};

pub(super) const FAILED_SCHEDULING: &str = "FailedScheduling";
const LONGEST_MESSAGE: usize = 1024;
/// Leaves room for the suffix within the 253 characters of a name.
const LONGEST_PREFIX: usize = 230;

/// Who events are from.
#[derive(Clone, Debug)]
pub struct Reporter {
    pub scheduler_name: String,
    pub instance: String,
}

impl Reporter {
    pub(super) fn event(&self, notice: &Notice, api_version: &str, at: Time, serial: u64) -> Call {
        let object = &notice.object;
        let namespace = if object.namespace.is_empty() { "default" } else { &object.namespace };
        let prefix = shortened(&object.name, LONGEST_PREFIX).trim_end_matches(['.', '-']);
        let event = json!({
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": {"name": format!("{prefix}.{serial:016x}")},
            "involvedObject": {
                "apiVersion": api_version,
                "kind": object.kind.name(),
                "namespace": object.namespace,
                "name": object.name,
                "uid": object.uid,
            },
            "type": if notice.warning { "Warning" } else { "Normal" },
            "reason": notice.reason,
            "message": shortened(&notice.message, LONGEST_MESSAGE),
            "count": 1,
            "firstTimestamp": at,
            "lastTimestamp": at,
            "source": {"component": self.scheduler_name},
            "reportingComponent": self.scheduler_name,
            "reportingInstance": self.instance,
        });
        Call::create(format!("/api/v1/namespaces/{}/events", segment(namespace)), &event).named("event")
    }
}

fn shortened(text: &str, most_bytes: usize) -> &str {
    &text[..text.floor_char_boundary(most_bytes)]
}
