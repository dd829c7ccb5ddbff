//! Pages and a JSON API on a cluster's jobs, queues and nodes.
//!
//! The caller shows the console each new [`Situation`]. `workers` turn the latest into a picture and a forecast in the
//! background, and `pages` and `api` only read those. Cures and what-if need an engine of their own, from `trials`.

mod api;
mod app;
mod charts;
mod guard;
mod job_list;
mod pages;
mod paging;
mod refusal;
mod scene;
mod summary;
mod trials;
mod workers;

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use app::App;
use axum::Router;
use axum::extract::{DefaultBodyLimit, State};
use axum::middleware::from_fn_with_state;
use axum::routing::get;
use basalt_explain::Situation;
pub use scene::Origin;
use tokio::sync::watch;

/// Its background work ends when it is dropped.
pub struct Console {
    app: Arc<App>,
    situations: watch::Sender<Option<Arc<Situation>>>,
}

impl Console {
    pub fn start(origin: Origin) -> io::Result<Self> {
        let (app, situations) = (Arc::new(App::new(origin)), watch::Sender::new(None));
        workers::spawn(&app.stage, &situations)?;
        Ok(Self { app, situations })
    }

    /// It returns at once. After an error, the last picture stays with the error above it.
    pub fn show(&self, reading: Result<Situation, String>) {
        match reading {
            Ok(situation) => drop(self.situations.send_replace(Some(Arc::new(situation)))),
            Err(error) => self.app.stage.fail(error),
        }
    }

    /// `address` is where it will be served.
    pub fn router(&self, address: SocketAddr) -> Router {
        let ready = async |State(app): State<Arc<App>>| app.stage.scene().map(|_| "ok");
        pages::routes()
            .nest("/api/v1", api::routes())
            .route("/healthz", get(async || "ok"))
            .route("/readyz", get(ready))
            .layer(DefaultBodyLimit::max(trials::MOST_REQUEST_BYTES))
            .layer(from_fn_with_state(address, guard::guard))
            .with_state(self.app.clone())
    }
}
