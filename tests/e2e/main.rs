//! The product as its users meet it: the built binary and the public API, against scripted models.

// A test that cannot set itself up has nothing better to do than to fail.
#![allow(clippy::unwrap_used)]

mod approvals;
mod budgets;
mod chat;
mod commands;
mod completed;
mod context;
mod crashes;
mod denying;
mod docs;
mod documents;
mod eval;
mod eval_suite;
mod examples;
mod files_api;
mod folder_memory;
mod harness;
mod keys;
mod library;
mod long_runs;
mod losses;
mod manual;
mod mcp_login;
mod mcp_server;
mod paying_memory;
mod person_law;
mod planning;
#[cfg(feature = "postgres")]
mod postgres;
mod providers;
mod pruning;
mod pty;
mod questions;
mod read_only;
mod recorded;
mod remembering;
mod report;
mod rerun_files;
mod rerun_law;
mod rerunning;
mod restrictions;
mod results_api;
mod resuming;
mod running;
mod scenarios;
mod server;
mod serving;
mod sessions;
mod settings;
mod small_models;
mod specialists;
mod stale_memory;
mod store_config;
mod stored;
mod subplans;
mod supervising;
mod table_task;
mod tables;
#[cfg(feature = "otel")]
mod telemetry;
mod terminal;
mod tool_results;
mod toolchains;
mod tutorial;
mod unruly;
mod upgrading;
mod user_files;
mod webhooks;
#[cfg(all(feature = "postgres", feature = "temporal"))]
mod workers;
mod workspaces;
