//! Two replicas under a churning workload, while they, the network and the API server fail.
//!
//! The seed fixes the order of the faults and the gangs' sizes. The timing is the machine's.

mod encoding;
mod proxy;
mod workload;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use basalt_e2e::kinds::POD;
use basalt_e2e::manifests::{node, priority_class};
use basalt_e2e::{Objects, Scheduler, Watch, eventually, holds_for, text};

use self::proxy::{Mischief, Proxy};
use self::workload::{Pace, URGENT, Workload};
use crate::lab::{Lab, node_of, scenario, setting};

const NODES: usize = 8;
const CPUS_PER_NODE: u32 = 8;
const LEASE_SECONDS: u64 = 6;

const POLICY: &str = "
actions: enqueue, allocate, preempt, backfill
configurations: [{name: allocate, arguments: {gangRepairTimeout: 10s}}]
tiers:
- plugins: [{name: priority}, {name: gang}, {name: conformance}]
- plugins: [{name: predicates}, {name: proportion}, {name: nodeorder}, {name: binpack}]
";

#[derive(Clone, Copy, Debug)]
enum Fault {
    /// The leader gets this signal, and is started again once it has ended.
    End(&'static str),
    /// The leader stands still until the standby has taken over, and then wakes up.
    Freeze,
    Network(Mischief),
    ExpireWatches,
    RestartApiServer,
}

const FAULTS: [Fault; 9] = [
    Fault::End("KILL"),
    Fault::End("TERM"),
    Fault::Freeze,
    Fault::Network(Mischief::LoseAnswers),
    Fault::Network(Mischief::LoseRequests),
    Fault::Network(Mischief::Throttle),
    Fault::Network(Mischief::Hang),
    Fault::ExpireWatches,
    Fault::RestartApiServer,
];

#[test]
fn faults_leave_no_overfilled_node_no_half_gang_and_no_lost_pod() -> Result<()> {
    let seed = setting("BASALT_CHAOS_SEED", 1)?;
    let length = Duration::from_secs(setting("BASALT_CHAOS_SECONDS", 0)?);
    scenario(|lab| {
        lab.install_crds()?;
        lab.start_kubelet();
        lab.api.create(&priority_class(URGENT, 100))?;
        lab.api.create_each((0..NODES).map(|index| node(&format!("node-{index}"), CPUS_PER_NODE)))?;
        let overfills = Arc::new(Mutex::new(BTreeSet::new()));
        let seen = overfills.clone();
        let _inspector = Watch::start(&lab.api, POD, move |_, pods| {
            seen.lock().unwrap().extend(overfilled_nodes(pods));
            Ok(())
        });

        let mut chaos = Chaos::start(lab, seed)?;
        let (started, mut random, mut survived) = (Instant::now(), fastrand::Rng::with_seed(seed), 0);
        // Every fault strikes once in a round, and there is at least one round.
        while survived == 0 || started.elapsed() < length {
            let mut faults = FAULTS;
            random.shuffle(&mut faults);
            for fault in faults {
                println!("{:>5.0?} {fault:?}", started.elapsed());
                chaos.inflict(fault).with_context(|| format!("{fault:?}, with seed {seed}"))?;
                survived += 1;
            }
        }
        chaos.settle().with_context(|| format!("after the faults, with seed {seed}"))?;

        let overfills = overfills.lock().unwrap();
        ensure!(overfills.is_empty(), "with seed {seed}, nodes were overfilled: {overfills:#?}");
        let log = fs::read_to_string(chaos.lab.plane.file("basalt.log"))?;
        ensure!(!log.contains("panicked"), "with seed {seed}, basalt panicked:\n{log}");
        let (gangs, harmed) = (chaos.workload.submitted, chaos.proxy.harmed());
        println!("{gangs} gangs ran through {survived} faults; the proxy harmed {harmed} requests");
        Ok(())
    })
}

fn overfilled_nodes(pods: &Objects) -> Vec<String> {
    let mut nodes = BTreeMap::<&str, BTreeMap<&str, u32>>::new();
    for (node, pod) in pods.values().filter_map(|pod| Some((node_of(pod)?, pod))) {
        let cpus = text(pod, "/spec/containers/0/resources/requests/cpu").parse().expect("pods request whole CPUs");
        nodes.entry(node).or_default().insert(text(pod, "/metadata/name"), cpus);
    }
    nodes.retain(|_, pods| pods.values().sum::<u32>() > CPUS_PER_NODE);
    nodes.iter().map(|(node, pods)| format!("{node} holds {pods:?}")).collect()
}

struct Chaos<'a> {
    lab: &'a mut Lab,
    replicas: Vec<Scheduler>,
    proxy: Proxy,
    workload: Workload,
    kubeconfig: PathBuf,
}

