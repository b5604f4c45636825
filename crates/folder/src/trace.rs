//! The record of what a call did to the working folder.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use taskloom_protocol::Digest;

use crate::{Content, FileView};

/// What a call did to the files of the working folder. Paths are relative to it, with `/`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Trace {
    /// The files that it read or wrote, as it left them.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub seen: BTreeMap<String, Digest>,
    /// The parts of those files that it showed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub views: Vec<FileView>,
    /// The number of tokens that its result was sized for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result_tokens: Option<u64>,
    /// The files that it created, changed or deleted.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<FileChange>,
    /// Why `changes` may lack something that the call did, if it may.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub untracked: Option<String>,
    /// Whether files changed while both this call and another were writing. The `changes` of all
    /// calls are still right together, but this one's may include or lack some of the other's.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub overlapped: bool,
}

/// What a call did to one file, with enough to show it and to take it back.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileChange {
    /// The file, or a folder if it ends with `/`. A folder that exists has empty content.
    pub path: String,
    /// What the disk held before, or none if the call created the file.
    pub before: Option<Content>,
    /// What it held after, or none if the call deleted the file.
    pub after: Option<Content>,
}

impl FileChange {
    /// Whether this is about a folder. Folders are recorded so that an empty one is not lost; a
    /// change from "exists" to "exists" says that a call filled a folder that was there, but empty.
    pub fn is_folder(&self) -> bool {
        self.path.ends_with('/')
    }

    pub(crate) fn of_folder(path: &str, existed: bool, exists: bool) -> Self {
        let [before, after] = [existed, exists].map(Content::of_folder);
        Self { path: path.to_owned(), before, after }
    }
}
