//! What a job's annotations say about its roles.

use basalt_api::{Labels, Text};

pub(crate) const AFFINITY: &str = "volcano.sh/task-topology-affinity";
pub(crate) const ANTI_AFFINITY: &str = "volcano.sh/task-topology-anti-affinity";
pub(crate) const ORDER: &str = "volcano.sh/task-topology-task-order";

/// Some of [`Relations::roles`], as a bit for each.
pub(crate) type RoleSet = u64;

#[derive(Clone, Debug, Default)]
pub(crate) struct Relations {
    pub(crate) roles: Vec<Role>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Role {
    pub(crate) name: Text,
    pub(crate) affine: RoleSet,
    pub(crate) anti_affine: RoleSet,
    /// Its position in the task order.
    listed_at: Option<usize>,
}

impl Relations {
    /// `Ok(None)` if the job has no such annotation.
    pub(crate) fn read(annotations: &Labels) -> Result<Option<Self>, String> {
        let mut relations = Self::default();
        relations.relate(annotations, AFFINITY, |role| &mut role.affine)?;
        relations.relate(annotations, ANTI_AFFINITY, |role| &mut role.anti_affine)?;
        for (position, name) in names(annotations.get(ORDER).unwrap_or_default()).enumerate() {
            if let Some(role) = relations.index_of(name) {
                relations.roles[role].listed_at.get_or_insert(position);
            }
        }
        Ok((!relations.roles.is_empty()).then_some(relations))
    }

    /// A set of one relates a role to itself, and a larger set each role to the others.
    fn relate(
        &mut self,
        annotations: &Labels,
        key: &str,
        relation: fn(&mut Role) -> &mut RoleSet,
    ) -> Result<(), String> {
        for set in annotations.get(key).unwrap_or_default().split(';') {
            let mut members: RoleSet = 0;
            for name in names(set) {
                let role = self.index_of(name).unwrap_or(self.roles.len());
                if role == RoleSet::BITS as usize {
                    return Err(format!("{key} names more than {} roles", RoleSet::BITS));
                }
                if role == self.roles.len() {
                    self.roles.push(Role { name: name.into(), ..Role::default() });
                }
                if members >> role & 1 == 1 {
                    return Err(format!("{key} names {name:.100?} twice in one set"));
                }
                members |= 1 << role;
            }
            for (index, role) in self.roles.iter_mut().enumerate().filter(|(index, _)| members >> index & 1 == 1) {
                *relation(role) |= if members.count_ones() == 1 { members } else { members & !(1 << index) };
            }
        }
        Ok(())
    }

    pub(crate) fn index_of(&self, name: &str) -> Option<usize> {
        self.roles.iter().position(|role| role.name == name)
    }

    /// Lower goes into a bucket first: by the task order, and then the role with the strongest relation.
    pub(crate) fn rank(&self, index: usize) -> (usize, usize, usize) {
        let (role, own) = (&self.roles[index], 1 << index);
        let strongest =
            [role.anti_affine & own, role.affine & !own, role.affine & own].iter().position(|set| *set != 0);
        (role.listed_at.unwrap_or(usize::MAX), strongest.unwrap_or(usize::MAX), index)
    }
}

fn names(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim).filter(|name| !name.is_empty())
}
