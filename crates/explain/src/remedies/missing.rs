//! Objects that the job names and that do not exist.

use basalt_api::{Kind, ObjectRef};
use basalt_cache::keys;
use basalt_fake_cluster::default_storage_class;
use serde_json::json;

use super::remedy::{Case, Remedy};
use crate::change::Change;

pub(super) fn create(case: &Case, object: &ObjectRef) -> Option<Remedy> {
    let (detail, spec) = match object.kind {
        Kind::Queue => (String::new(), json!({"weight": 1})),
        Kind::PodGroup | Kind::KoordinatorPodGroup | Kind::CoschedulingPodGroup => {
            let members = case.job.tasks.len();
            let mut spec = json!({"minMember": members});
            let queue = case.unbound().find_map(|task| task.template.annotations.get(keys::QUEUE));
            if let Some(queue) = queue.filter(|_| object.kind == Kind::PodGroup) {
                spec["queue"] = queue.into();
            }
            (format!(" with minMember {members}"), spec)
        }
        Kind::PersistentVolumeClaim => return Some(claim(case, object)),
        Kind::ResourceClaim => (" (tried with one that asks for no device)".to_owned(), json!({})),
        _ => return None,
    };
    let step = format!("create {} {object}{detail}", object.kind.name().to_lowercase());
    Some(Remedy::single(step, vec![Change::create(object, json!({"spec": spec}))]))
}

fn claim(case: &Case, claim: &ObjectRef) -> Remedy {
    let (modes, size) = (json!(["ReadWriteOnce"]), json!({"storage": "1Gi"}));
    let mut spec = json!({"accessModes": modes, "resources": {"requests": size}});
    let step = format!("create persistentvolumeclaim {claim}");
    if let Some(class) = default_storage_class(case.cluster.objects()) {
        spec["storageClassName"] = class.as_str().into();
        let step = format!("{step} (tried with 1Gi of class {class})");
        return Remedy::single(step, vec![Change::create(claim, json!({"spec": spec}))]);
    }
    let volume = ObjectRef::named(Kind::PersistentVolume, "", format!("{}-{}", claim.namespace, claim.name));
    spec["storageClassName"] = "".into();
    let reference = json!({"namespace": claim.namespace, "name": claim.name});
    let supply = json!({"spec": {"accessModes": modes, "capacity": size, "claimRef": reference}});
    let changes = vec![Change::create(&volume, supply), Change::create(claim, json!({"spec": spec}))];
    Remedy::single(format!("{step} and a volume for it, as there is no default storage class"), changes)
}
