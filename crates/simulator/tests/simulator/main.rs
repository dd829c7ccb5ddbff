mod controllers;
mod manifests;
mod replay;
mod settled;
mod support;
