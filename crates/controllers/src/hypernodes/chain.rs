//! A node's switches, from near to far, and the reasons for refusing them.

use std::fmt;
use std::sync::Arc;

use basalt_api::{HyperNode, ObjectMeta, Text};

const KEY: &str = HyperNode::CHAIN_KEY;
pub(super) const MOST_TIERS: usize = 16;
const LONGEST_NAME: usize = 253;

/// Distinct, valid names, at least one. The first is at tier 1.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Chain(Arc<[Text]>);

/// The key's label and annotation.
pub(super) fn written(node: &ObjectMeta) -> (Option<&str>, Option<&str>) {
    (node.labels.get(KEY), node.annotations.get(KEY))
}

pub(super) fn is_asked_for(node: &ObjectMeta) -> bool {
    written(node) != (None, None)
}

impl Chain {
    /// `None` for a node without the key.
    pub(super) fn of(node: &ObjectMeta) -> Option<Result<Self, Refusal>> {
        match written(node) {
            (None, None) => None,
            (Some(label), Some(annotation)) if !label.split('_').eq(annotation.split(',').map(str::trim)) => {
                Some(Err(Refusal::Ambiguous))
            }
            (Some(label), _) => Some(Self::parse(label, '_')),
            (None, Some(annotation)) => Some(Self::parse(annotation, ',')),
        }
    }

    pub(super) fn parse(text: &str, separator: char) -> Result<Self, Refusal> {
        let mut names: Vec<Text> = Vec::new();
        for name in text.split(separator).map(str::trim) {
            if names.len() == MOST_TIERS {
                return Err(Refusal::TooManyTiers);
            }
            if !is_object_name(name) {
                return Err(Refusal::InvalidName(name.chars().take(LONGEST_NAME).collect()));
            }
            if let Some(earlier) = names.iter().position(|earlier| earlier == name) {
                return Err(Refusal::TwoTiers { name: name.into(), has: earlier + 1, asked: names.len() + 1 });
            }
            names.push(name.into());
        }
        Ok(Self(names.into()))
    }

    pub(super) fn names(&self) -> &[Text] {
        &self.0
    }

    /// Only the nearest switch may change.
    pub(super) fn may_become(&self, next: &Self) -> Result<(), Refusal> {
        if self.0.len() != next.0.len() {
            return Err(Refusal::TierCount { has: self.0.len(), asked: next.0.len() });
        }
        match (1..).zip(self.0.iter().zip(next.0.iter())).skip(1).find(|(_, (has, asked))| has != asked) {
            Some((tier, (has, asked))) => Err(Refusal::HigherTier { tier, has: has.clone(), asked: asked.clone() }),
            None => Ok(()),
        }
    }
}

/// A DNS subdomain, as Kubernetes asks of an object's name.
fn is_object_name(name: &str) -> bool {
    let plain = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
    let is_part = |part: &str| !part.is_empty() && part.trim_matches('-') == part && part.bytes().all(plain);
    name.len() <= LONGEST_NAME && name.split('.').all(is_part)
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Refusal {
    Ambiguous,
    InvalidName(Text),
    TooManyTiers,
    TierCount { has: usize, asked: usize },
    HigherTier { tier: usize, has: Text, asked: Text },
    TwoTiers { name: Text, has: usize, asked: usize },
    TwoParents { name: Text, has: Option<Text>, asked: Option<Text> },
    Taken(Text),
}

impl Refusal {
    /// The node's warning. `standing` is where it stays.
    pub(super) fn message(&self, standing: Option<&Chain>) -> String {
        let outcome = match standing {
            Some(chain) => format!("The node stays under {}", chain.0.join(",")),
            None => "The node stays outside the tree".to_owned(),
        };
        format!("{KEY} is refused: {self}. {outcome}. To move it, drop the key, then set it anew.")
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ambiguous => f.write_str("the label and the annotation differ"),
            Self::InvalidName(name) => write!(
                f,
                "{name:?} is an invalid name; use lower-case letters, digits, '-' and '.', \
                 and between names '_' in the label or ',' in the annotation"
            ),
            Self::TooManyTiers => write!(f, "it lists more than {MOST_TIERS} tiers"),
            Self::TierCount { has, asked } => {
                write!(
                    f,
                    "only the nearest tier may change, and this changes the number of tiers from {has} to {asked}"
                )
            }
            Self::HigherTier { tier, has, asked } => {
                write!(f, "only the nearest tier may change, and this changes tier {tier} from {has} to {asked}")
            }
            Self::TwoTiers { name, has, asked } => write!(f, "{name} cannot be at both tier {has} and tier {asked}"),
            Self::TwoParents { name, has, asked } => match (has, asked) {
                (Some(has), Some(asked)) => {
                    write!(f, "{name} is under {has}, and cannot have {asked} as a second parent")
                }
                (Some(has), None) => write!(f, "{name} is under {has}, and this leaves that tier out"),
                (None, _) => write!(f, "{name} is the top of its tree, and this adds a tier above it"),
            },
            Self::Taken(name) => write!(f, "a HyperNode named {name} exists, and basalt did not make it"),
        }
    }
}
