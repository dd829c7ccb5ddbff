//! What the chart makes of its values.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use basalt_e2e::{Json, in_repository, items, output_of, text};
use serde_json::json;

use super::{IMAGE, helm, helm_on};
use crate::lab::basalt_binary;

#[test]
fn the_charts_crds_are_those_that_basalt_prints() -> Result<()> {
    let printed = output_of(Command::new(basalt_binary()?).arg("crds"))?;
    let file = "charts/basalt/files/crds.yaml";
    ensure!(fs::read_to_string(in_repository(file))? == printed, "stale: run `cargo run -- crds > {file}`");

    let rendered = render(&[IMAGE])?;
    for crd in serde_saphyr::from_multiple::<Json>(&printed)? {
        let intact = rendered.iter().any(|object| object["spec"] == crd["spec"]);
        ensure!(intact, "the chart drops or changes {}", text(&crd, "/metadata/name"));
    }
    Ok(())
}

#[test]
fn volcanos_crds_can_be_left_out() -> Result<()> {
    let groups = |flags: &[&str]| -> Result<BTreeSet<String>> {
        let crds = render(flags)?.into_iter().filter(|object| object["kind"] == "CustomResourceDefinition");
        Ok(crds.map(|crd| text(&crd, "/spec/group").to_owned()).collect())
    };
    assert_eq!(groups(&[IMAGE, "--set=crds.volcano=false"])?, BTreeSet::from(["scheduling.sigs.k8s.io".to_owned()]));
    assert_eq!(groups(&[IMAGE, "--set=crds.volcano=false,crds.elasticQuota=false"])?, BTreeSet::new());
    Ok(())
}

#[test]
fn the_chart_carries_the_shipped_policy_rules_and_dashboards() -> Result<()> {
    let objects =
        render(&[IMAGE, "--set=serviceMonitor.enabled=true,prometheusRule.enabled=true,dashboards.enabled=true"])?;
    let source = |path: &str| fs::read_to_string(in_repository(path));
    let carried = |file: &str| objects.iter().find_map(|object| object["data"][file].as_str()).map(str::trim);

    assert_eq!(carried("scheduler.yaml"), Some(source("config/scheduler.yaml")?.trim()));
    for entry in fs::read_dir(in_repository("config/dashboards"))? {
        let entry = entry?;
        let file = format!("basalt-{}", entry.file_name().display());
        assert_eq!(carried(&file), Some(fs::read_to_string(entry.path())?.trim()), "{file}");
    }
    let of_kind =
        |kind: &str| objects.iter().find(|object| object["kind"] == kind).with_context(|| format!("no {kind}"));
    assert_eq!(of_kind("PrometheusRule")?["spec"], serde_saphyr::from_str::<Json>(&source("config/alerts.yaml")?)?);
    let (monitor, service) = (of_kind("ServiceMonitor")?, of_kind("Service")?);
    assert_eq!(monitor["spec"]["endpoints"][0]["port"], service["spec"]["ports"][0]["name"]);
    Ok(())
}

#[test]
fn the_roles_of_a_shadow_and_of_the_console_only_read() -> Result<()> {
    let objects = render(&[IMAGE, "--set=shadow=true,console.enabled=true"])?;
    let rules =
        objects.iter().filter(|object| text(object, "/kind").ends_with("Role")).flat_map(|it| items(it, "/rules"));
    let verbs: BTreeSet<_> = rules.flat_map(|rule| items(rule, "/verbs")).map(|verb| text(verb, "")).collect();
    assert_eq!(verbs, BTreeSet::from(["get", "list", "watch"]));
    let deployments = |objects: &[Json]| objects.iter().filter(|object| object["kind"] == "Deployment").count();
    assert_eq!([deployments(&objects), deployments(&render(&[IMAGE])?)], [2, 1]);
    Ok(())
}

