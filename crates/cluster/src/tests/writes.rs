//! What each decision sends, and what comes of it.

use basalt_api::{Decision, Kind, Lane, Nominate, ObjectRef, Operation, Outcome, Ticket, Write, WriteError};
use serde_json::{Value, json};

use super::server::{Reply, Request, Server};
use super::{Desk, bind, pass, pod, wait};

/// Runs the decisions against a server that answers in this order, and then agrees to everything.
pub(super) async fn carry_out<const N: usize>(decisions: Vec<Decision>, replies: [Reply; N]) -> (Server, Vec<Outcome>) {
    let mut replies = replies.into_iter();
    let server = Server::new(move |_| replies.next().unwrap_or(Reply::OK));
    let desk = Desk::new(&server.api());
    desk.submit(decisions);
    pass(120.0).await;
    (server, desk.outcomes())
}

fn found(uid: &str, node: &str) -> Reply {
    Reply::Json(json!({"metadata": {"uid": uid}, "spec": {"nodeName": node}}))
}

fn write(operation: Operation, ticket: Option<Ticket>) -> Decision {
    Decision::from(Write { target: ObjectRef::named(Kind::Queue, "", "q"), operation, lane: Lane::Status, ticket })
}

fn bodies(server: &Server, part: &str) -> Vec<Value> {
    server.requests(part).into_iter().map(|request| request.body).collect()
}

pub(super) fn condition(request: &Request) -> &Value {
    &request.body["status"]["conditions"][0]
}

#[tokio::test(start_paused = true)]
async fn a_bind_carries_the_uid_and_is_followed_by_an_event() {
    let (server, outcomes) = carry_out(vec![bind("a")], []).await;
    assert_eq!(outcomes, [Outcome::Bound { pod: pod("a") }]);
    assert_eq!(bodies(&server, "POST /api/v1/namespaces/ns/pods/a/binding")[0]["metadata"]["uid"], "uid-a");
    assert_eq!(bodies(&server, "/events")[0]["message"], "Successfully assigned ns/a to node");
}

#[tokio::test(start_paused = true)]
async fn a_binds_annotations_travel_in_the_binding() {
    let Decision::Bind(mut annotated) = bind("a") else { panic!("not a bind") };
    annotated.annotations.insert("card", "gpu-0");
    let (server, _) = carry_out(vec![Decision::Bind(annotated)], []).await;
    assert_eq!(bodies(&server, "/binding")[0]["metadata"]["annotations"], json!({"card": "gpu-0"}));
}

#[tokio::test(start_paused = true)]
async fn a_refused_bind_shows_the_servers_message() {
    let (_, outcomes) = carry_out(vec![bind("a")], [Reply::Status(403, "not today")]).await;
    assert_eq!(outcomes, [Outcome::BindFailed { pod: pod("a"), message: "not today".into() }]);
}

