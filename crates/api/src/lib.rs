//! Wire types: Kubernetes objects, custom resources, the policy file, and the engine's events and decisions.
