use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::{Instant, timeout};

use super::pass;
use super::server::{Reply, Request, Server};
use crate::{Election, LeaseName, LeaseSettings};

/// The leases of namespace `ns`, by name.
#[derive(Clone, Default)]
struct Stored(Arc<Mutex<Value>>);

impl Stored {
    fn lease(&self, name: &str) -> Value {
        self.0.lock().unwrap()[name].clone()
    }

    fn answer(&self, request: &Request) -> Reply {
        let name = request.body["metadata"]["name"].as_str().or(request.line.rsplit('/').next()).unwrap();
        let stored = &mut self.0.lock().unwrap()[name];
        let version = stored["metadata"]["resourceVersion"].clone();
        match request.has("GET") {
            _ if stored.is_null() && !request.has("POST") => return Reply::Status(404, "not found"),
            true => {}
            false if request.body["metadata"]["resourceVersion"] != version => return Reply::Status(409, "conflict"),
            false => {
                *stored = request.body.clone();
                stored["metadata"]["resourceVersion"] = format!("{}1", version.as_str().unwrap_or("")).into();
            }
        }
        Reply::Json(stored.clone())
    }

    /// A server whose requests hang from `cut_off` seconds on.
    fn server(&self, cut_off: u64) -> Server {
        let stored = self.clone();
        Server::new(
            move |request| if request.at.as_secs() >= cut_off { Reply::Silence } else { stored.answer(request) },
        )
    }
}

fn contender(identity: &str, server: &Server, names: &[&str]) -> Election {
    let [duration, renew_deadline, retry_period] = [15, 10, 2].map(Duration::from_secs);
    let leases = names.iter().map(|&name| LeaseName { namespace: "ns".into(), name: name.into() }).collect();
    let identity = identity.into();
    Election::new(&server.api(), LeaseSettings { leases, identity, duration, renew_deadline, retry_period })
}

fn replica(identity: &str, stored: &Stored, cut_off: u64) -> Election {
    contender(identity, &stored.server(cut_off), &["basalt", "other"])
}

#[tokio::test(start_paused = true)]
async fn a_renewal_is_one_write_and_survives_a_slow_server() {
    let stored = Stored::default();
    let server = Server::new(move |request| Reply::After(3, Box::new(stored.answer(request))));
    let mut leader = contender("a", &server, &["one", "two", "three"]);
    let fence = leader.acquire().await;
    assert!(timeout(Duration::from_secs(300), leader.hold(&fence)).await.is_err(), "the lease was lost");
    assert_eq!(server.requests("GET").len(), 3);
}

#[tokio::test(start_paused = true)]
async fn one_shared_lease_keeps_a_contender_out_and_it_hoards_none() {
    let server = Stored::default().server(u64::MAX);
    let mut leader = contender("a", &server, &["second"]);
    let fence = leader.acquire().await;
    let mut standby = contender("b", &server, &["first", "second"]);
    tokio::select! {
        () = leader.hold(&fence) => panic!("the lease was lost"),
        _ = standby.acquire() => panic!("two lead"),
        () = pass(100.0) => {}
    }
    assert!(timeout(Duration::from_secs(1), contender("c", &server, &["first"]).acquire()).await.is_ok());
}

#[tokio::test(start_paused = true)]
async fn a_leader_puts_back_a_lease_that_was_deleted() {
    let stored = Stored::default();
    let mut leader = replica("a", &stored, u64::MAX);
    let fence = leader.acquire().await;
    stored.0.lock().unwrap()["basalt"] = Value::Null;
    assert!(timeout(Duration::from_secs(60), leader.hold(&fence)).await.is_err(), "the lease was lost");
    assert_eq!(stored.lease("basalt")["spec"]["holderIdentity"], "a");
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
    assert_eq!(stored.lease("basalt")["spec"]["leaseTransitions"], 1);
}

#[tokio::test(start_paused = true)]
async fn renewals_differ_even_within_one_tick_of_the_wall_clock() {
    let (stored, mut times) = (Stored::default(), HashSet::new());
    let mut leader = replica("a", &stored, u64::MAX);
    for _ in 0..200 {
        leader.acquire().await;
        assert!(times.insert(stored.lease("basalt")["spec"]["renewTime"].to_string()));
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
    let taken = json!({"metadata": {"name": "basalt", "resourceVersion": "9"}, "spec": {"holderIdentity": "b"}});
    stored.0.lock().unwrap()["basalt"] = taken;
    assert!(timeout(Duration::from_secs(3), leader.hold(&fence)).await.is_ok());
    assert!(!fence.is_open());
    leader.release().await;
    assert_eq!(stored.lease("basalt")["spec"]["holderIdentity"], "b");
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
    let stored = Stored::default();
    stored.0.lock().unwrap()["basalt"] = json!({"metadata": {"resourceVersion": "1"}, "spec": spec, "novel": 1});
    let start = Instant::now();
    replica("a", &stored, u64::MAX).acquire().await;
    assert_eq!(start.elapsed().as_secs(), 40);
    assert_eq!(stored.lease("basalt")["novel"], 1);
}
