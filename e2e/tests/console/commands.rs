use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, bail, ensure};
use basalt_e2e::kinds::{CONFIG_MAP, Kind, POD, SERVICE_ACCOUNT};
use basalt_e2e::manifests::pod;
use basalt_e2e::programs::KUBECTL;
use basalt_e2e::{Json, Scheduler, eventually, items, output_of, text};
use serde_json::json;

use crate::cluster::{Cluster, gpu_pod};

/// It knows nothing of queues, so `capped` would start.
const NO_QUEUES: &str = "{actions: 'enqueue, allocate', tiers: [{plugins: [{name: gang}, {name: predicates}]}]}";

/// What it prints as JSON, and what it says beside that.
fn report(command: &mut Command) -> Result<(Json, String)> {
    let output = command.args(["-o", "json"]).output()?;
    let notes = String::from_utf8(output.stderr)?;
    ensure!(output.status.success(), "{command:?}: {notes}");
    Ok((serde_json::from_slice(&output.stdout)?, notes))
}

fn expect_words(said: &str, words: &str) -> Result<()> {
    ensure!(said.contains(words), "expected {words:?} in {said:?}");
    Ok(())
}

fn wait_for(cluster: &Cluster, kind: Kind, name: &str, pointer: &str) -> Result<()> {
    eventually(|| {
        ensure!(cluster.api.get(kind, name)?.pointer(pointer).is_some(), "{name} has no {pointer}");
        Ok(())
    })
}

#[test]
fn commands_and_snapshots_use_the_running_schedulers_policy() -> Result<()> {
    let cluster = Cluster::start()?;
    let (answer, notes) = report(&mut cluster.command(&["explain", "capped"]))?;
    ensure!(answer["state"] == "Waiting", "{answer}");
    expect_words(&notes, "policy was not found")?;

    let mut command = Scheduler::command(cluster.binary, &cluster.plane);
    command.arg("--scheduler-name=batch").arg("--scheduler-conf").arg(cluster.plane.write("policy", NO_QUEUES)?);
    let mut scheduler = Scheduler::start(&cluster.plane, "basalt", &mut command)?;
    wait_for(&cluster, CONFIG_MAP, "basalt-profile", "/data")?;
    wait_for(&cluster, POD, "capped-0", "/spec/nodeName")?;
    scheduler.process.kill();
    cluster.api.create(&pod("late", 1).in_group("capped").spec(json!({"schedulerName": "batch"})))?;

    let (answer, notes) = report(&mut cluster.command(&["explain", "pod/late"]))?;
    ensure!(answer["state"] == "WouldStart" && !notes.contains("warning"), "{answer} {notes}");
    expect_words(&notes, "ConfigMap default/basalt-profile, for the pods of basalt, batch")?;

    let snapshot = output_of(&mut cluster.command(&["snapshot"]))?;
    ensure!(!snapshot.contains("SECRET"), "{snapshot}");
    let (run, notes) = report(cluster.command(&["simulate"]).arg(cluster.plane.write("snapshot.yaml", &snapshot)?))?;
    ensure!(run["bindings"][0]["pod"] == "default/late", "{run}");
    expect_words(&notes, "ConfigMap default/basalt-profile")
}

#[test]
fn a_user_of_one_namespace_gets_the_schedulers_words_through_kubectl() -> Result<()> {
    let cluster = Cluster::start()?;
    let _scheduler =
        Scheduler::start(&cluster.plane, "basalt", &mut Scheduler::command(cluster.binary, &cluster.plane))?;
    wait_for(&cluster, POD, "capped-0", "/status/conditions")?;
    let plugins = cluster.plane.file("plugins");
    fs::create_dir(&plugins)?;
    std::os::unix::fs::symlink(cluster.binary.canonicalize()?, plugins.join("kubectl-basalt"))?;
    let kubectl = |kubeconfig: &Path, arguments: &str| -> Result<Command> {
        let mut command = KUBECTL.command()?;
        command.args(arguments.split(' ')).env("KUBECONFIG", kubeconfig).env("PATH", &plugins);
        Ok(command)
    };
    for step in [
        "create serviceaccount ann",
        "create role reader --verb=list,watch --resource=pods,podgroups.scheduling.volcano.sh",
        "create rolebinding reader --role=reader --serviceaccount=default:ann",
    ] {
        output_of(&mut kubectl(&cluster.plane.kubeconfig, step)?)?;
    }
    let token = cluster.api.post(SERVICE_ACCOUNT, "ann", "token", json!({"spec": {}}))?;
    let ann = cluster.plane.kubeconfig_for("ann", text(&token, "/status/token"))?;

    let (list, notes) = eventually(|| report(&mut kubectl(&ann, "basalt jobs -A --state waiting -q small")?))?;
    expect_words(&notes, "you may read only namespace default")?;
    let [job] = items(&list, "/items") else { bail!("{list}") };
    ensure!(job["name"] == "capped" && job["position"].is_null(), "{job}");
    expect_words(text(job, "/wait/message"), "capability")?;
    expect_words(&output_of(&mut kubectl(&ann, "basalt explain capped")?)?, "capability")?;
    let refusal = report(&mut kubectl(&ann, "basalt jobs -n kube-system")?).err();
    expect_words(&format!("{refusal:?}"), "cannot list pods")
}

#[test]
fn a_watch_prints_what_changes() -> Result<()> {
    let cluster = Cluster::start()?;
    let mut watch = cluster.plane.spawn("watch", &mut cluster.command(&["jobs", "-w"]))?;
    let mut expect = |words| watch.wait_until(|| expect_words(&cluster.plane.log_tail("watch"), words));
    expect("large")?;
    cluster.api.create(&gpu_pod("newcomer", 9))?;
    expect("newcomer")?;
    cluster.api.delete(POD, "newcomer")?;
    expect("default/newcomer has left the list")?;
    let printed = cluster.plane.log_tail("watch");
    ensure!(printed.lines().filter(|line| line.starts_with("old ")).count() == 1, "{printed}");
    Ok(())
}

#[test]
fn usage_reads_what_the_scheduler_has_stored() -> Result<()> {
    let cluster = Cluster::start()?;
    let (nothing, notes) = report(&mut cluster.command(&["usage"]))?;
    ensure!(nothing["items"] == json!([]), "{nothing}");
    expect_words(&notes, "no use is stored")?;

    let policy =
        "{actions: allocate, tiers: [{plugins: [{name: fairshare, arguments: {fairshare.flushIntervalSeconds: 1}}]}]}";
    let mut command = Scheduler::command(cluster.binary, &cluster.plane);
    command.arg("--scheduler-conf").arg(cluster.plane.write("policy", policy)?);
    let _scheduler = Scheduler::start(&cluster.plane, "basalt", &mut command)?;
    let usage = ["usage", "--state-namespace=default", "--since=1d", "-q", "default", "-o", "csv"];
    eventually(|| expect_words(&output_of(&mut cluster.command(&usage))?, "\ndefault,default,nvidia.com/gpu,"))
}
