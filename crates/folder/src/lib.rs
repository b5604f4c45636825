//! The working folder: what is in it, what in it is off limits, what calls changed, how to take
//! that back, and how a rerun sees it.

pub mod changes;
mod config;
mod content;
mod error;
mod files;
mod overlay;
mod trace;

pub use config::{FilesConfig, Surroundings};
pub use content::Content;
pub use error::FolderError;
pub use files::{
    Coverage, DirectCall, FileView, Files, Folder, FolderListing, MAX_FILES, Restoration,
    WRITE_LOCK, Workspace, WorkspaceOptions,
};
pub use overlay::Overlay;
pub use trace::{FileChange, Trace};
