use std::sync::{Arc, Mutex};
use std::time::Duration;

use basalt_api::{Event, Kind};
use serde_json::{Value, json};
use tokio::time::timeout;

use super::pass;
use super::server::{Reply, Request, Server};
use crate::{Feed, list_all};

const PODS: &str = "GET /api/v1/pods";

fn object(name: &str, version: u32) -> Value {
    json!({"metadata": {"name": name, "uid": name, "resourceVersion": version.to_string()}})
}

fn list(items: &[Value]) -> Reply {
    Reply::Json(json!({"items": items, "metadata": {"resourceVersion": "10"}}))
}

fn changes(changes: &[(&str, Value)]) -> Reply {
    Reply::Stall(
        changes.iter().map(|(kind, object)| format!("{}\n", json!({"type": kind, "object": object}))).collect(),
    )
}

/// A cluster that is empty and quiet wherever `script` has no reply.
fn cluster(mut script: impl FnMut(&Request) -> Option<Reply> + Send + 'static) -> Server {
    Server::new(move |request| {
        script(request).unwrap_or_else(|| if request.has("?watch") { changes(&[]) } else { list(&[]) })
    })
}

/// One whose requests for pods get these replies, in order.
fn with_pods<const N: usize>(replies: [Reply; N]) -> Server {
    let mut replies = replies.into_iter();
    cluster(move |request| request.has(PODS).then(|| replies.next()).flatten())
}

/// Each batch in short: `+applied -deleted ?undecodable@node`.
fn follow(server: &Server, needed: &[Kind]) -> (Feed, impl Fn() -> Vec<String> + use<>) {
    let batches = Arc::<Mutex<Vec<String>>>::default();
    let seen = batches.clone();
    let short = |event: &Event| match event {
        Event::Applied(object) => format!("+{}", object.reference()),
        Event::Deleted(object) => format!("-{object}"),
        Event::Unlistable { kind, .. } => format!("!{kind}"),
        Event::Listed(kind) => format!("={kind}"),
        Event::Undecodable { object, node, .. } => format!("?{object}@{}", node.as_deref().unwrap_or_default()),
    };
    let sink =
        move |batch: Vec<Event>| seen.lock().unwrap().push(batch.iter().map(short).collect::<Vec<_>>().join(" "));
    (Feed::start(&server.api(), needed, sink), move || batches.lock().unwrap().clone())
}

async fn syncs(feed: &Feed) -> bool {
    timeout(Duration::from_secs(30), feed.synced()).await.is_ok()
}

#[tokio::test(start_paused = true)]
async fn an_expired_watch_leads_to_a_list_that_yields_only_its_differences() {
    let server = with_pods([
        list(&[object("same", 1), object("changed", 2), object("gone", 3), object("deleted", 4)]),
        changes(&[("DELETED", object("deleted", 11)), ("ERROR", json!({"code": 410, "message": "too old"}))]),
        list(&[object("same", 1), object("changed", 12), object("new", 13)]),
    ]);
    let (_feed, batches) = follow(&server, &[]);
    pass(5.0).await;
    assert_eq!(batches(), ["+same +changed +gone +deleted", "-deleted", "-gone +changed +new"]);
}

#[tokio::test(start_paused = true)]
async fn a_silent_watch_is_resumed_from_its_last_bookmark() {
    let server = with_pods([list(&[]), changes(&[("ADDED", object("a", 11)), ("BOOKMARK", object("", 12))])]);
    let (_feed, batches) = follow(&server, &[]);
    pass(40.0).await;
    assert_eq!(batches(), ["+a"]);
    assert!(server.requests(PODS)[2].line.ends_with("resourceVersion=12"));
}

#[tokio::test(start_paused = true)]
async fn an_undecodable_pod_is_named_with_its_node_and_blocks_nothing() {
    let mut bad = object("bad", 1);
    bad["spec"] = json!({"nodeName": "n1", "containers": 7});
    let (feed, batches) = follow(&with_pods([list(&[bad, object("good", 2)])]), &[]);
    assert!(syncs(&feed).await);
    assert_eq!(batches(), ["?bad@n1 +good"]);
}

