//! The console in headless Chromium, and the commands that look at a cluster, against a real API server.
//!
//! It needs `chromedriver` on the path, with the Chromium that belongs to it.

mod browser;
mod cluster;
mod commands;
mod pages;
