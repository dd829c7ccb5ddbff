//! Constraints that come with a pod's volumes.

use basalt_e2e::kinds::{CSI_DRIVER, STORAGE_CAPACITY, VOLUME_ATTACHMENT};
use basalt_e2e::manifests::{ZONE, claim, csi_node, nodes_where, storage_class, volume};
use basalt_e2e::{Json, Manifest};
use serde_json::json;

use super::case::Case;

const REGION: &str = "topology.kubernetes.io/region";
const BETA_ZONE: &str = "failure-domain.beta.kubernetes.io/zone";

/// Adds a volume and a claim of one name that are bound to each other, and returns the name.
fn bound_claim(case: &mut Case, driver: &str, mode: &str, to_volume: Json) -> String {
    let (name, modes) = (case.fresh_name("disk"), json!({"accessModes": [mode]}));
    let volume = volume(&name, &case.domain(driver), "").spec(modes.clone()).with(to_volume);
    case.others.extend([volume, claim(&name, "").spec(modes).spec(json!({"volumeName": name}))]);
    name
}

fn mount(case: &mut Case, claim: &str) {
    case.pod = case.pod.clone().mounting(claim);
}

/// Adds the driver to the CSINode of the case's node.
fn register(case: &mut Case, driver: &str, limit: u32) {
    let migrated = json!({"storage.alpha.kubernetes.io/migrated-plugins": "kubernetes.io/cinder"});
    let mut new = csi_node(case.node.name(), driver, limit).with(json!({"metadata": {"annotations": migrated}}));
    match case.others.iter_mut().find(|other| other.json["kind"] == "CSINode") {
        Some(known) => known.push_to_spec("drivers", new.json["spec"]["drivers"][0].take()),
        None => case.others.push(new),
    }
}

pub(super) fn attach_limits(case: &mut Case) {
    let driver = case.domain("limited");
    let limit = case.pick(&[0, 1, 1, 2, 2, 3]);
    if case.chance(90) {
        register(case, &driver, limit);
    }
    let disk = |case: &mut Case| {
        let driver = if case.chance(85) { "limited" } else { "unlimited" };
        bound_claim(case, driver, "ReadWriteOnce", json!({}))
    };
    if case.chance(70) {
        let held = disk(case);
        for _ in 0..case.random.usize(1..=2) {
            let resident = case.resident().mounting(&held);
            case.others.push(resident);
        }
        if case.chance(30) {
            mount(case, &held);
        }
    }
    // Never the pod's own volume: kube-scheduler counts that twice, and basalt deliberately does not.
    if case.chance(30) {
        let left_behind = bound_claim(case, "limited", "ReadWriteOnce", json!({}));
        let source = json!({"persistentVolumeName": left_behind});
        let spec = json!({"attacher": driver, "nodeName": case.node.name(), "source": source});
        case.others.push(Manifest::new(VOLUME_ATTACHMENT, &left_behind).spec(spec));
    }
    match case.random.u8(..6) {
        0 => case.pod.push_to_spec("volumes", json!({"name": "inline", "csi": {"driver": driver}})),
        1 | 2 => {
            let name = case.fresh_name("unbound");
            case.others.extend([storage_class(&name, &driver), claim(&name, &name)]);
            mount(case, &name);
        }
        _ => {
            let own = disk(case);
            mount(case, &own);
        }
    }
}

pub(super) fn zones(case: &mut Case) {
    for (key, percent) in [(ZONE, 75), (BETA_ZONE, 25), (REGION, 40)] {
        if case.chance(percent) {
            let value = case.pick(&["a", "a", "b"]);
            case.label_node(key, value);
        }
    }
    let mut labels = json!({});
    for _ in 0..case.random.usize(1..=2) {
        labels[case.pick(&[ZONE, ZONE, BETA_ZONE, REGION])] = case.pick(&["a", "a", "b", "a__b", "b__c"]).into();
    }
    let name = bound_claim(case, "zonal", "ReadWriteOnce", json!({"metadata": {"labels": labels}}));
    mount(case, &name);
}

