//! Finding the API server and connecting to it.

use std::net::IpAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use http::HeaderValue;
use http::header::USER_AGENT;
use kube::config::{Config, InferConfigError, KubeConfigOptions, Kubeconfig, KubeconfigError};

use super::Api;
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
    #[error("cannot use the cluster's credentials or proxy: {0}")]
    Client(Box<kube::Error>),
}

impl From<KubeconfigError> for ConnectError {
    fn from(error: KubeconfigError) -> Self {
        Self::Kubeconfig(error)
    }
}

impl From<kube::Error> for ConnectError {
    fn from(error: kube::Error) -> Self {
        Self::Client(Box::new(error))
    }
}

/// Which cluster, as kubectl's flags say it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Destination<'a> {
    /// Without a file: `KUBECONFIG`, then `~/.kube/config`, then the pod's service account.
    pub kubeconfig: Option<&'a Path>,
    pub context: Option<&'a str>,
    /// Replaces the server's address. Alone, it means no credentials.
    pub master: Option<&'a str>,
}

/// Where the API server is, and how to sign in.
pub struct Access {
    config: Config,
}

impl Access {
    pub async fn to(Destination { kubeconfig, context, master }: Destination<'_>) -> Result<Self, ConnectError> {
        let master = master.map(server_url).transpose()?;
        let options = KubeConfigOptions { context: context.map(str::to_owned), ..KubeConfigOptions::default() };
        let mut config = match (kubeconfig, context, &master) {
            (Some(file), _, _) => Config::from_custom_kubeconfig(Kubeconfig::read_from(file)?, &options).await?,
            (None, Some(_), _) => Config::from_kubeconfig(&options).await?,
            (None, None, Some(master)) => Config::new(master.clone()),
            (None, None, None) => Config::infer().await.map_err(ConnectError::NoCluster)?,
        };
        if let Some(master) = master {
            config.cluster_url = master;
        }
        // kube takes a proxy from the environment even for this machine, where kubectl does not.
        if is_local(&config.cluster_url) && config.proxy_url.as_ref().is_some_and(is_from_environment) {
            config.proxy_url = None;
        }
        // kube's retries would repeat a bind or a lease's renewal for minutes.
        config.default_retry = false;
        config.connect_timeout = Some(Duration::from_secs(4));
        config.headers.push((USER_AGENT, HeaderValue::from_static(concat!("basalt/", env!("CARGO_PKG_VERSION")))));
        Ok(Self { config })
    }

    /// The pod's namespace, or that of the kubeconfig's context.
    pub fn namespace(&self) -> &str {
        &self.config.default_namespace
    }

    /// Each call makes a pool and a rate limit of its own. Connections open on first use.
    pub fn connect(&self, rate: Rate, observer: Arc<dyn Observer>) -> Result<Api, ConnectError> {
        Ok(Api::new(kube::Client::try_from(self.config.clone())?, rate, observer))
    }
}

fn is_local(server: &http::Uri) -> bool {
    let host = server.host().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

fn is_from_environment(proxy: &http::Uri) -> bool {
    let values = ["HTTPS_PROXY", "https_proxy"].into_iter().filter_map(|name| std::env::var(name).ok());
    values.filter_map(|value| value.parse::<http::Uri>().ok()).any(|value| value == *proxy)
}

fn server_url(text: &str) -> Result<http::Uri, ConnectError> {
    let url = text.parse::<http::Uri>().ok().filter(|url| matches!(url.scheme_str(), Some("http" | "https")));
    url.ok_or_else(|| ConnectError::Master(text.to_owned()))
}
