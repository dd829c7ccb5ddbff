//! JobSet: Jobs for each role.

use basalt_api::{ObjectRef, Text, wire};
use serde_json::Value;

use super::children::{Children, all, from_template, keep_apart, map_at, mark, text};
use crate::Milestone;

pub(super) const NAME: &str = "jobset.sigs.k8s.io/jobset-name";
const JOB_KEY: &str = "jobset.sigs.k8s.io/job-key";
const EXCLUSIVE: &str = "alpha.jobset.sigs.k8s.io/exclusive-topology";

wire! {
    struct JobSet {
        spec: Spec,
    }

    struct Spec {
        replicated_jobs: Vec<Role>,
        startup_policy: StartupPolicy,
    }

    struct StartupPolicy {
        startup_policy_order: Text,
    }

    struct Role {
        name: Text,
        replicas: Option<u32>,
        depends_on: Vec<Dependency>,
        template: Value,
    }

    struct Dependency {
        name: Text,
        status: Text,
    }
}

pub(super) fn expand(children: &mut Children<'_>) -> Result<(), String> {
    let JobSet { spec } = children.read()?;
    children.reserve(spec.replicated_jobs.iter().map(|role| u64::from(role.replicas.unwrap_or(1))).sum())?;
    let mut earlier: Vec<(&Text, Vec<ObjectRef>)> = Vec::new();
    for role in &spec.replicated_jobs {
        let mut needs = match earlier.last() {
            Some((_, jobs)) if spec.startup_policy.startup_policy_order == "InOrder" => all(jobs, Milestone::Running),
            _ => Vec::new(),
        };
        for Dependency { name, status } in &role.depends_on {
            let Some((_, jobs)) = earlier.iter().find(|(other, _)| *other == name) else {
                return Err(format!("{} depends on {name:?}, which is not a replicated job before it", role.name));
            };
            needs.extend(all(jobs, if status == "Complete" { Milestone::Finished } else { Milestone::Running }));
        }
        let mut jobs = Vec::new();
        for index in 0..role.replicas.unwrap_or(1) {
            jobs.push(children.add(job(children, role, index)));
        }
        children.stage(needs, jobs.clone());
        earlier.push((&role.name, jobs));
    }
    Ok(())
}

fn job(children: &Children<'_>, role: &Role, index: u32) -> Value {
    let name = format!("{}-{}-{index}", children.name, role.name);
    let (index, replicas) = (index.to_string(), role.replicas.unwrap_or(1).to_string());
    let labels = [
        (NAME, children.name),
        ("jobset.sigs.k8s.io/jobset-uid", text(&children.parent["metadata"]["uid"])),
        ("jobset.sigs.k8s.io/replicatedjob-name", &role.name),
        ("jobset.sigs.k8s.io/replicatedjob-replicas", &replicas),
        ("jobset.sigs.k8s.io/job-index", &index),
        ("jobset.sigs.k8s.io/restart-attempt", "0"),
        (JOB_KEY, &name),
    ];
    let mut job = from_template("batch/v1", "Job", &name, &role.template);
    mark(&mut job, "labels", &labels);
    let spec = map_at(&mut job, &["spec"]);
    spec.entry("completionMode").or_insert("Indexed".into());
    let pod = spec.entry("template").or_insert(Value::Null);
    mark(pod, "labels", &labels);
    let exclusive = role.template["metadata"]["annotations"][EXCLUSIVE].as_str().or(children.annotation(EXCLUSIVE));
    if let Some(topology_key) = exclusive {
        mark(pod, "annotations", &[(EXCLUSIVE, topology_key)]);
        keep_apart(pod, topology_key, JOB_KEY, &name);
    }
    job
}
