use std::io::BufRead;
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use crate::kinds::POD;
use crate::{Api, text};

const LONGEST_PAUSE_BETWEEN_BINDS: Duration = Duration::from_secs(180);

/// The moments at which pods are seen bound.
pub(super) struct Binds(Receiver<(String, Instant)>);

impl Binds {
    /// Asks for metadata alone and parses almost nothing, to take as little CPU from the scheduler as it can.
    pub(super) fn watch(api: &Api) -> Result<Self> {
        let api = api.clone();
        let open = move |since: &str| {
            let path = format!("{}?watch=1&resourceVersion={since}&fieldSelector=spec.nodeName!%3D", POD.path(None));
            api.stream(&path, "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1")
        };
        let mut stream = open("0")?;
        let (sender, receiver) = mpsc::channel();
        thread::spawn(move || -> Result<()> {
            let mut last_bind = r#"{"object": {"metadata": {"resourceVersion": "0"}}}"#.to_owned();
            // The server ends a watch that falls behind in a burst. It goes on from the last bind that it showed.
            loop {
                for line in stream.lines() {
                    let line = line?;
                    ensure!(!line.starts_with(r#"{"type":"ERROR""#), "the watch failed: {line}");
                    if line.starts_with(r#"{"type":"ADDED""#) {
                        let name = line.split_once(r#""name":""#).and_then(|(_, rest)| rest.split('"').next());
                        sender.send((name.unwrap_or_default().to_owned(), Instant::now()))?;
                        last_bind = line;
                    }
                }
                stream = open(text(&serde_json::from_str(&last_bind)?, "/object/metadata/resourceVersion"))?;
            }
        });
        Ok(Self(receiver))
    }

    pub(super) fn try_next(&self) -> Option<(String, Instant)> {
        self.0.try_recv().ok()
    }

    /// The pod's name, and the moment.
    pub(super) fn next(&self) -> Result<(String, Instant)> {
        self.0.recv_timeout(LONGEST_PAUSE_BETWEEN_BINDS).context("waiting for the next bind")
    }
}
