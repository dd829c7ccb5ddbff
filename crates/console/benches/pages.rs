//! How long the console takes on 5,000 nodes and 50,000 jobs, while the cluster keeps changing.
//!
//! `cargo bench -p basalt-console`. A number after `--` gives other nodes, with ten jobs for each.

use std::error::Error;
use std::time::{Duration, Instant};

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::http::Request;
use basalt_api::{Kind, Object, Time};
use basalt_console::{Console, Origin};
use basalt_explain::Situation;
use serde_json::{Value, json};
use tower::ServiceExt;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const NOW: Time = Time::from_millis(1_735_689_600_000);
const GPU: &str = "nvidia.com/gpu";
const QUEUES: usize = 20;
const ROUNDS: usize = 9;
const WAITING_JOB: &str = "/jobs/team-1/waiting-1";
const PATHS: [&str; 11] = [
    "/",
    "/jobs",
    "/jobs?q=waiting-12&sort=name",
    "/jobs?sort=start&offset=20000",
    WAITING_JOB,
    "/queues",
    "/map",
    "/map?colour=job",
    "/map?rack=rack-1",
    "/what-if",
    "/api/v1/jobs",
];

/// Every node runs four jobs. Six more wait for each, a tenth of them gangs of four.
fn cluster(nodes: usize) -> Result<Vec<Object>> {
    let mut manifests: Vec<(Kind, Value)> = Vec::new();
    for queue in 0..QUEUES {
        manifests.push((Kind::Queue, json!({"metadata": {"name": format!("queue-{queue}")}, "spec": {"weight": 1}})));
    }
    for node in 0..nodes {
        let network = json!({"volcano.sh/hypernodes": format!("rack-{},spine-{}", node / 20, node / 500)});
        let status = json!({"allocatable": {"cpu": 96, "memory": "1Ti", "pods": 110, GPU: 8}});
        manifests.push((
            Kind::Node,
            json!({"metadata": {"name": format!("node-{node}"), "annotations": network}, "status": status}),
        ));
    }
    for index in 0..nodes * 4 {
        manifests.extend(job(&format!("running-{index}"), index, 1, 2, &format!("node-{}", index / 4)));
    }
    for index in 0..nodes * 6 {
        let pods = if index % 10 == 1 { 4 } else { 1 };
        manifests.extend(job(&format!("waiting-{index}"), index, pods, 1 << (index / QUEUES % 4), ""));
    }
    Ok(manifests.into_iter().map(|(kind, it)| Object::from_value(kind, &it)).collect::<serde_json::Result<_>>()?)
}

fn job(name: &str, index: usize, pods: usize, gpus: usize, node: &str) -> Vec<(Kind, Value)> {
    let (namespace, created) = (format!("team-{}", index % 200), NOW - Duration::from_secs(index as u64 % 3_600));
    let metadata = json!({"namespace": namespace, "name": name, "creationTimestamp": created});
    let group =
        json!({"metadata": metadata, "spec": {"minMember": pods, "queue": format!("queue-{}", index % QUEUES)}});
    let runtime = format!("{}m", 70 + index * 37 % 1_400);
    let annotations = json!({"scheduling.k8s.io/group-name": name, "basalt.sh/expected-runtime": runtime});
    let containers = json!([{"resources": {"requests": {"cpu": gpus * 8, GPU: gpus}}}]);
    let status =
        if node.is_empty() { json!({"phase": "Pending"}) } else { json!({"phase": "Running", "startTime": created}) };
    let pod = |member| {
        let metadata = json!({"namespace": namespace, "name": format!("{name}-{member}"), "annotations": annotations});
        let spec = json!({"schedulerName": "basalt", "nodeName": node, "containers": containers});
        (Kind::Pod, json!({"metadata": metadata, "spec": spec, "status": status}))
    };
    std::iter::once((Kind::PodGroup, group)).chain((0..pods).map(pod)).collect()
}

/// The body, or the refusal as an error.
async fn fetch(router: &Router, method: &str, path: &str, body: &'static str) -> Result<String> {
    let request = Request::builder().method(method).uri(path).header("host", "localhost").body(Body::from(body))?;
    let response = router.clone().oneshot(request).await?;
    let status = response.status();
    let text = String::from_utf8(to_bytes(response.into_body(), usize::MAX).await?.into())?;
    if status.is_success() { Ok(text) } else { Err(format!("{path}: {status}: {text}").into()) }
}

async fn wait_for(router: &Router, text: &str) -> Result<()> {
    loop {
        match fetch(router, "GET", "/api/v1/overview", "").await {
            Ok(overview) if overview.contains(text) => return Ok(()),
            Err(refusal) if !refusal.to_string().contains("still being read") => return Err(refusal),
            _ => tokio::time::sleep(Duration::from_millis(20)).await,
        }
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let nodes = std::env::args().find_map(|argument| argument.parse().ok()).unwrap_or(5_000);
    let situation = Situation::new(cluster(nodes)?, NOW);
    let console = Console::start(Origin::Cluster)?;
    let router = console.router("127.0.0.1:8090".parse()?);
    println!("{nodes} nodes, {} jobs, {} objects", nodes * 10, situation.objects.len());

    let began = Instant::now();
    console.show(Ok(situation.clone()));
    wait_for(&router, "waitingJobs").await?;
    println!("{:34}{:>10.1?}", "the first picture", began.elapsed());
    wait_for(&router, r#""hasForecast":true"#).await?;
    let took = began.elapsed();
    let list: Value = serde_json::from_str(&fetch(&router, "GET", "/api/v1/jobs?sort=start&limit=10000", "").await?)?;
    let known = list["items"].as_array().into_iter().flatten().filter(|job| job["expectedStart"].is_string()).count();
    println!("{:34}{took:>10.1?}  with the starts of at least {known} jobs", "the first forecast");

    let explanation = format!("/api/v1{WAITING_JOB}/explanation");
    let what_if = r#"{"addNodes": {"like": "node-0", "count": 20}}"#;
    for (name, method, path, body) in
        [("cures", "GET", &*explanation, ""), ("a what-if", "POST", "/api/v1/what-if", what_if)]
    {
        let began = Instant::now();
        fetch(&router, method, path, body).await?;
        println!("{name:34}{:>10.1?}", began.elapsed());
    }

    println!("{:34}{:>10}{:>10}{:>10}", "page", "median", "longest", "KiB");
    for path in PATHS {
        console.show(Ok(situation.clone()));
        let (mut times, mut bytes) = (Vec::new(), 0);
        for _ in 0..ROUNDS {
            let began = Instant::now();
            bytes = fetch(&router, "GET", path, "").await?.len();
            times.push(began.elapsed());
        }
        times.sort();
        println!("{path:34}{:>10.1?}{:>10.1?}{:>10}", times[ROUNDS / 2], times[ROUNDS - 1], bytes >> 10);
    }
    Ok(())
}
