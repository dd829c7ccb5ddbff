//! What the kubelet does with a pod, under the static CPU policy and the topology manager's container scope.

use basalt_model::{ContainerRole, Qos, Resource, Sizing};
use smallvec::SmallVec;

/// A number of CPUs for each cell.
pub(crate) type Cpus = SmallVec<[u32; 8]>;
/// A bit for each cell.
type CellSet = u32;
pub(crate) const MOST_CELLS: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Policy {
    None,
    BestEffort,
    Restricted,
    SingleNumaNode,
}

impl Policy {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        match text {
            "" | "none" => Some(Self::None),
            "best-effort" => Some(Self::BestEffort),
            "restricted" => Some(Self::Restricted),
            "single-numa-node" => Some(Self::SingleNumaNode),
            _ => None,
        }
    }
}

/// The containers that get CPUs of their own, in the order in which they start, each with how many.
#[derive(Clone, Debug, Default, PartialEq, Hash)]
pub(crate) struct Demand(Vec<(ContainerRole, u32)>);

impl Demand {
    pub(crate) fn of(pod: &Sizing) -> Self {
        let containers = pod.containers.iter().filter(|_| pod.qos == Qos::Guaranteed);
        let millis = containers.map(|container| (container.role, container.request.get(&Resource::Cpu)));
        let whole = millis.filter(|(_, millis)| *millis > 0 && millis % 1000 == 0);
        Self(whole.map(|(role, millis)| (role, u16::try_from(millis / 1000).unwrap_or(u16::MAX).into())).collect())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// The CPUs that the pod would hold, or `None` if it would be rejected. `sizes` has all CPUs, the reserved included.
pub(crate) fn admit(demand: &Demand, policy: Policy, sizes: &[u32], free: &[u32]) -> Option<Cpus> {
    let none = Cpus::from_elem(0, sizes.len());
    // An init container's CPUs stay with the pod, and the containers after it must be where they can reuse them.
    let (mut held, mut reusable) = (none.clone(), none);
    for (role, count) in &demand.0 {
        let available: Cpus = (0..sizes.len()).map(|cell| free[cell] - held[cell] + reusable[cell]).collect();
        let required = (0..sizes.len()).filter(|cell| reusable[*cell] > 0).fold(0, |set, cell| set | 1 << cell);
        let cells = choose_cells(*count, policy, sizes, &available, required)?;
        for (cell, taken) in take(*count, cells, sizes, available).into_iter().enumerate() {
            let reused = taken.min(reusable[cell]);
            held[cell] += taken - reused;
            reusable[cell] =
                if *role == ContainerRole::Init { reusable[cell].max(taken) } else { reusable[cell] - reused };
        }
    }
    Some(held)
}

/// The fewest cells with enough CPUs, and of equals the lowest. They are *preferred* if no fewer would do on an empty
/// machine.
fn choose_cells(count: u32, policy: Policy, sizes: &[u32], available: &[u32], required: CellSet) -> Option<CellSet> {
    let at_least = fewest_cells(count, available)?;
    let all: CellSet = (1 << sizes.len()) - 1;
    let widest = match policy {
        Policy::None => return Some(all),
        Policy::BestEffort => sizes.len() as u32,
        Policy::Restricted => fewest_cells(count, sizes)?,
        Policy::SingleNumaNode => 1,
    };
    let suffices = |set: &CellSet| cells_of(*set).map(|cell| available[cell]).sum::<u32>() >= count;
    (at_least..=widest).find_map(|width| {
        (1..=all).filter(|set| set.count_ones() == width && set & required == required).find(suffices)
    })
}

fn fewest_cells(count: u32, cpus: &[u32]) -> Option<u32> {
    let mut largest_first = Cpus::from_slice(cpus);
    largest_first.sort_unstable_by(|a, b| b.cmp(a));
    (1..=cpus.len()).find(|cells| largest_first[..*cells].iter().sum::<u32>() >= count).map(|cells| cells as u32)
}

/// Idle cells go first if all of one is needed, and then the cells that have least.
fn take(mut count: u32, cells: CellSet, sizes: &[u32], available: Cpus) -> Cpus {
    let mut taken = Cpus::from_elem(0, sizes.len());
    let mut order: SmallVec<[usize; 8]> = cells_of(cells).collect();
    order.sort_by_key(|cell| available[*cell]);
    for cell in order.iter().copied().filter(|cell| available[*cell] == sizes[*cell]) {
        if count >= sizes[cell] {
            taken[cell] = sizes[cell];
            count -= sizes[cell];
        }
    }
    for cell in order {
        let more = count.min(available[cell] - taken[cell]);
        taken[cell] += more;
        count -= more;
    }
    taken
}

fn cells_of(set: CellSet) -> impl Iterator<Item = usize> {
    (0..MOST_CELLS).filter(move |cell| set >> cell & 1 == 1)
}

#[cfg(test)]
mod tests {
    use ContainerRole::{Init, Main, Sidecar};
    use Policy::{BestEffort, Restricted, SingleNumaNode};

    use super::*;

    fn held(containers: &[(ContainerRole, u32)], policy: Policy, free: [u32; 3]) -> Option<Vec<u32>> {
        admit(&Demand(containers.to_vec()), policy, &[4, 4, 4], &free).map(|cpus| cpus.to_vec())
    }

    #[test]
    fn each_policy_admits_its_own_spread() {
        let by_policy =
            |count, free| [BestEffort, Restricted, SingleNumaNode].map(|it| held(&[(Main, count)], it, free).is_some());
        assert_eq!(by_policy(3, [2, 3, 0]), [true, true, true]);
        assert_eq!(by_policy(3, [2, 2, 0]), [true, false, false]);
        assert_eq!(by_policy(6, [4, 0, 2]), [true, true, false]);
        assert_eq!(by_policy(6, [2, 2, 2]), [true, false, false]);
        assert_eq!(by_policy(7, [2, 2, 2]), [false, false, false]);
    }

    #[test]
    fn the_lowest_cell_is_taken_even_if_another_fits_better() {
        assert_eq!(held(&[(Main, 2)], SingleNumaNode, [3, 2, 4]), Some(vec![2, 0, 0]));
        assert_eq!(held(&[(Main, 2), (Main, 3)], SingleNumaNode, [3, 2, 0]), None);
    }

    #[test]
    fn a_whole_cell_goes_before_a_part() {
        assert_eq!(held(&[(Main, 5)], Restricted, [3, 4, 0]), Some(vec![1, 4, 0]));
        assert_eq!(held(&[(Main, 5)], Restricted, [3, 0, 3]), Some(vec![3, 0, 2]));
    }

    #[test]
    fn an_init_container_ties_the_next_to_its_cell_and_a_sidecar_does_not() {
        assert_eq!(held(&[(Init, 1), (Main, 3)], SingleNumaNode, [2, 4, 4]), None);
        assert_eq!(held(&[(Init, 2), (Main, 3)], SingleNumaNode, [3, 4, 4]), Some(vec![3, 0, 0]));
        assert_eq!(held(&[(Sidecar, 1), (Main, 3)], SingleNumaNode, [2, 4, 4]), Some(vec![1, 3, 0]));
    }
}
