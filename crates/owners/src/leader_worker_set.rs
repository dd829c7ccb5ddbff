//! LeaderWorkerSet. Each leader and its workers are one gang.

use basalt_api::{CustomKind, CustomObject, Kind, Text, fields_of, wire};
use basalt_model::{Objects, Template};

use crate::gang::{Gang, Member, Operator, count, has_role, read, sub_groups};

static KIND: CustomKind = CustomKind {
    api_versions: &["leaderworkerset.x-k8s.io/v1"],
    name: "LeaderWorkerSet",
    plural: "leaderworkersets",
    namespaced: true,
    fields: fields_of::<LeaderWorkerSet>,
};
pub const LEADER_WORKER_SET: Kind = Kind::Custom(&KIND);
pub(crate) const OPERATOR: Operator = Operator { kind: LEADER_WORKER_SET, member, gang };

const NAME: &str = "leaderworkerset.sigs.k8s.io/name";
const GROUP_INDEX: &str = "leaderworkerset.sigs.k8s.io/group-index";
const WORKER_INDEX: &str = "leaderworkerset.sigs.k8s.io/worker-index";
const SUB_GROUP_INDEX: &str = "leaderworkerset.sigs.k8s.io/subgroup-index";
const REVISION: &str = "leaderworkerset.sigs.k8s.io/template-revision-hash";
pub(crate) const SIZE: &str = "leaderworkerset.sigs.k8s.io/size";
pub(crate) const EXCLUSIVE: &str = "leaderworkerset.sigs.k8s.io/exclusive-topology";

const LEADER: &str = "leader";
const WORKER: &str = "worker";

wire! {
    struct LeaderWorkerSet {
        spec: LeaderWorkerSetSpec,
    }

    struct LeaderWorkerSetSpec {
        leader_worker_template: LeaderWorkerTemplate,
        startup_policy: Text,
    }

    struct LeaderWorkerTemplate {
        size: Option<i32>,
        sub_group_policy: SubGroupPolicy,
    }

    struct SubGroupPolicy {
        sub_group_size: Option<i32>,
    }
}

fn member(pod: &Template) -> Option<Member<'_>> {
    let (owner, group) = (pod.labels.get(NAME)?, pod.labels.get(GROUP_INDEX)?);
    let gang = match pod.labels.get(REVISION) {
        Some(revision) => format!("{owner}-{group}-{revision}"),
        None => format!("{owner}-{group}"),
    };
    let role = if pod.labels.get(WORKER_INDEX) == Some("0") { LEADER } else { WORKER };
    Some(Member { kind: LEADER_WORKER_SET, owner, gang: gang.into(), role })
}

fn gang(_: &Objects, owner: &CustomObject, members: &[&Template]) -> Result<Gang, String> {
    let spec = read::<LeaderWorkerSet>(owner)?.spec;
    let leader_goes_first = spec.startup_policy == "LeaderReady" || owner.metadata.annotations.contains_key(EXCLUSIVE);
    if leader_goes_first && !has_role(members, WORKER) {
        return Ok(Gang { min_member: 1, ..Gang::default() });
    }
    // While a new size rolls out, only the pods know the size of an old group.
    let template = spec.leader_worker_template;
    let own_size = members.iter().find_map(|member| member.annotations.get(SIZE)?.parse().ok());
    let size = own_size.or(template.size).map_or(1, count);
    let mut gang = Gang { min_member: size, ..Gang::default() };
    if let Some(part) =
        template.sub_group_policy.sub_group_size.filter(|_| own_size.is_none() || own_size == template.size)
    {
        gang.sub_groups.push(sub_groups("subgroup", count(part), SUB_GROUP_INDEX));
    }
    Ok(gang)
}
