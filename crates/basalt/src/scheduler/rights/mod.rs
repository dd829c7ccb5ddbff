//! The permissions that the scheduler needs, and the check that names all those that it lacks.

#[cfg(test)]
mod manifests;

use std::collections::BTreeSet;

use basalt_api::{Kind, Right, Text, Watch};
use basalt_cluster::{Api, LeaseName, Permission, missing_permissions};
use basalt_engine::{CONFIG_MAP, Needs};

/// What a replica does beyond reading.
#[derive(Clone)]
pub(super) enum Duty {
    Shadow,
    Schedule {
        leases: BTreeSet<LeaseName>,
        /// The namespace and name of the ConfigMap that tells commands how it is set up.
        profile: (Text, Text),
    },
}

#[derive(Clone)]
pub(super) struct RightsCheck {
    pub(super) api: Api,
    pub(super) duty: Duty,
}

impl RightsCheck {
    /// Logs one line, in the background, if anything is missing.
    pub(super) fn start(&self, needs: &Needs) {
        tokio::spawn(self.clone().run(needs.clone()));
    }

    async fn run(self, needs: Needs) {
        let denied = match missing_permissions(&self.api, &self.duty.permissions(&needs)).await {
            Ok(denied) => denied,
            Err(error) => return tracing::warn!(error, "cannot check this account's permissions"),
        };
        let mut absent = Vec::new();
        for &Watch { kind, .. } in &needs.watches {
            if denied.iter().any(|permission| concerns(permission, kind)) && !self.api.serves(kind).await {
                absent.push(kind);
            }
        }
        let missing = denied.iter().filter(|permission| !absent.iter().any(|&kind| concerns(permission, kind)));
        let missing: Vec<String> = missing.map(Permission::to_string).collect();
        if !missing.is_empty() {
            tracing::error!("this account lacks permissions that basalt needs: {}", missing.join("; "));
        }
    }
}

fn concerns(permission: &Permission, kind: Kind) -> bool {
    permission.group == kind.group() && permission.resource == kind.plural()
}

impl Duty {
    fn permissions(&self, needs: &Needs) -> BTreeSet<Permission> {
        let mut permissions = to_read(needs);
        if let Self::Schedule { leases, profile: (namespace, name) } = self {
            permissions.extend(to_write(needs));
            for verb in ["create", "patch"] {
                permissions.insert(Permission::from(Right::to(verb, CONFIG_MAP)).only(namespace.clone(), name.clone()));
            }
            for LeaseName { namespace, name } in leases {
                let on_lease = |verb| Permission::to(verb, "coordination.k8s.io", "leases").only(namespace, name);
                permissions.extend(["create", "get", "update"].map(on_lease));
            }
        }
        permissions
    }
}

fn to_read(needs: &Needs) -> BTreeSet<Permission> {
    let of_watch = |watch: &Watch| ["list", "watch"].map(|verb| narrowed(Right::to(verb, watch.kind), Some(watch)));
    needs.watches.iter().flat_map(of_watch).collect()
}

fn to_write(needs: &Needs) -> BTreeSet<Permission> {
    // The second lets go of a queue's state.
    let of_client = [Permission::to("create", "", "events"), Right::to("patch", Kind::Queue).into()];
    // Of the single objects that the engine watches, it writes only its store, which comes last.
    let watch_of = |right: Right| needs.watches.iter().rfind(|watch| watch.kind == right.kind);
    needs.rights.iter().map(|&right| narrowed(right, watch_of(right))).chain(of_client).collect()
}

fn narrowed(right: Right, watch: Option<&Watch>) -> Permission {
    match watch.and_then(|watch| watch.only.clone()) {
        Some((namespace, name)) => Permission::from(right).only(namespace, name),
        None => right.into(),
    }
}
