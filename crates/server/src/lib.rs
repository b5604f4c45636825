//! Taskloom's HTTP service, web page and MCP server.
//!
//! Each is a front end over the `taskloom` library: commands in, events out. What they are started
//! with is a ceiling that no request can raise.

mod activity;
mod api;
mod mcp;
mod page;
mod service;
mod session;
mod submission;
mod supervisor;
mod token;
mod trace;
mod webhook;
mod workspaces;

pub use mcp::{McpError, serve_mcp};
pub use page::{ReportError, write_report};
pub use service::{Service, StartedService};
pub use token::new_token;
pub use webhook::Webhook;
