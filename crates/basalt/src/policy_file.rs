//! Reading the policy file, and noticing when it changes.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result};
use basalt_api::Policy;

const POLL_PERIOD: Duration = Duration::from_millis(500);
/// A change must last this long, so that a file is not taken half written.
const SETTLING_TIME: Duration = Duration::from_millis(100);

pub(crate) fn read(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(Policy::LIMITS.bytes as u64 + 1).read_to_end(&mut bytes))
        .with_context(|| format!("cannot read {}", path.display()))?;
    Policy::LIMITS.check_size(&path.to_string_lossy(), bytes.len())?;
    String::from_utf8(bytes).with_context(|| format!("{} is not UTF-8 text", path.display()))
}

pub(crate) fn parse(path: &Path, text: &str) -> Result<Policy> {
    Ok(Policy::parse(&path.to_string_lossy(), text)?)
}

/// Compares contents rather than listening for events, and so follows a ConfigMap's symlink swap.
pub(crate) struct PolicyFile {
    path: PathBuf,
    /// The text as last read, or why it could not be.
    seen: Result<String, String>,
}

impl PolicyFile {
    pub(crate) fn open(path: PathBuf) -> Result<(Self, Policy)> {
        let text = read(&path)?;
        let policy = parse(&path, &text)?;
        Ok((Self { path, seen: Ok(text) }, policy))
    }

    /// Blocks until the file has changed.
    pub(crate) fn next_version(&mut self) -> Result<Policy> {
        loop {
            sleep(POLL_PERIOD);
            if let Some(version) = self.poll() {
                return version;
            }
        }
    }

    fn poll(&mut self) -> Option<Result<Policy>> {
        let contents = || read(&self.path).map_err(|error| format!("{error:#}"));
        let found = Some(contents()).filter(|found| *found != self.seen)?;
        sleep(SETTLING_TIME);
        self.seen = Some(contents()).filter(|again| *again == found)?;
        Some(found.map_err(anyhow::Error::msg).and_then(|text| parse(&self.path, &text)))
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn each_change_is_reported_once_even_through_a_symlink_swap() {
        let folder = tempfile::tempdir().unwrap();
        let path = |name: &str| folder.path().join(name);
        let publish = |version: &str, text: &str| {
            fs::write(path(version), text).unwrap();
            std::os::unix::fs::symlink(path(version), path("next")).unwrap();
            fs::rename(path("next"), path("policy")).unwrap();
        };
        publish("1", "actions: allocate\ntiers: []");
        let (mut file, _) = PolicyFile::open(path("policy")).unwrap();
        assert!(file.poll().is_none());

        publish("2", "actions: [");
        assert!(file.poll().unwrap().is_err());
        assert!(file.poll().is_none());

        fs::remove_file(path("2")).unwrap();
        assert!(file.poll().unwrap().unwrap_err().to_string().contains("cannot read"));

        publish("3", "actions: enqueue, allocate\ntiers: []");
        assert_eq!(file.poll().unwrap().unwrap().actions.len(), 2);
    }

    #[test]
    fn a_file_without_end_is_refused() {
        assert!(read(Path::new("/dev/zero")).is_err());
    }
}
