//! One remembered thing, and when two of them are the same.

use std::path::Path;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use taskloom_protocol::{RunId, TaskId};

use crate::{Cause, MemoryError, Origin};

const MAX_TEXT_BYTES: usize = 1 << 20;
/// Stands in the place of a task for what a goal or a person's answer states.
pub(crate) const USER: &str = "@user";

/// One remembered thing.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Entry {
    /// Names the entry within its namespace.
    pub id: String,
    /// The importer's own name for it.
    pub key: Option<String>,
    /// What is remembered.
    pub text: String,
    /// When it was learned, in RFC 3339 and UTC.
    pub time: String,
    /// The conversation or document that it is part of. Search uses the order within a source.
    pub source: Option<String>,
    /// How it came to be.
    pub kind: Kind,
    /// The run that it came from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run_id: Option<RunId>,
    /// The working folder that it belongs to. Runs in other folders know nothing of it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub folder: Option<String>,
    /// The task that it came from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task: Option<TaskId>,
    /// What a fact is about; for an episode, a digest of the goal.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
    /// What a fact says of its subject.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
    /// The id of the entry that corrected this one, which is history since.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub superseded_by: Option<String>,
    /// The id of the summary that covers this entry.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub folded_into: Option<String>,
    /// The ids of the entries that a summary was made of.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub made_of: Vec<String>,
    /// The ids of the shared entries that it corrects. Those are history in its folder alone.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) overrides: Vec<String>,
    /// The files that it came from, in each folder where it was learned.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) origins: Vec<Origin>,
    /// Whether a file that it came from has changed or gone since.
    pub stale: bool,
}

/// How an entry came to be.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Kind {
    /// A person or an agent wrote it down.
    #[default]
    Note,
    /// The summarizer drew it from a run.
    Fact,
    /// The summarizer's account of a run.
    Episode,
    /// Consolidation made it of other entries.
    Summary,
    /// What a table file holds, or how it is to be read. Code wrote it.
    Layout,
    /// A plan that worked for a goal. Only the planner is told it.
    Plan,
}

impl Kind {
    /// The kind as exports and stores spell it.
    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Note => "note",
            Self::Fact => "fact",
            Self::Episode => "episode",
            Self::Summary => "summary",
            Self::Layout => "layout",
            Self::Plan => "plan",
        }
    }

    pub(crate) fn named(name: &str) -> Option<Self> {
        let all = [Self::Note, Self::Fact, Self::Episode, Self::Summary, Self::Layout, Self::Plan];
        all.into_iter().find(|kind| kind.as_str().eq_ignore_ascii_case(name))
    }
}

impl Entry {
    /// An entry of this moment, which has no id until [`Self::identified`].
    pub(crate) fn new(kind: Kind, text: &str) -> Result<Self, MemoryError> {
        if text.trim().is_empty() {
            return Err(Cause::BadText("the text is empty".into()).into());
        }
        if text.len() > MAX_TEXT_BYTES {
            return Err(Cause::BadText("the text is over 1 MiB; split it".into()).into());
        }
        Ok(Self {
            id: String::new(),
            key: None,
            text: text.into(),
            time: format!("{:.0}", Timestamp::now()),
            source: None,
            kind,
            run_id: None,
            folder: None,
            task: None,
            subject: None,
            value: None,
            superseded_by: None,
            folded_into: None,
            made_of: Vec::new(),
            overrides: Vec::new(),
            origins: Vec::new(),
            stale: false,
        })
    }

    /// Derives the id from the content and the `occasion` of writing it, so that a write which is
    /// repeated changes nothing. An id that was derived from this content before is kept.
    pub(crate) fn identified(mut self, occasion: &str) -> Self {
        let fingerprint = self.fingerprint();
        let content = &fingerprint[..8];
        if !self.id.starts_with(content) {
            self.id = format!("{content}{}", &digest([fingerprint.as_str(), occasion])[..8]);
        }
        self
    }

    /// Equal for duplicates. It is stored, so a change to it is a new format.
    pub(crate) fn fingerprint(&self) -> String {
        let [key, source] = [&self.key, &self.source].map(|part| part.as_deref().unwrap_or(""));
        digest([key, source, &self.made_of.concat(), &wording(&self.text)])
    }

    /// Equal for duplicates in one folder, or among the shared entries.
    pub(crate) fn fingerprint_in_folder(&self) -> String {
        let fingerprint = self.fingerprint();
        self.folder.as_ref().map(|folder| digest([&fingerprint, folder])).unwrap_or(fingerprint)
    }

    /// Whether a run in `folder` may know of it. A shared entry that tells of files, as an imported
    /// one may, is for the folders of those.
    pub(crate) fn is_known_in(&self, folder: &str) -> bool {
        match &self.folder {
            Some(own) => own == folder,
            None => {
                self.origins.is_empty()
                    || self.origins.iter().any(|it| it.folder == Path::new(folder))
            }
        }
    }

    /// Whether it is a fact that the user stated.
    pub(crate) fn is_users(&self) -> bool {
        self.task.as_ref().is_some_and(|task| task.as_str() == USER)
    }

    /// The day of [`Self::time`].
    pub(crate) fn date(&self) -> &str {
        self.time.split_once('T').map_or(&self.time, |(date, _)| date)
    }
}

/// `text` without the differences that leave its meaning alone: case, spacing, closing punctuation
/// and "the". Numbers, names, signs and word order all stay.
pub(crate) fn wording(text: &str) -> String {
    const CLOSING: [char; 7] = ['.', ',', ';', '!', '。', '，', '！'];
    let text = text.to_lowercase();
    let words = text.split_whitespace().map(|word| word.trim_end_matches(CLOSING));
    words.filter(|word| !matches!(*word, "" | "the")).collect::<Vec<_>>().join(" ")
}

/// 32 hexadecimal digits that stand for `parts`.
pub(crate) fn digest<const N: usize>(parts: [&str; N]) -> String {
    let mut hasher = blake3::Hasher::new();
    for part in parts {
        hasher.update(&(part.len() as u64).to_le_bytes()).update(part.as_bytes());
    }
    hasher.finalize().to_hex()[..32].into()
}
