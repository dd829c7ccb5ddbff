//! Builds plugins from the policy and runs scheduling cycles.
