//! The pages and the API, without a browser. e2e/tests/console has one.

use std::time::Duration;

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::http::{Request, StatusCode};
use basalt_api::{Kind, Object, Time};
use basalt_console::{Console, Origin};
use basalt_engine::Engine;
use basalt_explain::{Sight, Situation};
use basalt_fake_cluster::FakeCluster;
use serde_json::{Value, json};
use tower::ServiceExt;

const GPU: &str = "nvidia.com/gpu";
const PAGES: [&str; 5] = ["/", "/jobs", "/queues", "/map", "/what-if"];

fn node(name: &str, rack: &str) -> Object {
    let metadata = json!({"name": name, "labels": {"topology.kubernetes.io/zone": rack}});
    let status = json!({"allocatable": {"cpu": 64, "pods": 110, GPU: 2}});
    Object::from_value(Kind::Node, &json!({"metadata": metadata, "status": status})).unwrap()
}

fn pod(name: &str, gpus: u32, node: &str) -> Object {
    let container = json!({"resources": {"requests": {GPU: gpus}}, "env": [{"name": "KEY", "value": "SECRET"}]});
    let spec =
        json!({"schedulerName": "basalt", "nodeName": node, "containers": [container], "activeDeadlineSeconds": 600});
    let metadata = json!({"namespace": "ml", "name": name, "uid": name, "annotations": {"example.com/key": "SECRET"}});
    Object::from_value(Kind::Pod, &json!({"metadata": metadata, "spec": spec})).unwrap()
}

fn situation(objects: Vec<Object>) -> Situation {
    Situation::new(objects, Time::from_millis(1_735_689_600_000))
}

fn busy_cluster() -> Situation {
    situation(vec![node("n1", "a"), pod("old", 2, "n1"), pod("first", 2, ""), pod("second", 2, "")])
}

struct Client {
    console: Console,
    router: Router,
}

impl Client {
    fn at(address: &str) -> Self {
        let console = Console::start(Origin::Cluster).unwrap();
        Self { router: console.router(address.parse().unwrap()), console }
    }

