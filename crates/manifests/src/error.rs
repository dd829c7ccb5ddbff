//! What is wrong with the input.

use basalt_api::{Place, Problem};
use basalt_terminal::printable;

/// It quotes the input, so it is made safe for a terminal when it is shown.
#[derive(Debug, thiserror::Error)]
#[error("{}", printable(&.0.to_string()))]
pub struct Error(pub Problem);

impl Error {
    pub fn new(origin: &str, message: impl Into<String>) -> Self {
        Self(Problem::new(&Place::file(origin), message))
    }
}

impl From<Problem> for Error {
    fn from(problem: Problem) -> Self {
        Self(problem)
    }
}
