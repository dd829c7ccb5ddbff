//! What all requests share.

use std::sync::Arc;

use crate::scene::{Origin, Stage};
use crate::trials::Trials;

pub(crate) struct App {
    pub(crate) stage: Arc<Stage>,
    pub(crate) trials: Arc<Trials>,
}

impl App {
    pub(crate) fn new(origin: Origin) -> Self {
        Self { stage: Arc::new(Stage::new(origin)), trials: Arc::default() }
    }
}
