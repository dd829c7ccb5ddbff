//! The scheduler's flags. Their names and defaults are Volcano's, where it has them.

use std::collections::BTreeMap;
use std::net::{SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::time::Duration;

use basalt_api::{Text, parse_duration};
use basalt_cluster::{Clock, LeaseName, LeaseSettings, Rate};
use basalt_engine::Settings;
use clap::builder::{BoolishValueParser, NonEmptyStringValueParser};
use clap::{Arg, ArgAction, Args};

use crate::metrics::Exposure;
use crate::source::ClusterFlags;

/// Holds a Lease for each scheduler name, so that replicas in different namespaces meet.
const SHARED_LEASE_NAMESPACE: &str = "kube-system";

#[derive(Args)]
pub(crate) struct SchedulerFlags {
    #[command(flatten)]
    pub(crate) cluster: ClusterFlags,
    /// The policy file, reloaded when it changes [default: the built-in policy]
    #[arg(long, value_name = "FILE")]
    scheduler_conf: Option<String>,
    /// Schedule pods with this schedulerName; may be repeated
    #[arg(long, value_name = "NAME", default_value = "basalt", value_parser = NonEmptyStringValueParser::new())]
    scheduler_name: Vec<String>,
    /// The queue of jobs that name none
    #[arg(long, value_name = "NAME", default_value = "default")]
    pub(crate) default_queue: Text,
    /// Use only nodes with one of these labels
    #[arg(long, value_name = "KEY:VALUE", value_delimiter = ',', value_parser = label)]
    node_selector: Vec<(Text, Text)>,
    /// Provisioners whose volumes count against no attach limit
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    ignored_provisioners: Vec<Text>,
    /// Take job priorities from PriorityClasses
    #[arg(long, default_value = "true", go_bool())]
    priority_class: bool,
    /// Respect CSIStorageCapacity objects
    #[arg(long, default_value = "true", go_bool())]
    csi_storage: bool,
    /// Volcano's feature gates, such as SchedulingGatesQueueAdmission=true
    #[arg(long, value_name = "NAME=BOOL", value_delimiter = ',', value_parser = feature_gate)]
    feature_gates: Vec<(Text, bool)>,
    /// The namespace of the ConfigMap that keeps state across restarts [default: the pod's, or the kubeconfig's]
    #[arg(long, value_name = "NAME")]
    state_namespace: Option<String>,
    /// The longest sleep; changes wake the scheduler at once
    #[arg(long, value_name = "DURATION", default_value = "1s", value_parser = period)]
    pub(crate) schedule_period: Duration,
    /// Write nothing, and report what would be done differently
    #[arg(long, default_value = "false", go_bool())]
    pub(crate) shadow: bool,
    /// Requests a second to the API server; 0 for no limit
    #[arg(long, value_name = "RATE", default_value_t = 2000.0, allow_negative_numbers = true)]
    kube_api_qps: f64,
    /// Requests that may go at once after a pause
    #[arg(long, value_name = "COUNT", default_value_t = 2000)]
    kube_api_burst: u32,
    #[arg(long, hide = true, value_parser = sharding_mode)]
    scheduler_sharding_mode: Option<String>,
    #[command(flatten, next_help_heading = "Metrics and health")]
    pub(crate) serving: ServingFlags,
    #[command(flatten, next_help_heading = "Leader election")]
    pub(crate) election: ElectionFlags,
}

#[derive(Args)]
pub(crate) struct ServingFlags {
    /// Serve /metrics, /healthz and /readyz on --listen-address
    #[arg(long, go_bool())]
    enable_metrics: Option<bool>,
    /// Giving it implies --enable-metrics [default: :8080]
    #[arg(long, value_name = "HOST:PORT", value_parser = address)]
    listen_address: Option<Address>,
    /// Serve the series that name jobs [default: only on a loopback address]
    #[arg(long, go_bool())]
    metrics_job_names: Option<bool>,
    /// Serve /healthz and /readyz on --healthz-address
    #[arg(long, go_bool())]
    enable_healthz: Option<bool>,
    /// Giving it implies --enable-healthz [default: :11251]
    #[arg(long, value_name = "HOST:PORT", value_parser = address)]
    healthz_address: Option<Address>,
}

#[derive(Args)]
pub(crate) struct ElectionFlags {
    /// Schedule only while holding a Lease
    #[arg(long, default_value = "true", go_bool())]
    pub(crate) leader_elect: bool,
    /// The Lease's name [default: the first scheduler name]
    #[arg(long = "leader-elect-resource-name", value_name = "NAME")]
    name: Option<String>,
    /// The Lease's namespace [default: the pod's, or the kubeconfig's]
    #[arg(long = "leader-elect-resource-namespace", value_name = "NAME")]
    namespace: Option<String>,
    #[arg(long, hide = true)]
    lock_object_namespace: Option<String>,
    #[arg(long = "leader-elect-resource-lock", hide = true, value_parser = ["leases"])]
    resource_lock: Option<String>,
    /// How long a standby waits for a silent leader
    #[arg(long = "leader-elect-lease-duration", value_name = "DURATION", default_value = "15s", value_parser = period)]
    duration: Duration,
    /// How long a leader goes on without a renewal
    #[arg(long = "leader-elect-renew-deadline", value_name = "DURATION", default_value = "10s", value_parser = period)]
    renew_deadline: Duration,
    /// The time between attempts to take or renew the Lease
    #[arg(long = "leader-elect-retry-period", value_name = "DURATION", default_value = "2s", value_parser = period)]
    retry_period: Duration,
}

/// Where to listen.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Address {
    /// A port on every interface.
    Everywhere(u16),
    At(SocketAddr),
}

