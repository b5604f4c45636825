//! What callers use: the engine, its requests, and the stored runs.

mod by_hand;
pub(crate) mod doctor;
pub(crate) mod engine;
pub(crate) mod files;
pub(crate) mod inspect;
pub(crate) mod launch;
pub(crate) mod migrate;
mod replay;
pub(crate) mod request;
pub(crate) mod runs;
pub(crate) mod typed_table;
pub(crate) mod watch;
pub(crate) mod worker;
pub(crate) mod workspaces;