    async fn of(situation: Situation) -> Self {
        let client = Self::at("127.0.0.1:8090");
        client.console.show(Ok(situation));
        client.until("/api/v1/overview", r#""hasForecast":true"#).await;
        client
    }

    async fn send(&self, method: &str, path: &str, headers: &[(&str, &str)], body: &str) -> (StatusCode, String) {
        let mut request = Request::builder().method(method).uri(path).body(Body::from(body.to_owned())).unwrap();
        for (name, value) in [("host", "localhost:8090")].iter().chain(headers) {
            request.headers_mut().insert(name.parse::<axum::http::HeaderName>().unwrap(), value.parse().unwrap());
        }
        let response = self.router.clone().oneshot(request).await.unwrap();
        let status = response.status();
        (status, String::from_utf8(to_bytes(response.into_body(), usize::MAX).await.unwrap().into()).unwrap())
    }

    async fn get(&self, path: &str) -> (StatusCode, String) {
        self.send("GET", path, &[], "").await
    }

    async fn json(&self, path: &str) -> Value {
        let (status, body) = self.get(path).await;
        assert_eq!(status, StatusCode::OK, "{body}");
        serde_json::from_str(&body).unwrap()
    }

    /// Only a failing test waits for long.
    async fn until(&self, path: &str, text: &str) -> String {
        for _ in 0..6_000 {
            let (_, body) = self.get(path).await;
            if body.contains(text) {
                return body;
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        panic!("{path} never held {text:?}: {}", self.get(path).await.1);
    }
}

#[tokio::test]
async fn the_list_is_searched_filtered_sorted_and_paged() {
    let client = Client::of(busy_cluster()).await;
    let cases = [
        ("", "first second old"),
        ("state=running", "old"),
        ("q=ML/sec&queue=", "second"),
        ("namespace=other", ""),
        ("cause=Room&sort=start&order=desc", "second first"),
        ("sort=name&offset=1&limit=1", "old"),
    ];
    for (query, expected) in cases {
        let list = client.json(&format!("/api/v1/jobs?{query}")).await;
        let names: Vec<_> = list["items"].as_array().unwrap().iter().map(|job| job["name"].as_str().unwrap()).collect();
        assert_eq!(names.join(" "), expected, "{query}");
    }
    let second = client.json("/api/v1/jobs/ml/second").await;
    assert_eq!((&second["position"], &second["expectedStart"]), (&json!(2), &json!("2025-01-01T00:20:00Z")));
    for query in ["sort=colour", "limit=10001", "offset=-1"] {
        assert_eq!(client.get(&format!("/api/v1/jobs?{query}")).await.0, StatusCode::BAD_REQUEST, "{query}");
    }
    assert!(client.get("/jobs?offset=18446744073709551615").await.1.contains("Past the last of 3"));
}

#[tokio::test]
async fn it_says_when_it_loads_has_nothing_or_has_failed() {
    let client = Client::at("127.0.0.1:8090");
    for path in PAGES.iter().chain(&["/api/v1/jobs", "/readyz"]) {
        let (status, body) = client.get(path).await;
        assert!(status == StatusCode::SERVICE_UNAVAILABLE && body.contains("still being read"), "{path}: {body}");
    }
    client.console.show(Ok(situation(Vec::new())));
    client.until("/jobs", "No job runs or waits").await;
    client.until("/map", "The cluster has no nodes").await;
    assert_eq!(client.get("/jobs/ml/gone").await.0, StatusCode::NOT_FOUND);

    let mut broken = busy_cluster();
    broken.policy.text = "actions: alocate".to_owned();
    client.console.show(Ok(broken));
    client.until("/", "This picture is out of date").await;
    client.console.show(Ok(busy_cluster()));
    assert!(!client.until("/", "second").await.contains("out of date"));
}

#[tokio::test]
async fn other_hosts_and_other_sites_are_refused() {
    let client = Client::of(busy_cluster()).await;
    for (host, is_served) in
        [("127.0.0.1:1", true), ("[::1]:8090", true), ("example.com", false), ("localhost.example.com", false)]
    {
        let (status, _) = client.send("GET", "/api/v1/jobs", &[("host", host)], "").await;
        assert_eq!(status, if is_served { StatusCode::OK } else { StatusCode::FORBIDDEN }, "{host}");
    }
    let proposal = r#"{"addNodes": {"like": "n1", "count": 1}}"#;
    let cases = [
        (("origin", "http://localhost:8090"), true),
        (("sec-fetch-site", "same-origin"), true),
        (("origin", "http://localhost:9999"), false),
        (("origin", "null"), false),
        (("sec-fetch-site", "same-site"), false),
        (("sec-fetch-site", "cross-site"), false),
    ];
    for (header, is_served) in cases {
        let (status, _) = client.send("POST", "/api/v1/what-if", &[header], proposal).await;
        assert_eq!(status, if is_served { StatusCode::OK } else { StatusCode::FORBIDDEN }, "{header:?}");
    }
    // The address is only told to the router. Nothing listens there.
    let public = Client::at("0.0.0.0:8090");
    assert_eq!(public.send("GET", "/healthz", &[("host", "example.com")], "").await.0, StatusCode::OK);
    assert_eq!(public.send("POST", "/what-if", &[("origin", "http://example.org")], "").await.0, StatusCode::FORBIDDEN);
}

#[tokio::test]
async fn names_stay_text_and_secrets_stay_out() {
    let name = "\"><script>x";
    let mut situation = situation(vec![node(name, name), pod("old", 2, name), pod(name, 2, "")]);
    situation.policy.text += "metrics: {elasticsearch.password: SECRET}\n";
    let client = Client::of(situation).await;
    let job = "/jobs/ml/%22%3E%3Cscript%3Ex";
    let mut pages = vec![client.until(job, "more node like").await];
    for path in PAGES {
        pages.push(client.get(path).await.1);
    }
    pages.push(client.send("POST", "/what-if", &[], "manifests=%3C/textarea%3E%3Cscript%3Ex").await.1);
    assert_eq!(pages.iter().filter(|page| page.contains("&lt;script&gt;x")).count(), 6, "all but the queues name it");
    assert!(pages.iter().all(|page| !page.contains("<script>x") && !page.contains("SECRET")));
    for path in [job, &format!("{job}/explanation"), "/nodes", "/overview", "/queues"] {
        assert!(!client.json(&format!("/api/v1{path}")).await.to_string().contains("SECRET"), "{path}");
    }
}

#[tokio::test]
async fn a_what_if_past_a_limit_is_refused_with_the_limit() {
    let client = Client::of(busy_cluster()).await;
    for path in ["/what-if", "/api/v1/what-if"] {
        let (status, body) = client.send("POST", path, &[], &"x".repeat((1 << 20) + 1)).await;
        assert!(status == StatusCode::PAYLOAD_TOO_LARGE && body.contains("limit of 1 MiB"), "{body}");
    }
    let (status, body) = client.send("POST", "/what-if", &[], "count=1001&like=n1").await;
    assert!(status == StatusCode::UNPROCESSABLE_ENTITY && body.contains("1 to 1000 nodes"), "{body}");
    let (status, body) = client.send("POST", "/api/v1/what-if", &[], r#"{"nodes": 1}"#).await;
    assert!(status == StatusCode::BAD_REQUEST && body.contains("addNodes"), "{body}");
}

#[tokio::test]
async fn a_large_map_shows_racks_and_opens_one() {
    let nodes = (0..400).map(|index| node(&format!("n{index}"), &format!("rack{}", index / 20)));
    let client = Client::of(situation(nodes.collect())).await;
    let tiles = async |path| {
        let (_, page) = client.get(path).await;
        ["id=\"rack/", "id=\"node/"].map(|id| page.matches(id).count())
    };
    assert_eq!((tiles("/map").await, tiles("/map?rack=rack7").await), ([20, 0], [1, 20]));
}

#[tokio::test]
async fn one_namespace_shows_its_jobs_and_says_what_is_missing() {
    let sight = Sight::Partial { namespace: Some("ml".into()) };
    let client = Client::of(Situation { sight, ..situation(vec![pod("first", 1, "")]) }).await;
    assert!(client.get("/jobs/ml/first").await.1.contains("has not said why"));
    for path in ["/queues", "/map", "/what-if", "/api/v1/nodes"] {
        let (status, body) = client.get(path).await;
        assert!(status == StatusCode::FORBIDDEN && body.contains("needs the right to list nodes"), "{path}");
    }
}

#[tokio::test]
async fn the_queues_page_shows_budgets_and_past_use() {
    let metadata = json!({"name": "default", "annotations": {"basalt.sh/budget": "nvidia.com/gpu=1000h"}});
    let queue = Object::from_value(Kind::Queue, &json!({"metadata": metadata})).unwrap();
    let mut situation = situation(vec![node("n1", "a"), queue, pod("old", 2, "")]);
    situation.settings.state_namespace = Some("system".into());
    let engine = Engine::new(&situation.policy.parse().unwrap(), situation.settings.clone()).unwrap();
    let mut cluster = FakeCluster::new(engine, situation.objects, situation.now - Duration::from_hours(96));
    cluster.settle().unwrap();
    cluster.advance(situation.now);
    cluster.settle().unwrap();
    let client = Client::of(Situation { objects: cluster.objects().cloned().collect(), ..situation }).await;

    let (_, page) = client.get("/queues").await;
    assert!(page.contains("<b>808</b>") && page.contains(">192<") && page.contains("<svg"), "{page}");
    let usage = client.json("/api/v1/usage").await;
    let gpus = usage["items"].as_array().unwrap().iter().find(|item| item["resource"] == GPU).unwrap();
    assert_eq!(gpus["seconds"], 192.0 * 3600.0);
}
