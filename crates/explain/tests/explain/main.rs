mod answers;
mod cures;
mod outlook;
mod property;
mod redaction;
mod support;
mod tenancy;
mod what_if;
