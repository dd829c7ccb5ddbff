//! Finding the API server and connecting to it.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use http_body_util::BodyExt;
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::ConfigExt;
use kube::config::{Config, InferConfigError, KubeConfigOptions, Kubeconfig, KubeconfigError};
use tower::{BoxError, ServiceBuilder, ServiceExt};

use super::{Api, Incoming, Outgoing, Transport};
use crate::{Observer, Rate};

/// kube's messages already hold their causes, so those are not chained again.
#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    #[error("cannot use the kubeconfig: {0}")]
    Kubeconfig(KubeconfigError),
    #[error("no cluster found; pass --kubeconfig ({0})")]
    NoCluster(InferConfigError),
    #[error("{0:?} is not the URL of an API server, such as https://127.0.0.1:6443")]
    Master(String),
    #[error("cannot use the cluster's credentials: {0}")]
    Credentials(Box<kube::Error>),
}

impl From<KubeconfigError> for ConnectError {
    fn from(error: KubeconfigError) -> Self {
        Self::Kubeconfig(error)
    }
}

impl From<kube::Error> for ConnectError {
    fn from(error: kube::Error) -> Self {
        Self::Credentials(Box::new(error))
    }
}

/// Where the API server is, and how to sign in.
pub struct Access {
    config: Config,
}

impl Access {
    /// Without a file: `KUBECONFIG`, then `~/.kube/config`, then the pod's service account.
    /// `master` replaces the server's address; alone, it means no credentials.
    pub async fn find(kubeconfig: Option<&Path>, master: Option<&str>) -> Result<Self, ConnectError> {
        let master = master.map(server_url).transpose()?;
        let mut config = match (kubeconfig, &master) {
            (Some(file), _) => {
                Config::from_custom_kubeconfig(Kubeconfig::read_from(file)?, &KubeConfigOptions::default()).await?
            }
            (None, Some(master)) => Config::new(master.clone()),
            (None, None) => Config::infer().await.map_err(ConnectError::NoCluster)?,
        };
        if let Some(master) = master {
            config.cluster_url = master;
        }
        if config.proxy_url.is_some() {
            tracing::warn!("a proxy is configured, but basalt connects to the API server directly");
        }
        Ok(Self { config })
    }

    /// The pod's namespace, or that of the kubeconfig's context.
    pub fn namespace(&self) -> &str {
        &self.config.default_namespace
    }

    /// Each call makes a pool and a rate limit of its own. Connections open on first use.
    pub fn connect(&self, rate: Rate, observer: Arc<dyn Observer>) -> Result<Api, ConnectError> {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_connect_timeout(Some(Duration::from_secs(4)));
        let client = Client::builder(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .pool_idle_timeout(Duration::from_secs(60))
            .build::<_, Outgoing>(self.config.rustls_https_connector_with_connector(tcp)?);
        let service = ServiceBuilder::new()
            .layer(self.config.base_uri_layer())
            .option_layer(self.config.auth_layer()?)
            .layer(self.config.extra_headers_layer()?)
            .service(client.map_err(BoxError::from))
            .map_response(|response| response.map(|body| Incoming::new(body.map_err(BoxError::from))));
        Ok(Api::new(Transport::new(service), rate, observer))
    }
}

fn server_url(text: &str) -> Result<http::Uri, ConnectError> {
    let url = text.parse::<http::Uri>().ok().filter(|url| matches!(url.scheme_str(), Some("http" | "https")));
    url.ok_or_else(|| ConnectError::Master(text.to_owned()))
}
