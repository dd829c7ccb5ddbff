//! Job tables: a log of past jobs as CSV, or as Slurm's `sacct` prints it.

mod cells;
mod columns;
mod dates;
mod jobs;
mod numbers;
mod rows;

use std::collections::BTreeSet;
use std::path::PathBuf;

use basalt_api::{Node, Quantity, ResourceList, TextFile};
use serde::Deserialize;
use serde_json::json;

pub use self::columns::Column;
pub use self::dates::DateOrder;
use self::jobs::JobWriter;
use crate::Error;
use crate::files::{Document, LIMITS};

const GPU: &str = "nvidia.com/gpu";

#[derive(Clone, Debug, Default)]
pub struct JobTables {
    pub paths: Vec<PathBuf>,
    /// Headings for columns, in place of the usual ones.
    pub headings: Vec<(Column, String)>,
    /// For dates such as `01/02/2025`, where no other date in the table settles it.
    pub date_order: Option<DateOrder>,
    /// Nodes to add to those in the manifests.
    pub nodes: Option<NodeShape>,
}

#[derive(Clone, Debug)]
pub struct NodeShape {
    pub count: u32,
    pub gpus: u32,
    pub cpus: Option<Quantity>,
    pub memory: Option<Quantity>,
}

impl JobTables {
    /// Adds the nodes, a Job for each row, and the queues that the documents lack.
    pub(crate) fn add_to(&self, documents: &mut Vec<Document>, notes: &mut Vec<String>) -> Result<(), Error> {
        if let Some(shape) = &self.nodes {
            documents.extend(shape.documents());
        }
        let mut tables = Vec::new();
        for path in &self.paths {
            let file = TextFile::read(path, &LIMITS)?;
            tables.push((rows::read(&file, self, notes)?, file.origin));
        }
        let Some((_, origin)) = tables.first() else { return Ok(()) };
        let node = largest_node(documents).ok_or_else(|| {
            Error::new(origin, "the jobs have no nodes to run on; give --nodes, or a file of Node manifests")
        })?;
        let all_rows = || tables.iter().flat_map(|(rows, _)| rows);
        let named = documents.iter().filter(|document| document.value["kind"] == "Queue");
        let known: BTreeSet<&str> = named.filter_map(|queue| queue.value["metadata"]["name"].as_str()).collect();
        let missing: BTreeSet<&str> =
            all_rows().filter_map(|row| row.queue.as_deref()).filter(|it| !known.contains(it)).collect();
        for name in missing {
            let (metadata, spec) = (json!({"name": name}), json!({"weight": 1}));
            let value = json!({"apiVersion": "scheduling.volcano.sh/v1beta1", "kind": "Queue", "metadata": metadata, "spec": spec});
            documents.push(Document { origin: origin.clone(), value });
        }
        let mut writer = JobWriter::new(node, all_rows().map(|row| row.submitted).fold(f64::INFINITY, f64::min));
        for (rows, origin) in &tables {
            for row in rows {
                documents.push(Document { origin: format!("{origin}:{}", row.line).into(), value: writer.job(row) });
            }
        }
        notes.extend(writer.notes());
        Ok(())
    }
}

impl NodeShape {
    fn documents(&self) -> impl Iterator<Item = Document> {
        let gpus = Some(Quantity::from_whole(self.gpus)).filter(|gpus| !gpus.is_zero());
        // Only the resources should limit how many jobs share a node.
        let slots = Some(Quantity::from_whole(10_000));
        let amounts = [(GPU, gpus), ("cpu", self.cpus), ("memory", self.memory), ("pods", slots)];
        let size: ResourceList =
            amounts.into_iter().filter_map(|(name, amount)| Some((name.into(), amount?))).collect();
        let width = self.count.to_string().len();
        (0..self.count).map(move |index| {
            let name = format!("node-{index:0width$}");
            let metadata = json!({"name": name, "labels": {"kubernetes.io/hostname": name}});
            let value =
                json!({"apiVersion": "v1", "kind": "Node", "metadata": metadata, "status": {"allocatable": size}});
            Document { origin: "--nodes".into(), value }
        })
    }
}

/// By GPUs, and then by CPUs.
fn largest_node(documents: &[Document]) -> Option<ResourceList> {
    let nodes = documents.iter().filter(|document| document.value["kind"] == "Node");
    let statuses = nodes.filter_map(|document| Some(Node::deserialize(&document.value).ok()?.status));
    let sizes = statuses.map(|status| if status.allocatable.is_empty() { status.capacity } else { status.allocatable });
    sizes.max_by_key(|size| (size.get(GPU).copied(), size.get("cpu").copied()))
}
