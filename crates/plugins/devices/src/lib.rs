//! Dynamic Resource Allocation.