impl<'a> Chaos<'a> {
    fn start(lab: &'a mut Lab, seed: u64) -> Result<Self> {
        let proxy = Proxy::start(&lab.api, seed)?;
        lab.plane.write("policy", POLICY)?;
        let kubeconfig = lab.plane.kubeconfig_through(&proxy.address)?;
        let mut chaos = Self { workload: Workload::new(&lab.api, seed), lab, replicas: Vec::new(), proxy, kubeconfig };
        chaos.replicas = vec![chaos.start_replica()?, chaos.start_replica()?];
        Ok(chaos)
    }

    fn start_replica(&self) -> Result<Scheduler> {
        let mut command = Command::new(self.lab.binary);
        command.arg("--kubeconfig").arg(&self.kubeconfig).arg("--scheduler-conf").arg(self.lab.plane.file("policy"));
        command.args(["--enable-metrics=true", "--leader-elect=true", "--leader-elect-resource-namespace=default"]);
        command.arg(format!("--leader-elect-lease-duration={LEASE_SECONDS}s"));
        command.args(["--leader-elect-renew-deadline=4s", "--leader-elect-retry-period=500ms"]);
        Scheduler::start(&self.lab.plane, "basalt", &mut command)
    }

    /// Strikes while the scheduler is at work, and returns when it is at work again.
    fn inflict(&mut self, fault: Fault) -> Result<()> {
        let leader = self.churn_until(|chaos| (0..2).find(|&replica| chaos.leads(replica)).context("nobody leads"))?;
        match fault {
            Fault::End(signal) => {
                self.replicas[leader].process.signal(signal)?;
                self.replicas[leader].process.wait_for_exit()?;
            }
            Fault::Freeze => {
                self.replicas[leader].process.signal("STOP")?;
                self.churn_until(|chaos| chaos.leads(1 - leader).then_some(()).context("the standby does not lead"))?;
                self.churn_for(Duration::from_secs(1))?;
                self.replicas[leader].process.signal("CONT")?;
            }
            Fault::Network(mischief) => {
                let before = self.proxy.harmed();
                self.proxy.set(Some(mischief));
                self.churn_until(|chaos| (chaos.proxy.harmed() > before).then_some(()).context("nothing to harm"))?;
                self.churn_for(Duration::from_secs(3))?;
                self.proxy.set(None);
            }
            Fault::ExpireWatches => ensure!(self.proxy.expire_watches() > 0, "there was no watch to expire"),
            Fault::RestartApiServer => {
                self.lab.plane.kill_api_server();
                self.lab.plane.start_api_server()?;
            }
        }
        let goal = self.workload.submitted + 4;
        self.churn_until(|chaos| (chaos.workload.submitted >= goal).then_some(()).context("no gangs run"))
    }

    fn settle(&mut self) -> Result<()> {
        eventually(|| {
            holds_for(2, || {
                self.step(Pace::Hold)?;
                self.workload.check_no_gang_is_half_bound()
            })
        })?;
        eventually(|| {
            self.step(Pace::Drain)?;
            self.workload.check_all_have_run()
        })
    }

    fn leads(&self, replica: usize) -> bool {
        self.replicas[replica].metrics().is_ok_and(|page| page.lines().any(|line| line == "basalt_leader 1"))
    }

    fn churn_until<T>(&mut self, check: impl Fn(&Self) -> Result<T>) -> Result<T> {
        eventually(|| {
            self.step(Pace::Churn)?;
            check(self)
        })
    }

    fn churn_for(&mut self, length: Duration) -> Result<()> {
        let started = Instant::now();
        while started.elapsed() < length {
            eventually(|| self.step(Pace::Churn))?;
            sleep(Duration::from_millis(200));
        }
        Ok(())
    }

    /// Also restarts a replica that has ended, as its kubelet would.
    fn step(&mut self, pace: Pace) -> Result<()> {
        for replica in 0..self.replicas.len() {
            if let Some(status) = self.replicas[replica].process.exit_status()? {
                println!("      replica {replica} ended ({status})");
                self.replicas[replica] = self.start_replica()?;
            }
        }
        self.workload.step(pace)
    }
}
