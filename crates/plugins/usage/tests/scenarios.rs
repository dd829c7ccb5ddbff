use basalt_api::{Call, Policy, Server, Settings};
use basalt_engine::Engine;
use basalt_testkit::{Lab, group, node, pod};
use serde_json::{Value, json};

const PROMETHEUS: &str = "{type: prometheus, address: 'http://127.0.0.1:9090', interval: 30s}";

fn policy(plugin: &str, metrics: &str) -> String {
    format!("actions: enqueue, allocate\ntiers: [{{plugins: [{{name: predicates}}, {plugin}]}}]\nmetrics: {metrics}")
}

fn cluster(metrics: &str, nodes: &[&str]) -> Lab {
    let mut lab = Lab::new(&policy("{name: usage}", metrics));
    for name in nodes {
        lab.add(node(name));
    }
    lab
}

fn prometheus(percents: &[(&str, &str)]) -> impl FnMut(&Call) -> Result<Value, String> {
    let sample = |(node, percent): &(&str, &str)| json!({"metric": {"instance": node}, "value": [1, percent]});
    let reply = json!({"status": "success", "data": {"result": percents.iter().map(sample).collect::<Vec<_>>()}});
    move |_| Ok(reply.clone())
}

fn place(lab: &mut Lab, name: &str) -> String {
    lab.add(pod(name));
    lab.settle();
    lab.node_of(name).unwrap_or_default().to_owned()
}

#[test]
fn a_busy_node_takes_pods_again_once_it_calms_down() {
    let mut lab = cluster(PROMETHEUS, &["busy", "calm"]);
    let calls = lab.answer_calls(prometheus(&[("busy", "95"), ("calm:9100", "80")]));
    assert_eq!(calls.len(), 2);
    assert!(calls.iter().all(|call| !call.path.contains("busy")));
    lab.job(group("g", 1), 6, pod(""));
    lab.advance(30);
    assert_eq!((lab.bound("g"), lab.nodes_of("g")), (4, ["calm"].into()));
    assert!(lab.why("g-5").contains("CPU load"), "{}", lab.why("g-5"));
    lab.answer_calls(prometheus(&[("busy", "10")]));
    assert_eq!(lab.bound("g"), 6);
}

#[test]
fn an_unmeasured_node_is_the_last_choice() {
    let mut lab = cluster(PROMETHEUS, &["absent", "garbled", "loaded"]);
    lab.answer_calls(prometheus(&[("garbled", "NaN"), ("loaded", "70"), ("unknown", "0")]));
    assert_eq!(place(&mut lab, "p"), "loaded");
    assert_eq!(lab.sample("basalt_usage_measured_nodes", &[]), Some(1.0));
}

#[test]
fn a_burst_is_spread_although_no_measurement_shows_it() {
    let mut lab = cluster(PROMETHEUS, &["a", "b"]);
    let loads = [("a", "10"), ("b", "20")];
    lab.answer_calls(prometheus(&loads));
    assert_eq!(["p0", "p1"].map(|name| place(&mut lab, name)), ["a", "a"]);
    lab.advance(60);
    lab.answer_calls(prometheus(&loads));
    assert_eq!(place(&mut lab, "p2"), "b");
    lab.advance(600);
    lab.answer_calls(prometheus(&loads));
    assert_eq!(place(&mut lab, "p3"), "a");
}

#[test]
fn a_source_that_is_silent_or_down_stops_nothing() {
    let mut lab = cluster(PROMETHEUS, &["n"]);
    lab.advance(120);
    assert_eq!(place(&mut lab, "first"), "n");
    assert_eq!(lab.answer_calls(prometheus(&[("n", "99")])).len(), 2);
    assert_eq!(place(&mut lab, "second"), "");
    for (seconds, reply, bound) in [(270, Ok(json!("nonsense")), 0), (60, Err("refused".to_owned()), 1)] {
        lab.advance(seconds);
        lab.answer_calls(|_| reply.clone());
        assert_eq!(lab.bound("second"), bound);
    }
    assert_eq!(lab.sample("basalt_usage_failed_queries_total", &[]), Some(4.0));
}

#[test]
fn the_custom_metrics_api_dates_its_own_values() {
    let mut lab = cluster("{type: prometheus_adaptor}", &["busy", "stale"]);
    let item = |node, time| json!({"describedObject": {"name": node}, "value": "900m", "timestamp": time});
    let reply = json!({"items": [item("busy", lab.now.to_string()), item("stale", "2020-01-01T00:00:00Z".into())]});
    let calls = lab.answer_calls(|_| Ok(reply.clone()));
    assert_eq!(calls[1].server, Server::Cluster);
    assert_eq!(calls[1].path, "/apis/custom.metrics.k8s.io/v1beta1/nodes/*/node_memory_usage_avg");
    assert_eq!(place(&mut lab, "p"), "stale");
}

#[test]
fn one_search_of_elasticsearch_serves_all_nodes() {
    let metrics = "{type: elasticsearch, address: 'https://127.0.0.1:9200', tls.insecureSkipVerify: 'true', \
        elasticsearch.index: 'a/b-*', elasticsearch.username: me, elasticsearch.password: pw}";
    let mut lab = cluster(metrics, &["empty", "full", "half"]);
    let bucket = |node, mem: Value| json!({"key": node, "cpu": {"value": 0.1}, "mem": {"value": mem}});
    let buckets = [bucket("empty", Value::Null), bucket("full", json!(0.9)), bucket("half", json!(0.5))];
    let calls = lab.answer_calls(|_| Ok(json!({"aggregations": {"hosts": {"buckets": buckets}}})));
    let [Call { path, body: Some(body), server: Server::Other(endpoint), .. }] = &calls[..] else {
        panic!("{calls:?}")
    };
    assert_eq!(path, "/a%2Fb-*/_search");
    assert_eq!(body["query"]["bool"]["filter"][1]["terms"]["host.hostname"], json!(["empty", "full", "half"]));
    assert!(endpoint.accepts_any_certificate && endpoint.login.is_some());
    assert_eq!(place(&mut lab, "p"), "half");
}

#[test]
fn wrong_settings_are_named() {
    let cases = [
        ("{name: usage}", "{type: graphite}", "prometheus_adaptor or elasticsearch"),
        ("{name: usage}", "{type: prometheus}", "address in metrics must be a URL"),
        (
            "{name: usage, arguments: {thresholds: {cpu: 800}}}",
            PROMETHEUS,
            "thresholds.cpu must be a number from 0 to 100",
        ),
        ("{name: usage, arguments: {estimator: {be_mem: much}}}", PROMETHEUS, "estimator.be_mem must be a quantity"),
    ];
    for (plugin, metrics, message) in cases {
        let policy = Policy::parse("policy", &policy(plugin, metrics)).unwrap();
        let error = Engine::new(&policy, Settings::default()).err().unwrap().to_string();
        assert!(error.contains(message), "{error}");
    }
}
