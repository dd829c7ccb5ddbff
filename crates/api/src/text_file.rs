//! The one place where a file becomes text.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::{Limits, Place, Problem, Text};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TextFile {
    /// The name for messages.
    pub origin: Text,
    pub text: String,
}

impl TextFile {
    /// Reads UTF-8, or UTF-16 that has a byte order mark. `-` is standard input.
    pub fn read(path: &Path, limits: &Limits) -> Result<Self, Problem> {
        if path == Path::new("-") {
            return Self::decode("standard input", io::stdin(), limits);
        }
        let origin = path.to_string_lossy();
        let file = File::open(path).map_err(|error| unreadable(&origin, &error))?;
        let size = file.metadata().map_err(|error| unreadable(&origin, &error))?.len();
        limits.check_size(&origin, usize::try_from(size).unwrap_or(usize::MAX))?;
        Self::decode(&origin, file, limits)
    }

    fn decode(origin: &str, source: impl Read, limits: &Limits) -> Result<Self, Problem> {
        let mut text = String::new();
        let decoder = DecodeReaderBytesBuilder::new().strip_bom(true).build(source);
        decoder.take(limits.bytes as u64 + 1).read_to_string(&mut text).map_err(|error| unreadable(origin, &error))?;
        limits.check_size(origin, text.len())?;
        Ok(Self { origin: origin.into(), text })
    }
}

fn unreadable(origin: &str, error: &io::Error) -> Problem {
    let message = match error.kind() {
        io::ErrorKind::InvalidData => "it is not UTF-8 text; save it as UTF-8".to_owned(),
        _ => format!("cannot be read: {error}"),
    };
    Problem::new(&Place::file(origin), message)
}
