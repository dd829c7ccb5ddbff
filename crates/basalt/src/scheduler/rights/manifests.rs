//! Holds the shipped roles to what the registrations declare. With `BASALT_UPDATE=1`, the tests rewrite them.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use basalt_cluster::Permission;
use basalt_engine::Needs;

use super::{to_read, to_write};

const COMMAND: &str = "BASALT_UPDATE=1 cargo test -p basalt rights";

/// The `rules` of a role, with one for each group and set of verbs.
fn rules(permissions: &BTreeSet<Permission>) -> String {
    let mut verbs: BTreeMap<_, Vec<&str>> = BTreeMap::new();
    for permission in permissions {
        verbs.entry((permission.group, permission.path())).or_default().push(permission.verb);
    }
    let mut resources: BTreeMap<_, Vec<String>> = BTreeMap::new();
    for ((group, path), verbs) in verbs {
        resources.entry((group, verbs.join(", "))).or_default().push(path);
    }
    let rule = |((group, verbs), paths): ((&str, String), Vec<String>)| {
        format!("  - apiGroups: [{group:?}]\n    resources: [{}]\n    verbs: [{verbs}]\n", paths.join(", "))
    };
    resources.into_iter().map(rule).collect()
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
    let needs = Needs::of_any_policy();
    let (read, write) = (rules(&to_read(&needs)), rules(&to_write(&needs)));
    check("charts/basalt/files/rules.yaml", &format!("# Made by `{COMMAND}`.\nread:\n{read}write:\n{write}"));
}

#[test]
fn the_rights_for_volcanos_account_are_what_any_policy_needs() {
    let needs = Needs::of_any_policy();
    let rules = rules(&to_read(&needs)) + &rules(&to_write(&needs));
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
