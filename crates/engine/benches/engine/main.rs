//! The engine with no API server, under the shipped policy.
//!
//! `cargo bench -p basalt-engine` runs every case, and `-- WORD` those whose name has that word. Each case gets a
//! process of its own, so that its peak memory is its own.

mod arrivals;
mod cases;
mod hard_cases;
mod rig;

use std::process::Command;

use cases::CASES;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::io::Result<()> {
    // As in the scheduler.
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, 0);
    let arguments: Vec<String> = std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    let runs = [CASES, hard_cases::CASES, arrivals::CASES]
        .into_iter()
        .flatten()
        .flat_map(|case| case.sizes.iter().map(move |nodes| (case, *nodes)));
    let runs = runs.map(|(case, nodes)| (format!("{}/{nodes}", case.name), case, nodes));
    if let [flag, wanted] = &arguments[..]
        && flag == "--only"
    {
        for (_, case, nodes) in runs.filter(|(name, ..)| name == wanted) {
            let mut rig = rig::Rig::new();
            let result = (case.run)(&mut rig, nodes);
            let (pods, ingest, peak) = (rig.pods, rig.ingest.as_secs_f64(), rig::memory_mib("VmHWM"));
            println!("| {} | {nodes} | {pods} | {ingest:.2} | {peak} | {result} |", case.name);
        }
        return Ok(());
    }
    println!("| Case | Nodes | Pods | Ingest, s | Peak MiB | Deciding |\n|---|--:|--:|--:|--:|---|");
    for (name, ..) in runs.filter(|(name, ..)| arguments.iter().all(|word| name.contains(word))) {
        let status = Command::new(std::env::current_exe()?).args(["--only", &name]).status()?;
        assert!(status.success(), "{name} failed");
    }
    Ok(())
}
