//! The members of each job, reduced to one for each thing that members say about their job.

use std::cmp::Reverse;
use std::rc::Rc;

use basalt_api::Kind;
use basalt_model::{JobId, Template};
use smallvec::SmallVec;

use crate::keys;
use crate::membership::{needs_no_group, own_minimum};

/// By the job's index. A job is removed only once it has no members, so its successor finds an empty list.
#[derive(Clone, Default)]
pub(crate) struct Variants(Vec<SmallVec<[Variant; 1]>>);

#[derive(Clone)]
struct Variant {
    sample: Rc<Template>,
    members: u32,
}

/// All that a member says about its job. The least speaks first, so that the order of arrival does not matter.
fn statement(pod: &Template, kind: Kind) -> impl Ord {
    let annotations = [keys::QUEUE, keys::MIN_MEMBER, keys::TOPOLOGY_MODE, keys::TOPOLOGY_TIER, keys::GANG_GROUPS]
        .map(|key| pod.annotations.get(key));
    let priority = (Reverse(pod.priority), &pod.priority_class);
    (!needs_no_group(pod, kind), pod.owner.is_none(), priority, annotations, own_minimum(pod), &pod.role)
}

fn position(variants: &[Variant], pod: &Template, kind: Kind) -> Result<usize, usize> {
    if let Some(index) = variants.iter().take(2).position(|variant| std::ptr::eq(&*variant.sample, pod)) {
        return Ok(index);
    }
    variants.binary_search_by(|variant| statement(&variant.sample, kind).cmp(&statement(pod, kind)))
}

impl Variants {
    pub(crate) fn of(&self, job: JobId) -> SmallVec<[&Template; 4]> {
        self.0.get(job.index()).into_iter().flatten().map(|variant| &*variant.sample).collect()
    }

    /// Says whether the member says anything new.
    pub(crate) fn add(&mut self, job: JobId, kind: Kind, pod: &Rc<Template>) -> bool {
        if self.0.len() <= job.index() {
            self.0.resize(job.index() + 1, SmallVec::new());
        }
        let variants = &mut self.0[job.index()];
        let found = position(variants, pod, kind);
        match found {
            Ok(index) => variants[index].members += 1,
            Err(index) => variants.insert(index, Variant { sample: Rc::clone(pod), members: 1 }),
        }
        found.is_err()
    }

    /// Says whether no other member says the same.
    pub(crate) fn remove(&mut self, job: JobId, kind: Kind, pod: &Template) -> bool {
        let Some(variants) = self.0.get_mut(job.index()) else { return false };
        let Ok(index) = position(variants, pod, kind) else { return false };
        variants[index].members -= 1;
        let was_last = variants[index].members == 0;
        if was_last {
            variants.remove(index);
        }
        was_last
    }
}
