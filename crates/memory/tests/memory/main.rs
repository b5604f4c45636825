//! Memory through its public API. Only `file` and `postgres` know which store is underneath.
#![allow(clippy::unwrap_used)]

#[macro_use]
#[path = "../../../database/tests/database/stores.rs"]
mod stores;

mod consolidate;
mod corrections;
mod distil;
mod entries;
mod file;
mod folders;
mod hybrid;
#[cfg(feature = "postgres")]
mod postgres;
mod run;
mod search;
mod support;
