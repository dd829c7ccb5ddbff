//! Why a simulation could not run.

use std::io;

use basalt_api::{Place, Problem, Time};

use basalt_terminal::printable;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{}", printable(&.0.to_string()))]
    Input(Problem),
    #[error("cannot {action} {}: {cause}", printable(path))]
    Io { action: &'static str, path: String, cause: io::Error },
    #[error("{}", printable(.0))]
    Usage(String),
    #[error("the scheduler did not come to rest at {0}; this is a fault in basalt")]
    Restless(Time),
}

impl Error {
    pub(crate) fn input(origin: &str, message: impl Into<String>) -> Self {
        Self::Input(Problem::new(&Place::file(origin), message))
    }

    pub(crate) fn io(action: &'static str, path: impl ToString) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io { action, path: path.to_string(), cause }
    }
}

impl From<Problem> for Error {
    fn from(problem: Problem) -> Self {
        Self::Input(problem)
    }
}
