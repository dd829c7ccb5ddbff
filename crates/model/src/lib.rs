//! What is scheduled: resources, nodes, tasks, jobs and queues, and the books that tie them together.
//!
//! A *task* is a pod and a *job* is a group of them. Only the cache and the session hold a `&mut Model`.

mod arena;
mod books;
mod change;
mod ids;
mod interner;
mod job;
mod model;
mod node;
mod objects;
mod queue;
mod recency;
mod request;
mod resources;
mod table;
mod task;
mod template;

pub use arena::Arena;
pub use change::{Change, Observer};
pub use ids::{JobId, NodeId, QueueId, TaskId};
pub use interner::{Interner, fingerprint};
pub use job::*;
pub use model::Model;
pub use node::{Node, NodeSpec, image_key};
pub use objects::Objects;
pub use queue::Queue;
pub use request::*;
pub use resources::{Resource, Resources, quotient, to_float};
pub use table::Table;
pub use task::{Claims, DeviceClaim, State, Task, VolumeClaim};
pub use template::*;
