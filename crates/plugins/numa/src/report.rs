//! The `Numatopology` in which Volcano's resource exporter describes a node.

use std::collections::{BTreeMap, BTreeSet};

use basalt_api::{CustomKind, CustomObject, Kind, Quantity, Text, fields_of, wire};
use rustc_hash::FxHashMap;

use crate::kubelet::{Cpus, MOST_CELLS, Policy};

static KIND: CustomKind = CustomKind {
    api_versions: &["nodeinfo.volcano.sh/v1alpha1"],
    name: "Numatopology",
    plural: "numatopologies",
    namespaced: false,
    fields: fields_of::<Numatopology>,
};
pub const NUMATOPOLOGY: Kind = Kind::Custom(&KIND);
const CPU: &str = "cpu";

wire! {
    struct Numatopology {
        spec: Spec,
    }

    struct Spec {
        policies: BTreeMap<Text, Text>,
        res_reserved: BTreeMap<Text, Text>,
        numares: BTreeMap<Text, Free>,
        cpu_detail: BTreeMap<Text, CpuDetail>,
        pod_allocations: Vec<PodAllocation>,
    }

    struct Free {
        allocatable: Text,
    }

    struct CpuDetail {
        numa: u32,
        socket: u32,
        core: u32,
    }

    struct PodAllocation {
        uid: Text,
        container_allocations: Vec<ContainerAllocation>,
    }

    struct ContainerAllocation {
        allocations: BTreeMap<Text, Text>,
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Report {
    pub(crate) policy: Policy,
    pub(crate) sizes: Cpus,
    /// What pods could have if there were none: all but the reserved.
    pub(crate) unreserved: Cpus,
    pub(crate) free: Cpus,
    /// The free CPUs as they are listed, such as `0,9-20`.
    pub(crate) free_list: Text,
    /// By UID. Older exporters list no pods.
    pub(crate) pods: FxHashMap<Text, Cpus>,
}

impl Report {
    /// `Ok(None)` if the node's kubelet aligns no CPUs.
    pub(crate) fn read(object: &CustomObject) -> Result<Option<Self>, String> {
        let spec = object.read::<Numatopology>().map_err(|error| error.to_string())?.spec;
        let policy_of = |manager| spec.policies.get(manager).map_or("", Text::as_str);
        let named = policy_of("TopologyManagerPolicy");
        let policy =
            Policy::parse(named).ok_or_else(|| format!("{named:.100?} is no policy of the topology manager"))?;
        if policy == Policy::None || policy_of("CPUManagerPolicy") != "static" {
            return Ok(None);
        }
        let machine = Machine::read(&spec)?;
        let free_list = spec.numares.get(CPU).map(|free| free.allocatable.clone()).unwrap_or_default();
        let mut pods = FxHashMap::default();
        for pod in &spec.pod_allocations {
            let lists = pod.container_allocations.iter().filter_map(|container| container.allocations.get(CPU));
            pods.insert(pod.uid.clone(), machine.count(lists.map(Text::as_str))?);
        }
        Ok(Some(Self {
            policy,
            unreserved: machine.tally(machine.cell_of.keys().copied()),
            free: machine.count([free_list.as_str()].into_iter())?,
            sizes: machine.sizes,
            free_list,
            pods,
        }))
    }
}

struct Machine {
    /// For each CPU that is not reserved.
    cell_of: BTreeMap<u32, usize>,
    sizes: Cpus,
}

impl Machine {
    fn read(spec: &Spec) -> Result<Self, String> {
        let cells: Vec<u32> =
            spec.cpu_detail.values().map(|cpu| cpu.numa).collect::<BTreeSet<_>>().into_iter().collect();
        if !(1..=MOST_CELLS).contains(&cells.len()) {
            return Err(format!("cpuDetail must have from 1 to {MOST_CELLS} NUMA nodes"));
        }
        let (mut cpus, mut sizes) = (Vec::new(), Cpus::from_elem(0, cells.len()));
        for (id, detail) in &spec.cpu_detail {
            let id: u32 = id.parse().map_err(|_| format!("cpuDetail has {id:.100?}, which is no CPU's number"))?;
            let cell = cells.partition_point(|numa| *numa < detail.numa);
            sizes[cell] += 1;
            cpus.push((cell, detail.socket, detail.core, id));
        }
        let reserved = spec.res_reserved.get(CPU).map_or("0", Text::as_str);
        let reserved: Quantity =
            reserved.parse().map_err(|_| format!("resReserved.cpu is {reserved:.100?}, which is no quantity"))?;
        // The kubelet reserves the first cores.
        cpus.sort_unstable();
        let unreserved = cpus.into_iter().skip(usize::try_from(reserved.whole()).unwrap_or_default());
        Ok(Self { cell_of: unreserved.map(|(cell, .., id)| (id, cell)).collect(), sizes })
    }

    /// The unreserved CPUs that are in any of the lists.
    fn count<'a>(&self, lists: impl Iterator<Item = &'a str>) -> Result<Cpus, String> {
        let mut listed = BTreeSet::new();
        for part in lists.flat_map(|list| list.split(',')).map(str::trim).filter(|part| !part.is_empty()) {
            let (first, last) = part.split_once('-').unwrap_or((part, part));
            match (first.parse::<u32>(), last.parse::<u32>()) {
                (Ok(first), Ok(last)) if first <= last => {
                    listed.extend(self.cell_of.range(first..=last).map(|(id, _)| *id))
                }
                _ => return Err(format!("{part:.100?} is neither a CPU nor a range of them")),
            }
        }
        Ok(self.tally(listed.into_iter()))
    }

    fn tally(&self, cpus: impl Iterator<Item = u32>) -> Cpus {
        let mut counts = Cpus::from_elem(0, self.sizes.len());
        for cpu in cpus {
            counts[self.cell_of[&cpu]] += 1;
        }
        counts
    }
}
