//! Matches, provisions and awaits the volumes of a pod.
