//! What a tool is: the [`Tool`] trait, tool groups, and the gate that every call passes.
//!
//! A [`Toolbox`] holds [`Group`]s. A task gets a [`Scope`] over some of them, and the only way to
//! run a tool is through the [`Admitted`] call that its scope hands out.

mod ask;
mod context;
mod error;
mod gate;
mod group;
mod list;
mod output;
mod record;
mod schema;
mod screening;
mod tool;
mod toolbox;
pub mod typed;

pub use context::{CallContext, PrepareImage, ToolContext};
pub use error::ToolboxError;
pub use gate::{Admitted, Scope};
pub use group::{Group, GroupInfo, LoadedTools, Reach, ToolSource};
pub use list::{ListTable, item_row};
pub use output::{IntoOutput, Output};
pub use record::ToolOutput;
pub use schema::Schema;
pub use taskloom_protocol::ToolError;
pub use tool::Tool;
pub use toolbox::{GroupConfig, Inventory, Toolbox};
pub use typed::tool;
