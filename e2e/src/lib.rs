//! End-to-end tests, the playground and the live benchmark, on a real control plane.
