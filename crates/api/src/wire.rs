//! The conventions that every wire struct shares.

use serde::{Deserialize, Deserializer};

/// Declares structs that read absent and null fields as their default, and leave defaults out when written.
#[macro_export]
macro_rules! wire {
    ($($(#[$meta:meta])* struct $name:ident { $($(#[$field_meta:meta])* $field:ident: $type:ty,)* })*) => {$(
        #[derive(Clone, Debug, Default, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
        $(#[$meta])*
        #[serde(rename_all = "camelCase")]
        pub struct $name {$(
            $(#[$field_meta])*
            #[serde(
                default,
                deserialize_with = "basalt_api::wire::null_as_default",
                skip_serializing_if = "basalt_api::wire::is_default"
            )]
            pub $field: $type,
        )*}
    )*};
}

pub fn null_as_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    deserializer: D,
) -> Result<T, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
