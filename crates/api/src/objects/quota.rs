//! Elastic quotas, as Koordinator and scheduler-plugins define them.

use schemars::JsonSchema;

use crate::{ObjectMeta, ResourceList};

wire! {
    /// A team's guaranteed amount, and how far it may borrow beyond that.
    #[derive(JsonSchema)]
    struct ElasticQuota {
        metadata: ObjectMeta,
        spec: ElasticQuotaSpec,
        status: ElasticQuotaStatus,
    }

    #[derive(JsonSchema)]
    struct ElasticQuotaSpec {
        /// What the quota gets whenever it asks.
        min: ResourceList,
        /// The most that it may use.
        max: ResourceList,
    }

    #[derive(JsonSchema)]
    struct ElasticQuotaStatus {
        used: ResourceList,
    }
}
