//! `basalt console`.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs};
use std::ops::ControlFlow;

use anyhow::{Context, Result};
use basalt_console::Origin;
use clap::Args;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};

use crate::source::Inquiry;

#[derive(Args)]
pub(crate) struct Console {
    /// Anybody who can reach this address sees every job; :PORT is every interface
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:8090", value_parser = addresses)]
    listen_address: Addresses,
    #[command(flatten)]
    inquiry: Inquiry,
}

/// The first that can be bound is used.
#[derive(Clone)]
struct Addresses(Vec<SocketAddr>);

impl Console {
    pub(super) async fn run(self) -> Result<()> {
        let mut terminate = signal(SignalKind::terminate())?;
        let listener = TcpListener::bind(&*self.listen_address.0).await.context("cannot use --listen-address")?;
        let address = listener.local_addr()?;
        let console =
            basalt_console::Console::start(if self.inquiry.is_live() { Origin::Cluster } else { Origin::Files })?;
        tracing::info!(%address, url = format!("http://{address}/"), "listening");
        let follow = self.inquiry.follow(None, |reading| {
            console.show(reading.map(|reading| reading.situation).map_err(|error| format!("{error:#}")));
            Ok(ControlFlow::Continue(()))
        });
        let serve = async { axum::serve(listener, console.router(address)).await.context("cannot serve") };
        tokio::select! {
            outcome = async { tokio::try_join!(follow, serve) } => outcome.map(drop),
            _ = terminate.recv() => Ok(()),
        }
    }
}

fn addresses(text: &str) -> Result<Addresses, &'static str> {
    let found = match text.strip_prefix(':') {
        Some(port) => port
            .parse()
            .ok()
            .map(|port| vec![(Ipv6Addr::UNSPECIFIED, port).into(), (Ipv4Addr::UNSPECIFIED, port).into()]),
        None => text.to_socket_addrs().ok().map(Iterator::collect),
    };
    found.map(Addresses).ok_or("expected an address such as 127.0.0.1:8090 or :8090")
}