impl SchedulerFlags {
    /// What no flag can check alone.
    pub(super) fn check(&self) -> Result<(), &'static str> {
        let ElectionFlags { leader_elect, duration, renew_deadline, retry_period, .. } = self.election;
        if leader_elect && renew_deadline >= duration {
            return Err("--leader-elect-renew-deadline must be shorter than --leader-elect-lease-duration");
        }
        if leader_elect && retry_period >= renew_deadline {
            return Err("--leader-elect-retry-period must be shorter than --leader-elect-renew-deadline");
        }
        Ok(())
    }

    pub(crate) fn policy_path(&self) -> Option<PathBuf> {
        given(&self.scheduler_conf).map(PathBuf::from)
    }

    pub(crate) fn first_name(&self) -> &str {
        self.scheduler_name.first().map_or("basalt", String::as_str)
    }

    pub(crate) fn settings(&self, own_namespace: &str) -> Settings {
        // The last word on a gate counts.
        let gates: BTreeMap<Text, bool> = self.feature_gates.iter().cloned().collect();
        Settings {
            scheduler_names: self.scheduler_name.iter().map(Text::from).collect(),
            default_queue: self.default_queue.clone(),
            node_selector: self.node_selector.iter().filter(|(key, _)| !key.is_empty()).cloned().collect(),
            ignored_provisioners: self.ignored_provisioners.iter().filter(|name| !name.is_empty()).cloned().collect(),
            priority_classes: self.priority_class,
            storage_capacity: self.csi_storage,
            feature_gates: gates.into_iter().filter(|&(_, is_on)| is_on).map(|(name, _)| name).collect(),
            state_namespace: Some(given(&self.state_namespace).unwrap_or(own_namespace).into()),
            time_zone: Clock::time_zone(),
            ..Settings::default()
        }
    }

    pub(crate) fn rate(&self) -> Rate {
        Rate { per_second: self.kube_api_qps, burst: self.kube_api_burst }
    }

    pub(crate) fn lease(&self, own_namespace: &str, identity: String) -> LeaseSettings {
        let flags = &self.election;
        let namespace = given(&flags.lock_object_namespace).or(given(&flags.namespace));
        let lease = |namespace: &str, name: &str| LeaseName { namespace: namespace.to_owned(), name: name.to_owned() };
        // Earlier releases and vc-scheduler know only this one.
        let own = lease(namespace.unwrap_or(own_namespace), given(&flags.name).unwrap_or(self.first_name()));
        let shared = self.scheduler_name.iter().map(|name| lease(SHARED_LEASE_NAMESPACE, name));
        LeaseSettings {
            leases: shared.chain([own]).collect(),
            identity,
            duration: flags.duration,
            renew_deadline: flags.renew_deadline,
            retry_period: flags.retry_period,
        }
    }
}

