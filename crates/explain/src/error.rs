//! Why a question has no answer.

use basalt_api::Problem;
use basalt_fake_cluster::Restless;
use basalt_terminal::printable;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{}", printable(.0))]
    NotFound(String),
    /// A change that cannot be made.
    #[error("{}", printable(.0))]
    Refused(String),
    #[error(transparent)]
    Manifests(#[from] basalt_manifests::Error),
    #[error("{}", printable(&.0.to_string()))]
    Policy(#[from] Problem),
    #[error(transparent)]
    Restless(#[from] Restless),
}
