//! The tools that reach outside the process, called through the gate as an agent calls them.
//!
//! The ignored tests need bubblewrap, git, and what `.ci/install.sh` installs on `PATH`.

#![allow(clippy::unwrap_used, reason = "helpers of tests")]

mod config;
#[cfg(feature = "mcp")]
mod mcp;
#[cfg(feature = "mcp")]
mod mcp_http;
mod mcp_oddities;
#[cfg(feature = "mcp")]
mod mcp_real;
mod processes;
mod programs;
mod sandbox;
mod shell;
mod support;
#[cfg(feature = "web")]
mod web;
mod web_search;
