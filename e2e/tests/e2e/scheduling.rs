//! Placing pods, and reporting on them.

use anyhow::{Result, ensure};
use basalt_e2e::kinds::{EVENT, JOB, POD, POD_GROUP, QUEUE};
use basalt_e2e::manifests::{group, members, node, pod, queue};
use basalt_e2e::{ControlPlane, Json, Manifest, eventually, holds_for, text};
use serde_json::json;

use crate::lab::{Lab, scenario};

#[test]
fn a_gang_waits_whole_and_starts_when_a_node_arrives() -> Result<()> {
    scenario(|lab| {
        lab.install_crds()?;
        lab.start_kubelet();
        lab.api.create_each([node("first", 4), group("gang", 3)].into_iter().chain(members("gang", 3, 2)))?;
        let _basalt = lab.start_basalt()?;
        for member in ["gang-0", "gang-1", "gang-2"] {
            eventually(|| lab.check_waits(member, "Unschedulable", ""))?;
            eventually(|| check_event(lab, member, "FailedScheduling"))?;
        }
        holds_for(2, || lab.check_bound("gang", 0))?;

        lab.api.create(&node("second", 2))?;
        eventually(|| lab.check_bound("gang", 3))?;
        eventually(|| lab.check_field(POD_GROUP, "gang", "/status/phase", "Running"))?;
        eventually(|| check_event(lab, "gang-0", "Scheduled"))
    })
}

#[test]
fn a_queue_holds_its_capability_and_reports_its_use() -> Result<()> {
    scenario(|lab| {
        lab.install_crds()?;
        let _basalt = lab.start_basalt()?;
        eventually(|| lab.check_field(QUEUE, "default", "/status/state", "Open"))?;

        let in_team = |pod: Manifest| pod.annotation("scheduling.volcano.sh/queue-name", "team");
        let team = queue("team").spec(json!({"capability": {"cpu": "4"}}));
        lab.api.create_each([node("node", 16), team, in_team(pod("early", 3))])?;
        eventually(|| lab.check_field(QUEUE, "team", "/status/allocated/cpu", "3"))?;

        lab.api.create(&in_team(pod("late", 2)))?;
        eventually(|| lab.check_waits("late", "WaitingForQuota", "team"))?;

        lab.api.patch_status(POD, "early", json!({"phase": "Succeeded"}))?;
        eventually(|| lab.check_bound("late", 1))?;
        eventually(|| lab.check_field(QUEUE, "team", "/status/allocated/cpu", "2"))
    })
}

#[test]
fn a_plain_job_is_a_gang_by_its_annotation() -> Result<()> {
    scenario(|lab| {
        lab.start_controllers()?;
        let template = pod("", 2).spec(json!({"restartPolicy": "Never"}));
        let job = Manifest::new(JOB, "job")
            .annotation("scheduling.volcano.sh/group-min-member", "3")
            .spec(json!({"parallelism": 3, "completions": 3, "template": {"spec": template.json["spec"]}}));
        lab.api.create_each([node("first", 4), job])?;
        let _basalt = lab.start_basalt()?;
        eventually(|| {
            let pods = lab.api.list(POD)?;
            ensure!(pods.len() == 3, "the Job has {} pods", pods.len());
            pods.iter().try_for_each(|pod| lab.check_waits(text(pod, "/metadata/name"), "Unschedulable", ""))
        })?;
        lab.api.create(&node("second", 2))?;
        eventually(|| lab.check_bound("job", 3))
    })
}

#[test]
fn writes_keep_the_fields_of_a_newer_volcano() -> Result<()> {
    scenario(|lab| {
        let mut crds = ControlPlane::crds_of(lab.binary)?;
        for crd in &mut crds {
            for part in ["spec", "status"] {
                let fields = format!("/spec/versions/0/schema/openAPIV3Schema/properties/{part}/properties");
                if let Some(Json::Object(fields)) = crd.pointer_mut(&fields) {
                    fields.insert("novelty".to_owned(), json!({"type": "string"}));
                }
            }
        }
        lab.plane.install_crds(&crds)?;
        let novelty = json!({"spec": {"novelty": "kept"}, "status": {"novelty": "kept"}});
        let gang = group("gang", 1).spec(json!({"queue": "team"})).with(novelty.clone());
        lab.api.create_each([node("node", 4), queue("team").with(novelty.clone()), gang])?;
        lab.api.patch_status(QUEUE, "team", novelty["status"].clone())?;
        lab.api.create_each(members("gang", 1, 1))?;

        let _basalt = lab.start_basalt()?;
        eventually(|| lab.check_field(POD_GROUP, "gang", "/status/phase", "Running"))?;
        eventually(|| lab.check_field(QUEUE, "team", "/status/allocated/cpu", "1"))?;
        for (kind, name) in [(POD_GROUP, "gang"), (QUEUE, "team")] {
            lab.check_field(kind, name, "/spec/novelty", "kept")?;
            lab.check_field(kind, name, "/status/novelty", "kept")?;
        }
        Ok(())
    })
}

fn check_event(lab: &Lab, pod: &str, reason: &str) -> Result<()> {
    let told =
        lab.api.list(EVENT)?.iter().any(|event| event["involvedObject"]["name"] == pod && event["reason"] == reason);
    ensure!(told, "{pod} has no {reason} event");
    Ok(())
}
