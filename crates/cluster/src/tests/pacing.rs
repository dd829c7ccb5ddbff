//! The order and the rate of writes.

use std::time::Duration;

use basalt_api::{Bind, Decision, Lane};
use tokio::time::Instant;

use super::server::{Reply, Request, Server};
use super::{Desk, bind, pass, wait};
use crate::{Fence, Rate};

fn names(prefix: &str, count: usize) -> impl Iterator<Item = String> {
    (0..count).map(move |index| format!("{prefix}{index}"))
}

#[tokio::test(start_paused = true)]
async fn status_and_events_stay_behind_a_burst_of_binds_and_then_all_land() {
    let server = Server::new(|_| Reply::OK);
    let desk = Desk::new(&server.api());
    desk.submit(
        names("w", 500).map(|name| wait(&name, "full", Lane::Status)).chain(names("b", 2000).map(|n| bind(&n))),
    );
    pass(60.0).await;
    let last_bind = server.requests("").iter().rposition(|request| request.has("/binding")).unwrap();
    assert!(last_bind < 2040, "{last_bind}");
    assert_eq!(["/binding", "/status", "/events"].map(|part| server.requests(part).len()), [2000, 500, 2500]);
}

#[tokio::test(start_paused = true)]
async fn in_a_long_burst_each_job_gets_an_event_but_not_each_pod() {
    let server = Server::new(|_| Reply::OK);
    let desk = Desk::new(&server.api());
    desk.submit((0..3000).map(|index| match bind(&format!("p{index}")) {
        Decision::Bind(bind) => Decision::from(Bind { job: format!("job{}", index / 10).into(), ..*bind }),
        other => other,
    }));
    pass(60.0).await;
    let pod_of =
        |event: &Request| event.body["involvedObject"]["name"].as_str().unwrap()[1..].parse::<usize>().unwrap();
    let told: Vec<usize> = server.requests("/events").iter().map(pod_of).collect();
    assert!((1200..1250).contains(&told.len()), "{}", told.len());
    assert!((0..900).all(|pod| told.contains(&pod)));
    assert!((0..300).all(|job| told.iter().any(|pod| pod / 10 == job)));
}

#[tokio::test(start_paused = true)]
async fn endless_binds_neither_starve_status_nor_pass_the_rate_limit() {
    let server = Server::new(|_| Reply::OK);
    let desk = Desk::new(&server.limited(Rate { per_second: 20.0, burst: 5 }));
    desk.submit(names("b", 2000).map(|name| bind(&name)).chain(names("w", 50).map(|n| wait(&n, "full", Lane::Status))));
    pass(40.0).await;
    assert_eq!(server.requests("/status").len(), 50);
    assert!((790..=805).contains(&server.requests("").len()));
    assert!(server.requests("/binding").len() > 650);
}

#[tokio::test(start_paused = true)]
async fn rewordings_and_their_events_share_ten_writes_a_second() {
    let server = Server::new(|_| Reply::OK);
    let desk = Desk::new(&server.api());
    desk.submit(names("w", 40).map(|name| wait(&name, "still full", Lane::Rewording)));
    pass(5.1).await;
    assert_eq!(server.requests("").len(), 60);
    desk.submit([wait("new", "full", Lane::Status)]);
    pass(0.07).await;
    assert_eq!(server.requests("pods/new/status").len(), 1);
    pass(5.0).await;
    assert_eq!(server.requests("").len(), 82);
}

#[tokio::test(start_paused = true)]
async fn a_wait_that_ends_in_a_moment_is_never_written_and_holds_up_no_bind() {
    let server = Server::new(|_| Reply::OK);
    let desk = Desk::new(&server.api());
    desk.submit([wait("a", "the gang lacks a pod", Lane::Status)]);
    pass(0.02).await;
    desk.submit([bind("a")]);
    pass(0.015).await;
    assert_eq!(server.requests("/binding").len(), 1);
    pass(5.0).await;
    assert_eq!(["/status", "/events"].map(|part| server.requests(part).len()), [0, 1]);
}

#[tokio::test(start_paused = true)]
async fn retry_after_is_obeyed() {
    let server = Server::new(|request| if request.at.as_secs() < 1 { Reply::RetryAfter(7) } else { Reply::OK });
    let desk = Desk::new(&server.api());
    desk.submit([bind("a")]);
    pass(6.9).await;
    assert_eq!(server.requests("").len(), 1);
    pass(1.0).await;
    assert_eq!(desk.outcomes().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn an_outage_is_not_hammered_however_long_the_backlog() {
    let server = Server::new(|request| if request.at.as_secs() < 10 { Reply::Status(503, "down") } else { Reply::OK });
    let desk = Desk::new(&server.api());
    desk.submit(names("b", 5000).map(|name| bind(&name)));
    pass(9.9).await;
    assert!(server.requests("").len() <= 1300);
    pass(10.0).await;
    assert_eq!(desk.outcomes().len(), 5000);
}

#[tokio::test(start_paused = true)]
async fn nothing_is_sent_past_the_fence_even_if_it_was_on_its_way() {
    let server = Server::new(|_| Reply::OK);
    let desk = Desk::fenced(&server.api(), Fence::until(Instant::now() + Duration::from_millis(15)));
    desk.submit(names("b", 500).map(|name| bind(&name)));
    pass(30.0).await;
    assert_eq!(server.requests("").len(), 64);
}

#[tokio::test(start_paused = true)]
async fn draining_finishes_binds_but_not_rewordings() {
    let server = Server::new(|_| Reply::OK);
    let desk = Desk::new(&server.limited(Rate { per_second: 100.0, burst: 1 }));
    desk.submit(names("b", 300).map(|n| bind(&n)).chain(names("w", 300).map(|n| wait(&n, "full", Lane::Rewording))));
    let start = Instant::now();
    desk.writer.drain().await;
    assert_eq!(server.requests("/binding").len(), 300);
    assert_eq!(start.elapsed().as_secs(), 3);
}
