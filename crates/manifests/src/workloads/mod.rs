//! Makes the pods of Kubernetes' own workloads, as their controllers would.

mod daemons;

use std::collections::BTreeMap;
use std::sync::Arc;

use basalt_api::{
    Kind, Node, Object, ObjectMeta, ObjectRef, OwnerReference, PersistentVolumeClaim,
    PersistentVolumeClaimVolumeSource, Pod, Text, Time, Volume,
};
use basalt_fake_cluster::{key, uid};
use rustc_hash::FxHashSet;

pub(crate) use self::daemons::place_daemons;
use crate::Error;
use crate::decode::{Entry, Source};
use crate::recipe::{Allowance, Flavour, Recipe, Spec};

pub(crate) struct Expansion {
    pub(crate) objects: Vec<(Source, Object)>,
    /// For each Job, how many more pods it runs as its first ones finish.
    pub(crate) further_pods: BTreeMap<ObjectRef, u32>,
    taken: FxHashSet<ObjectRef>,
    owners_in_use: FxHashSet<(Flavour, Text, Text)>,
    nodes: Vec<Arc<Node>>,
    /// The namespace, the DaemonSet and the node of each daemon in the input.
    daemons: FxHashSet<(Text, Text, Text)>,
    allowance: Allowance,
    uid_series: u8,
}

impl Expansion {
    pub(crate) fn new(entries: &[Entry], existing: &[Object], allowance: Allowance, uid_series: u8) -> Self {
        let all = || entries.iter().map(|entry| &entry.object).chain(existing);
        Self {
            objects: Vec::new(),
            further_pods: BTreeMap::new(),
            taken: all().map(key).collect(),
            owners_in_use: owners_in_use(entries),
            nodes: all().filter_map(|it| if let Object::Node(node) = it { Some(node.clone()) } else { None }).collect(),
            daemons: all().filter_map(daemons::post).collect(),
            allowance,
            uid_series,
        }
    }

    /// Gives each object its UID and a creation time after `clock`, and adds the pods that the input lacks.
    pub(crate) fn expand(mut self, entries: Vec<Entry>, mut clock: Time) -> Result<Self, Error> {
        for Entry { source, mut object, recipe } in entries {
            clock = Time::from_millis(clock.millis().saturating_add(1));
            object.metadata_mut().creation_timestamp.get_or_insert(clock);
            let Some(recipe) = recipe else {
                self.push(&source, object);
                continue;
            };
            let (name, flavour) = (key(&object), recipe.flavour);
            self.add_workload(&source, object, *recipe)
                .map_err(|message| Error::new(&source.origin, format!("{flavour:?} {name}: {message}")))?;
        }
        Ok(self)
    }

    fn add_workload(&mut self, source: &Source, object: Object, recipe: Recipe) -> Result<(), String> {
        let (name, flavour, spec) = (key(&object), recipe.flavour, recipe.spec.unwrap_or_default());
        let has_pods = self.owners_in_use.contains(&(flavour, name.namespace.clone(), name.name.clone()));
        if has_pods && flavour == Flavour::Deployment {
            return Ok(());
        }
        let owner = self.push(source, object);
        let Some(template) = spec.template.as_ref().filter(|it| !it.spec.containers.is_empty() || !is_stored(&owner))
        else {
            return Ok(());
        };
        if flavour == Flavour::DaemonSet {
            return self.add_daemons(source, &owner, template);
        }
        if has_pods {
            return Ok(());
        }
        let (now, later) = spec.counts(flavour, &recipe.status.unwrap_or_default());
        self.allowance.take(now.into(), later.into())?;
        for index in 0..now {
            let mut pod = self.pod(&owner, template, &index.to_string());
            label(&mut pod, flavour, &spec, owner.metadata(), index);
            for template in spec.volume_claim_templates.iter().flatten() {
                self.mount_own_claim(source, &mut pod, template);
            }
            self.push(source, Object::Pod(Arc::new(pod)));
        }
        if later > 0 {
            self.further_pods.insert(name, later);
        }
        Ok(())
    }

    fn add_daemons(&mut self, source: &Source, owner: &Object, template: &Pod) -> Result<(), String> {
        let (set, template) = (owner.metadata(), daemons::tolerant(template));
        let lacks_one = |node: &Node| {
            !self.daemons.contains(&(set.namespace.clone(), set.name.clone(), node.metadata.name.clone()))
        };
        let nodes: Vec<_> =
            self.nodes.iter().filter(|it| daemons::runs_on(&template, it) && lacks_one(it)).cloned().collect();
        self.allowance.take(nodes.len() as u64, 0)?;
        for node in nodes {
            let mut pod = self.pod(owner, &template, &node.metadata.name);
            daemons::pin(&mut pod, &node, set);
            self.push(source, Object::Pod(Arc::new(pod)));
        }
        Ok(())
    }

