//! The arguments on `enqueue` that turn the plugin on.

use std::time::Duration;

use basalt_api::{Problem, ResourceList, Text};
use basalt_model::Resource;
use basalt_session::Setup;

const CLASS: &str = "provisioningClassName";
const MAXIMUM: &str = "poolMaximum";
const GROW_FIRST: &str = "growBeforeEvicting";
pub(crate) const SWITCHES: &[&str] = &[CLASS, MAXIMUM, GROW_FIRST];

#[derive(Clone)]
pub(crate) struct Settings {
    /// Without it, no request is made.
    pub(crate) class: Option<Text>,
    /// How long a request may take to be provisioned.
    pub(crate) timeout: Duration,
    /// What the pool can grow to, of the resources that the policy names.
    pub(crate) maximum: Vec<(Resource, i128)>,
    pub(crate) grow_before_evicting: Duration,
    /// It marks this scheduler's requests.
    pub(crate) scheduler: Text,
}

impl Settings {
    pub(crate) fn read(setup: &Setup<'_>) -> Result<Self, Problem> {
        let arguments = setup.arguments;
        let class = arguments.text(CLASS)?;
        if class.as_deref().is_some_and(|class| !is_subdomain(class)) {
            let example = "best-effort-atomic-scale-up.autoscaling.x-k8s.io";
            return Err(arguments.problem(CLASS, format!("{CLASS} must be a name such as {example}")));
        }
        let key = "provisioningTimeout";
        let timeout = arguments.duration(key, Duration::from_secs(1800))?;
        if timeout < Duration::from_secs(1) {
            return Err(arguments.problem(key, format!("{key} must be at least 1s")));
        }
        let mut maximum = Vec::new();
        for (name, quantity) in arguments.structured::<ResourceList>(MAXIMUM)?.unwrap_or_default() {
            if quantity.nanos() < 0 {
                return Err(arguments.problem(MAXIMUM, format!("{MAXIMUM} has a negative amount of {name}")));
            }
            let resource = Resource::named(&name);
            let amount = resource.amount(quantity);
            maximum.push((resource, amount));
        }
        Ok(Self {
            class,
            timeout,
            maximum,
            grow_before_evicting: arguments.duration(GROW_FIRST, Duration::ZERO)?,
            scheduler: setup.settings.scheduler_names.first().cloned().unwrap_or_default(),
        })
    }
}

fn is_subdomain(name: &str) -> bool {
    let is_label = |label: &str| {
        !label.is_empty()
            && label.trim_matches('-') == label
            && label.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
    };
    name.len() <= 253 && name.split('.').all(is_label)
}
