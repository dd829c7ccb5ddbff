//! A pool is written as one Node that stands for all of its nodes.

use std::sync::Arc;
use std::time::Duration;

use basalt_api::{Kind, Node, Object, Text, parse_duration};
use basalt_model::{Resources, effective_request};

use crate::Error;

const SIZE: &str = "basalt.sh/pool-size";
const STARTUP: &str = "basalt.sh/pool-startup";
const IDLE: &str = "basalt.sh/pool-idle";
const LOSSES: &str = "basalt.sh/pool-losses-per-day";
const HOSTNAME: &str = "kubernetes.io/hostname";
const MOST_NODES: usize = 100_000;

#[derive(Clone)]
pub(in crate::replay) struct PoolSpec {
    pub(super) node: Arc<Node>,
    /// The template's CSINode, and the daemons on it.
    companions: Vec<Object>,
    pub(super) least: usize,
    pub(super) most: usize,
    pub(super) startup: Duration,
    /// How long a node may stand empty.
    pub(super) idle: Duration,
    /// How often each node is taken away, on average.
    pub(super) losses_per_day: f64,
}

pub(in crate::replay) fn is_template(object: &Object) -> bool {
    object.kind() == Kind::Node && object.metadata().annotations.contains_key(SIZE)
}

/// Takes the pools' templates out of the objects.
pub(in crate::replay) fn take_templates(objects: &mut Vec<Object>) -> Result<Vec<PoolSpec>, Error> {
    let mut pools = Vec::new();
    for template in objects.extract_if(.., |object| is_template(object)).collect::<Vec<_>>() {
        let Object::Node(node) = &template else { continue };
        let belongs = |object: &mut Object| match object {
            Object::CsiNode(csi) => csi.metadata.name == node.metadata.name,
            Object::Pod(pod) => pod.spec.node_name == node.metadata.name,
            _ => false,
        };
        let text = |key, default| node.metadata.annotations.get(key).unwrap_or(default);
        let duration =
            |key, default| parse_duration(text(key, default)).map_err(|it| Error::annotation(&template, key, it));
        let (least, most) = size(text(SIZE, "")).ok_or_else(|| {
            Error::annotation(
                &template,
                SIZE,
                format!("write the fewest and the most nodes, as in 0-20, up to {MOST_NODES}"),
            )
        })?;
        let losses = text(LOSSES, "0").trim().parse().ok().filter(|rate| (0.0..=100.0).contains(rate));
        pools.push(PoolSpec {
            node: node.clone(),
            companions: objects.extract_if(.., belongs).collect(),
            least,
            most,
            startup: duration(STARTUP, "2m")?,
            idle: duration(IDLE, "10m")?,
            losses_per_day: losses
                .ok_or_else(|| Error::annotation(&template, LOSSES, "write a number from 0 to 100"))?,
        });
    }
    Ok(pools)
}

fn size(text: &str) -> Option<(usize, usize)> {
    let (least, most) = text.split_once('-').unwrap_or((text, text));
    let (least, most) = (least.trim().parse().ok()?, most.trim().parse().ok()?);
    (least <= most && most <= MOST_NODES).then_some((least, most))
}

impl PoolSpec {
    pub(super) fn daemons(&self) -> impl Iterator<Item = Resources> {
        self.companions
            .iter()
            .filter_map(|it| if let Object::Pod(pod) = it { Some(effective_request(pod)) } else { None })
    }

    /// What a new node has left for other pods.
    pub(super) fn room(&self) -> Resources {
        self.daemons().fold(Resources::from_list(&self.node.status.allocatable), |room, daemon| room - &daemon)
    }

    /// The Node of this name, with its CSINode and its daemons.
    pub(super) fn objects(&self, name: &Text) -> Vec<Object> {
        let mut objects = vec![Object::Node(self.node.clone())];
        objects.extend_from_slice(&self.companions);
        for object in &mut objects {
            let own_name = match object {
                Object::Pod(pod) => {
                    Arc::make_mut(pod).spec.node_name = name.clone();
                    let stem = pod.metadata.name.strip_suffix(self.node.metadata.name.as_str());
                    stem.map_or_else(|| format!("{}-{name}", pod.metadata.name), |stem| format!("{stem}{name}")).into()
                }
                Object::Node(node) => {
                    Arc::make_mut(node).metadata.labels.insert(HOSTNAME, name.clone());
                    name.clone()
                }
                _ => name.clone(),
            };
            let metadata = object.metadata_mut();
            (metadata.uid, metadata.creation_timestamp) = (format!("{}-{name}", metadata.uid).into(), None);
            metadata.name = own_name;
        }
        objects
    }
}
