mod answers;
mod cures;
mod property;
mod support;
