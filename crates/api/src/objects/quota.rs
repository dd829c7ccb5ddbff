//! Elastic quotas, as Koordinator and scheduler-plugins define them.

use crate::{ObjectMeta, ResourceList};

wire! {
    struct ElasticQuota {
        metadata: ObjectMeta,
        spec: ElasticQuotaSpec,
        status: ElasticQuotaStatus,
    }

    struct ElasticQuotaSpec {
        min: ResourceList,
        max: ResourceList,
    }

    struct ElasticQuotaStatus {
        used: ResourceList,
    }
}
