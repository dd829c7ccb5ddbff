use std::sync::{Arc, Mutex};
use std::time::Duration;

use basalt_api::{CustomKind, Decision, Event, Kind, Lane, ObjectRef, Operation, Write, fields_of};
use serde_json::{Value, json};
use tokio::time::timeout;

use super::server::{Reply, Request, Server};
use super::{Desk, pass};
use crate::{Api, Feed, Selection};

const PODS: &str = "GET /api/v1/pods";

fn object(name: &str, version: u32) -> Value {
    json!({"metadata": {"name": name, "uid": name, "resourceVersion": version.to_string()}})
}

fn list(items: &[Value]) -> Reply {
    Reply::Json(json!({"items": items, "metadata": {"resourceVersion": "10"}}))
}

fn changes(changes: &[(&str, Value)]) -> Reply {
    let line = |(kind, object): &(&str, Value)| format!("{{\"type\":\"{kind}\",\"object\":{object}}}\n");
    Reply::Stall(changes.iter().map(line).collect())
}

fn required(kind: Kind) -> Selection {
    Selection { is_required: true, ..kind.into() }
}

/// A cluster that is empty and quiet wherever `script` has no reply.
fn cluster(mut script: impl FnMut(&Request) -> Option<Reply> + Send + 'static) -> Server {
    Server::new(move |request| {
        script(request).unwrap_or_else(|| if request.has("watch=true") { changes(&[]) } else { list(&[]) })
    })
}

/// One whose requests for pods get these replies, in order.
fn with_pods<const N: usize>(replies: [Reply; N]) -> Server {
    let mut replies = replies.into_iter();
    cluster(move |request| request.has(PODS).then(|| replies.next()).flatten())
}

/// Each batch in short: `+applied -deleted ?undecodable@node !unlistable =listed`.
fn follow(server: &Server, selections: &[Selection]) -> (Feed, impl Fn() -> Vec<String> + use<>) {
    follow_on(&server.api(), selections)
}

fn follow_on(api: &Api, selections: &[Selection]) -> (Feed, impl Fn() -> Vec<String> + use<>) {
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
    (Feed::start(api, selections, sink), move || batches.lock().unwrap().clone())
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
    let (_feed, batches) = follow(&server, &[Kind::Pod.into()]);
    pass(5.0).await;
    assert_eq!(batches(), ["+same +changed +gone +deleted", "-deleted", "-gone +changed +new"]);
}

#[tokio::test(start_paused = true)]
async fn a_silent_watch_is_resumed_from_its_last_bookmark() {
    let server = with_pods([
        list(&[]),
        changes(&[
            ("ADDED", object("a", 11)),
            ("BOOKMARK", json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"resourceVersion": "12"}})),
        ]),
    ]);
    let (_feed, batches) = follow(&server, &[Kind::Pod.into()]);
    pass(40.0).await;
    assert_eq!(batches(), ["+a"]);
    assert!(server.requests(PODS)[2].line.ends_with("resourceVersion=12"));
}

#[tokio::test(start_paused = true)]
async fn an_undecodable_pod_is_named_with_its_node_and_blocks_nothing() {
    let mut bad = object("bad", 1);
    bad["spec"] = json!({"nodeName": "n1", "containers": 7});
    let (feed, batches) = follow(&with_pods([list(&[bad, object("good", 2)])]), &[Kind::Pod.into()]);
    assert!(syncs(&feed).await);
    assert_eq!(batches(), ["?bad@n1 +good"]);
}

