//! The objects that own a job, and the name that people know it by.

use basalt_api::{OwnerReference, Text};
use basalt_model::{Job, Model, Origin};

use crate::change::kind_called;

/// Owner references can form a loop.
const LONGEST_CHAIN: usize = 8;

/// The owner of its pods, that one's owner and so on, and then the same for its group.
pub(crate) fn owners<'a>(model: &'a Model, job: &'a Job) -> impl Iterator<Item = &'a OwnerReference> {
    let namespace = &job.key.namespace;
    let above = move |owner: &&'a OwnerReference| {
        let kind = kind_called(&owner.api_version, &owner.kind)?;
        model.objects.get(kind, namespace, &owner.name)?.metadata().controller()
    };
    let of_pods = job.tasks.first().and_then(|task| model.tasks[*task].template.owner.as_ref());
    let group = model.objects.get(job.key.kind, namespace, &job.key.name);
    let of_group = group.and_then(|group| group.metadata().controller());
    [of_pods, of_group].into_iter().flat_map(move |first| std::iter::successors(first, above).take(LONGEST_CHAIN))
}

/// A group that is named after a UID goes by the name of that owner, or of its one pod.
pub(crate) fn name_of<'a>(model: &'a Model, job: &'a Job) -> &'a Text {
    let group = &job.key.name;
    let is_namesake =
        |uid: &Text| !uid.is_empty() && group.strip_suffix(uid.as_str()).is_some_and(|it| it.ends_with('-'));
    if let Some(owner) = owners(model, job).find(|owner| is_namesake(&owner.uid)) {
        return &owner.name;
    }
    match job.tasks.first().map(|task| &model.tasks[*task]) {
        Some(task) if job.spec.origin != Origin::Missing && is_namesake(&task.uid) => &task.name,
        _ => group,
    }
}

/// As `namespace/name`.
pub(crate) fn full_name(model: &Model, job: &Job) -> String {
    format!("{}/{}", job.key.namespace, name_of(model, job))
}
