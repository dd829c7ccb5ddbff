//! The Helm chart, with the real `helm`.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use basalt_e2e::kinds::{CONFIG_MAP, DEPLOYMENT, LEASE, NAMESPACE, POD, SERVICE_ACCOUNT};
use basalt_e2e::{Json, Manifest, Scheduler, http_get, in_repository, items, output_of, programs, text};
use serde_json::json;

use crate::lab::{Lab, basalt_binary, scenario};
use crate::tour;

const HOME: &str = "basalt-system";
const IMAGE: &str = "--set=image.repository=registry.example.com/basalt";

#[test]
fn the_installed_chart_has_every_permission_that_it_needs() -> Result<()> {
    scenario(|lab| {
        lab.api.create(&Manifest::new(NAMESPACE, HOME).label("pod-security.kubernetes.io/enforce", "restricted"))?;
        let mut install = helm(&lab.plane.file("helm"), "install")?;
        output_of(install.arg(IMAGE).arg("--kubeconfig").arg(&lab.plane.kubeconfig))?;
        lab.start_controllers()?;
        lab.start_kubelet();

        let home = lab.api.in_namespace(HOME);
        let pod = home.get(DEPLOYMENT, "basalt")?["spec"]["template"]["spec"].take();
        let as_pod = Manifest::new(POD, "basalt").spec(pod.clone());
        let dry_run = home.call("POST", &format!("{}?dryRun=All", POD.path(Some(HOME))), Some(&as_pod.json));
        dry_run.context("the pod must meet the restricted Pod Security Standard")?;

        let toured = run_as_installed(lab, &pod).and_then(|mut basalt| {
            for probe in ["livenessProbe", "readinessProbe"] {
                http_get(&basalt.health_address, text(&pod["containers"][0][probe], "/httpGet/path"), &[])?;
            }
            tour::take(lab)?;
            ensure!(!text(&home.get(LEASE, "basalt")?, "/spec/holderIdentity").is_empty(), "nobody holds the lease");
            basalt.process.signal("TERM")?;
            basalt.process.wait_for_exit()
        });
        // A refusal is the likeliest cause of any other failure, so it is reported first.
        check_nothing_was_forbidden(lab)?;
        ensure!(toured?.success(), "basalt failed as it stopped");
        Ok(())
    })
}

/// Does a kubelet's part: mounts the ConfigMap, and runs the container's arguments as its service account.
fn run_as_installed(lab: &Lab, pod: &Json) -> Result<Scheduler> {
    let (home, container) = (lab.api.in_namespace(HOME), &pod["containers"][0]);
    let token = home.post(SERVICE_ACCOUNT, text(pod, "/serviceAccountName"), "token", json!({"spec": {}}))?;
    let kubeconfig = lab.plane.kubeconfig_for("service-account", text(&token, "/status/token"))?;

    let mounted = lab.plane.file("mounted");
    fs::create_dir(&mounted)?;
    let config_map = home.get(CONFIG_MAP, text(pod, "/volumes/0/configMap/name"))?;
    for (file, content) in config_map["data"].as_object().context("the ConfigMap is empty")? {
        fs::write(mounted.join(file), text(content, ""))?;
    }

    let mount_path = text(container, "/volumeMounts/0/mountPath");
    let arguments = items(container, "/args").iter().map(|argument| text(argument, ""));
    // `Scheduler::start` gives loopback addresses in place of these.
    let arguments =
        arguments.filter(|flag| !flag.starts_with("--listen-address") && !flag.starts_with("--healthz-address"));
    let mut command = Command::new(lab.binary);
    command.args(arguments.map(|argument| argument.replace(mount_path, &mounted.to_string_lossy())));
    lab.start(command.arg("--kubeconfig").arg(kubeconfig))
}

fn check_nothing_was_forbidden(lab: &Lab) -> Result<()> {
    let requests = lab.plane.service_account_requests()?;
    let forbidden = requests.iter().filter(|request| request["responseStatus"]["code"] == 403);
    let forbidden: BTreeSet<_> = forbidden.map(|request| text(request, "/responseStatus/message")).collect();
    ensure!(forbidden.is_empty(), "the chart's roles fall short: {forbidden:#?}");
    ensure!(!requests.is_empty(), "the service account made no request\n{}", lab.plane.log_tail("basalt"));
    Ok(())
}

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
fn bad_values_are_refused_by_name() {
    for (flags, culprit) in [
        (&[][..], "repository"),
        (&[IMAGE, "--set=replica=3"], "replica"),
        (&[IMAGE, "--set=leaderElection.enabled=false"], "leaderElection"),
    ] {
        let error = render(flags).expect_err("the values are bad").to_string();
        let (_command, complaint) = error.split_once('\n').expect("helm complains");
        assert!(complaint.contains(culprit), "{error}");
    }
}

fn render(flags: &[&str]) -> Result<Vec<Json>> {
    let folder = tempfile::tempdir()?;
    let mut template = helm(folder.path(), "template")?;
    let rendered = output_of(template.args(flags).env("KUBECONFIG", folder.path().join("none")))?;
    Ok(serde_saphyr::from_multiple(&rendered)?)
}

/// A helm command on the chart that leaves the user's own helm folders alone.
fn helm(folder: &Path, verb: &str) -> Result<Command> {
    let mut helm = programs::HELM.command()?;
    helm.envs(["HELM_CACHE_HOME", "HELM_CONFIG_HOME", "HELM_DATA_HOME", "KUBECACHEDIR"].map(|name| (name, folder)));
    helm.args([verb, "basalt"]).arg(in_repository("charts/basalt")).args(["--namespace", HOME]);
    Ok(helm)
}
