use basalt_api::{Call, Kind, Policy, Settings};
use basalt_engine::Engine;
use basalt_testkit::{EVICT, Lab, group, node, pod, policy};
use serde_json::{Value, json};

type Reply = Result<Value, String>;

/// Each hook's verb is its name. `more` continues the map of arguments.
fn with_hooks(hooks: &[&str], more: &str) -> String {
    let verbs: String = hooks.iter().map(|hook| format!(", extender.{hook}Verb: {hook}")).collect();
    policy(
        EVICT,
        &[&format!("{{name: extender, arguments: {{extender.urlPrefix: 'http://127.0.0.1:1'{verbs}{more}}}}}")],
    )
}

fn cluster(hooks: &[&str], more: &str, nodes: usize) -> Lab {
    let mut lab = Lab::new(&with_hooks(hooks, more));
    for index in 0..nodes {
        lab.add(node(&format!("n{index}")));
    }
    lab
}

/// Answers by the verb and the body, for so many seconds.
fn serve(lab: &mut Lab, seconds: u64, mut server: impl FnMut(&str, &Value) -> Reply) -> Vec<Call> {
    let mut answer = |call: &Call| server(&call.path[1..], call.body.as_ref().unwrap());
    let mut calls = lab.answer_calls(&mut answer);
    for _ in 0..seconds {
        lab.advance(1);
        calls.extend(lab.answer_calls(&mut answer));
    }
    calls
}

fn only(node: &str) -> impl Fn(&str, &Value) -> Reply {
    move |_, body| Ok(if body["node"]["Name"] == node { json!({}) } else { json!({"status": "unlicensed", "code": 3}) })
}

#[test]
fn a_pod_goes_only_where_the_extender_agrees_and_is_asked_about_again_later() {
    let mut lab = cluster(&["predicate"], "", 40);
    lab.job(group("g", 2), 5, pod(""));
    serve(&mut lab, 3, only("n37"));
    assert_eq!((lab.bound("g"), lab.nodes_of("g")), (4, ["n37"].into()));
    assert!(lab.why("g-4").contains("39 node(s) were refused by the extender: unlicensed"), "{}", lab.why("g-4"));
    serve(&mut lab, 35, only("n2"));
    assert_eq!(lab.node_of("g-4"), Some("n2"));
}

#[test]
fn the_request_is_volcanos() {
    let mut lab = cluster(&["predicate"], "", 0);
    for object in [node("n").gpu(2), pod("old").on("n"), pod("p").gpu(1)] {
        lab.add(object);
    }
    let calls = serve(&mut lab, 0, only("n"));
    let body = calls[0].body.as_ref().unwrap();
    assert_eq!(body["task"]["Resreq"]["ScalarResources"]["nvidia.com/gpu"], 1000.0);
    assert_eq!(body["node"]["Idle"]["MilliCPU"], 3000.0);
    assert_eq!(body["node"]["Tasks"]["default/old"]["Status"], 32);
    assert!(calls[0].whole_objects.iter().all(|(pointer, _)| body.pointer(pointer).is_some()));
    assert_eq!(calls[0].whole_objects.iter().map(|(_, it)| it.kind).collect::<Vec<_>>(), [Kind::Pod, Kind::Node]);
}

/// Allows one pod on each node.
fn one_each(_: &str, body: &Value) -> Reply {
    Ok(if body["node"]["Tasks"] == json!({}) { json!({}) } else { json!({"status": "taken", "code": 2}) })
}

#[test]
fn an_answer_holds_only_for_the_pods_that_were_on_the_node() {
    let mut lab = cluster(&["predicate"], "", 25);
    lab.job(group("p-gang", 3), 3, pod(""));
    for index in 0..30 {
        lab.add(pod(&format!("p{index}")));
    }
    serve(&mut lab, 0, one_each);
    assert_eq!((lab.bound("p"), lab.nodes_of("p").len()), (25, 25));
}

#[test]
fn eviction_cures_only_a_refusal_with_code_2() {
    for (code, evicted) in [(2, 1), (3, 0)] {
        let mut lab = cluster(&["predicate"], "", 1);
        lab.add(pod("low").on("n0"));
        lab.add(pod("high").priority(100));
        serve(&mut lab, 5, |verb, body| {
            one_each(verb, body).map(|reply| json!({"status": reply["status"], "code": code}))
        });
        assert_eq!((lab.evicted.len(), lab.bound("high")), (evicted, evicted));
    }
}