#[test]
fn an_operator_can_bring_names_an_account_and_a_policy() -> Result<()> {
    let digest = format!("sha256:{}", "0".repeat(64));
    let objects = render(&[
        IMAGE,
        &format!("--set=image.digest={digest},imagePullSecrets[0].name=pull,fullnameOverride=batch"),
        "--set=serviceAccount.create=false,serviceAccount.name=mine,rbac.create=false",
        "--set=existingConfigMap=theirs,existingConfigMapKey=volcano.conf,podSecurityContext.runAsUser=null",
        "--set=extraEnv[0].name=A,extraVolumes[0].name=more,extraVolumeMounts[0].name=more",
    ])?;
    for kind in ["ServiceAccount", "ClusterRole", "Role", "ConfigMap"] {
        assert!(!objects.iter().any(|object| object["kind"] == kind), "there is a {kind}");
    }
    let deployment = objects.iter().find(|object| object["kind"] == "Deployment").context("no Deployment")?;
    assert_eq!(deployment["metadata"]["name"], "batch");
    for (pointer, expected) in [
        ("/serviceAccountName", "mine"),
        ("/imagePullSecrets/0/name", "pull"),
        ("/volumes/0/configMap/name", "theirs"),
        ("/volumes/1/name", "more"),
        ("/containers/0/image", &format!("registry.example.com/basalt@{digest}")),
        ("/containers/0/args/0", "--scheduler-conf=/etc/basalt/volcano.conf"),
        ("/containers/0/env/0/name", "A"),
        ("/containers/0/volumeMounts/1/name", "more"),
    ] {
        assert_eq!(text(&deployment["spec"]["template"]["spec"], pointer), expected);
    }
    assert!(deployment.pointer("/spec/template/spec/securityContext/runAsUser").is_none_or(Json::is_null));
    Ok(())
}

/// As after `helm upgrade --reuse-values` from a chart that did not have them.
#[test]
fn values_that_are_absent_take_their_defaults() -> Result<()> {
    let absent = "--set=serviceAccount=null,rbac=null,metrics=null,console=null,podSecurityContext=null,\
                  securityContext=null,imagePullSecrets=null,extraEnv=null,existingConfigMapKey=null";
    assert_eq!(render(&[IMAGE, absent])?, render(&[IMAGE])?);
    Ok(())
}

#[test]
fn the_chart_serves_as_a_subchart() -> Result<()> {
    let parent = tempfile::tempdir()?;
    let dependency = json!({"name": "basalt", "version": "*", "condition": "basalt.enabled"});
    let chart = json!({"apiVersion": "v2", "name": "platform", "version": "1.0.0", "dependencies": [dependency]});
    fs::write(parent.path().join("Chart.yaml"), chart.to_string())?;
    fs::create_dir(parent.path().join("charts"))?;
    std::os::unix::fs::symlink(in_repository("charts/basalt"), parent.path().join("charts/basalt"))?;
    let mut template = helm_on(parent.path(), &parent.path().join("helm"), "template")?;
    let rendered = output_of(template.arg("--set=basalt.enabled=true,basalt.image.repository=image,global.team=a"))?;
    let objects: Vec<Json> = serde_saphyr::from_multiple(&rendered)?;
    assert_eq!(objects.len(), render(&[IMAGE])?.len());
    Ok(())
}

#[test]
fn bad_values_are_refused_by_name() {
    for (flags, culprit) in [
        (&[][..], "repository"),
        (&[IMAGE, "--set=replica=3"], "replica"),
        (&[IMAGE, "--set=leaderElection.enabled=false"], "leaderElection"),
        (&[IMAGE, "--set=policy=actions: ["], "policy"),
        (&[IMAGE, "--set=serviceAccount.create=false"], "serviceAccount.name"),
    ] {
        let error = render(flags).expect_err("the values are bad").to_string();
        let (_command, complaint) = error.split_once('\n').expect("helm complains");
        assert!(complaint.contains(culprit), "{error}");
    }
}

fn render(flags: &[&str]) -> Result<Vec<Json>> {
    let folder = tempfile::tempdir()?;
    let mut template = helm(folder.path(), "template")?;
    let rendered = output_of(template.args(flags))?;
    Ok(serde_saphyr::from_multiple(&rendered)?)
}
