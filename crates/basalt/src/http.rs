//! `/metrics`, `/healthz` and `/readyz`.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;

use anyhow::{Context, Result};
use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use axum::routing::get;
use tokio::net::TcpListener;

use crate::cli::Address;
use crate::metrics::{Exposure, Metrics, names_a_job};
use crate::scheduler::{EngineHandle, Health};

#[derive(Clone)]
pub(crate) struct Endpoints {
    pub(crate) engine: EngineHandle,
    pub(crate) health: Arc<Health>,
    pub(crate) metrics: Arc<Metrics>,
    pub(crate) exposure: Exposure,
}

impl Endpoints {
    /// Serves in the background, for as long as the runtime lives.
    pub(crate) async fn serve(self, address: Address) -> Result<()> {
        let (port, candidates) = match address {
            Address::At(address) => (address.port(), vec![address]),
            Address::Everywhere(port) => {
                (port, vec![SocketAddr::from((Ipv6Addr::UNSPECIFIED, port)), (Ipv4Addr::UNSPECIFIED, port).into()])
            }
        };
        let listener =
            TcpListener::bind(&*candidates).await.with_context(|| format!("cannot listen on port {port}"))?;
        let address = listener.local_addr()?;
        let with_metrics = self.exposure != Exposure::HealthOnly;
        tracing::info!(%address, metrics = with_metrics, "listening");
        let mut router = Router::new().route("/healthz", get(healthz)).route("/readyz", get(readyz));
        if with_metrics {
            router = router.route("/metrics", get(metrics));
        }
        tokio::spawn(axum::serve(listener, router.with_state(self)).into_future());
        Ok(())
    }
}

async fn healthz(State(endpoints): State<Endpoints>) -> impl IntoResponse {
    probe(!endpoints.health.is_stuck(), "the scheduling loop is stuck")
}

async fn readyz(State(endpoints): State<Endpoints>) -> impl IntoResponse {
    probe(endpoints.health.is_ready(), "the caches are not in sync")
}

fn probe(passes: bool, complaint: &'static str) -> (StatusCode, &'static str) {
    if passes { (StatusCode::OK, "ok") } else { (StatusCode::SERVICE_UNAVAILABLE, complaint) }
}

async fn metrics(State(endpoints): State<Endpoints>) -> impl IntoResponse {
    let mut samples = endpoints.engine.samples().await;
    if endpoints.exposure != Exposure::JobNames {
        samples.retain(|sample| !names_a_job(sample));
    }
    // Many jobs make a long page, and this thread also sends binds and renews the lease.
    match tokio::task::spawn_blocking(move || endpoints.metrics.render(samples)).await {
        Ok(Ok(page)) => Ok(([(CONTENT_TYPE, prometheus::TEXT_FORMAT)], page)),
        Ok(Err(error)) => Err((StatusCode::INTERNAL_SERVER_ERROR, error.to_string())),
        Err(error) => Err((StatusCode::INTERNAL_SERVER_ERROR, error.to_string())),
    }
}
