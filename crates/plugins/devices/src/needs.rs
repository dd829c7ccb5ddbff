//! What claims and classes ask of devices, in the form that the search reads.

use std::rc::Rc;
use std::sync::Arc;

use basalt_api::{
    DeviceClaim, DeviceClass, DeviceConstraint, DeviceRequest, DeviceSubRequest, DeviceToleration, ExactDeviceRequest,
    ResourceList, Text,
};
use basalt_model::fingerprint;
use rustc_hash::FxHashMap;

use crate::selector::{Selector, Selectors};

/// The most devices that the API server stores for one claim.
pub(crate) const MOST_DEVICES: usize = 32;

#[derive(Clone)]
pub(crate) struct Class {
    pub(crate) object: Arc<DeviceClass>,
    pub(crate) selectors: Vec<Rc<Selector>>,
}

pub(crate) type Classes = FxHashMap<Text, Class>;

#[derive(Clone, Default)]
pub(crate) struct Needs {
    /// Equal for claims that ask for the same.
    pub(crate) fingerprint: u64,
    /// Each request's alternatives, best first.
    pub(crate) requests: Vec<Vec<Alternative>>,
    pub(crate) constraints: Vec<Constraint>,
    /// Why it cannot be allocated as it is written.
    pub(crate) fault: Option<String>,
}

/// An `exactly`, or one entry of a `firstAvailable`.
#[derive(Clone)]
pub(crate) struct Alternative {
    /// `request` or `request/subrequest`.
    pub(crate) name: Text,
    pub(crate) class: Text,
    pub(crate) selectors: Vec<Rc<Selector>>,
    /// `None` asks for all.
    pub(crate) count: Option<usize>,
    /// What it needs of each device.
    pub(crate) capacity: ResourceList,
    pub(crate) admin_access: bool,
    pub(crate) tolerations: Vec<DeviceToleration>,
    /// Indices into [`Needs::constraints`].
    pub(crate) constraints: Vec<usize>,
}

#[derive(Clone)]
pub(crate) struct Constraint {
    pub(crate) attribute: Text,
    /// The values must all differ, rather than all be equal.
    pub(crate) distinct: bool,
}

impl Needs {
    pub(crate) fn new(claim: &DeviceClaim, selectors: &mut Selectors) -> Self {
        let mut read = || {
            let requests = claim.requests.iter().map(|request| alternatives(request, claim, selectors));
            let constraints = claim.constraints.iter().map(constraint).collect::<Result<_, _>>()?;
            Ok((requests.collect::<Result<_, String>>()?, constraints))
        };
        match read() {
            Ok((requests, constraints)) => Self { fingerprint: fingerprint(claim), requests, constraints, fault: None },
            Err(fault) => Self { fault: Some(fault), ..Self::default() },
        }
    }

    pub(crate) fn alternatives(&self) -> impl Iterator<Item = &Alternative> {
        self.requests.iter().flatten()
    }

    /// The one that an allocation names as its request.
    pub(crate) fn alternative(&self, name: &str) -> Option<&Alternative> {
        self.alternatives().find(|alternative| alternative.name == name)
    }
}

fn constraint(constraint: &DeviceConstraint) -> Result<Constraint, String> {
    match (constraint.match_attribute.as_str(), constraint.distinct_attribute.as_str()) {
        ("", "") => Err("basalt supports no constraint but matchAttribute and distinctAttribute".into()),
        ("", attribute) => Ok(Constraint { attribute: attribute.into(), distinct: true }),
        (attribute, _) => Ok(Constraint { attribute: attribute.into(), distinct: false }),
    }
}

fn alternatives(
    request: &DeviceRequest,
    claim: &DeviceClaim,
    selectors: &mut Selectors,
) -> Result<Vec<Alternative>, String> {
    let mut read = |name: Text, exact: &ExactDeviceRequest| {
        let constraints = claim.constraints.iter().enumerate().filter(|(_, rule)| covers(&rule.requests, &name));
        Ok(Alternative {
            class: exact.device_class_name.clone(),
            selectors: selectors.intern(&exact.selectors),
            count: count(exact).map_err(|fault| format!("request {name}: {fault}"))?,
            capacity: exact.capacity.requests.clone(),
            admin_access: exact.admin_access,
            tolerations: exact.tolerations.clone(),
            constraints: constraints.map(|(index, _)| index).collect(),
            name,
        })
    };
    match (&request.exactly, request.first_available.as_slice()) {
        (Some(exact), []) => Ok(vec![read(request.name.clone(), exact)?]),
        (None, choices @ [_, ..]) => {
            choices.iter().map(|sub| read(format!("{}/{}", request.name, sub.name).into(), &as_exact(sub))).collect()
        }
        _ => Err(format!("request {}: it needs one of exactly and firstAvailable", request.name)),
    }
}

fn as_exact(request: &DeviceSubRequest) -> ExactDeviceRequest {
    let DeviceSubRequest { device_class_name, selectors, allocation_mode, count, tolerations, capacity, .. } =
        request.clone();
    let admin_access = false;
    ExactDeviceRequest { device_class_name, selectors, allocation_mode, count, admin_access, tolerations, capacity }
}

fn count(request: &ExactDeviceRequest) -> Result<Option<usize>, String> {
    if request.capacity.requests.values().any(|amount| amount.nanos() < 0) {
        return Err("a capacity request must not be negative".into());
    }
    match (request.allocation_mode.as_str(), usize::try_from(request.count.unwrap_or(1))) {
        ("All", _) => Ok(None),
        ("" | "ExactCount", Ok(count @ 1..)) => Ok(Some(count)),
        ("" | "ExactCount", _) => Err("count must be at least 1".into()),
        (mode, _) => Err(format!("basalt does not support allocationMode {mode:?}")),
    }
}

/// Whether a constraint's or a configuration's list of requests takes in the alternative. An empty one takes in all.
pub(crate) fn covers(listed: &[Text], alternative: &str) -> bool {
    let request = alternative.split_once('/').map_or(alternative, |(request, _)| request);
    listed.is_empty() || listed.iter().any(|name| name == alternative || name == request)
}
