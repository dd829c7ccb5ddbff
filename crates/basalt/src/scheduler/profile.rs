//! Publishes how the scheduler is set up, so that commands and the console answer as it would.

use basalt_api::{Decision, Lane, ObjectRef, Operation, Settings, Text, Time, Write};
use basalt_engine::CONFIG_MAP;
use basalt_views::Profile;

/// The ConfigMap's namespace and name.
pub(super) fn place(settings: &Settings) -> (Text, Text) {
    let profile = Profile { policy: String::new(), settings: settings.clone(), published: Time::EPOCH };
    (settings.state_namespace.clone().unwrap_or_default(), profile.name())
}

/// One of the two writes takes effect, whether or not the ConfigMap exists.
pub(super) fn publish(policy: &str, settings: &Settings, now: Time) -> Vec<Decision> {
    let (namespace, name) = place(settings);
    let manifest =
        Profile { policy: policy.to_owned(), settings: settings.clone(), published: now }.manifest(&namespace);
    let target = ObjectRef::named(CONFIG_MAP, namespace, name);
    let write =
        |operation| Decision::from(Write { target: target.clone(), operation, lane: Lane::Status, ticket: None });
    vec![write(Operation::Patch(manifest.clone())), write(Operation::Create(manifest))]
}
