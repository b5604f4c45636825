//! The errors that a person must mend. Those that a model can mend are tool results.

use taskloom_folder::FolderError;

/// Why tools could not be set up or reached.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ToolboxError {
    /// A group was asked for that is not offered.
    #[error("there is no tool group `{name}`; the groups are: {}", known.join(", "))]
    UnknownGroup {
        /// The name that was asked for.
        name: String,
        /// The groups that are offered.
        known: Vec<String>,
    },
    /// The tools' settings are wrong. The text names the setting.
    #[error("{0}")]
    Config(String),
    /// A group's tools could not be loaded.
    #[error("the tool group `{group}` is not available: {reason}")]
    Unavailable {
        /// The group.
        group: String,
        /// What went wrong.
        reason: String,
    },
    /// The working folder cannot be used.
    #[error(transparent)]
    Folder(#[from] FolderError),
}
