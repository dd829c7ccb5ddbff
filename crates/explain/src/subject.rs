//! What the user asks about.

use std::fmt;
use std::str::FromStr;

use basalt_api::{Kind, Object, Pod, Text};
use basalt_model::{Job, Model, Origin};

use crate::Error;

/// How alike two names must be for one to be suggested for the other.
const LEAST_LIKENESS: f64 = 0.8;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Subject {
    Pod(Text),
    /// A group, or the workload whose pods form one.
    Group(Text),
}

impl FromStr for Subject {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parts = text.split_once('/').filter(|(_, name)| !name.is_empty() && !name.contains('/'));
        let (kind, name) = parts.unwrap_or_default();
        // `kubectl get -o name` adds the API group.
        match kind.to_lowercase().split('.').next() {
            Some("pod" | "pods" | "po") => Ok(Self::Pod(name.into())),
            Some("podgroup" | "podgroups" | "pg") => Ok(Self::Group(name.into())),
            _ => Err("write pod/NAME or podgroup/NAME, and give the namespace with -n"),
        }
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind(), self.name())
    }
}

impl Subject {
    pub(crate) fn kind(&self) -> &'static str {
        if matches!(self, Self::Pod(_)) { "pod" } else { "podgroup" }
    }

    pub(crate) fn name(&self) -> &Text {
        let (Self::Pod(name) | Self::Group(name)) = self;
        name
    }

    pub(crate) fn not_found(&self, namespace: &str, objects: &[Object], model: &Model) -> Error {
        let pods = objects.iter().filter(|object| object.kind() == Kind::Pod).map(Object::metadata);
        let pods = pods.map(|pod| (Self::Pod(pod.name.clone()), &pod.namespace));
        let groups = model.jobs.values().map(|job| (Self::Group(name_of(model, job).clone()), &job.key.namespace));
        let scored = pods.chain(groups).map(|(other, place)| {
            let likeness = strsim::jaro_winkler(self.name(), other.name());
            ((likeness, place == namespace, other.kind() == self.kind()), other, place)
        });
        let nearest = scored.filter(|((likeness, ..), ..)| *likeness >= LEAST_LIKENESS);
        let nearest = nearest.reduce(|best, next| if next.0 > best.0 { next } else { best });
        let hint = nearest.map(|(_, other, place)| format!("; did you mean {other} -n {place}?")).unwrap_or_default();
        Error::NotFound(format!("there is no {self} in namespace {namespace}{hint}"))
    }
}

pub(crate) fn find_pod<'a>(objects: &'a [Object], namespace: &str, name: &str) -> Option<&'a Pod> {
    objects.iter().find_map(|object| match object {
        Object::Pod(pod) if pod.metadata.name == name && pod.metadata.namespace == namespace => Some(&**pod),
        _ => None,
    })
}

pub(crate) fn find_group<'a>(model: &'a Model, namespace: &str, name: &str) -> Option<&'a Job> {
    let jobs = model.jobs.values().filter(|job| job.key.namespace == namespace);
    jobs.clone().find(|job| job.key.name == name).or_else(|| jobs.clone().find(|job| name_of(model, job) == name))
}

/// A group that is named after a UID goes by the name of its pods' owner, or of its one pod.
pub(crate) fn name_of<'a>(model: &'a Model, job: &'a Job) -> &'a Text {
    let is_automatic = job.spec.origin != Origin::Missing && job.key.name.starts_with("podgroup-");
    match job.tasks.first().map(|task| &model.tasks[*task]).filter(|_| is_automatic) {
        Some(task) => task.template.owner.as_ref().map_or(&task.name, |owner| &owner.name),
        None => &job.key.name,
    }
}
