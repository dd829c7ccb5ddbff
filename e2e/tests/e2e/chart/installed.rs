//! The chart and the permissions, on a control plane.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use basalt_e2e::kinds::{CONFIG_MAP, DEPLOYMENT, LEASE, NAMESPACE, POD, SERVICE_ACCOUNT};
use basalt_e2e::{Json, Manifest, Scheduler, eventually, free_address, http_get, items, output_of, text};
use serde_json::json;

use super::{HOME, IMAGE, helm};
use crate::lab::{Lab, scenario};
use crate::tour;

#[test]
fn the_installed_chart_has_every_permission_that_it_needs() -> Result<()> {
    scenario(|lab| {
        lab.api.create(&Manifest::new(NAMESPACE, HOME).label("pod-security.kubernetes.io/enforce", "restricted"))?;
        let mut install = helm(&lab.plane.file("helm"), "install")?;
        output_of(install.args([IMAGE, "--set=console.enabled=true"]).arg("--kubeconfig").arg(&lab.plane.kubeconfig))?;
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
            home.get(CONFIG_MAP, "basalt-profile").context("the policy was not published")?;
            let log = fs::read_to_string(lab.plane.file("basalt.log"))?;
            ensure!(!log.contains("lacks permissions"), "{log}");
            visit_the_console(lab)?;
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

    let mounted = mount(lab, pod)?;
    let mount_path = text(container, "/volumeMounts/0/mountPath");
    let arguments = items(container, "/args").iter().map(|argument| text(argument, ""));
    // `Scheduler::start` gives loopback addresses in place of these.
    let arguments =
        arguments.filter(|flag| !flag.starts_with("--listen-address") && !flag.starts_with("--healthz-address"));
    let mut command = Command::new(lab.binary);
    command.args(arguments.map(|argument| argument.replace(mount_path, &mounted.to_string_lossy())));
    lab.start(command.arg("--kubeconfig").arg(kubeconfig))
}

/// Runs the console's container as its service account, until it shows the tour's jobs.
fn visit_the_console(lab: &Lab) -> Result<()> {
    let home = lab.api.in_namespace(HOME);
    let pod = home.get(DEPLOYMENT, "basalt-console")?["spec"]["template"]["spec"].take();
    let token = home.post(SERVICE_ACCOUNT, text(&pod, "/serviceAccountName"), "token", json!({"spec": {}}))?;
    let (address, kubeconfig) = (free_address()?, lab.plane.kubeconfig_for("console", text(&token, "/status/token"))?);
    let arguments = items(&pod, "/containers/0/args").iter().map(|it| text(it, "").replace("127.0.0.1:8090", &address));
    let mut console =
        lab.plane.spawn("console", Command::new(lab.binary).args(arguments).arg("--kubeconfig").arg(kubeconfig))?;
    console.wait_until(|| {
        let jobs = http_get(&address, "/api/v1/jobs", &[])?;
        ensure!(jobs.contains("training"), "the console lacks a job: {jobs}");
        Ok(())
    })
}

/// The folder that holds the files of the pod's ConfigMap.
fn mount(lab: &Lab, pod: &Json) -> Result<PathBuf> {
    let mounted = lab.plane.file("mounted");
    fs::create_dir_all(&mounted)?;
    let config_map = lab.api.in_namespace(HOME).get(CONFIG_MAP, text(pod, "/volumes/0/configMap/name"))?;
    for (file, content) in config_map["data"].as_object().context("the ConfigMap is empty")? {
        fs::write(mounted.join(file), text(content, ""))?;
    }
    Ok(mounted)
}

#[test]
fn a_policy_that_basalt_refuses_is_not_deployed() -> Result<()> {
    scenario(|lab| {
        lab.api.create(&Manifest::new(NAMESPACE, HOME).label("pod-security.kubernetes.io/enforce", "restricted"))?;
        let home = lab.api.in_namespace(HOME);
        for (plugin, is_valid) in [("no-such-plugin", false), ("gang", true)] {
            let policy =
                lab.plane.write("policy", &format!("actions: allocate\ntiers: [{{plugins: [{{name: {plugin}}}]}}]"))?;
            let mut install = helm(&lab.plane.file("helm"), "upgrade")?;
            install.args(["--install", IMAGE, &format!("--set-file=policy={}", policy.display())]);
            let mut helm = lab.plane.spawn("helm", install.arg("--kubeconfig").arg(&lab.plane.kubeconfig))?;

            // A kubelet's part, for the hook.
            let check = helm.wait_until(|| {
                let pod = home.get(POD, "basalt-policy-check")?;
                ensure!(pod["status"]["phase"] == "Pending", "the last check is still there");
                Ok(pod["spec"].clone())
            })?;
            let (mounted, container) = (mount(lab, &check)?, &check["containers"][0]);
            let here =
                |it| text(it, "").replace(text(container, "/volumeMounts/0/mountPath"), &mounted.to_string_lossy());
            let passed =
                Command::new(lab.binary).args(items(container, "/args").iter().map(here)).output()?.status.success();
            home.patch_status(
                POD,
                "basalt-policy-check",
                json!({"phase": if passed { "Succeeded" } else { "Failed" }}),
            )?;

            ensure!(helm.wait_for_exit()?.success() == is_valid, "{}", lab.plane.log_tail("helm"));
            ensure!(home.get(DEPLOYMENT, "basalt").is_ok() == is_valid, "with plugin {plugin}");
        }
        Ok(())
    })
}

#[test]
fn start_up_names_every_missing_right_at_once() -> Result<()> {
    scenario(|lab| {
        lab.install_crds()?;
        lab.api.create(&Manifest::new(SERVICE_ACCOUNT, "powerless"))?;
        let token = lab.api.post(SERVICE_ACCOUNT, "powerless", "token", json!({"spec": {}}))?;
        let kubeconfig = lab.plane.kubeconfig_for("powerless", text(&token, "/status/token"))?;
        let _basalt =
            Scheduler::start(&lab.plane, "basalt", Command::new(lab.binary).arg("--kubeconfig").arg(kubeconfig))?;
        let line = eventually(|| {
            let log = fs::read_to_string(lab.plane.file("basalt.log"))?;
            log.lines().find(|line| line.contains("lacks permissions")).map(str::to_owned).context("no complaint")
        })?;
        for right in ["list nodes", "create pods/binding", "patch podgroups of scheduling.volcano.sh", "kube-system"] {
            ensure!(line.contains(right), "`{right}` is not named in: {line}");
        }
        ensure!(!line.contains("scheduling.x-k8s.io"), "a kind that the cluster lacks is named in: {line}");
        Ok(())
    })
}

fn check_nothing_was_forbidden(lab: &Lab) -> Result<()> {
    let requests = lab.plane.service_account_requests()?;
    let forbidden = requests.iter().filter(|request| request["responseStatus"]["code"] == 403);
    let forbidden: BTreeSet<_> = forbidden.map(|request| text(request, "/responseStatus/message")).collect();
    ensure!(forbidden.is_empty(), "the chart's roles fall short: {forbidden:#?}");
    ensure!(!requests.is_empty(), "the service account made no request\n{}", lab.plane.log_tail("basalt"));
    Ok(())
}
