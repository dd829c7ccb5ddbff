//! The real `basalt` binary on a real control plane.

mod chaos;
mod chart;
mod differential;
mod lab;
mod lifecycle;
mod monitoring;
mod reading;
mod scheduling;
mod tour;
