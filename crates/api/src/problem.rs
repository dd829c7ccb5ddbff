//! Something wrong in a file, and where.

use std::fmt;

use crate::Text;

/// Lines and columns count from 1. Line 0 stands for the whole file.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Place {
    pub file: Text,
    pub line: u64,
    pub column: u64,
}

impl Place {
    pub fn file(file: &str) -> Self {
        Self { file: file.into(), line: 0, column: 0 }
    }

    pub(crate) fn at(&self, location: serde_saphyr::Location) -> Self {
        Self { file: self.file.clone(), line: location.line(), column: location.column() }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.line == 0 { f.write_str(&self.file) } else { write!(f, "{}:{}:{}", self.file, self.line, self.column) }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{place}: {message}")]
pub struct Problem {
    pub place: Place,
    pub message: String,
}

impl Problem {
    pub fn new(place: &Place, message: impl Into<String>) -> Self {
        Self { place: place.clone(), message: message.into() }
    }

    /// `unknown plugin "gnag"; did you mean "gang"?`, or the choices if none is close.
    pub fn unknown(place: &Place, what: &str, name: &str, known: &[&str]) -> Self {
        let advice = match closest(name, known) {
            Some(closest) => format!("; did you mean {closest:?}?"),
            None if known.is_empty() => String::new(),
            None => format!("; the choices are {}", known.join(", ")),
        };
        Self::new(place, format!("unknown {what} {name:?}{advice}"))
    }
}

/// The known name that `name` is most likely a slip for.
pub fn closest<'a>(name: &str, known: &[&'a str]) -> Option<&'a str> {
    let name = name.to_lowercase();
    known
        .iter()
        .filter(|known| known.len().abs_diff(name.len()) <= known.len())
        .map(|known| (strsim::osa_distance(&name, &known.to_lowercase()), *known))
        .filter(|(distance, known)| *distance <= known.len().div_ceil(3))
        .min()
        .map(|(_, known)| known)
}
