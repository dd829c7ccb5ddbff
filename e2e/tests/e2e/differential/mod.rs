//! basalt and the real kube-scheduler must agree on whether a pod fits a node.
//!
//! Each random case is built twice from one seed, under different names: once for each scheduler.

mod case;
mod devices;
mod neighbours;
mod node_rules;
mod split_devices;
mod volumes;

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use basalt_e2e::kinds::{CLAIM, NAMESPACE, POD, RUNTIME_CLASS, VOLUME};
use basalt_e2e::{Api, Manifest, start_kube_scheduler, text, within};
use serde_json::json;

use self::case::{Case, OTHER_NAMESPACE, Subject};
use crate::lab::{node_of, scenario, scheduled_condition, setting};

const SUBJECTS: [Subject; 15] = [
    ("requests", node_rules::requests),
    ("taints", node_rules::taints),
    ("node selection", node_rules::node_selection),
    ("host ports", node_rules::host_ports),
    ("pod affinity", neighbours::affinity),
    ("pod anti-affinity", neighbours::anti_affinity),
    ("topology spread", neighbours::spread),
    ("attach limits", volumes::attach_limits),
    ("volume zones", volumes::zones),
    ("bound volumes", volumes::bound),
    ("volume binding", volumes::binding),
    ("devices", devices::claims),
    ("shared devices", split_devices::shares),
    ("partitions", split_devices::partitions),
    ("migrated zones", volumes::migrated_zones),
];

/// Thousands of objects take far longer than those of any other test.
const PATIENCE: Duration = Duration::from_secs(480);

/// Filters alone decide: nothing is evicted, and no queue limits anyone.
const POLICY: &str = "
actions: enqueue, allocate, backfill
tiers:
- plugins: [{name: gang}, {name: predicates}, {name: nodeorder}]
";

#[test]
fn agrees_with_kube_scheduler_on_what_fits() -> Result<()> {
    let seed: u64 = setting("BASALT_DIFFERENTIAL_SEED", 1)?;
    let count = setting("BASALT_DIFFERENTIAL_CASES", 450)?;
    let mut seeds = fastrand::Rng::with_seed(seed);
    let seeds: Vec<_> = (0..count).map(|_| seeds.u64(..)).collect();
    let cases_for = |letter: char, scheduler: &str| -> Vec<Case> {
        let case = |(index, &seed)| Case::random(format!("{letter}{index}"), scheduler, seed, &subjects(index, seed));
        seeds.iter().enumerate().map(case).collect()
    };
    let (theirs, ours) = (cases_for('k', "reference"), cases_for('b', "basalt"));
    let all: Vec<_> = theirs.iter().chain(&ours).collect();

    scenario(|lab| {
        let overhead = json!({"handler": "sandbox", "overhead": {"podFixed": {"cpu": "500m", "memory": "1Gi"}}});
        lab.api.create(&Manifest::new(RUNTIME_CLASS, "sandbox").with(overhead))?;
        lab.api.create(&Manifest::new(NAMESPACE, OTHER_NAMESPACE).label("team", "other"))?;
        lab.api.in_parallel(all.len(), |index| all[index].create(&lab.api))?;
        lab.start_controllers()?;
        within(PATIENCE, || check_volumes_settled(&lab.api))?;

        // Nothing changes from here on, so each scheduler's first verdict is its last.
        let _reference = start_kube_scheduler(&lab.plane, "reference")?;
        let _basalt =
            lab.start(lab.basalt_command().arg("--scheduler-conf").arg(lab.plane.write("policy", POLICY)?))?;
        let verdicts = within(PATIENCE, || verdicts(&lab.api, &all))?;
        let (expected, actual) = verdicts.split_at(count);

        let differing: Vec<_> = (0..count).filter(|&index| expected[index].fits != actual[index].fits).collect();
        for &index in &differing {
            eprintln!("{}\nkube-scheduler: {}\nbasalt: {}\n", ours[index], expected[index].said, actual[index].said);
        }
        ensure!(differing.is_empty(), "with seed {seed}, the schedulers differ on the cases {differing:?}");
        check_both_outcomes_are_common(&theirs, expected)
    })
}

/// Two cases in three have one subject, so that nothing else hides a wrong verdict. The others mix two or three.
fn subjects(index: usize, seed: u64) -> Vec<Subject> {
    let (round, own) = (index / SUBJECTS.len(), SUBJECTS[index % SUBJECTS.len()]);
    let mut random = fastrand::Rng::with_seed(!seed);
    let extra = if round % 3 == 2 { random.usize(1..=2) } else { 0 };
    let mut subjects = random.choose_multiple(SUBJECTS.into_iter().filter(|(name, _)| *name != own.0), extra);
    subjects.push(own);
    subjects
}

fn check_volumes_settled(api: &Api) -> Result<()> {
    for volume in api.list(VOLUME)? {
        ensure!(volume["status"]["phase"] != "Pending", "{} is pending", volume["metadata"]["name"]);
    }
    for claim in api.list(CLAIM)?.iter().filter(|claim| claim["spec"]["volumeName"].is_string()) {
        ensure!(claim["status"]["phase"] == "Bound", "{} is not bound", claim["metadata"]["name"]);
    }
    Ok(())
}

struct Verdict {
    fits: bool,
    said: String,
}

fn verdicts(api: &Api, cases: &[&Case]) -> Result<Vec<Verdict>> {
    let pods = api.list(POD)?;
    let pods: BTreeMap<_, _> = pods.iter().map(|pod| (text(pod, "/metadata/name"), pod)).collect();
    let verdict = |case: &&Case| {
        let pod = pods[case.pod.name()];
        let condition = scheduled_condition(pod);
        match node_of(pod) {
            Some(node) if node == case.node.name() => Ok(Verdict { fits: true, said: "fits".to_owned() }),
            None if condition["reason"] == "Unschedulable" => {
                Ok(Verdict { fits: false, said: text(condition, "/message").to_owned() })
            }
            node => bail!("no verdict: the pod has the node {node:?} and the condition {condition} in {case}"),
        }
    };
    cases.iter().map(verdict).collect()
}

/// Agreement means little on a subject where nearly everything fits, or nearly nothing.
fn check_both_outcomes_are_common(cases: &[Case], verdicts: &[Verdict]) -> Result<()> {
    let mut tally = BTreeMap::<&str, [usize; 2]>::new();
    for (case, verdict) in cases.iter().zip(verdicts) {
        let subject = if let [only] = case.subjects[..] { only } else { "mixed" };
        tally.entry(subject).or_default()[usize::from(verdict.fits)] += 1;
    }
    println!("[refused, fitted] by subject: {tally:?}");
    let common = |&[refused, fitted]: &[usize; 2]| refused.min(fitted) * 10 >= refused + fitted;
    ensure!(tally.len() == SUBJECTS.len() + 1 && tally.values().all(common), "one outcome is rare: {tally:?}");
    Ok(())
}
