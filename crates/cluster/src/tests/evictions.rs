use basalt_api::{Decision, Evict, EvictionCause, Outcome};
use serde_json::json;

use super::server::{Reply, Server};
use super::writes::{carry_out, condition};
use super::{Desk, bind, pass, pod};
use crate::Rate;

fn deletion(name: &str) -> Evict {
    let (cause, message) = (EvictionCause::Preempt, "for b".to_owned());
    Evict { pod: pod(name), cause, claimant: None, message, respect_budgets: false, budget: None }
}

fn under_budget(name: &str) -> Decision {
    Decision::from(Evict { respect_budgets: true, budget: Some("budget".into()), ..deletion(name) })
}

#[tokio::test(start_paused = true)]
async fn a_victim_is_marked_and_then_deleted_by_uid() {
    let (server, outcomes) = carry_out(vec![Decision::from(deletion("a"))], []).await;
    let [mark, delete, event] = &server.requests("")[..] else { panic!("not three requests") };
    assert_eq!(condition(mark)["type"], "DisruptionTarget");
    assert!(delete.has("DELETE") && delete.body["preconditions"]["uid"] == "uid-a");
    assert_eq!((&event.body["message"], outcomes), (&json!("for b"), vec![]));
}

#[tokio::test(start_paused = true)]
async fn a_refused_eviction_leaves_no_mark() {
    let (server, outcomes) =
        carry_out(vec![Decision::from(deletion("a"))], [Reply::OK, Reply::Status(403, "protected")]).await;
    assert!(matches!(outcomes[..], [Outcome::EvictionFailed { .. }]));
    assert_eq!(condition(server.requests("").last().unwrap())["$patch"], "delete");

    let budget = Reply::Status(429, "Cannot evict pod as it would violate the pod's disruption budget.");
    let (server, outcomes) = carry_out(vec![under_budget("a")], [Reply::RetryAfter(1), budget]).await;
    assert!(matches!(outcomes[..], [Outcome::EvictionFailed { .. }]));
    assert_eq!([server.requests("/eviction").len(), server.requests("").len()], [2, 2]);
}

#[tokio::test(start_paused = true)]
async fn a_webhooks_429_is_a_refusal_at_once() {
    let denial = || Reply::Status(429, r#"admission webhook "guard" denied the request: busy"#);
    let (_, outcomes) = carry_out(vec![under_budget("a")], [denial()]).await;
    assert!(matches!(outcomes[..], [Outcome::EvictionFailed { .. }]));
    let (_, outcomes) = carry_out(vec![Decision::from(deletion("a"))], [Reply::OK, denial()]).await;
    assert!(matches!(outcomes[..], [Outcome::EvictionFailed { .. }]));
    let (_, outcomes) = carry_out(vec![bind("a")], [denial()]).await;
    assert!(matches!(outcomes[..], [Outcome::BindFailed { .. }]));
}

#[tokio::test(start_paused = true)]
async fn every_lasting_refusal_ends_in_a_failure() {
    let replies: [fn() -> Reply; 4] =
        [|| Reply::RetryAfter(1), || Reply::Status(503, "no"), || Reply::Status(409, "conflict"), || Reply::Silence];
    for reply in replies {
        let server = Server::new(move |_| reply());
        let desk = Desk::new(&server.api());
        desk.submit([under_budget("a"), under_budget("b"), Decision::from(deletion("c"))]);
        pass(60.0).await;
        assert_eq!(desk.outcomes().len(), 3);
        assert!(desk.outcomes().iter().all(|outcome| matches!(outcome, Outcome::EvictionFailed { .. })));
    }
}

#[tokio::test(start_paused = true)]
async fn evictions_under_one_budget_go_one_at_a_time() {
    let server = Server::new(|_| Reply::OK);
    let desk = Desk::new(&server.api());
    desk.submit((0..512).map(|index| under_budget(&format!("v{index}"))));
    pass(30.0).await;
    let evictions = server.requests("/eviction");
    assert_eq!(evictions.len(), 512);
    assert!(evictions.windows(2).all(|pair| (pair[1].at - pair[0].at).as_millis() >= 10));
}

#[tokio::test(start_paused = true)]
async fn evictions_under_different_budgets_go_together() {
    let server = Server::new(|_| Reply::OK);
    let desk = Desk::new(&server.api());
    desk.submit(
        ["a", "b"]
            .map(|name| Decision::from(Evict { respect_budgets: true, budget: Some(name.into()), ..deletion(name) })),
    );
    pass(0.015).await;
    assert_eq!(server.requests("/eviction").len(), 2);
}

#[tokio::test(start_paused = true)]
async fn evictions_hold_up_no_bind() {
    let slow = Server::new(|request| if request.has("/binding") { Reply::OK } else { Reply::Silence });
    let limited = Server::new(|_| Reply::OK);
    for api in [slow.api(), limited.limited(Rate { per_second: 20.0, burst: 1 })] {
        let desk = Desk::new(&api);
        desk.submit((0..500).map(|index| Decision::from(deletion(&format!("v{index}")))));
        pass(1.0).await;
        desk.submit([bind("a")]);
        pass(0.5).await;
        assert_eq!(desk.outcomes(), [Outcome::Bound { pod: pod("a") }]);
    }
}
