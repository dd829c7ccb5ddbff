//! What each kind of write, and each pod that a watch shows, costs the API server and etcd.

use std::io::{self, BufRead, Read};

use anyhow::{Result, ensure};
use serde_json::json;

use super::table::{self, Figure, Row};
use super::usage::cpu_seconds;
use super::workload::{Workload, WorkloadKind};
use crate::kinds::{EVENT, POD};
use crate::{Api, ControlPlane, Json, Manifest, text};

/// One watch of all pods costs too little to measure.
const WATCHES: usize = 10;
const JSON: &str = "application/json";
const PROTOBUF: &str = "application/vnd.kubernetes.protobuf";

pub(super) fn run(crds: &[Json], pods: usize, runs: usize) -> Result<()> {
    let mut rows = Vec::new();
    for run in 1..=runs {
        eprintln!("run {run} of {runs}");
        let plane = ControlPlane::start()?;
        plane.install_crds(crds)?;
        measure(&plane, pods, &mut rows)?;
    }
    println!("{pods} pods. Medians of {runs} runs, with their ranges:\n");
    print!("{}", table::render(&rows));
    Ok(())
}

fn measure(plane: &ControlPlane, count: usize, rows: &mut Vec<Row>) -> Result<()> {
    let (api, workload) =
        (&plane.api, Workload::new(WorkloadKind::Gangs, Some(count.div_ceil(20)), Some(count), 1, 1)?);
    workload.create(api)?;
    let pods = api.list(POD)?;
    let name = |index: usize| text(&pods[index], "/metadata/name");
    let used = || plane.server_ids().into_iter().map(cpu_seconds).sum::<Result<f64>>();
    let mut price = |what: &'static str, times: usize, work: &dyn Fn() -> Result<()>| -> Result<()> {
        let before = used()?;
        work()?;
        let figure = Figure::new("CPU ms", 3, 1000.0 * (used()? - before) / times as f64);
        match rows.iter_mut().find(|row| row.name == what) {
            Some(row) => row.figures.push(figure),
            None => rows.push(Row { name: what, figures: vec![figure] }),
        }
        Ok(())
    };
    let waiting = json!({"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]});
    price("A pod's condition", count, &|| {
        api.in_parallel(count, |index| api.patch_status(POD, name(index), waiting.clone()).map(drop))
    })?;
    price("A bind", count, &|| api.in_parallel(count, |index| workload.bind_blindly(api, index, &pods[index])))?;
    price("An event", count, &|| api.in_parallel(count, |index| api.create(&event_about(name(index))).map(drop)))?;
    for (what, format) in [("A pod in a watch, as JSON", JSON), ("A pod in a watch, as protobuf", PROTOBUF)] {
        price(what, WATCHES * count, &|| (0..WATCHES).try_for_each(|_| watch(api, format, count)))?;
    }
    Ok(())
}

fn event_about(pod: &str) -> Manifest {
    let object = json!({"apiVersion": "v1", "kind": "Pod", "namespace": "default", "name": pod});
    let message = format!("Successfully assigned default/{pod} to a node");
    Manifest::new(EVENT, pod)
        .with(json!({"involvedObject": object, "type": "Normal", "reason": "Scheduled", "message": message}))
}

/// Reads the pods with which a watch begins.
fn watch(api: &Api, format: &str, pods: usize) -> Result<()> {
    let mut stream = api.stream(&format!("{}?watch=1&resourceVersion=0", POD.path(None)), format)?;
    for _ in 0..pods {
        let length = if format == JSON {
            stream.skip_until(b'\n')? as u64
        } else {
            let mut prefix = [0; 4];
            stream.read_exact(&mut prefix)?;
            io::copy(&mut stream.by_ref().take(u32::from_be_bytes(prefix).into()), &mut io::sink())?
        };
        ensure!(length > 0, "the watch ended early");
    }
    Ok(())
}
