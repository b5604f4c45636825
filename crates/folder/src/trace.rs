//! The record of what a call did to the working folder.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use taskloom_protocol::{Digest, Doubt};

use crate::{Content, FileView, Loss};

/// What a call did to the files of the working folder. Paths are relative to it, with `/`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Trace {
    /// The files that it read or wrote, as it left them.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub seen: BTreeMap<String, Digest>,
    /// If it is a supervised command, the files that it opened to read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub opened: Option<BTreeSet<String>>,
    /// The parts of the seen files that it showed.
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
    /// What a person should be told of it.
    #[serde(skip)]
    pub notes: Vec<String>,
    /// What it would have cost a person. A call that is not a rehearsal was stopped for that.
    #[serde(skip)]
    pub losses: Vec<Loss>,
    /// The globs of which it took every match, each from the top of the folder.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub globs: BTreeSet<String>,
    /// The doubts that the folder gave rise to. The gate adds them to the result's.
    #[serde(skip)]
    pub doubts: Vec<Doubt>,
    /// Whether a write failed for want of space, which a person can mend.
    #[serde(skip)]
    pub is_out_of_space: bool,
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
    /// Whether the call is known to have made it. If not, it only happened while the call ran, and
    /// may be a person's work.
    #[serde(default, rename = "certain", skip_serializing_if = "std::ops::Not::not")]
    pub is_certain: bool,
}

impl FileChange {
    /// A change that a call is known to have made.
    pub fn new(path: impl Into<String>, before: Option<Content>, after: Option<Content>) -> Self {
        Self { path: path.into(), before, after, is_certain: true }
    }

    /// A change that happened while a call ran.
    pub fn guessed(path: String, before: Option<Content>, after: Option<Content>) -> Self {
        Self { path, before, after, is_certain: false }
    }

    /// Whether this is about a folder. Folders are recorded so that an empty one is not lost; a
    /// change from "exists" to "exists" says that a call filled a folder that was there, but empty.
    pub fn is_folder(&self) -> bool {
        self.path.ends_with('/')
    }

    pub(crate) fn of_folder(path: &str, existed: bool, exists: bool) -> Self {
        let [before, after] = [existed, exists].map(Content::of_folder);
        Self::new(path, before, after)
    }

    /// The change that takes this one back.
    pub(crate) fn reversed(self) -> Self {
        Self { before: self.after, after: self.before, ..self }
    }

    pub(crate) fn without_bytes(&self) -> Self {
        let [before, after] =
            [&self.before, &self.after].map(|it| it.as_ref().map(Content::without_bytes));
        Self { path: self.path.clone(), before, after, is_certain: self.is_certain }
    }

    /// The executable bit that it sets, if it sets one.
    pub(crate) fn new_executable_bit(&self) -> Option<bool> {
        let [before, after] =
            [&self.before, &self.after].map(|it| it.as_ref().map(Content::is_executable));
        after.filter(|_| before != after)
    }
}
