//! The plugin's arguments.

use std::collections::BTreeMap;
use std::time::Duration;

use basalt_api::{Arguments, Endpoint, PolicyError, Text};
use basalt_model::{Resource, Task};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

const URL: &str = "extender.urlPrefix";
const NOT_IN_PATHS: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'#').add(b'<').add(b'>').add(b'`');

/// Each with the reason.
const REFUSED_HOOKS: [(&str, &str); 3] = [
    ("extender.jobReadyVerb", "a gang is placed and found ready in one step, which cannot wait for a server"),
    ("extender.allocateFuncVerb", "a tentative placement cannot wait for a server"),
    ("extender.deallocateFuncVerb", "a tentative placement cannot wait for a server"),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Hook {
    SessionOpen,
    SessionClose,
    Predicate,
    Prioritize,
    Preemptable,
    Reclaimable,
    QueueOverused,
    JobEnqueueable,
    JobEnqueued,
}

const HOOKS: [(Hook, &str); 9] = [
    (Hook::SessionOpen, "extender.onSessionOpenVerb"),
    (Hook::SessionClose, "extender.onSessionCloseVerb"),
    (Hook::Predicate, "extender.predicateVerb"),
    (Hook::Prioritize, "extender.prioritizeVerb"),
    (Hook::Preemptable, "extender.preemptableVerb"),
    (Hook::Reclaimable, "extender.reclaimableVerb"),
    (Hook::QueueOverused, "extender.queueOverusedVerb"),
    (Hook::JobEnqueueable, "extender.jobEnqueueableVerb"),
    (Hook::JobEnqueued, "extender.jobEnqueuedVerb"),
];

#[derive(Clone)]
pub(crate) struct Settings {
    pub(crate) endpoint: Endpoint,
    pub(crate) timeout: Duration,
    /// Of the hooks that have a verb.
    pub(crate) paths: BTreeMap<Hook, String>,
    /// A call that fails counts as consent.
    pub(crate) is_ignorable: bool,
    /// Empty for all pods.
    managed: Vec<Resource>,
}

impl Settings {
    pub(crate) fn read(arguments: &Arguments) -> Result<Self, PolicyError> {
        let verb = |key| arguments.text(key).map(|verb| verb.filter(|verb| !verb.is_empty()));
        for (key, reason) in REFUSED_HOOKS {
            if verb(key)?.is_some() {
                return Err(arguments.problem(key, format!("{key} is not supported: {reason}")));
            }
        }
        let mut paths = BTreeMap::new();
        for (hook, key) in HOOKS {
            if let Some(verb) = verb(key)? {
                paths.insert(hook, format!("/{}", utf8_percent_encode(verb.trim_start_matches('/'), NOT_IN_PATHS)));
            }
        }
        let endpoint = Endpoint::new(&arguments.text(URL)?.unwrap_or_default());
        let managed: Vec<Text> = arguments.structured("extender.managedResources")?.unwrap_or_default();
        Ok(Self {
            endpoint: endpoint.map_err(|error| arguments.problem(URL, format!("{URL} {error}")))?,
            timeout: arguments.duration("extender.httpTimeout", Duration::from_secs(1))?,
            paths,
            is_ignorable: arguments.boolean("extender.ignorable", false)?,
            managed: managed.iter().map(|name| Resource::named(name)).collect(),
        })
    }

    pub(crate) fn has(&self, hook: Hook) -> bool {
        self.paths.contains_key(&hook)
    }

    pub(crate) fn manages(&self, task: &Task) -> bool {
        let requests = || task.template.sizing.containers.iter().map(|it| &it.request).chain([task.request()]);
        self.managed.is_empty() || self.managed.iter().any(|resource| requests().any(|it| it.get(resource) > 0))
    }
}
