//! Keeps nodes within their volume attach limits.
