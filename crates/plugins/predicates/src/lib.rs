//! Filters that equal kube-scheduler's.