#[tokio::test(start_paused = true)]
async fn a_lost_bind_is_repeated_and_a_conflict_is_looked_into() {
    for (uid, node, bound) in [("uid-a", "node", true), ("uid-a", "elsewhere", false), ("namesake", "node", false)] {
        for lost in [Reply::Silence, Reply::Reset, Reply::Status(504, "timeout")] {
            let (_, outcomes) = carry_out(vec![bind("a")], [lost, Reply::Status(409, "taken"), found(uid, node)]).await;
            assert_eq!(outcomes.len(), 1);
            assert_eq!(matches!(outcomes[0], Outcome::Bound { .. }), bound);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn room_stays_taken_while_a_lost_bind_may_still_land() {
    let server = Server::new(|request| match request.has("GET") {
        _ if request.at.as_millis() < 100 => Reply::Reset,
        true => found("uid-a", ""),
        false => Reply::Status(403, "no"),
    });
    let desk = Desk::new(&server.api());
    desk.submit([bind("a")]);
    pass(59.0).await;
    assert_eq!(desk.outcomes(), []);
    pass(10.0).await;
    assert!(matches!(desk.outcomes()[..], [Outcome::BindFailed { .. }]));
}

#[tokio::test(start_paused = true)]
async fn a_bind_drops_the_pods_waiting_reports() {
    let nominate = Decision::from(Nominate { pod: pod("a"), node: Some("node".into()) });
    let decisions = vec![wait("a", "full", Lane::Status), nominate, bind("a"), wait("a", "late", Lane::Status)];
    let (server, _) = carry_out(decisions, []).await;
    assert_eq!(["/status", "/binding", "/events"].map(|part| server.requests(part).len()), [0, 1, 1]);
}

#[tokio::test(start_paused = true)]
async fn a_bind_waits_for_a_report_on_its_way_and_stops_its_retries() {
    let server = Server::new(|request| if request.has("/status") { Reply::Silence } else { Reply::OK });
    let desk = Desk::new(&server.api());
    desk.submit([wait("a", "full", Lane::Status)]);
    pass(1.0).await;
    desk.submit([bind("a")]);
    pass(120.0).await;
    assert_eq!(server.requests("/status").len(), 1);
    assert_eq!(server.requests("/binding")[0].at.as_secs(), 12);
}

#[tokio::test(start_paused = true)]
async fn reports_on_one_pod_are_sent_as_one() {
    let cleared = Decision::from(Nominate { pod: pod("a"), node: None });
    let (server, _) =
        carry_out(vec![wait("a", "old", Lane::Status), cleared, wait("a", "new", Lane::Rewording)], []).await;
    let [patch] = &server.requests("/status")[..] else { panic!("not one patch") };
    assert_eq!(patch.body["metadata"]["uid"], "uid-a");
    assert_eq!(patch.body["status"].get("nominatedNodeName"), Some(&Value::Null));
    assert_eq!(condition(patch)["message"], "new");
    assert!(condition(patch)["lastTransitionTime"].is_string());
    assert_eq!(bodies(&server, "/events")[0]["reason"], "FailedScheduling");
}

#[tokio::test(start_paused = true)]
async fn patches_merge_unless_that_changes_their_meaning() {
    let patches = [
        json!({"status": {"state": "Open", "allocated": {"cpu": "1", "gpu": "1"}}}),
        json!({"status": {"allocated": {"cpu": "2", "gpu": null}}}),
        json!({"metadata": {"resourceVersion": "7"}, "status": {"allocated": null}}),
        json!({"metadata": {"resourceVersion": "7"}, "status": {"allocated": {"cpu": "3"}}}),
    ];
    let decisions = patches.iter().map(|patch| write(Operation::PatchStatus(patch.clone()), None)).collect();
    let (server, _) = carry_out(decisions, []).await;
    let merged = json!({"status": {"state": "Open", "allocated": {"cpu": "2", "gpu": null}}});
    assert_eq!(bodies(&server, "/v1beta1/queues/q/status"), [merged, patches[2].clone(), patches[3].clone()]);
}

#[tokio::test(start_paused = true)]
async fn a_plain_write_is_retried_until_it_lands_or_never_can() {
    for (status, attempts) in [(500, 2), (403, 2), (404, 1), (409, 1), (422, 1)] {
        let (server, _) =
            carry_out(vec![write(Operation::Patch(json!({})), None)], [Reply::Status(status, "no")]).await;
        assert_eq!(server.requests("").len(), attempts, "{status}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_ticket_is_tried_once_and_answered() {
    let tickets = [1, 2].map(|number| Ticket { issuer: "test", number });
    let decisions = tickets.map(|ticket| write(Operation::Patch(json!({})), Some(ticket))).to_vec();
    let replies = [Reply::Status(500, "oops"), Reply::Json(json!({"metadata": {"resourceVersion": "8"}}))];
    let results = [Err(WriteError { status: Some(500), message: "oops".into() }), Ok("8".into())];
    let answers = tickets.into_iter().zip(results).map(|(ticket, result)| Outcome::Written { ticket, result });
    assert_eq!(carry_out(decisions, replies).await.1, answers.collect::<Vec<_>>());
}

#[tokio::test(start_paused = true)]
async fn an_object_is_created_only_once_its_kind_is_served() {
    let server = Server::new(|_| Reply::OK);
    let api = server.api();
    api.set_served(Kind::Queue, None);
    let desk = Desk::new(&api);
    desk.submit([write(Operation::Create(json!({})), None)]);
    pass(60.0).await;
    assert!(server.requests("").is_empty());
    api.set_served(Kind::Queue, Some(Kind::Queue.api_version()));
    pass(2.0).await;
    assert_eq!(server.requests("POST").len(), 1);
}
