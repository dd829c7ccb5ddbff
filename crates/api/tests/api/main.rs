mod objects;
mod policy;
mod selectors;
mod units;