    fn push(&mut self, source: &Source, mut object: Object) -> Object {
        if object.metadata().uid.is_empty() {
            object.metadata_mut().uid = uid(self.uid_series, self.objects.len() as u64);
        }
        self.objects.push((source.clone(), object.clone()));
        object
    }

    fn pod(&mut self, owner: &Object, template: &Pod, suffix: &str) -> Pod {
        let (kind, owner) = (owner.kind(), owner.metadata());
        let metadata = ObjectMeta {
            name: self.free_name(owner, suffix),
            namespace: owner.namespace.clone(),
            labels: template.metadata.labels.clone(),
            annotations: template.metadata.annotations.clone(),
            creation_timestamp: owner.creation_timestamp,
            owner_references: [OwnerReference {
                api_version: kind.api_version().into(),
                kind: kind.name().into(),
                name: owner.name.clone(),
                uid: owner.uid.clone(),
                controller: true,
            }]
            .into(),
            ..ObjectMeta::default()
        };
        Pod { metadata, spec: template.spec.clone(), ..Pod::default() }
    }

    /// `train-3`, unless a pod or a workload of another kind has taken that.
    fn free_name(&mut self, owner: &ObjectMeta, suffix: &str) -> Text {
        let mut name = Text::from(format!("{}-{suffix}", owner.name));
        while !self.taken.insert(ObjectRef::named(Kind::Pod, owner.namespace.clone(), name.clone())) {
            name = format!("{name}x").into();
        }
        name
    }

    fn mount_own_claim(&mut self, source: &Source, pod: &mut Pod, template: &PersistentVolumeClaim) {
        let claim_name = Text::from(format!("{}-{}", template.metadata.name, pod.metadata.name));
        let (name, namespace) = (claim_name.clone(), pod.metadata.namespace.clone());
        let metadata = ObjectMeta { name, namespace, ..template.metadata.clone() };
        let claim = PersistentVolumeClaim { metadata, spec: template.spec.clone(), ..Default::default() };
        let claim = Object::PersistentVolumeClaim(Arc::new(claim));
        if self.taken.insert(key(&claim)) {
            self.push(source, claim);
        }
        pod.spec.volumes.retain(|volume| volume.name != template.metadata.name);
        pod.spec.volumes.push(Volume {
            name: template.metadata.name.clone(),
            persistent_volume_claim: Some(PersistentVolumeClaimVolumeSource { claim_name, read_only: false }),
            ..Volume::default()
        });
    }
}

/// A snapshot keeps no more of a template than its metadata.
fn is_stored(object: &Object) -> bool {
    !object.metadata().resource_version.is_empty()
}

fn label(pod: &mut Pod, flavour: Flavour, spec: &Spec, owner: &ObjectMeta, index: u32) {
    let labels = &mut pod.metadata.labels;
    match flavour {
        Flavour::Job => {
            for prefix in ["", "batch.kubernetes.io/"] {
                labels.insert(format!("{prefix}job-name"), owner.name.clone());
                labels.insert(format!("{prefix}controller-uid"), owner.uid.clone());
            }
            if spec.completion_mode.as_deref() == Some("Indexed") {
                labels.insert("batch.kubernetes.io/job-completion-index", index.to_string());
            }
        }
        Flavour::Deployment => labels.insert("pod-template-hash", owner.uid.clone()),
        Flavour::StatefulSet => {
            labels.insert("statefulset.kubernetes.io/pod-name", pod.metadata.name.clone());
            labels.insert("apps.kubernetes.io/pod-index", index.to_string());
        }
        Flavour::ReplicaSet | Flavour::DaemonSet => {}
    }
}

/// The workloads that already own something in the input.
fn owners_in_use(entries: &[Entry]) -> FxHashSet<(Flavour, Text, Text)> {
    let mut owners = FxHashSet::default();
    for metadata in entries.iter().map(|entry| entry.object.metadata()) {
        let Some(owner) = metadata.controller() else { continue };
        let Some(flavour) = Flavour::of(&owner.api_version, &owner.kind) else { continue };
        owners.insert((flavour, metadata.namespace.clone(), owner.name.clone()));
        // `kubectl get deployments,pods` leaves out the ReplicaSets between them.
        let hash = metadata.labels.get("pod-template-hash");
        if let Some(deployment) = hash.and_then(|hash| owner.name.strip_suffix(hash)?.strip_suffix('-')) {
            owners.insert((Flavour::Deployment, metadata.namespace.clone(), deployment.into()));
        }
    }
    owners
}
