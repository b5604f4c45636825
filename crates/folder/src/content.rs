//! What a file held at one moment.

use std::{
    borrow::Cow,
    fmt,
    path::{Path, PathBuf},
    sync::Arc,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};
use taskloom_protocol::Digest;

const EXECUTABLE: &str = "+x";

/// What a file held: text, other bytes, or only a digest and a size. It is cheap to clone.
///
/// Two contents are equal if they stand for the same bytes and the same executable bit, whether or
/// not the bytes were kept.
#[derive(Clone)]
pub struct Content {
    body: Arc<Body>,
    executable: bool,
    /// A file that was seen to hold the bytes. It is not stored.
    location: Option<Arc<Path>>,
}

struct Body {
    digest: Digest,
    size: u64,
    kept: Kept,
}

enum Kept {
    Text(String),
    Binary(Vec<u8>),
    Nothing,
    /// The target of a symbolic link.
    Link(String),
}

impl Content {
    /// The journal does not hold the bytes of a larger file.
    pub const MAX_BYTES: u64 = 10_000_000;

    /// The content of a file that holds `bytes` and is not executable.
    pub fn new(bytes: impl Into<Vec<u8>>) -> Self {
        let bytes = bytes.into();
        let digest = Digest::of(&bytes);
        let size = bytes.len() as u64;
        let kept = if size > Self::MAX_BYTES {
            Kept::Nothing
        } else if bytes.contains(&0) {
            Kept::Binary(bytes)
        } else {
            String::from_utf8(bytes).map_or_else(|it| Kept::Binary(it.into_bytes()), Kept::Text)
        };
        Self { body: Arc::new(Body { digest, size, kept }), executable: false, location: None }
    }

    /// A content whose bytes are not kept, because they are too many or may be secret.
    pub fn not_kept(digest: Digest, size: u64) -> Self {
        Self {
            body: Arc::new(Body { digest, size, kept: Kept::Nothing }),
            executable: false,
            location: None,
        }
    }

    /// The content of a symbolic link.
    pub fn link_to(target: String) -> Self {
        let (digest, size) = (Digest::of(format!("\0link {target}")), target.len() as u64);
        Self {
            body: Arc::new(Body { digest, size, kept: Kept::Link(target) }),
            executable: false,
            location: None,
        }
    }

    /// Where it leads, if it is a symbolic link.
    pub(crate) fn link_target(&self) -> Option<&str> {
        match &self.body.kept {
            Kept::Link(target) => Some(target),
            _ => None,
        }
    }

    /// What stands for a folder that exists or does not.
    pub(crate) fn of_folder(exists: bool) -> Option<Self> {
        exists.then(|| Self::new(""))
    }

    /// The same bytes, in a file that is executable or not.
    #[must_use]
    pub fn executable(self, executable: bool) -> Self {
        Self { executable, ..self }
    }

    /// The same content, whose bytes were seen in `file`.
    pub(crate) fn located_at(self, file: PathBuf) -> Self {
        Self { location: Some(file.into()), ..self }
    }

    /// The file that its bytes were seen in, if they are not at its own path.
    pub fn location(&self) -> Option<&Path> {
        self.location.as_deref()
    }

    /// The same content with only its digest and size.
    #[must_use]
    pub fn without_bytes(&self) -> Self {
        if self.link_target().is_some() {
            return self.clone();
        }
        Self::not_kept(self.digest().clone(), self.size()).executable(self.executable)
    }

    /// `Digest::of` the bytes.
    pub fn digest(&self) -> &Digest {
        &self.body.digest
    }

    /// A text that is equal for equal contents.
    pub fn version(&self) -> String {
        format!("{}{}", self.digest(), if self.executable { EXECUTABLE } else { "" })
    }

    /// A content that is equal to the one with this [version](Self::version), without its bytes.
    pub fn of_version(version: &str) -> Self {
        let digest = Digest::from_hex(version.trim_end_matches(EXECUTABLE));
        Self::not_kept(digest, 0).executable(version.ends_with(EXECUTABLE))
    }

    /// How many bytes the file held.
    pub fn size(&self) -> u64 {
        self.body.size
    }

    /// The bytes, if they were kept.
    pub fn bytes(&self) -> Option<&[u8]> {
        match &self.body.kept {
            Kept::Text(text) | Kept::Link(text) => Some(text.as_bytes()),
            Kept::Binary(bytes) => Some(bytes),
            Kept::Nothing => None,
        }
    }

    /// The bytes, if they were kept and are UTF-8 text.
    pub fn text(&self) -> Option<&str> {
        match &self.body.kept {
            Kept::Text(text) => Some(text),
            _ => None,
        }
    }

    /// Whether the file's owner could run it.
    pub fn is_executable(&self) -> bool {
        self.executable
    }
}

impl From<&str> for Content {
    fn from(text: &str) -> Self {
        Self::new(text)
    }
}

impl PartialEq for Content {
    fn eq(&self, other: &Self) -> bool {
        self.digest() == other.digest() && self.executable == other.executable
    }
}

impl Eq for Content {}

impl fmt::Debug for Content {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.body.kept {
            Kept::Text(text) => write!(f, "{text:?}")?,
            Kept::Link(target) => write!(f, "a link to {target:?}")?,
            Kept::Binary(_) => write!(f, "{} bytes, {}", self.size(), self.digest())?,
            Kept::Nothing => write!(f, "{} bytes not kept, {}", self.size(), self.digest())?,
        }
        f.write_str(if self.executable { " (executable)" } else { "" })
    }
}

/// A content in JSON. Version 1 of the journal has only the first form.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Stored<'a> {
    PlainText(Cow<'a, str>),
    Text { text: Cow<'a, str>, executable: bool },
    Binary { base64: String, executable: bool },
    Link { link: Cow<'a, str> },
    NotKept { digest: Digest, size: u64, executable: bool },
}

impl Serialize for Content {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let executable = self.executable;
        let stored = match &self.body.kept {
            Kept::Text(text) if executable => Stored::Text { text: text.into(), executable },
            Kept::Link(target) => Stored::Link { link: target.into() },
            Kept::Text(text) => Stored::PlainText(text.into()),
            Kept::Binary(it) => Stored::Binary { base64: BASE64_STANDARD.encode(it), executable },
            Kept::Nothing => {
                Stored::NotKept { digest: self.digest().clone(), size: self.size(), executable }
            }
        };
        stored.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Content {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(match Stored::deserialize(deserializer)? {
            Stored::Link { link } => Self::link_to(link.into_owned()),
            Stored::PlainText(text) => Self::new(text.into_owned()),
            Stored::Text { text, executable } => {
                Self::new(text.into_owned()).executable(executable)
            }
            Stored::Binary { base64, executable } => {
                let bytes = BASE64_STANDARD.decode(base64).map_err(D::Error::custom)?;
                Self::new(bytes).executable(executable)
            }
            Stored::NotKept { digest, size, executable } => {
                Self::not_kept(digest, size).executable(executable)
            }
        })
    }
}