/// An in-tree disk, on a node whose zone only the CSI driver tells.
pub(super) fn migrated_zones(case: &mut Case) {
    const DRIVER: &str = "cinder.csi.openstack.org";
    case.label_node("topology.cinder.csi.openstack.org/zone", "a");
    register(case, DRIVER, 8);
    let (key, zone) = (case.pick(&[ZONE, BETA_ZONE]), case.pick(&["a", "b"]));
    let mut patch = json!({"spec": {"csi": null, "cinder": {"volumeID": case.fresh_name("cinder")}}});
    if case.chance(50) {
        patch["metadata"] = json!({"labels": {key: zone}});
    } else {
        patch["spec"]["nodeAffinity"] = json!({"required": nodes_where(key, zone)});
    }
    let name = bound_claim(case, "unused", "ReadWriteOnce", patch);
    mount(case, &name);
}

/// Node affinity, `ReadWriteOncePod`, and a claim that is missing.
pub(super) fn bound(case: &mut Case) {
    case.label_node("shelf", "a");
    let shelf = case.pick(&["a", "a", "a", "b"]);
    let affinity = json!({"spec": {"nodeAffinity": {"required": nodes_where("shelf", shelf)}}});
    let mode = case.pick(&["ReadWriteOnce", "ReadWriteOncePod"]);
    let name = bound_claim(case, "shelved", mode, affinity);
    mount(case, &name);
    if case.chance(50) {
        let elsewhere = case.unusable_node();
        // Only basalt sees that a `ReadWriteOnce` disk cannot follow the pod from another node.
        let is_away = mode == "ReadWriteOncePod" && case.chance(50);
        let node = if is_away { elsewhere.name() } else { case.node.name() }.to_owned();
        let holder = case.resident().mounting(&name).spec(json!({"nodeName": node}));
        case.others.extend([elsewhere, holder]);
    }
    if case.chance(10) {
        mount(case, "missing");
    }
}

pub(super) fn binding(case: &mut Case) {
    case.label_node("aisle", "a");
    let (class, driver) = (case.fresh_name("class"), case.domain("delayed"));
    let name = case.fresh_name("claim");
    case.others.push(claim(&name, &class));
    mount(case, &name);
    match case.random.u8(..10) {
        0 => case.others.push(storage_class(&class, &driver).with(json!({"volumeBindingMode": "Immediate"}))),
        1..=4 => provisioned(case, &class, &driver),
        _ => {
            case.others.push(storage_class(&class, "kubernetes.io/no-provisioner"));
            for _ in 0..case.random.usize(1..=3) {
                let ready_made = volume(&case.fresh_name("static"), &driver, &class).spec(json!({
                    "capacity": {"storage": case.pick(&["1Gi", "2Gi", "2Gi", "4Gi"])},
                    "accessModes": [if case.chance(85) { "ReadWriteOnce" } else { "ReadOnlyMany" }],
                    "volumeMode": if case.chance(85) { "Filesystem" } else { "Block" },
                    "nodeAffinity": {"required": nodes_where("aisle", case.pick(&["a", "a", "a", "b"]))},
                }));
                case.others.push(ready_made);
            }
            if case.chance(25) {
                let second = case.fresh_name("claim");
                case.others.push(claim(&second, &class));
                mount(case, &second);
            }
        }
    }
}

fn provisioned(case: &mut Case, class: &str, driver: &str) {
    let topologies = case.several(
        0,
        1,
        |case| json!({"matchLabelExpressions": [{"key": "aisle", "values": [case.pick(&["a", "a", "b"])]}]}),
    );
    case.others.push(storage_class(class, driver).with(json!({"allowedTopologies": topologies})));
    if case.chance(50) {
        let capacity = Manifest::new(STORAGE_CAPACITY, class).with(json!({
            "storageClassName": class,
            "nodeTopology": {"matchLabels": {"aisle": case.pick(&["a", "a", "a", "b"])}},
            "capacity": case.pick(&["1Gi", "2Gi", "8Gi"]),
            "maximumVolumeSize": case.pick(&[None, None, Some("1Gi"), Some("2Gi")]),
        }));
        case.others.extend([Manifest::new(CSI_DRIVER, driver).spec(json!({"storageCapacity": true})), capacity]);
    }
}
