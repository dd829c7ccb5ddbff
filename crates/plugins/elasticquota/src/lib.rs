//! Elastic quotas: a guaranteed min, borrowing up to max, and giving back.
