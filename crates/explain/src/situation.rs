//! A cluster at one moment, as it was read.

use std::sync::Arc;

use basalt_api::{Event, Object, Pod, PodCondition, Policy, Problem, Text, Time};
use basalt_engine::{DEFAULT_POLICY, Settings};

/// It can be sent between threads, which an engine cannot.
#[derive(Clone, Debug)]
pub struct Situation {
    pub objects: Vec<Object>,
    /// An [`Event::Undecodable`] for each object that exists and cannot be read.
    pub undecodable: Vec<Event>,
    /// Pods that were evicted and are gone, oldest first.
    pub evicted: Vec<Arc<Pod>>,
    pub policy: PolicyText,
    pub settings: Settings,
    pub now: Time,
    pub sight: Sight,
    /// What may make the answers differ from the scheduler's.
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct PolicyText {
    /// It follows "using" in a sentence, such as "the built-in policy".
    pub origin: String,
    pub text: String,
}

/// How much of the cluster could be read.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Sight {
    #[default]
    Whole,
    /// Too little to run the engine on, so only what the scheduler wrote on the pods is known.
    Partial {
        /// The only namespace that could be read.
        namespace: Option<Text>,
    },
}

impl Situation {
    /// Under the built-in policy and the default settings.
    pub fn new(objects: Vec<Object>, now: Time) -> Self {
        Self {
            objects,
            undecodable: Vec::new(),
            evicted: Vec::new(),
            policy: PolicyText::built_in(),
            settings: Settings::default(),
            now,
            sight: Sight::Whole,
            warnings: Vec::new(),
        }
    }

    /// The condition that says who evicted the pod, if anybody has.
    pub fn eviction_of(pod: &Pod) -> Option<&PodCondition> {
        pod.condition("DisruptionTarget").filter(|condition| condition.status == "True")
    }

    pub(crate) fn pods(&self) -> impl Iterator<Item = &Pod> {
        self.objects.iter().filter_map(|object| if let Object::Pod(pod) = object { Some(&**pod) } else { None })
    }
}

impl PolicyText {
    pub fn built_in() -> Self {
        Self { origin: "the built-in policy".to_owned(), text: DEFAULT_POLICY.to_owned() }
    }

    pub fn parse(&self) -> Result<Policy, Problem> {
        Policy::parse(&self.origin, &self.text)
    }
}
