//! Following the objects of one kind, through restarts of the API server.

use std::collections::BTreeMap;
use std::io::BufRead;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use anyhow::{Result, bail};

use crate::kinds::Kind;
use crate::{Api, Json, items, text};

/// Objects by UID.
pub type Objects = BTreeMap<String, Json>;

/// A background watch, which ends when this is dropped.
pub struct Watch {
    stopped: Arc<AtomicBool>,
}

impl Watch {
    /// Calls `react` with each new or changed object, and with all objects as they were at that moment.
    /// If it fails, the objects are listed anew, so that every reaction is tried again.
    pub fn start(api: &Api, kind: Kind, mut react: impl FnMut(&Json, &Objects) -> Result<()> + Send + 'static) -> Self {
        let stopped = Arc::new(AtomicBool::new(false));
        let (api, stop) = (api.clone(), stopped.clone());
        thread::spawn(move || {
            while !stop.load(Ordering::Relaxed) {
                if follow(&api, kind, &stop, &mut react).is_err() {
                    thread::sleep(Duration::from_millis(300));
                }
            }
        });
        Self { stopped }
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.stopped.store(true, Ordering::Relaxed);
    }
}

fn follow(
    api: &Api,
    kind: Kind,
    stopped: &AtomicBool,
    react: &mut dyn FnMut(&Json, &Objects) -> Result<()>,
) -> Result<()> {
    let uid = |object: &Json| text(object, "/metadata/uid").to_owned();
    let path = kind.path(None);
    let list = api.call("GET", &path, None)?;
    let mut objects: Objects = items(&list, "/items").iter().map(|object| (uid(object), object.clone())).collect();
    objects.values().try_for_each(|object| react(object, &objects))?;

    let since = text(&list, "/metadata/resourceVersion");
    let lines = api.stream(&format!("{path}?watch=1&resourceVersion={since}"), "application/json")?.lines();
    for line in lines.take_while(|_| !stopped.load(Ordering::Relaxed)) {
        let event: Json = serde_json::from_str(&line?)?;
        let object = &event["object"];
        match text(&event, "/type") {
            "ADDED" | "MODIFIED" => {
                objects.insert(uid(object), object.clone());
                react(object, &objects)?;
            }
            "DELETED" => drop(objects.remove(&uid(object))),
            _ => bail!("the watch failed: {object}"),
        }
    }
    Ok(())
}
