//! An elastic quota.

use basalt_api::Text;
use serde::Serialize;

use crate::Amounts;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct QuotaView {
    pub name: Text,
    pub parent: Option<Text>,
    pub min: Amounts,
    pub runtime: Amounts,
    pub used: Amounts,
    pub max: Amounts,
    /// What is wrong with the quota.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fault: Option<String>,
}
