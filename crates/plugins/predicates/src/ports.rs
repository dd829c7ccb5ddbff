//! Host ports. They are read from the node's few pods, so there are no books to keep.

use basalt_model::{HostPort, Model, Node, TaskId, fingerprint};
use basalt_session::{Horizon, Probe, Reason, Role, Verdict};

use crate::verdict::{NAME, full};

const ANY_ADDRESS: &str = "0.0.0.0";

pub(crate) struct Ports<'a> {
    pub(crate) model: &'a Model,
    pub(crate) wanted: &'a [HostPort],
    pub(crate) horizon: Horizon,
}

impl Probe for Ports<'_> {
    fn key(&self) -> u64 {
        fingerprint(self.wanted)
    }

    fn role(&self) -> Role {
        Role::Local
    }

    fn check(&self, node: &Node) -> Verdict {
        let is_in_the_way = |task: &TaskId| {
            let taken = &self.model.tasks[*task].template.host_ports;
            taken.iter().any(|taken| self.wanted.iter().any(|wanted| clash(taken, wanted)))
        };
        if !node.tasks.iter().any(is_in_the_way) {
            return Verdict::Fits;
        }
        let reason = Reason::fixed(NAME, "node(s) didn't have free ports for the requested pod ports");
        full(reason, self.horizon, node.tasks.iter().copied().filter(is_in_the_way))
    }
}

fn clash(a: &HostPort, b: &HostPort) -> bool {
    a.port == b.port && a.protocol == b.protocol && (a.ip == b.ip || a.ip == ANY_ADDRESS || b.ip == ANY_ADDRESS)
}
