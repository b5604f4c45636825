//! The [`Tool`] trait, tool groups, the gate that every call passes, and the built-in tools.
//!
//! A [`Toolbox`] holds [`Group`]s. A task gets a [`Scope`] over some of them, and the only way to
//! run a tool is through the [`Admitted`] call that its scope hands out.

mod attachment;
mod builtin;
pub mod changes;
mod config;
mod content;
mod documents;
mod error;
mod export;
mod external;
mod files;
mod gate;
mod group;
mod images;
mod keys;
mod overlay;
mod quotes;
mod result_size;
mod schema;
mod skills;
mod table;
mod tool;
mod toolbox;
mod typed;

pub use attachment::{Attachment, AttachmentPart};
pub use builtin::{ListTable, TABLE_EXTENSIONS, item_row};
pub use config::{FilesConfig, GroupConfig, Surroundings, ToolsConfig};
pub use content::Content;
pub use documents::saved_text;
pub use error::ToolboxError;
pub use export::{ExportError, TableFormat};
#[cfg(feature = "mcp")]
pub use external::mended_lines;
pub use external::{McpConfig, ProgramConfig, Sandbox, SearchConfig, ShellConfig, WebConfig};
pub use files::{FileView, FolderListing, Restoration};
pub use gate::{Admitted, Scope};
pub use group::{Group, GroupInfo, Reach};
pub use overlay::Overlay;
pub use quotes::{QuoteIndex, QuoteSource};
pub use schema::Schema;
pub use tool::{CallContext, FileChange, Tool, ToolContext, ToolError, ToolOutput, Trace};
pub use toolbox::Toolbox;
pub use typed::tool;
