use std::time::Duration;

use axum::Router;
use axum::http::{HeaderMap, StatusCode};
use axum::response::Redirect;
use axum::routing::{get, post};
use basalt_api::{Call, Endpoint, Kind, ObjectRef, Outcome, Server, Ticket};
use basalt_outside::Outside;
use serde_json::{Value, json};

/// One server on loopback, which plays both the cluster and, under `/base`, the outside.
async fn start() -> (Outside, Call) {
    let authorization = |headers: HeaderMap| async move {
        json!(headers.get("authorization").map(|value| value.to_str().unwrap())).to_string()
    };
    let routes = Router::new()
        .route("/base/echo", post(|body: String| async { body }))
        .route("/base/login", get(authorization))
        .route("/base/empty", get(|| async {}))
        .route("/base/page", get(|| async { "<html>" }))
        .route("/base/huge", get(|| async { " ".repeat(11 << 20) }))
        .route("/base/broken", get(|| async { (StatusCode::INTERNAL_SERVER_ERROR, "{}") }))
        .route("/base/moved", get(|| async { Redirect::temporary("/base/empty") }))
        .route("/base/silent", get(std::future::pending::<()>))
        .route("/api/v1/namespaces/ns/pods/p", get(|| async { r#"{"whole": true}"# }));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(async { axum::serve(listener, routes).await });
    let mut cluster = kube::Config::new(format!("http://{address}").parse().unwrap());
    cluster.auth_info.token = Some("the cluster's".to_owned().into());
    let call = Call {
        ticket: Ticket { issuer: "test", number: 1 },
        server: Server::Other(Endpoint::new(&format!("http://{address}/base")).unwrap()),
        path: String::new(),
        body: None,
        whole_objects: Vec::new(),
        timeout: Duration::from_secs(600),
    };
    (Outside::new(cluster.try_into().unwrap()), call)
}

async fn ask(outside: &Outside, path: &str, call: Call) -> Result<Value, String> {
    match outside.clone().answer(Call { path: path.into(), ..call }).await {
        Outcome::Replied { result, .. } => result,
        other => panic!("{other:?}"),
    }
}

#[tokio::test]
async fn a_body_is_posted_with_its_objects_whole() {
    let (outside, call) = start().await;
    let about = |name| Call {
        body: Some(json!({"task": {"Pod": {}}})),
        whole_objects: vec![("/task/Pod".into(), ObjectRef::named(Kind::Pod, "ns", name))],
        ..call.clone()
    };
    assert_eq!(ask(&outside, "/echo", about("p")).await, Ok(json!({"task": {"Pod": {"whole": true}}})));
    assert!(ask(&outside, "/echo", about("gone")).await.unwrap_err().contains("404"));
}

#[tokio::test]
async fn a_server_gets_its_own_login_and_never_the_clusters() {
    let (outside, call) = start().await;
    assert_eq!(ask(&outside, "/login", call.clone()).await, Ok(Value::Null));
    let Server::Other(endpoint) = &call.server else { unreachable!() };
    let server = Server::Other(Endpoint::new(&endpoint.url().replace("://", "://me:pw@")).unwrap());
    assert_eq!(ask(&outside, "/login", Call { server, ..call }).await, Ok(json!("Basic bWU6cHc=")));
}

#[tokio::test]
async fn a_bad_reply_is_an_error_that_names_the_cause() {
    let (outside, call) = start().await;
    assert_eq!(ask(&outside, "/empty", call.clone()).await, Ok(Value::Null));
    for (path, cause) in [("/page", "not JSON"), ("/huge", "10 MiB"), ("/broken", "500"), ("/moved", "307")] {
        let error = ask(&outside, path, call.clone()).await.unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
    let impatient = Call { timeout: Duration::from_millis(1), ..call };
    assert_eq!(ask(&outside, "/silent", impatient).await, Err("no answer in 1ms".into()));
}

#[tokio::test]
async fn a_silent_server_holds_up_only_its_own_plugin() {
    let (outside, call) = start().await;
    for _ in 0..40 {
        tokio::spawn(outside.clone().answer(Call { path: "/silent".into(), ..call.clone() }));
    }
    tokio::task::yield_now().await;
    let other = Call { ticket: Ticket { issuer: "other", number: 1 }, ..call };
    assert_eq!(ask(&outside, "/empty", other).await, Ok(Value::Null));
}