impl ServingFlags {
    pub(crate) fn listeners(&self) -> Vec<(Address, Exposure)> {
        let main = self.listen_address.or((self.enable_metrics == Some(true)).then_some(Address::Everywhere(8080)));
        let health = self.enable_healthz.unwrap_or(self.healthz_address.is_some());
        let health = health.then(|| self.healthz_address.unwrap_or(Address::Everywhere(11251)));
        let health = health.filter(|&health| Some(health) != main).map(|address| (address, Exposure::HealthOnly));
        main.map(|address| (address, self.exposure_on(address))).into_iter().chain(health).collect()
    }

    fn exposure_on(&self, address: Address) -> Exposure {
        let is_loopback = matches!(address, Address::At(address) if address.ip().is_loopback());
        match (self.enable_metrics, self.metrics_job_names.unwrap_or(is_loopback)) {
            (Some(false), _) => Exposure::HealthOnly,
            (_, false) => Exposure::Metrics,
            (_, true) => Exposure::JobNames,
        }
    }
}

/// Go programs take an empty value for none.
fn given(value: &Option<String>) -> Option<&str> {
    value.as_deref().filter(|value| !value.is_empty())
}

trait GoBool {
    /// A boolean as Go takes it: `--flag`, `--flag=true` or `--flag=false`.
    fn go_bool(self) -> Self;
}

impl GoBool for Arg {
    fn go_bool(self) -> Self {
        self.action(ArgAction::Set)
            .value_name("BOOL")
            .value_parser(BoolishValueParser::new())
            .hide_possible_values(true)
            .num_args(0..=1)
            .require_equals(true)
            .default_missing_value("true")
    }
}

fn period(text: &str) -> Result<Duration, String> {
    match parse_duration(text) {
        Ok(period) if period < Duration::from_millis(1) => Err("it must be at least 1ms".to_owned()),
        parsed => parsed.map_err(|error| error.to_string()),
    }
}

fn label(text: &str) -> Result<(Text, Text), &'static str> {
    match text.split_once([':', '=']) {
        Some((key, value)) if !key.trim().is_empty() => Ok((key.trim().into(), value.trim().into())),
        None if text.is_empty() => Ok(Default::default()),
        _ => Err("expected a label such as pool:gpu"),
    }
}

fn feature_gate(text: &str) -> Result<(Text, bool), &'static str> {
    let (name, value) = text.split_once('=').unwrap_or((text, ""));
    match (name.trim(), value.trim().to_ascii_lowercase().as_str()) {
        ("", "") => Ok(Default::default()),
        (name, "1" | "t" | "true") if !name.is_empty() => Ok((name.into(), true)),
        (name, "0" | "f" | "false") if !name.is_empty() => Ok((name.into(), false)),
        _ => Err("expected a gate such as SchedulingGatesQueueAdmission=true"),
    }
}

fn address(text: &str) -> Result<Address, &'static str> {
    let address = match text.strip_prefix(':') {
        Some(port) => port.parse().ok().map(Address::Everywhere),
        None => text.to_socket_addrs().ok().and_then(|mut found| found.next()).map(Address::At),
    };
    address.ok_or("expected an address such as :8080 or 127.0.0.1:8080")
}

fn sharding_mode(text: &str) -> Result<String, &'static str> {
    match text {
        "" | "none" => Ok(text.to_owned()),
        _ => Err("basalt does not read NodeShards; confine it to a pool with --node-selector"),
    }
}