#[test]
fn a_silent_extender_delays_only_the_pods_that_it_manages() {
    let mut lab = cluster(&["predicate"], ", extender.managedResources: [nvidia.com/gpu]", 0);
    for object in [node("n").gpu(1), pod("managed").gpu(1), pod("plain")] {
        lab.add(object);
    }
    lab.advance(60);
    assert_eq!((lab.bound("managed"), lab.bound("plain")), (0, 1));
}

#[test]
fn a_failure_skips_only_an_ignorable_extender() {
    let hooks = ["predicate", "prioritize", "jobEnqueueable", "queueOverused", "onSessionOpen"];
    let good = || Ok(json!({"nodeScore": {}}));
    for (failing, ignorable) in hooks.into_iter().flat_map(|hook| [(hook, false), (hook, true)]) {
        let mut lab = cluster(&hooks, &format!(", extender.ignorable: {ignorable}"), 20);
        lab.add(pod("p"));
        serve(&mut lab, 2, |verb, _| if verb == failing { Err("it is down".into()) } else { good() });
        assert_eq!(lab.bound("p"), usize::from(ignorable), "{failing}");
        assert!(ignorable || lab.why("p").contains("it is down"), "{failing}: {}", lab.why("p"));
        serve(&mut lab, 12, |_, _| good());
        assert_eq!(lab.bound("p"), 1, "{failing}");
    }
}

#[test]
fn a_reply_of_the_wrong_shape_is_no_consent() {
    for reply in [json!(null), json!([]), json!("ok"), json!({"status": false})] {
        let mut lab = cluster(&["predicate"], "", 1);
        lab.add(pod("p"));
        serve(&mut lab, 0, |_, _| Ok(reply.clone()));
        assert_eq!(lab.bound("p"), 0, "{reply}");
    }
}

#[test]
fn scores_choose_among_the_nodes_that_pass() {
    let mut lab = cluster(&["predicate", "prioritize"], "", 30);
    for name in ["p0", "p1", "p2"] {
        lab.add(pod(name));
    }
    serve(&mut lab, 0, |_, body| {
        let status = if body["node"]["Name"] == "n20" { "no" } else { "" };
        Ok(json!({"nodeScore": {"n20": 9000, "n25": 1000, "unknown": 1e300}, "status": status}))
    });
    assert_eq!((lab.bound("p"), lab.nodes_of("p")), (3, ["n25"].into()));
}

#[test]
fn only_the_victims_that_it_names_are_evicted() {
    let mut lab = cluster(&["preemptable"], "", 1);
    for (name, priority) in [("lowest", 1), ("named", 2), ("higher", 1000)] {
        lab.add(pod(name).on("n0").priority(priority));
    }
    lab.add(pod("urgent").cpu(2).priority(100));
    serve(&mut lab, 5, |_, body| {
        let victims = body["evictees"].as_array().unwrap().iter().filter(|task| task["Name"] != "lowest");
        Ok(json!({"status": 1, "victims": victims.collect::<Vec<_>>()}))
    });
    assert_eq!((lab.bound("urgent"), &lab.evicted[..]), (1, &["named".to_owned()][..]));
}

#[test]
fn jobs_are_admitted_one_by_one_within_a_session() {
    let mut lab = cluster(&["onSessionOpen", "jobEnqueueable", "jobEnqueued", "onSessionClose"], "", 1);
    for name in ["refused", "welcome"] {
        lab.job(group(name, 1).cpu(1), 1, pod(""));
    }
    let calls =
        serve(&mut lab, 5, |_, body| Ok(json!({"status": if body["job"]["Name"] == "refused" { -1 } else { 1 }})));
    assert_eq!((lab.bound("refused"), lab.bound("welcome")), (0, 1));
    let verbs: Vec<&str> = calls.iter().map(|call| &call.path[1..]).collect();
    assert_eq!(verbs, ["onSessionOpen", "jobEnqueueable", "jobEnqueueable", "jobEnqueued", "onSessionClose"]);
}

#[test]
fn an_overused_queue_waits() {
    let mut lab = cluster(&["queueOverused"], "", 1);
    lab.add(pod("p"));
    for (overused, bound) in [(true, 0), (false, 1)] {
        serve(&mut lab, 6, |_, body| Ok(json!({"overused": overused && body["queue"]["Name"] == "default"})));
        assert_eq!(lab.bound("p"), bound);
    }
}

#[test]
fn a_hook_that_cannot_be_honoured_is_refused_by_name() {
    for hook in ["jobReady", "allocateFunc", "deallocateFunc"] {
        let policy = Policy::parse("policy", &with_hooks(&[hook], "")).unwrap();
        let error = Engine::new(&policy, Settings::default()).err().unwrap().to_string();
        assert!(error.contains(&format!("extender.{hook}Verb is not supported")), "{error}");
    }
}
