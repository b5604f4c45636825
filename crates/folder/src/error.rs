//! What a person must mend before the working folder can be used.

use std::{io, path::PathBuf};

/// Why the working folder cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum FolderError {
    /// The rules for its files are wrong. The text names the setting.
    #[error("{0}")]
    Config(String),
    /// The working folder cannot be opened.
    #[error("cannot open the working folder {}: {cause}", path.display())]
    Workdir {
        /// The folder.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
}
