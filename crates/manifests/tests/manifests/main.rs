mod admission;
mod operators;
mod reading;
mod support;
mod tables;
