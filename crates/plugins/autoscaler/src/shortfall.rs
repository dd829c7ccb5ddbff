//! What a job still needs for its minimum, as sets of equal pods.

use std::rc::Rc;

use basalt_model::{Job, Model, Node, Resource, Resources, Task, Template};

/// The API's limit on the pod sets of a request.
const MOST_SETS: usize = 32;
/// More pods than a scale-up could ever hold.
const MOST_PIECES: i128 = 16_384;

pub(crate) struct Pods {
    pub(crate) request: Resources,
    /// Where they may run. A group that has no pod yet gives no hint of that.
    pub(crate) like: Option<Rc<Template>>,
    pub(crate) count: u32,
}

pub(crate) struct Shortfall(pub(crate) Vec<Pods>);

/// Whether the job has less than its minimum of pods or of resources.
pub(crate) fn is_short(job: &Job) -> bool {
    !job.is_finished() && (!job.is_whole() || !without_pod_slots(job.unmet_resources()).is_zero())
}

fn without_pod_slots(mut resources: Resources) -> Resources {
    resources.set(&Resource::Pods, 0);
    resources
}

/// The waiting pods that its minimums of members and of resources take.
pub(crate) fn waiting_minimum<'a>(model: &'a Model, job: &Job) -> Vec<&'a Task> {
    let members = job.spec.min_member.saturating_sub(job.counts.standing()) as usize;
    let mut unmet = without_pod_slots(job.unmet_resources());
    let mut tasks = Vec::new();
    for task in job.waiting_tasks().map(|task| &model.tasks[task]) {
        if tasks.len() >= members && unmet.min(task.request()).is_zero() {
            break;
        }
        unmet = unmet.beyond(task.request());
        tasks.push(task);
    }
    tasks
}

impl Shortfall {
    /// `None` if the job has more kinds of pod than a request can name, or needs nothing.
    pub(crate) fn of(model: &Model, job: &Job) -> Option<Self> {
        let tasks = waiting_minimum(model, job);
        let mut sets: Vec<Pods> = Vec::new();
        for task in &tasks {
            let is_alike = |like: &Rc<Template>| like.shape.id == task.shape().id && like.peers == task.template.peers;
            if let Some(set) = sets.iter_mut().find(|set| set.like.as_ref().is_some_and(is_alike)) {
                set.count += 1;
            } else if sets.len() < MOST_SETS {
                sets.push(Pods { request: task.request().clone(), like: Some(task.template.clone()), count: 1 });
            } else {
                return None;
            }
        }
        let unmet = job.unmet_resources().beyond(&tasks.iter().map(|task| task.request()).sum());
        let absent = (job.spec.min_member.saturating_sub(job.counts.standing()) as usize).saturating_sub(tasks.len());
        let like = tasks.last().copied().or(job.tasks.first().map(|task| &model.tasks[*task]));
        sets.extend(pods_to_come(model, &without_pod_slots(unmet), absent, like));
        (1..=MOST_SETS).contains(&sets.len()).then_some(Self(sets))
    }

    pub(crate) fn sum(&self) -> Resources {
        let of_set = |set: &Pods| set.request.map(|amount| amount * i128::from(set.count));
        self.0.iter().fold(Resources::ZERO, |sum, set| sum + &of_set(set))
    }

    /// Takes off the pods that the node has room for, and says whether there were any.
    pub(crate) fn take(&mut self, node: &Node) -> bool {
        let (mut free, mut has_taken) = (node.free.clone(), false);
        for set in self.0.iter_mut().filter(|set| set.like.as_ref().is_none_or(|like| accepts(like, node))) {
            let count = set.request.times_in(&free).min(set.count);
            free -= &set.request.map(|amount| amount * i128::from(count));
            set.count -= count;
            has_taken |= count > 0;
        }
        has_taken
    }
}

/// `minResources` does not say how it divides into pods. It is split among the members that are still to come, or else
/// into pieces no larger than the known pod or the largest node.
fn pods_to_come(model: &Model, unmet: &Resources, absent: usize, like: Option<&Task>) -> Option<Pods> {
    if unmet.is_zero() {
        return None;
    }
    let pieces = |size: &Resources| {
        let sized = unmet.iter().filter(|(resource, _)| size.get(resource) > 0);
        sized.map(|(resource, amount)| divided_up(amount, size.get(resource))).max().unwrap_or(1)
    };
    let ours = model.nodes.values().filter(|node| node.spec.is_ours());
    let largest = ours.fold(Resources::ZERO, |largest, node| largest.max(&node.spec.allocatable));
    let guess = match like {
        _ if absent > 1 => absent as i128,
        Some(task) => pieces(task.request()).max(pieces(&largest)),
        None => pieces(&largest),
    };
    // More pieces than accelerators would give each piece one, and ask for too many.
    let accelerators = unmet.iter().filter(|(resource, amount)| resource.is_accelerator() && *amount > 0);
    let count = accelerators.fold(guess, |count, (_, amount)| count.min(amount)).clamp(1, MOST_PIECES);
    let mut request = unmet.map(|amount| divided_up(amount, count));
    request.set(&Resource::Pods, 1);
    Some(Pods { request, like: like.map(|task| task.template.clone()), count: count as u32 })
}

fn divided_up(amount: i128, by: i128) -> i128 {
    (amount + by - 1) / by
}

/// Whether the pod's selectors and tolerations let it use the node.
fn accepts(like: &Template, node: &Node) -> bool {
    let (shape, labels) = (&like.shape, &node.spec.labels);
    let mut repelling = node.spec.taints.iter().filter(|taint| taint.effect != "PreferNoSchedule");
    labels.includes(&shape.node_selector)
        && shape.node_affinity.required.as_ref().is_none_or(|required| required.matches(&node.name, labels))
        && repelling.all(|taint| shape.tolerations.iter().any(|toleration| toleration.tolerates(taint)))
}
