//! Every job and node as it stands, with why each waits or idles.

mod jobs;
mod nodes;
mod waits;

use basalt_api::Time;
use basalt_model::{Resource, Resources};
use basalt_views::{Amounts, JobView, NodeView, Views};
pub(crate) use jobs::waiting_line;
pub(crate) use waits::{Diagnoses, told_start, told_wait};

use crate::error::Error;
use crate::sandbox::Sandbox;
use crate::situation::Sight;

#[derive(Clone, Debug)]
pub struct Outlook {
    pub now: Time,
    /// The waiting ones by queue and place, and then the running ones by name. Expected starts need a forecast.
    pub jobs: Vec<JobView>,
    /// By name.
    pub nodes: Vec<NodeView>,
    pub views: Views,
    /// The cluster's accelerator, or else CPU.
    pub main_resource: Resource,
    /// Of all nodes, the closed ones included.
    pub allocatable: Amounts,
    pub used: Amounts,
}

pub fn outlook(sandbox: &Sandbox<'_>) -> Result<Outlook, Error> {
    let (model, views) = (sandbox.model(), sandbox.views());
    let nodes = || model.nodes.values().filter(|node| node.spec.is_ours());
    let allocatable: Resources = nodes().map(|node| &node.spec.allocatable).sum();
    let used: Resources = nodes().map(|node| &node.used).sum();
    let main_resource = main_resource(&allocatable);
    let (jobs, nodes) = match sandbox.situation.sight {
        Sight::Whole => {
            let mut diagnoses = Diagnoses::new(sandbox.settled()?);
            let jobs = jobs::views(sandbox, &mut |job| diagnoses.wait_of(job));
            let nodes = nodes::views(model, &diagnoses.settled, &jobs, &views, &main_resource);
            (jobs, nodes)
        }
        Sight::Partial { .. } => (jobs::views(sandbox, &mut |job| waits::as_told(&sandbox.present, job)), Vec::new()),
    };
    let (allocatable, used) = (Amounts::from(&allocatable), Amounts::from(&used));
    Ok(Outlook { now: sandbox.situation.now, jobs, nodes, views, main_resource, allocatable, used })
}

/// Whole GPUs come first, as a sharing plugin offers each card many times over.
fn main_resource(allocatable: &Resources) -> Resource {
    let accelerators = allocatable.iter().filter(|(resource, _)| resource.is_accelerator());
    let chief = accelerators.max_by_key(|(resource, amount)| (**resource == Resource::Gpu, *amount));
    chief.map_or(Resource::Cpu, |(resource, _)| resource.clone())
}
