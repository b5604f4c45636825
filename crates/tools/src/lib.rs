//! The built-in tools, and the toolbox that a config describes.

mod attachment;
mod builtin;
mod config;
mod instructions;
mod members;
mod original;
mod secrets;
mod skills;
mod toolbox;

pub use attachment::{Attachment, AttachmentPart, DocumentList, MEASURE_DOCUMENTS};
pub use builtin::{
    QUERY_TABLE, SAVE_TABLE, TABLE_EXTENSIONS, TableOutline, is_table_file, outline_of_list,
    outline_tables,
};
pub use config::ToolsConfig;
pub use instructions::read_instructions;
pub use original::original_page;
pub use toolbox::toolbox;
