//! Sorts a job's pods into buckets, each of which should share a node.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use basalt_model::{Job, Model, NodeId, TaskId};
use rustc_hash::FxHashMap;

use crate::relations::{Relations, RoleSet};

#[derive(Clone)]
pub(crate) struct Buckets {
    pub(crate) relations: Relations,
    /// Each pod whose role has a relation, with its role and its bucket.
    pub(crate) members: FxHashMap<TaskId, (usize, usize)>,
    /// The pods of each bucket, in the order in which they joined.
    pub(crate) buckets: Vec<Vec<TaskId>>,
}

#[derive(Clone)]
struct Tally {
    roles: RoleSet,
    by_role: Vec<u32>,
}

impl Buckets {
    /// The placed pods of each node form a bucket. Each other pod joins the one with the most affine pods and no
    /// anti-affine one, and of equals the smallest.
    pub(crate) fn fill(model: &Model, job: &Job, relations: Relations) -> Self {
        let live =
            job.tasks.iter().filter(|task| !model.tasks[**task].is_finished() && model.tasks[**task].leaving.is_none());
        let mut pods: Vec<(TaskId, usize)> =
            live.filter_map(|task| Some((*task, relations.index_of(&model.tasks[*task].template.role)?))).collect();
        pods.sort_by_key(|(id, role)| {
            let task = &model.tasks[*id];
            (task.node().is_none(), relations.rank(*role), task.name.len(), &task.name)
        });
        let (mut members, mut buckets, mut tallies) = (FxHashMap::default(), Vec::<Vec<TaskId>>::new(), Vec::new());
        let mut by_node: BTreeMap<NodeId, usize> = BTreeMap::new();
        for (task, role) in pods {
            let index = match model.tasks[task].node() {
                Some(node) => *by_node.entry(node).or_insert(buckets.len()),
                None => best(&relations, role, &tallies, &buckets).unwrap_or(buckets.len()),
            };
            if index == buckets.len() {
                buckets.push(Vec::new());
                tallies.push(Tally { roles: 0, by_role: vec![0; relations.roles.len()] });
            }
            buckets[index].push(task);
            tallies[index].roles |= 1 << role;
            tallies[index].by_role[role] += 1;
            members.insert(task, (role, index));
        }
        Self { relations, members, buckets }
    }
}

fn best(relations: &Relations, role: usize, tallies: &[Tally], buckets: &[Vec<TaskId>]) -> Option<usize> {
    let role = &relations.roles[role];
    if role.affine == 0 {
        return None;
    }
    let affine = |tally: &Tally| -> u32 {
        tally.by_role.iter().enumerate().filter(|(other, _)| role.affine >> other & 1 == 1).map(|(_, pods)| pods).sum()
    };
    let open = tallies.iter().enumerate().filter(|(_, tally)| tally.roles & role.anti_affine == 0);
    open.min_by_key(|(index, tally)| (Reverse(affine(tally)), buckets[*index].len())).map(|(index, _)| index)
}
