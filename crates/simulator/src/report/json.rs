//! The report for programs.

use serde_json::{Value, json};

use super::run::Run;

pub(crate) fn json(runs: &[Run]) -> String {
    let report = match runs {
        [run] => of_run(run),
        runs => json!({"runs": runs.iter().map(of_run).collect::<Value>()}),
    };
    format!("{report:#}\n")
}

fn of_run(run: &Run) -> Value {
    let cluster = &run.cluster;
    let bindings = run.bindings().map(|(bind, time)| {
        let mut row = json!({"pod": bind.pod.to_string(), "node": bind.node, "annotations": bind.annotations});
        if let Some((history, _)) = &run.replay {
            row["seconds"] = time.since(history.start).as_secs_f64().into();
        }
        row
    });
    let evictions = cluster.evictions().iter().map(|eviction| {
        let decision = &eviction.decision;
        json!({
            "pod": decision.pod.to_string(),
            "for": decision.claimant,
            "node": eviction.node,
            "cause": decision.cause.as_str(),
        })
    });
    let waiting = run.waiting().into_iter();
    let pending = waiting.map(|it| json!({"pod": it.pod.to_string(), "reason": it.reason, "message": it.message}));
    let mut report = json!({
        "policy": run.policy,
        "bindings": bindings.collect::<Value>(),
        "evictions": evictions.collect::<Value>(),
        "pending": pending.collect::<Value>(),
        "stats": {"decisionSeconds": cluster.decision_time().as_secs_f64()},
        "tables": cluster.engine().views(),
    });
    if let Some((_, summary)) = &run.replay {
        report["replay"] = json!(summary);
    }
    report
}
