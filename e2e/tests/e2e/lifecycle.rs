//! Starting, stopping, and a cluster that changes under the scheduler.

use std::process::Command;
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use basalt_e2e::kinds::{HYPER_NODE, NAMESPACE, POD, POD_GROUP, QUEUE};
use basalt_e2e::manifests::{group, members, node, pod, queue};
use basalt_e2e::{Manifest, Scheduler, eventually, holds_for, output_of, programs};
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

#[test]
fn a_name_has_one_leader_across_namespaces() -> Result<()> {
    scenario(|lab| {
        lab.api.create(&Manifest::new(NAMESPACE, "elsewhere"))?;
        let start = |flags: &[&str]| lab.start(lab.basalt_command().arg("--leader-elect").args(flags));
        let leads = |scheduler: &Scheduler, expected: u8| {
            ensure!(
                scheduler.metrics()?.contains(&format!("basalt_leader {expected}")),
                "basalt_leader is not {expected}"
            );
            Ok(())
        };
        let mut first = start(&["--scheduler-name=second-name"])?;
        eventually(|| leads(&first, 1))?;
        let mut command = Command::new(lab.binary);
        command.arg("--kubeconfig").arg(&lab.plane.kubeconfig);
        let other =
            lab.start(command.args(["--scheduler-name=second-name", "--leader-elect-resource-namespace=elsewhere"]))?;
        holds_for(4, || leads(&other, 0))?;
        first.process.signal("TERM")?;
        eventually(|| leads(&other, 1))
    })
}

#[test]
fn another_controller_can_apply_a_queues_state() -> Result<()> {
    scenario(|lab| {
        lab.install_crds()?;
        lab.api.create_each([queue("old"), queue("new")])?;
        // As an earlier release left it.
        let status = format!("{}/old/status?fieldManager=basalt", QUEUE.path(None));
        lab.api.call("PATCH", &status, Some(&json!({"status": {"state": "Open"}})))?;
        let _basalt = lab.start_basalt()?;
        for name in ["old", "new", "default"] {
            eventually(|| lab.check_field(QUEUE, name, "/status/state", "Open"))?;
            let closed = Manifest::new(QUEUE, name).with(json!({"status": {"state": "Closed"}}));
            let mut apply = programs::KUBECTL.command()?;
            apply.arg("--kubeconfig").arg(&lab.plane.kubeconfig).arg("--cache-dir").arg(lab.plane.file("kubectl"));
            apply.args(["apply", "--server-side", "--subresource=status", "--field-manager=queue-controller", "-f"]);
            apply.arg(lab.plane.write("closed.json", &closed.json.to_string())?);
            eventually(|| output_of(&mut apply))?;
            lab.check_field(QUEUE, name, "/status/state", "Closed")?;
        }
        Ok(())
    })
}

#[test]
fn a_pod_that_its_kubelet_rejects_is_counted_once() -> Result<()> {
    scenario(|lab| {
        lab.api.create_each([node("node", 1), pod("late", 1)])?;
        let basalt = lab.start_basalt()?;
        eventually(|| lab.check_bound("late", 1))?;
        lab.api.patch_status(POD, "late", json!({"phase": "Failed", "reason": "OutOfcpu"}))?;
        lab.api.patch_status(POD, "late", json!({"message": "Node didn't have enough resource"}))?;
        lab.api.create(&pod("next", 1))?;
        eventually(|| lab.check_bound("next", 1))?;
        let metrics = basalt.metrics()?;
        let count = metrics.lines().find_map(|line| line.strip_prefix("basalt_kubelet_rejections_total "));
        ensure!(count.context("no such metric")? == "1", "counted {count:?}");
        Ok(())
    })
}
