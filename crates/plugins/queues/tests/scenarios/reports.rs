use std::collections::BTreeSet;

use basalt_api::Kind;
use basalt_testkit::{GPU, PLACE, group, node, pod, queue};
use serde_json::json;

use crate::{NESTED, below, cluster, cpu, deserving, run};

#[test]
fn gauges_have_volcanos_names_and_units_under_either_plugin() {
    for plugins in [&["proportion"][..], &["capacity"], &["capacity", "proportion"]] {
        let mut lab = cluster(PLACE, plugins, 4);
        lab.add(node("gpus").gpu(4));
        lab.add(deserving("q", 2).spec(json!({"weight": 3, "capability": cpu(2)})));
        lab.job(group("job", 1).queue("q"), 3, pod("").gpu(1).resource("memory", "1Ki"));
        lab.settle();
        let expected = [
            ("allocated_milli_cpu", 2000.0),
            ("allocated_memory_bytes", 2048.0),
            ("allocated_scalar_resources", 2000.0),
            ("request_milli_cpu", 3000.0),
            ("deserved_milli_cpu", 2000.0),
            ("capacity_milli_cpu", 2000.0),
            ("real_capacity_scalar_resources", 4000.0),
            ("inqueue_milli_cpu", 0.0),
            ("share", 1.0),
            ("weight", 3.0),
            ("overused", 1.0),
        ];
        for (name, value) in expected {
            let found = lab.sample(&format!("volcano_queue_{name}"), &[("queue_name", "q")]);
            assert_eq!(found, Some(value), "{name} under {plugins:?}");
        }
        assert_eq!(lab.sample("volcano_queue_request_scalar_resources", &[("resource", GPU)]), Some(3000.0));
        assert_eq!(lab.sample("volcano_job_share", &[("job_ns", "default"), ("job_id", "job")]), Some(0.5));
        let samples = lab.engine.samples();
        assert_eq!(
            samples.iter().map(|sample| (sample.name, &sample.labels)).collect::<BTreeSet<_>>().len(),
            samples.len()
        );
    }
}

#[test]
fn the_series_of_a_deleted_queue_go_away() {
    let mut lab = cluster(PLACE, &["proportion"], 4);
    lab.add(queue("q"));
    lab.settle();
    assert!(lab.sample("volcano_queue_weight", &[("queue_name", "q")]).is_some());
    lab.delete(Kind::Queue, "q");
    lab.settle();
    assert_eq!(lab.sample("volcano_queue_weight", &[("queue_name", "q")]), None);
}

#[test]
fn the_table_is_an_indented_tree() {
    let mut lab = cluster(PLACE, &[NESTED], 2);
    lab.add(deserving("team", 2));
    lab.add(deserving("a", 1).spec(below("team")));
    run(&mut lab, "a", 2);
    lab.add(pod("next").queue("a"));
    lab.settle();
    let queues = lab.engine.views().queues;
    let tree: Vec<_> = queues.iter().map(|queue| (queue.name.as_str(), queue.parent.as_deref())).collect();
    assert_eq!(tree, [("root", None), ("default", Some("root")), ("team", Some("root")), ("a", Some("team"))]);
    let expected = serde_json::json!({"name": "a", "parent": "team", "weight": 1, "guarantee": {},
        "share": {"cpu": "1"}, "used": {"cpu": "2"},
        "capability": {}, "waiting": 1, "backlog": {"cpu": "1"}, "state": "open"});
    assert_eq!(serde_json::json!(queues[3]), expected);
}
