//! The HyperNode controller against an in-memory API server.

mod chains;
mod discovery;
mod orders;
mod server;
mod writes;
