//! A real Kubernetes control plane on loopback, with stand-ins for the kubelet and the volume provisioner.
//!
//! Everything here is blocking code over plain JSON. It shares no types with the scheduler, so it sees what a user sees.

mod api;
pub mod bench;
pub mod binary;
mod control_plane;
pub mod kinds;
pub mod manifests;
pub mod playground;
mod process;
pub mod programs;
mod scheduler;
pub mod stand_ins;
mod waiting;
mod watch;

pub use api::{Api, Refusal, http_get};
pub use control_plane::{ControlPlane, free_address};
pub use manifests::Manifest;
pub use process::{Process, output_of};
pub use scheduler::{Scheduler, start_kube_scheduler};
pub use waiting::{eventually, holds_for, within};
pub use watch::{Objects, Watch};

use std::path::{Path, PathBuf};

pub type Json = serde_json::Value;

/// The path of a file in the repository.
pub fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name(path)
}

/// The string at a JSON pointer, or an empty one.
pub fn text<'a>(object: &'a Json, pointer: &str) -> &'a str {
    object.pointer(pointer).and_then(Json::as_str).unwrap_or_default()
}

/// The array at a JSON pointer, or an empty one.
pub fn items<'a>(object: &'a Json, pointer: &str) -> &'a [Json] {
    object.pointer(pointer).and_then(Json::as_array).map_or(&[], Vec::as_slice)
}
