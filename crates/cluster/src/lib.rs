//! The Kubernetes client: watches, writers and the lease.
