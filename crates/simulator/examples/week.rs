//! Prints a synthetic week of GPU jobs, for `basalt simulate`.

use std::io::{self, Write};

use clap::Parser;
use fastrand::Rng;
use serde_json::{Value, json};

const NODES: u32 = 64;
const GPUS_PER_NODE: u32 = 8;
const WEEK_MINUTES: u32 = 7 * 24 * 60;

/// A kind of job, and its part of the week's GPU time.
struct Class {
    name: &'static str,
    queue: &'static str,
    pods: u32,
    gpus_per_pod: u32,
    /// Run times are spread evenly on a logarithmic scale between these.
    minutes: (f64, f64),
    share: f64,
}

/// One queue, in which jobs smaller than a node take most of the time.
const SMALL_JOBS: [Class; 7] = [
    Class { name: "eval", queue: "research", pods: 1, gpus_per_pod: 1, minutes: (60.0, 480.0), share: 0.25 },
    Class { name: "embed", queue: "research", pods: 1, gpus_per_pod: 2, minutes: (60.0, 480.0), share: 0.20 },
    Class { name: "tune", queue: "research", pods: 1, gpus_per_pod: 4, minutes: (60.0, 480.0), share: 0.20 },
    Class { name: "trial", queue: "research", pods: 1, gpus_per_pod: 8, minutes: (60.0, 480.0), share: 0.10 },
    Class { name: "ablate", queue: "research", pods: 2, gpus_per_pod: 8, minutes: (60.0, 480.0), share: 0.08 },
    Class { name: "train", queue: "research", pods: 4, gpus_per_pod: 8, minutes: (60.0, 480.0), share: 0.07 },
    Class { name: "pretrain", queue: "research", pods: 16, gpus_per_pod: 8, minutes: (240.0, 720.0), share: 0.10 },
];

/// Two queues, and jobs of whole nodes take most of the time.
const WHOLE_NODES: [Class; 7] = [
    Class { name: "eval", queue: "product", pods: 1, gpus_per_pod: 1, minutes: (10.0, 480.0), share: 0.05 },
    Class { name: "embed", queue: "product", pods: 1, gpus_per_pod: 2, minutes: (10.0, 480.0), share: 0.07 },
    Class { name: "tune", queue: "product", pods: 1, gpus_per_pod: 4, minutes: (20.0, 480.0), share: 0.13 },
    Class { name: "trial", queue: "research", pods: 1, gpus_per_pod: 8, minutes: (20.0, 480.0), share: 0.25 },
    Class { name: "ablate", queue: "research", pods: 2, gpus_per_pod: 8, minutes: (30.0, 480.0), share: 0.18 },
    Class { name: "train", queue: "research", pods: 4, gpus_per_pod: 8, minutes: (60.0, 480.0), share: 0.17 },
    Class { name: "pretrain", queue: "research", pods: 16, gpus_per_pod: 8, minutes: (240.0, 720.0), share: 0.15 },
];

/// Prints a synthetic week of jobs for 64 nodes of 8 GPUs, one manifest a line
#[derive(Parser)]
struct Week {
    #[arg(long, default_value_t = 1)]
    seed: u64,

    /// The GPU time that the jobs ask for, in percent of what the cluster has
    #[arg(long, default_value_t = 90, value_parser = clap::value_parser!(u32).range(1..=200))]
    load: u32,

    /// Two queues and mostly jobs of whole nodes, in place of one queue and mostly smaller jobs
    #[arg(long)]
    whole_nodes: bool,

    /// Keep run times from the scheduler
    #[arg(long)]
    unknown_runtimes: bool,
}

impl Week {
    fn jobs(&self) -> Vec<Value> {
        let mut rng = Rng::with_seed(self.seed);
        let gpu_minutes = f64::from(NODES * GPUS_PER_NODE * WEEK_MINUTES) * f64::from(self.load) / 100.0;
        let mut jobs = Vec::new();
        for class in if self.whole_nodes { &WHOLE_NODES } else { &SMALL_JOBS } {
            let (gpus, (shortest, longest)) = (f64::from(class.pods * class.gpus_per_pod), class.minutes);
            let mut left = (gpu_minutes * class.share / gpus).round();
            while left > 0.0 {
                let minutes = (shortest * (longest / shortest).powf(rng.f64())).round().min(left);
                left -= minutes;
                jobs.push((rng.u32(..WEEK_MINUTES * 60), class, minutes));
            }
        }
        jobs.sort_by_key(|(arrival, ..)| *arrival);
        let numbered = jobs.into_iter().enumerate();
        numbered.map(|(number, (arrival, class, minutes))| self.job(number, class, arrival, minutes)).collect()
    }

    fn job(&self, number: usize, class: &Class, arrival_seconds: u32, minutes: f64) -> Value {
        let runtime = if self.unknown_runtimes { "basalt.sh/runtime" } else { "basalt.sh/expected-runtime" };
        json!({
            "apiVersion": "batch/v1",
            "kind": "Job",
            "metadata": {"name": format!("{}-{number}", class.name), "namespace": class.queue, "annotations": {
                "basalt.sh/arrival": format!("{arrival_seconds}s"),
                "scheduling.volcano.sh/group-min-member": class.pods.to_string(),
            }},
            "spec": {"parallelism": class.pods, "template": {
                "metadata": {"annotations": {
                    "scheduling.volcano.sh/queue-name": class.queue,
                    runtime: format!("{minutes}m"),
                }},
                "spec": {"schedulerName": "basalt", "restartPolicy": "Never", "containers": [
                    {"name": "worker", "image": "example.com/worker", "resources": {"limits": amounts(class.gpus_per_pod)}},
                ]},
            }},
        })
    }
}

fn amounts(gpus: u32) -> Value {
    json!({"cpu": 10 * gpus, "memory": format!("{}Gi", 96 * gpus), "nvidia.com/gpu": gpus})
}

fn cluster() -> impl Iterator<Item = Value> {
    let nodes = (0..NODES).map(|number| {
        json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": format!("gpu-{number:02}")}, "status": {
            "allocatable": {"cpu": 96, "memory": "1Ti", "nvidia.com/gpu": GPUS_PER_NODE, "pods": 110},
        }})
    });
    let queues = [("product", 1), ("research", 3)].map(|(name, weight)| {
        json!({"apiVersion": "scheduling.volcano.sh/v1beta1", "kind": "Queue", "metadata": {"name": name}, "spec": {
            "weight": weight,
            "deserved": {"nvidia.com/gpu": NODES * GPUS_PER_NODE * weight / 4},
        }})
    });
    nodes.chain(queues)
}

fn main() -> io::Result<()> {
    let mut out = io::stdout().lock();
    cluster().chain(Week::parse().jobs()).try_for_each(|manifest| writeln!(out, "{manifest}"))
}