#[tokio::test(start_paused = true)]
async fn an_undecodable_object_in_a_watch_harms_only_itself() {
    let mut bad = object("bad", 11);
    bad["spec"] = json!({"containers": 7});
    let server = with_pods([list(&[]), changes(&[("ADDED", bad), ("ADDED", object("good", 12))])]);
    let (_feed, batches) = follow(&server, &[Kind::Pod.into()]);
    pass(5.0).await;
    assert_eq!(batches(), ["?bad@ +good"]);
    assert_eq!(server.requests(PODS).len(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_list_that_hangs_halfway_is_repeated_and_its_leftovers_are_deleted() {
    let page = json!({"items": [object("a", 1)], "metadata": {"resourceVersion": "10", "continue": "more"}});
    let server = with_pods([Reply::Json(page), Reply::Silence, list(&[object("b", 2)])]);
    let (feed, batches) = follow(&server, &[Kind::Pod.into()]);
    assert!(syncs(&feed).await);
    assert_eq!(batches().join(" "), "+a +b -a");
}

#[tokio::test(start_paused = true)]
async fn a_kind_is_noticed_when_it_appears_and_when_it_goes() {
    let server = cluster(|request| match request.at.as_secs() {
        _ if !request.has("topology.volcano.sh") => None,
        20..25 => request.has("hypernodes?&limit").then(|| list(&[object("rack", 1)])),
        _ => Some(Reply::Status(404, "not found")),
    });
    let (feed, batches) = follow(&server, &[Kind::HyperNode.into()]);
    assert!(timeout(Duration::from_secs(1), feed.synced()).await.is_ok());
    pass(23.0).await;
    assert_eq!(batches(), ["+rack"]);
    pass(60.0).await;
    assert_eq!(batches(), ["+rack", "-rack"]);
}

#[tokio::test(start_paused = true)]
async fn a_server_that_starts_without_its_definitions_deletes_nothing() {
    let server = cluster(|request| match request.at.as_secs() {
        1..120 => Some(Reply::Reset),
        120..125 if request.has("volcano.sh") => Some(Reply::Status(404, "not found")),
        _ => request.has("limit").then(|| list(&[object("team", 1)])),
    });
    let (_feed, batches) = follow(&server, &[Kind::Queue.into()]);
    pass(200.0).await;
    assert_eq!(batches(), ["+team"]);
}

#[tokio::test(start_paused = true)]
async fn a_forbidden_kind_holds_up_scheduling_only_if_it_is_required() {
    let server = cluster(|request| request.has("/csinodes").then_some(Reply::Status(403, "forbidden")));
    assert!(syncs(&follow(&server, &[Kind::CsiNode.into()]).0).await);
    assert!(!syncs(&follow(&server, &[required(Kind::CsiNode)]).0).await);
    let events = crate::list(&server.api(), &[Kind::CsiNode.into()]).await.unwrap();
    assert!(matches!(events[..], [Event::Unlistable { kind: Kind::CsiNode, .. }]));
    let error = crate::list(&server.api(), &[required(Kind::CsiNode)]).await.unwrap_err();
    assert_eq!(error.to_string(), "cannot list csinodes.storage.k8s.io: forbidden");
}

#[tokio::test(start_paused = true)]
async fn a_forbidden_kind_is_told_once_and_again_when_it_can_be_read() {
    let server = cluster(|request| match request.at.as_secs() {
        0..60 => Some(Reply::Status(403, "forbidden")),
        _ => request.has("limit").then(|| list(&[object("a", 1)])),
    });
    let (_feed, batches) = follow(&server, &[Kind::Job.into()]);
    pass(75.0).await;
    assert_eq!(batches(), ["!Job", "+a =Job"]);
}

#[tokio::test(start_paused = true)]
async fn a_kind_is_listed_only_once_none_of_its_selections_is_forbidden() {
    let server =
        cluster(|request| (request.at.as_secs() < 5 || request.has("%3Db")).then_some(Reply::Status(403, "no")));
    let (_feed, batches) =
        follow(&server, &["a", "b"].map(|name| Selection { name: Some(name.into()), ..Kind::Job.into() }));
    pass(60.0).await;
    assert_eq!(batches(), ["!Job", "!Job"]);
}

#[tokio::test(start_paused = true)]
async fn a_kind_is_read_and_written_in_the_version_that_is_served() {
    static WIDGET: CustomKind = CustomKind {
        api_versions: &["example.com/v1", "example.com/v1beta1"],
        name: "Widget",
        plural: "widgets",
        namespaced: false,
        fields: fields_of::<Value>,
    };
    let kind = Kind::Custom(&WIDGET);
    let server = cluster(|request| match request.has("/v1beta1") || request.line == "GET /apis" {
        true => request.has("limit").then(|| list(&[object("a", 1)])),
        false => Some(Reply::Status(404, "not found")),
    });
    assert_eq!(crate::list(&server.api(), &[kind.into()]).await.unwrap().len(), 1);
    let api = server.api();
    let (feed, batches) = follow_on(&api, &[kind.into()]);
    assert!(syncs(&feed).await);
    assert_eq!(batches(), ["+a"]);

    let (desk, operation) = (Desk::new(&api), Operation::Create(json!({"apiVersion": kind.api_version()})));
    desk.submit([Decision::from(Write {
        target: ObjectRef::named(kind, "", "b"),
        operation,
        lane: Lane::Status,
        ticket: None,
    })]);
    pass(1.0).await;
    assert_eq!(server.requests("POST /apis/example.com/v1beta1/widgets")[0].body["apiVersion"], "example.com/v1beta1");
}

#[tokio::test(start_paused = true)]
async fn one_object_is_asked_for_by_name_and_read_again_by_a_new_leader() {
    let server = cluster(|_| None);
    let only = Selection { namespace: Some("ns".into()), name: Some("a".into()), ..Kind::Job.into() };
    let (feed, _) = follow(&server, &[only]);
    assert!(syncs(&feed).await);
    feed.catch_up().await;
    assert_eq!(server.requests("/namespaces/ns/jobs?&fieldSelector=metadata.name%3Da&limit").len(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_switch_brings_the_new_kinds_first_and_takes_the_old_ones_back() {
    let server = cluster(|request| {
        let name = ["jobs", "nodes"].into_iter().find(|name| request.has(&format!("{name}?&limit")))?;
        Some(list(&[object(name, 1)]))
    });
    let (feed, batches) = follow(&server, &[Kind::Job.into()]);
    assert!(syncs(&feed).await);
    feed.prepare(&[Kind::Node.into()]).await;
    assert_eq!(batches(), ["+jobs", "+nodes"]);
    feed.switch_to(&[Kind::Node.into()]);
    pass(1.0).await;
    assert_eq!(batches(), ["+jobs", "+nodes", "-jobs"]);
    let asked = server.requests("/jobs").len();
    pass(100.0).await;
    assert_eq!(server.requests("/jobs").len(), asked);
}

#[tokio::test(start_paused = true)]
async fn a_kind_that_is_forbidden_and_absent_is_absent() {
    let server = cluster(|request| {
        request
            .has("scheduling.sigs.k8s.io")
            .then(|| Reply::Status(if request.has("v1alpha1/") { 403 } else { 404 }, ""))
    });
    assert!(syncs(&follow(&server, &[required(Kind::ElasticQuota)]).0).await);
}

#[tokio::test(start_paused = true)]
async fn absent_kinds_are_looked_for_with_one_request_between_them() {
    let server = cluster(|request| match request.line.as_str() {
        "GET /apis" => Some(Reply::Json(json!({"groups": []}))),
        _ => Some(Reply::Status(404, "not found")),
    });
    let absent: Vec<Selection> =
        Kind::BUILT_IN.into_iter().filter(|kind| kind.may_be_absent()).map(Into::into).collect();
    assert!(absent.len() > 5);
    let (feed, _) = follow(&server, &absent);
    assert!(syncs(&feed).await);
    pass(100.0).await;
    assert!(server.requests("").len() <= absent.len() + 51);
}

#[tokio::test(start_paused = true)]
async fn watches_that_end_at_once_make_no_busy_loop() {
    let server = cluster(|request| request.has("watch=true").then_some(Reply::Text(String::new())));
    let _feed = follow(&server, &[Kind::Pod.into()]);
    pass(100.0).await;
    assert!(server.requests(PODS).len() < 70);
}

#[tokio::test(start_paused = true)]
async fn catching_up_finds_what_a_dead_watch_has_missed() {
    let server = with_pods([list(&[object("a", 1)]), changes(&[]), list(&[object("a", 11)])]);
    let (feed, batches) = follow(&server, &[Kind::Pod.into()]);
    pass(1.0).await;
    feed.catch_up().await;
    assert_eq!(batches(), ["+a", "+a"]);
    assert!(!server.requests(PODS)[2].has("resourceVersion"), "a cached list would prove nothing");
}

#[tokio::test(start_paused = true)]
async fn after_an_outage_pods_resume_last() {
    let server = cluster(|request| {
        let (name, back_at) = [("/pods", 1), ("/nodes", 3)].into_iter().find(|(path, _)| request.has(path))?;
        request.has("watch=true").then(|| match request.at.as_secs() >= back_at {
            true => changes(&[("ADDED", object(&name[1..], 11))]),
            false => Reply::Reset,
        })
    });
    let (feed, batches) = follow(&server, &[Kind::Pod.into(), Kind::Node.into()]);
    pass(2.0).await;
    assert!(feed.is_interrupted());
    pass(8.0).await;
    assert!(!feed.is_interrupted());
    assert_eq!(batches(), ["+nodes", "+pods"]);
}
