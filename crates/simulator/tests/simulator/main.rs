mod controllers;
mod faults;
mod owners;
mod pools;
mod quotas;
mod replay;
mod settled;
mod support;
