//! The working folder: what is in it, what in it is off limits, what calls changed, how to take
//! that back, and how a rerun sees it.

mod backups;
pub mod changes;
mod config;
mod content;
mod error;
mod files;
mod loss;
mod marks;
mod overlay;
mod repository;
mod rerun;
mod sources;
mod trace;
mod undo;
mod undo_outlook;

pub use backups::Backups;
pub use config::{FilesConfig, Surroundings};
pub use content::Content;
pub use error::FolderError;
pub use files::{
    CommandView, Comparison, Coverage, DRAFT_PREFIX, FileView, Files, Folder, FolderListing,
    MAX_FILES, Manner, Matches, MembersOf, Operation, Restoration, Verdict, WILDCARDS, WRITE_LOCK,
    Workspace, WorkspaceOptions,
};
pub use loss::{Guard, Loss, Safeguard};
pub use marks::Marks;
pub use overlay::Overlay;
pub use rerun::{FileLedger, Inheritance, Leftovers};
pub use trace::{FileChange, Trace};
