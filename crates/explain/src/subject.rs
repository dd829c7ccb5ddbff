//! What the user asks about.

use std::fmt;
use std::str::FromStr;

use basalt_api::{OwnerReference, Pod, Text};
use basalt_model::{Job, Model};

use crate::error::Error;
use crate::owners::{name_of, owners};
use crate::situation::Situation;

/// How alike two names must be for one to be suggested for the other.
const LEAST_LIKENESS: f64 = 0.8;
const SHORT_NAMES: [(&str, &str); 6] = [
    ("deploy", "deployment"),
    ("rs", "replicaset"),
    ("sts", "statefulset"),
    ("vcjob", "job"),
    ("vj", "job"),
    ("lws", "leaderworkerset"),
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Subject {
    Pod(Text),
    /// A group, or a job by the name under which it is listed.
    Group(Text),
    /// A workload whose pods form a job. The kind is in lower case and singular.
    Owner {
        kind: Text,
        name: Text,
    },
    /// Whichever of the above has the name.
    Named(Text),
}

pub(crate) enum Found<'a> {
    Pod(&'a Pod),
    Job(&'a Job),
}

impl FromStr for Subject {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (kind, name) = match text.split_once('/') {
            None if !text.is_empty() => return Ok(Self::Named(text.into())),
            Some((kind, name)) if !kind.is_empty() && !name.is_empty() && !name.contains('/') => (kind, name.into()),
            _ => return Err("write NAME or KIND/NAME, such as job/train, and give the namespace with -n"),
        };
        // `kubectl get -o name` adds the API group.
        let kind = kind.split('.').next().unwrap_or_default().to_lowercase();
        let short = SHORT_NAMES.iter().find(|(short, _)| *short == kind);
        Ok(match short.map_or(kind.strip_suffix('s').unwrap_or(&kind), |(_, long)| long) {
            "pod" | "po" => Self::Pod(name),
            "podgroup" | "pg" => Self::Group(name),
            kind => Self::Owner { kind: kind.into(), name },
        })
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Named(name) => write!(f, "job or pod {name}"),
            _ => write!(f, "{}/{}", self.kind(), self.name()),
        }
    }
}

impl Subject {
    pub(crate) fn kind(&self) -> &str {
        match self {
            Self::Pod(_) => "pod",
            Self::Group(_) => "podgroup",
            Self::Owner { kind, .. } => kind,
            Self::Named(_) => "job",
        }
    }

    pub(crate) fn name(&self) -> &Text {
        let (Self::Pod(name) | Self::Group(name) | Self::Owner { name, .. } | Self::Named(name)) = self;
        name
    }

    pub(crate) fn find<'a>(
        &self,
        situation: &'a Situation,
        model: &'a Model,
        namespace: &str,
    ) -> Result<Found<'a>, Error> {
        let name = self.name();
        let pods = || situation.pods().filter(|pod| pod.metadata.namespace == namespace);
        let pod = || pods().find(|pod| pod.metadata.name == *name).map(Found::Pod);
        // Of a workload's several jobs, the one that has waited longest is the one to ask about.
        let job = |is_meant: &dyn Fn(&Job) -> bool| {
            let jobs = model.jobs.values().filter(|job| job.key.namespace == namespace && is_meant(job));
            jobs.min_by_key(|job| (job.is_finished(), job.counts.waiting == 0, job.spec.created, &job.key))
                .map(Found::Job)
        };
        let group = || job(&|job| job.key.name == *name).or_else(|| job(&|job| name_of(model, job) == name));
        let is_owner = |owner: &OwnerReference| {
            owner.name == *name && (matches!(self, Self::Named(_)) || owner.kind.eq_ignore_ascii_case(self.kind()))
        };
        let owned = || job(&|job| owners(model, job).any(is_owner));
        // The pods of another scheduler are in no job.
        let owned_pod = || pods().find(|pod| pod.metadata.controller().is_some_and(is_owner)).map(Found::Pod);
        let found = match self {
            Self::Pod(_) => pod(),
            Self::Group(_) => group(),
            Self::Owner { kind, .. } if kind == "job" => owned().or_else(group).or_else(owned_pod),
            Self::Owner { .. } => owned().or_else(owned_pod),
            Self::Named(_) => group().or_else(owned).or_else(pod).or_else(owned_pod),
        };
        found.ok_or_else(|| self.not_found(situation, model, namespace))
    }

    fn not_found(&self, situation: &Situation, model: &Model, namespace: &str) -> Error {
        let exists = situation.objects.iter().any(|object| {
            let metadata = object.metadata();
            object.kind().name().eq_ignore_ascii_case(self.kind())
                && (metadata.namespace.as_str(), &metadata.name) == (namespace, self.name())
        });
        if exists {
            return Error::NotFound(format!("{self} has no pods, so nothing waits for the scheduler; see its events"));
        }
        let pods = situation.pods().map(|pod| (Self::Pod(pod.metadata.name.clone()), &pod.metadata.namespace));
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
