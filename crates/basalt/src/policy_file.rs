//! Reading the policy file, and noticing when it changes.

use std::path::{Path, PathBuf};
use std::thread::sleep;
use std::time::Duration;

use anyhow::Result;
use basalt_api::{Policy, TextFile};

const POLL_PERIOD: Duration = Duration::from_millis(500);
/// A change must last this long, so that a file is not taken half written.
const SETTLING_TIME: Duration = Duration::from_millis(100);

fn read(path: &Path) -> Result<String> {
    Ok(TextFile::read(path, &Policy::LIMITS)?.text)
}

/// A policy, and the text that it was read from.
pub(crate) struct PolicyVersion {
    pub(crate) policy: Policy,
    pub(crate) text: String,
}

impl PolicyVersion {
    pub(crate) fn parse(origin: &Path, text: String) -> Result<Self> {
        Ok(Self { policy: Policy::parse(&origin.to_string_lossy(), &text)?, text })
    }
}

/// Compares contents rather than listening for events, and so follows a ConfigMap's symlink swap.
pub(crate) struct PolicyFile {
    path: PathBuf,
    /// The text as last read, or why it could not be.
    seen: Result<String, String>,
}

impl PolicyFile {
    /// A pipe can be read only once, so it is not followed.
    pub(crate) fn open(path: PathBuf) -> Result<(Option<Self>, PolicyVersion)> {
        let first = PolicyVersion::parse(&path, read(&path)?)?;
        let seen = Ok(first.text.clone());
        Ok((path.is_file().then_some(Self { path, seen }), first))
    }

    /// Blocks until the file has changed.
    pub(crate) fn next_version(&mut self) -> Result<PolicyVersion> {
        loop {
            sleep(POLL_PERIOD);
            if let Some(version) = self.poll() {
                return version;
            }
        }
    }

    fn poll(&mut self) -> Option<Result<PolicyVersion>> {
        let contents = || read(&self.path).map_err(|error| format!("{error:#}"));
        let found = Some(contents()).filter(|found| *found != self.seen)?;
        sleep(SETTLING_TIME);
        self.seen = Some(contents()).filter(|again| *again == found)?;
        Some(found.map_err(anyhow::Error::msg).and_then(|text| PolicyVersion::parse(&self.path, text)))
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
        let mut file = PolicyFile::open(path("policy")).unwrap().0.unwrap();
        assert!(file.poll().is_none());

        publish("2", "actions: [");
        assert!(file.poll().unwrap().is_err());
        assert!(file.poll().is_none());

        fs::remove_file(path("2")).unwrap();
        assert!(file.poll().unwrap().err().unwrap().to_string().contains("No such file"));

        publish("3", "actions: enqueue, allocate\ntiers: []");
        assert_eq!(file.poll().unwrap().unwrap().policy.actions.len(), 2);
    }

    #[test]
    fn a_file_without_end_is_refused() {
        assert!(read(Path::new("/dev/zero")).is_err());
    }
}
