//! Holds the shipped roles to what the registrations declare. With `BASALT_UPDATE=1`, the tests rewrite them.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use basalt_api::Policy;
use basalt_cluster::Permission;
use basalt_engine::{Engine, Needs, Settings};

use super::{to_read, to_write};

const COMMAND: &str = "BASALT_UPDATE=1 cargo test -p basalt rights";

/// The permissions of any policy that only read, and the others.
fn of_any_policy() -> (BTreeSet<Permission>, BTreeSet<Permission>) {
    // What a plugin needs may depend on its arguments, or on a feature gate.
    let vgpu = Policy::parse("vgpu", include_str!("../../../../../config/examples/shared-gpus.conf")).unwrap();
    let gates = Settings { feature_gates: vec!["SchedulingGatesQueueAdmission".into()], ..Settings::default() };
    let needs = [Needs::of_any_policy(), Engine::new(&vgpu, gates).unwrap().needs()];
    let load_measurements = Permission::to("get", "custom.metrics.k8s.io", "\"*\"");
    let permissions = needs.iter().flat_map(|needs| to_read(needs).into_iter().chain(to_write(needs)));
    permissions.chain([load_measurements]).partition(|permission| matches!(permission.verb, "get" | "list" | "watch"))
}

/// The `rules` of a ClusterRole, with one for each group and set of verbs.
fn rules(permissions: &BTreeSet<Permission>) -> String {
    let mut verbs: BTreeMap<_, Vec<&str>> = BTreeMap::new();
    for permission in permissions {
        verbs.entry((permission.group, &permission.name, permission.path())).or_default().push(permission.verb);
    }
    let mut resources: BTreeMap<_, Vec<String>> = BTreeMap::new();
    for ((group, name, path), verbs) in verbs {
        resources.entry((group, name, verbs.join(", "))).or_default().push(path);
    }
    let mut rules = String::new();
    for ((group, name, verbs), paths) in resources {
        rules += &format!("  - apiGroups: [{group:?}]\n    resources: [{}]\n", paths.join(", "));
        if let Some(name) = name {
            rules += &format!("    resourceNames: [{name}]\n");
        }
        rules += &format!("    verbs: [{verbs}]\n");
    }
    rules
}

fn check(file: &str, expected: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(file);
    if std::env::var_os("BASALT_UPDATE").is_some() {
        fs::write(&path, expected).unwrap();
    }
    assert_eq!(fs::read_to_string(path).unwrap(), expected, "{file} is out of date: run `{COMMAND}`");
}

#[test]
fn the_charts_rules_are_what_any_policy_needs() {
    let (read, write) = of_any_policy();
    let (read, write) = (rules(&read), rules(&write));
    check("charts/basalt/files/rules.yaml", &format!("# Made by `{COMMAND}`.\nread:\n{read}write:\n{write}"));
}

#[test]
fn the_rights_for_volcanos_account_are_what_any_policy_needs() {
    let (read, write) = of_any_policy();
    let rules = rules(&read) + &rules(&write);
    let manifest = format!(
        "# Lets basalt run under the ServiceAccount of Volcano's scheduler, in a release named volcano in volcano-system.
# Volcano's own role already allows the Leases. Made by `{COMMAND}`.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: volcano-scheduler-basalt
rules:
{rules}---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: volcano-scheduler-basalt
roleRef: {{apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: volcano-scheduler-basalt}}
subjects:
  - {{kind: ServiceAccount, name: volcano-scheduler, namespace: volcano-system}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: volcano-scheduler-basalt
  namespace: volcano-system
rules:
  - apiGroups: [\"\"]
    resources: [configmaps]
    verbs: [create]
  # They are named after the first scheduler name.
  - apiGroups: [\"\"]
    resources: [configmaps]
    resourceNames: [volcano-profile, volcano-state]
    verbs: [list, patch, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: volcano-scheduler-basalt
  namespace: volcano-system
roleRef: {{apiGroup: rbac.authorization.k8s.io, kind: Role, name: volcano-scheduler-basalt}}
subjects:
  - {{kind: ServiceAccount, name: volcano-scheduler, namespace: volcano-system}}
"
    );
    check("config/volcano-rights.yaml", &manifest);
}
