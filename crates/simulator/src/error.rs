//! Why a simulation could not run.

use std::{fmt, io};

use basalt_api::{Object, Problem};
use basalt_fake_cluster::Restless;
use basalt_terminal::printable;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Input(#[from] basalt_manifests::Error),
    #[error("cannot write {}: {cause}", printable(target))]
    Output { target: String, cause: io::Error },
    #[error("{}", printable(.0))]
    Usage(String),
    #[error(transparent)]
    Restless(#[from] Restless),
}

impl Error {
    /// A bad value in one of the object's annotations.
    pub(crate) fn annotation(object: &Object, key: &str, cause: impl fmt::Display) -> Self {
        Self::Usage(format!("{} {}: {key}: {cause}", object.kind(), object.reference()))
    }
}

impl From<Problem> for Error {
    fn from(problem: Problem) -> Self {
        Self::Input(problem.into())
    }
}
