//! Builds HyperNodes from nodes.