#[tokio::test(start_paused = true)]
async fn a_list_that_hangs_halfway_is_repeated_and_its_leftovers_are_deleted() {
    let server = with_pods([Reply::Stall(format!(r#"{{"items":[{},"#, object("a", 1))), list(&[object("b", 2)])]);
    let (feed, batches) = follow(&server, &[]);
    assert!(syncs(&feed).await);
    assert_eq!(batches(), ["+a", "+b", "-a"]);
}

#[tokio::test(start_paused = true)]
async fn a_kind_is_noticed_when_it_appears_and_when_it_goes() {
    let server = cluster(|request| match request.at.as_secs() {
        _ if !request.has("topology.volcano.sh") => None,
        20..25 => request.line.ends_with("hypernodes").then(|| list(&[object("rack", 1)])),
        _ => Some(Reply::Status(404, "not found")),
    });
    let (feed, batches) = follow(&server, &[]);
    assert!(timeout(Duration::from_secs(1), feed.synced()).await.is_ok());
    pass(23.0).await;
    assert_eq!(batches(), ["+rack"]);
    pass(60.0).await;
    assert_eq!(batches(), ["+rack", "-rack"]);
}

#[tokio::test(start_paused = true)]
async fn a_forbidden_kind_holds_up_scheduling_only_if_that_would_be_unsafe() {
    let forbidding = |path| cluster(move |request| request.has(path).then_some(Reply::Status(403, "forbidden")));
    assert!(syncs(&follow(&forbidding("/elasticquotas"), &[]).0).await);
    assert!(!syncs(&follow(&forbidding("/elasticquotas"), &[Kind::ElasticQuota]).0).await);
    assert!(!syncs(&follow(&forbidding("/csinodes"), &[]).0).await);
    assert!(list_all(&forbidding("/elasticquotas").api()).await.is_ok());
    let error = list_all(&forbidding("/csinodes").api()).await.unwrap_err();
    assert_eq!(error.to_string(), "cannot list csinodes.storage.k8s.io: forbidden");
}

#[tokio::test(start_paused = true)]
async fn a_kind_that_is_forbidden_and_absent_is_absent() {
    let server = cluster(|request| {
        request
            .has("scheduling.sigs.k8s.io")
            .then(|| Reply::Status(if request.has("v1alpha1/") { 403 } else { 404 }, ""))
    });
    assert!(syncs(&follow(&server, &[Kind::ElasticQuota]).0).await);
}

#[tokio::test(start_paused = true)]
async fn watches_that_end_at_once_make_no_busy_loop() {
    let server = cluster(|request| request.has("/pods?watch").then_some(Reply::Json(json!(""))));
    let _feed = follow(&server, &[]);
    pass(100.0).await;
    assert!(server.requests(PODS).len() < 70);
}

#[tokio::test(start_paused = true)]
async fn catching_up_finds_what_a_dead_watch_has_missed() {
    let server = with_pods([list(&[object("a", 1)]), changes(&[]), list(&[object("a", 11)])]);
    let (feed, batches) = follow(&server, &[]);
    pass(1.0).await;
    feed.catch_up().await;
    assert_eq!(batches(), ["+a", "+a"]);
    assert_eq!(server.requests(PODS)[2].line, PODS, "a cached list would prove nothing");
}

#[tokio::test(start_paused = true)]
async fn after_an_outage_pods_resume_last() {
    let server = cluster(|request| {
        let (name, back_at) = [("/pods", 1), ("/nodes", 3)].into_iter().find(|(path, _)| request.has(path))?;
        request.has("?watch").then(|| match request.at.as_secs() >= back_at {
            true => changes(&[("ADDED", object(&name[1..], 11))]),
            false => Reply::Reset,
        })
    });
    let (_feed, batches) = follow(&server, &[]);
    pass(10.0).await;
    assert_eq!(batches(), ["+nodes", "+pods"]);
}
