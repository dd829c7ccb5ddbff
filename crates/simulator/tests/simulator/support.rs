use std::io;
use std::path::PathBuf;

use basalt_api::{Policy, Settings};
use basalt_engine::DEFAULT_POLICY;
use basalt_simulator::{Error, Simulation, Streams};
use clap::Parser;
use serde_json::{Value, json};
use tempfile::TempDir;

pub(crate) const PLACE: &str = "
actions: enqueue, allocate, backfill
tiers:
- plugins: [{name: priority}, {name: gang}]
- plugins: [{name: predicates}]
";

pub(crate) const PREEMPT: &str = "
actions: enqueue, allocate, preempt, backfill
tiers:
- plugins: [{name: priority}, {name: gang}, {name: pdb}]
- plugins: [{name: predicates}]
";

#[derive(Parser)]
struct Command {
    #[command(flatten)]
    simulation: Simulation,
    #[arg(long)]
    scheduler_conf: Vec<PathBuf>,
}

pub(crate) struct Folder(pub(crate) TempDir);

impl Folder {
    pub(crate) fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub(crate) fn file(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        let path = self.0.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        path.to_str().unwrap().to_owned()
    }
}

pub(crate) fn run(arguments: &[&str], streams: Streams<'_>) -> Result<(), Error> {
    let Command { simulation, scheduler_conf } = Command::parse_from(["simulate"].iter().chain(arguments));
    let mut policies: Vec<_> =
        scheduler_conf.iter().map(|it| (it.display().to_string(), Policy::read(it).unwrap())).collect();
    if policies.is_empty() {
        policies.push(("built-in".to_owned(), Policy::parse("built-in", DEFAULT_POLICY).unwrap()));
    }
    let settings =
        Settings { scheduler_names: ["basalt", "volcano", ""].map(Into::into).to_vec(), ..Settings::default() };
    simulation.run_on(simulation.read()?, &policies, &settings, streams)
}

pub(crate) fn refusal(objects: &[Value], flags: &[&str]) -> String {
    let folder = Folder::new();
    let input = folder.file("input.json", json!(objects).to_string());
    let streams = Streams { report: &mut io::sink(), notes: &mut io::sink(), progress: &mut io::sink() };
    run(&[&[input.as_str()], flags].concat(), streams).unwrap_err().to_string()
}

/// The report and the notes.
pub(crate) fn printed(arguments: &[&str]) -> (String, String) {
    let (mut out, mut notes) = (Vec::new(), Vec::new());
    run(arguments, Streams { report: &mut out, notes: &mut notes, progress: &mut io::sink() }).unwrap();
    (String::from_utf8(out).unwrap(), String::from_utf8(notes).unwrap())
}

pub(crate) fn simulate_text(objects: &[Value], policy: &str, flags: &[&str]) -> (String, String) {
    let folder = Folder::new();
    let (input, policy) = (folder.file("input.json", json!(objects).to_string()), folder.file("policy.yaml", policy));
    printed(&[&[input.as_str(), "--scheduler-conf", &policy], flags].concat())
}

pub(crate) fn simulate(objects: &[Value], policy: &str) -> Value {
    simulate_with(objects, policy, &[])
}

pub(crate) fn simulate_with(objects: &[Value], policy: &str, flags: &[&str]) -> Value {
    serde_json::from_str(&simulate_text(objects, policy, &[&["-o", "json"], flags].concat()).0).unwrap()
}

/// One field of each entry of a list in the report.
pub(crate) fn each<'a>(list: &'a Value, field: &str) -> Vec<&'a str> {
    list.as_array().unwrap().iter().map(|entry| entry[field].as_str().unwrap()).collect()
}

pub(crate) fn with(mut object: Value, patch: Value) -> Value {
    json_patch::merge(&mut object, &patch);
    object
}

pub(crate) fn annotated(object: Value, annotations: Value) -> Value {
    with(object, json!({"metadata": {"annotations": annotations}}))
}

pub(crate) fn object(api_version: &str, kind: &str, name: &str, body: Value) -> Value {
    with(json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}}), body)
}

pub(crate) fn node(name: &str, cpu: u32) -> Value {
    object("v1", "Node", name, json!({"status": {"allocatable": {"cpu": cpu, "pods": 110}}}))
}

pub(crate) fn pod(name: &str, cpu: u32, spec: Value) -> Value {
    let containers = json!({"containers": [{"name": "main", "resources": {"limits": {"cpu": cpu}}}]});
    object("v1", "Pod", name, json!({"spec": with(containers, spec)}))
}

pub(crate) fn job(name: &str, cpu: u32, spec: Value) -> Value {
    let template = json!({"template": {"spec": pod("", cpu, json!({}))["spec"]}});
    object("batch/v1", "Job", name, json!({"spec": with(template, spec)}))
}

pub(crate) fn timed(object: Value, arrival: &str, runtime: &str) -> Value {
    annotated(object, json!({"basalt.sh/arrival": arrival, "basalt.sh/runtime": runtime}))
}

pub(crate) fn gang(name: &str, pods: u32) -> Value {
    let job = job(name, 1, json!({"parallelism": pods}));
    annotated(job, json!({"scheduling.volcano.sh/group-min-member": pods.to_string()}))
}
