//! Admission by what the pool could grow to.

use basalt_api::{Decision, Outcome, Policy, WriteError};
use basalt_autoscaler::{POD_TEMPLATE, PROVISIONING_REQUEST};
use basalt_engine::{Engine, Settings};
use basalt_testkit::{Lab, group};

use crate::fixtures::*;

/// Settles as a cluster would that lacks the autoscaler's CRD.
fn settle_without_the_api(lab: &mut Lab) {
    for _ in 0..10 {
        for decision in lab.engine.cycle(lab.now) {
            match &decision {
                Decision::Write(write) if write.target.kind == PROVISIONING_REQUEST => {
                    let result = Err(WriteError { status: Some(404), message: "no such resource".into() });
                    if let Some(ticket) = write.ticket {
                        lab.engine.settle(Outcome::Written { ticket, result });
                    }
                }
                _ => lab.carry_out(&[decision]),
            }
        }
    }
}

#[test]
fn jobs_are_admitted_while_the_maximum_holds_them_all() {
    for arguments in ["poolMaximum: {cpu: 30}".to_owned(), format!("poolMaximum: {{cpu: 30}}, {ASKING}")] {
        let mut lab = pool(&arguments);
        for name in ["first", "second", "third"] {
            application(&mut lab, name, 12);
        }
        lab.add(group("gpus", 1).cpu(1).gpu(1));
        settle_without_the_api(&mut lab);
        assert_eq!(["first", "second", "third"].map(|name| lab.bound(name)), [1, 1, 0], "{arguments}");
        assert_eq!((lab.phase("third"), lab.phase("gpus"), lab.all(POD_TEMPLATE).count()), ("Pending", "Pending", 0));
    }
}

#[test]
fn where_requests_are_served_the_maximum_only_bounds_them() {
    let mut lab = pool(&format!("poolMaximum: {{cpu: 30}}, {ASKING}"));
    application(&mut lab, "fits", 12);
    application(&mut lab, "too-large", 32);
    lab.settle();
    assert_eq!((lab.phase("fits"), requests(&lab).len()), ("Pending", 1));
}

#[test]
fn bad_arguments_are_refused_by_name() {
    for (arguments, words) in [
        ("provisioningClassName: Atomic Scale-Up", "provisioningClassName must be a name"),
        ("poolMaximum: {cpu: -1}", "negative amount of cpu"),
        ("poolMaximum: {cpu: many}", "poolMaximum"),
        ("growBeforeEvicting: soon", "growBeforeEvicting"),
    ] {
        let policy = Policy::parse("policy", &policy_with(arguments)).unwrap();
        let error = Engine::new(&policy, Settings::default()).err().unwrap().to_string();
        assert!(error.contains(words), "{error}");
    }
}
