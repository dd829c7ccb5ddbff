//! Stand-ins for Kubernetes' controllers. Each hears every update, and then acts on what has changed.

mod binder;
mod budgets;
mod claims;
mod device_plugin;
mod quota_usage;
mod quotas;
mod storage_pools;

use self::binder::Binder;
pub use self::binder::{VOLUME_ANNOTATIONS, default_storage_class};
use self::budgets::Budgets;
use self::claims::Claims;
use self::device_plugin::DevicePlugin;
pub use self::quota_usage::effective_limits;
use self::quotas::Quotas;
use crate::server::{ApiServer, Update};

#[derive(Clone, Default)]
pub(crate) struct Controllers {
    pub(crate) budgets: Budgets,
    pub(crate) quotas: Quotas,
    binder: Binder,
    claims: Claims,
    device_plugin: DevicePlugin,
}

impl Controllers {
    pub(crate) fn observe(&mut self, update: &Update) {
        self.budgets.observe(update);
        self.quotas.observe(update);
        self.binder.observe(update);
        self.claims.observe(update);
        self.device_plugin.observe(update);
    }

    /// Budgets and quotas count stored pods, so they go before anything that changes one.
    pub(crate) fn reconcile(&mut self, server: &mut ApiServer) {
        self.budgets.reconcile(server);
        self.quotas.reconcile(server);
        self.claims.reconcile(server);
        self.binder.reconcile(server);
        self.device_plugin.reconcile(server);
    }
}
