use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::{Instant, timeout};

use super::pass;
use super::server::{Reply, Server};
use crate::{Election, LeaseSettings};

type Stored = Arc<Mutex<Value>>;

/// A replica whose requests hang from `cut_off` seconds on.
fn replica(identity: &str, stored: &Stored, cut_off: u64) -> Election {
    let stored = stored.clone();
    let server = Server::new(move |request| {
        let mut stored = stored.lock().unwrap();
        let version = stored["metadata"]["resourceVersion"].clone();
        match request.has("GET") {
            _ if request.at.as_secs() >= cut_off => return Reply::Silence,
            true if stored.is_null() => return Reply::Status(404, "not found"),
            true => {}
            false if request.body["metadata"]["resourceVersion"] != version => return Reply::Status(409, "conflict"),
            false => {
                *stored = request.body.clone();
                stored["metadata"]["resourceVersion"] = format!("{}1", version.as_str().unwrap_or("")).into();
            }
        }
        Reply::Json(stored.clone())
    });
    let [duration, renew_deadline, retry_period] = [15, 10, 2].map(Duration::from_secs);
    let (namespace, name, identity) = ("ns".into(), "basalt".into(), identity.into());
    Election::new(&server.api(), LeaseSettings { namespace, name, identity, duration, renew_deadline, retry_period })
}

#[tokio::test(start_paused = true)]
async fn of_two_that_start_together_one_leads_for_good() {
    let (stored, terms) = (Stored::default(), Mutex::new(0));
    let contend = async |identity| {
        let mut election = replica(identity, &stored, u64::MAX);
        let fence = election.acquire().await;
        *terms.lock().unwrap() += 1;
        election.hold(&fence).await;
    };
    tokio::select! {
        () = contend("a") => panic!("a lost the lease"),
        () = contend("b") => panic!("b lost the lease"),
        () = pass(300.0) => assert_eq!(*terms.lock().unwrap(), 1),
    }
}

#[tokio::test(start_paused = true)]
async fn a_leader_that_is_cut_off_stops_before_the_standby_starts() {
    let (stored, start) = (Stored::default(), Instant::now());
    let (mut leader, mut standby) = (replica("a", &stored, 5), replica("b", &stored, u64::MAX));
    let fence = leader.acquire().await;
    let stopped = async { (leader.hold(&fence).await, start.elapsed().as_secs()).1 };
    let started = async { (standby.acquire().await, start.elapsed().as_secs()).1 };
    let (stopped, started) = tokio::join!(stopped, started);
    assert!(stopped == 14 && (19..=21).contains(&started), "{stopped} {started}");
    assert_eq!(stored.lock().unwrap()["spec"]["leaseTransitions"], 1);
}

#[tokio::test(start_paused = true)]
async fn renewals_differ_even_within_one_tick_of_the_wall_clock() {
    let (stored, mut times) = (Stored::default(), HashSet::new());
    let mut leader = replica("a", &stored, u64::MAX);
    for _ in 0..200 {
        leader.acquire().await;
        assert!(times.insert(stored.lock().unwrap()["spec"]["renewTime"].to_string()));
    }
}

#[tokio::test(start_paused = true)]
async fn a_frozen_leader_wakes_to_a_shut_fence_that_stays_shut() {
    let mut leader = replica("a", &Stored::default(), u64::MAX);
    let fence = leader.acquire().await;
    pass(10.0).await;
    fence.move_to(Instant::now() + Duration::from_secs(10));
    assert!(!fence.is_open());
    assert!(timeout(Duration::from_millis(1), leader.hold(&fence)).await.is_ok());
}

#[tokio::test(start_paused = true)]
async fn a_leader_yields_as_soon_as_it_sees_another_holder() {
    let stored = Stored::default();
    let mut leader = replica("a", &stored, u64::MAX);
    let fence = leader.acquire().await;
    stored.lock().unwrap()["spec"]["holderIdentity"] = "b".into();
    assert!(timeout(Duration::from_secs(3), leader.hold(&fence)).await.is_ok());
    assert!(!fence.is_open());
    leader.release().await;
    assert_eq!(stored.lock().unwrap()["spec"]["holderIdentity"], "b");
}

#[tokio::test(start_paused = true)]
async fn a_released_lease_is_taken_at_once() {
    let stored = Stored::default();
    let mut leader = replica("a", &stored, u64::MAX);
    leader.acquire().await;
    leader.release().await;
    assert!(timeout(Duration::from_millis(50), replica("b", &stored, u64::MAX).acquire()).await.is_ok());
}

#[tokio::test(start_paused = true)]
async fn anothers_lease_runs_for_its_own_duration_by_our_clock() {
    let spec = json!({"holderIdentity": "volcano", "leaseDurationSeconds": 40, "renewTime": "2001-01-01T00:00:00Z"});
    let stored = Stored::new(json!({"metadata": {"resourceVersion": "1"}, "spec": spec, "novel": 1}).into());
    let start = Instant::now();
    replica("a", &stored, u64::MAX).acquire().await;
    assert_eq!(start.elapsed().as_secs(), 40);
    assert_eq!(stored.lock().unwrap()["novel"], 1);
}
