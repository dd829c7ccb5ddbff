//! `deviceshare`: fractions of a GPU, through Volcano's device plugins.
//!
//! A node registers its cards, a pod *asks* for shares of some, and its *grant* says which. The grant travels in the
//! binding's annotations, and stays on the pod as the record from which the cards' loads are rebuilt.

mod ask;
mod binding;
mod card;
mod charge;
mod choice;
mod device_config;
mod events;
mod grant;
mod keys;
mod learning;
mod node_cards;
mod placing;
mod plugin;
mod pools;
mod probe;
mod report;
mod settings;

use basalt_session::{Demand, Registration};

const NAME: &str = "deviceshare";

pub const PLUGINS: &[Registration] = &[Registration {
    annotations: keys::ANNOTATIONS,
    serves: &[Demand::Resources(keys::VGPU_RESOURCES), Demand::Resources(keys::INDEXED_RESOURCES)],
    ..Registration::new(&[NAME], plugin::build)
}];
