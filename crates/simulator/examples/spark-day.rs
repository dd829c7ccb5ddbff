//! Prints a day of Spark and Flink on node pools that scale, for `basalt simulate`.

use std::io::{self, Write};

use clap::Parser;
use fastrand::Rng;
use serde_json::{Value, json};

const CAPACITY_TYPE: &str = "karpenter.sh/capacity-type";
const DRIVER_CPUS: u32 = 2;
const EXECUTOR_CPUS: u32 = 4;

/// A department, with its quota of CPUs and the applications that it submits.
struct Team {
    name: &'static str,
    quota: (u32, u32),
    applications: u32,
    /// The minutes of the day in which they arrive.
    arrivals: (u32, u32),
    executors: (u32, u32),
    minutes: (u32, u32),
}

const TEAMS: [Team; 4] = [
    Team {
        name: "flink",
        quota: (96, 96),
        applications: 2,
        arrivals: (0, 0),
        executors: (8, 8),
        minutes: (1440, 1440),
    },
    Team {
        name: "nightly",
        quota: (64, 400),
        applications: 16,
        arrivals: (60, 300),
        executors: (12, 40),
        minutes: (30, 90),
    },
    Team {
        name: "hourly",
        quota: (48, 160),
        applications: 40,
        arrivals: (0, 1380),
        executors: (4, 12),
        minutes: (10, 25),
    },
    Team {
        name: "adhoc",
        quota: (16, 128),
        applications: 60,
        arrivals: (480, 1080),
        executors: (2, 20),
        minutes: (5, 40),
    },
];

/// Prints a day of Spark and Flink applications for pools in three zones, one manifest a line
#[derive(Parser)]
struct Day {
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

/// Drivers run on nodes that stay. Executors run anywhere, and spot pools come first, so those grow for them.
fn pools() -> impl Iterator<Item = Value> {
    let kinds = [("spot", "0-16", "1"), ("on-demand", "1-3", "0")];
    kinds.into_iter().flat_map(|(kind, size, losses)| {
        ["a", "b", "c"].map(|zone| {
            json!({"apiVersion": "v1", "kind": "Node", "metadata": {
                "name": format!("{kind}-{zone}"),
                "labels": {"topology.kubernetes.io/zone": zone, CAPACITY_TYPE: kind},
                "annotations": {
                    "basalt.sh/pool-size": size,
                    "basalt.sh/pool-startup": "3m",
                    "basalt.sh/pool-losses-per-day": losses,
                },
            }, "status": {"allocatable": {"cpu": 16, "memory": "64Gi", "pods": 110}}})
        })
    })
}

impl Team {
    fn quota(&self) -> Value {
        json!({"apiVersion": "scheduling.sigs.k8s.io/v1alpha1", "kind": "ElasticQuota",
            "metadata": {"name": self.name, "namespace": self.name},
            "spec": {"min": {"cpu": self.quota.0}, "max": {"cpu": self.quota.1}}})
    }

    /// A group, its driver, and the executors that the driver creates. Half of them are its minimum.
    fn application(&self, name: &str, rng: &mut Rng) -> Vec<Value> {
        let [arrival, executors, minutes] = [self.arrivals, self.executors, self.minutes].map(|(a, b)| rng.u32(a..=b));
        let group = json!({"apiVersion": "scheduling.volcano.sh/v1beta1", "kind": "PodGroup",
            "metadata": {"name": name, "namespace": self.name, "annotations": {"basalt.sh/arrival": format!("{arrival}m")}},
            "spec": {"minMember": 1, "minResources": {"cpu": DRIVER_CPUS + executors.div_ceil(2) * EXECUTOR_CPUS}}});
        let mut driver = self.pod(name, "driver", DRIVER_CPUS);
        driver["metadata"]["annotations"]["basalt.sh/runtime"] = format!("{minutes}m").into();
        driver["spec"]["nodeSelector"] = json!({CAPACITY_TYPE: "on-demand"});
        let owner = json!({"apiVersion": "v1", "kind": "Pod", "name": driver["metadata"]["name"], "controller": true});
        let mut manifests = vec![group, driver];
        for index in 0..executors {
            let mut executor = self.pod(name, &format!("exec-{index}"), EXECUTOR_CPUS);
            executor["metadata"]["ownerReferences"] = json!([owner]);
            manifests.push(executor);
        }
        manifests
    }

    fn pod(&self, application: &str, role: &str, cpus: u32) -> Value {
        let requests = json!({"cpu": cpus, "memory": format!("{}Gi", 3 * cpus)});
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": {
            "name": format!("{application}-{role}"),
            "namespace": self.name,
            "labels": {"quota.scheduling.koordinator.sh/name": self.name},
            "annotations": {"scheduling.k8s.io/group-name": application},
        }, "spec": {"schedulerName": "basalt", "containers": [{"name": "main", "resources": {"requests": requests}}]}})
    }
}

fn main() -> io::Result<()> {
    let mut rng = Rng::with_seed(Day::parse().seed);
    let mut manifests: Vec<Value> = pools().chain(TEAMS.iter().map(Team::quota)).collect();
    for team in &TEAMS {
        for number in 0..team.applications {
            manifests.append(&mut team.application(&format!("{}-{number}", team.name), &mut rng));
        }
    }
    let mut out = io::stdout().lock();
    for manifest in manifests {
        writeln!(out, "{manifest}")?;
    }
    Ok(())
}
