//! Starting, stopping, and a cluster that changes under the scheduler.

use std::process::Command;
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Result, ensure};
use basalt_e2e::kinds::{HYPER_NODE, POD, POD_GROUP, QUEUE};
use basalt_e2e::manifests::{group, members, node, pod};
use basalt_e2e::{eventually, holds_for};
use serde_json::json;

use crate::lab::scenario;

#[test]
fn works_without_crds_and_notices_when_they_appear() -> Result<()> {
    scenario(|lab| {
        lab.api.create_each([node("node", 8), pod("alone", 1)].into_iter().chain(members("gang", 2, 1)))?;
        let _basalt = lab.start_basalt()?;
        eventually(|| lab.check_bound("alone", 1))?;
        holds_for(1, || lab.check_bound("gang", 0))?;

        lab.install_crds()?;
        lab.api.create(&group("gang", 2))?;
        eventually(|| lab.check_bound("gang", 2))?;
        eventually(|| lab.check_field(QUEUE, "default", "/status/allocated/cpu", "3"))
    })
}

#[test]
fn exits_cleanly_on_sigterm_and_resumes_where_it_stopped() -> Result<()> {
    scenario(|lab| {
        lab.install_crds()?;
        lab.api.create_each([node("node", 6), pod("before", 2)])?;
        let mut basalt = lab.start_basalt()?;
        eventually(|| lab.check_bound("before", 1))?;
        basalt.process.signal("TERM")?;
        let status = basalt.process.wait_for_exit()?;
        ensure!(status.success(), "after SIGTERM, {status}");

        // The room that is left suits either the older pod, or the rest of a gang that was cut off while it bound.
        lab.api.create_each([pod("older", 3), group("gang", 2)])?;
        lab.api.create(&pod("gang-0", 1).in_group("gang").spec(json!({"nodeName": "node"})))?;
        lab.api.create(&pod("gang-1", 3).in_group("gang"))?;
        let _basalt = lab.start_basalt()?;
        eventually(|| lab.check_field(POD_GROUP, "gang", "/status/phase", "Running"))?;
        eventually(|| lab.check_waits("older", "Unschedulable", "cpu"))?;

        lab.api.delete(POD, "before")?;
        lab.api.create(&pod("after", 2))?;
        eventually(|| lab.check_bound("after", 1))?;
        lab.check_bound("older", 0)
    })
}

#[test]
fn two_pools_schedule_side_by_side_and_then_write_nothing() -> Result<()> {
    scenario(|lab| {
        lab.install_crds()?;
        let mut schedulers = Vec::new();
        for pool in ["east", "west"] {
            let mut command = Command::new(lab.binary);
            command.arg("--kubeconfig").arg(&lab.plane.kubeconfig).arg(format!("--node-selector=pool:{pool}"));
            schedulers.push(lab.start(command.args(["--scheduler-name", pool, "--default-queue", pool]))?);
        }
        for (pool, cpus) in [("east", 2), ("west", 3)] {
            let racked = node(pool, 4).label("pool", pool).label("volcano.sh/hypernodes", &format!("{pool}_spine"));
            let pods = members(pool, 2, cpus).map(|member| member.spec(json!({"schedulerName": pool})));
            lab.api.create_each([racked, group(pool, 1).spec(json!({"queue": pool}))].into_iter().chain(pods))?;
        }
        eventually(|| lab.check_field(QUEUE, "east", "/status/allocated/cpu", "4"))?;
        eventually(|| lab.check_field(QUEUE, "west", "/status/allocated/cpu", "3"))?;
        eventually(|| {
            let before = lab.plane.writes_served()?;
            sleep(Duration::from_secs(5));
            let writes = lab.plane.writes_served()? - before;
            ensure!(writes == 0, "the schedulers made {writes} writes in five seconds");
            Ok(())
        })?;
        let placements = lab.placements("")?;
        ensure!(placements.iter().all(|(pod, node)| pod.starts_with(node)), "a pod left its pool: {placements:?}");
        lab.check_field(QUEUE, "east", "/status/allocated/cpu", "4")?;
        lab.check_field(QUEUE, "west", "/status/allocated/cpu", "3")?;
        lab.check_field(POD_GROUP, "east", "/status/phase", "Running")?;
        lab.check_field(POD_GROUP, "west", "/status/phase", "Running")?;
        lab.check_field(HYPER_NODE, "spine", "/status/nodeCount", 2)
    })
}
