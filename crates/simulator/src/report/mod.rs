//! What a simulation prints.

mod figures;
mod json;
mod run;
mod text;

pub(crate) use self::figures::{Figures, span};
pub(crate) use self::json::json;
pub(crate) use self::run::Run;
pub(crate) use self::text::text;
