//! The files that an entry came from, and whether they still hold what they held.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    fmt,
    fs::{self, File},
    path::{Path, PathBuf},
    sync::Arc,
};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use taskloom_protocol::Digest;

use crate::{
    Entry, MemoryError, blocking,
    words::{is_number, terms},
};

/// What was read in one folder, before something was learned.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Origin {
    /// The working folder.
    pub folder: PathBuf,
    /// Each file's digest, by its path in the folder. There are none if the folder was only listed.
    pub files: BTreeMap<String, Digest>,
    /// For some of those, the lines that state the entry, and their rivals. While a file has just
    /// those, it may change.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub quotes: BTreeMap<String, Vec<String>>,
    /// For each [kind](kind_of) of file that was taken as a whole, a digest of the names.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub listings: BTreeMap<String, Digest>,
    /// What showed the entry, if code found that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub basis: Option<Basis>,
}

/// What showed a fact.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Basis {
    /// A line of a file.
    Quote,
    /// A command that ran.
    Command,
    /// A query's result.
    Query,
}

/// No file that is quoted from is larger.
const MAX_QUOTED_BYTES: u64 = 4 << 20;
const MOST_QUOTES: usize = 12;

impl Origin {
    /// Whether the file at `path` has the lines that are quoted from it, and no new rival of theirs.
    pub(crate) fn has_quotes_in(&self, path: &str) -> bool {
        self.quotes.get(path).is_some_and(|it| self.with_rivals(path, it).as_ref() == Some(it))
    }

    /// The lines of the file at `path` that are these `quotes` or much like one, such as another
    /// price or the same key in another section. None if a quote is not among them, or they are many.
    pub(crate) fn with_rivals(&self, path: &str, quotes: &[String]) -> Option<Vec<String>> {
        let file = self.folder.join(path);
        file.metadata().ok().filter(|it| it.is_file() && it.len() <= MAX_QUOTED_BYTES)?;
        let text = fs::read_to_string(file).ok()?;
        let words =
            |line: &str| BTreeSet::from_iter(terms(line).into_iter().filter(|it| !is_number(it)));
        let quoted = Vec::from_iter(quotes.iter().map(|quote| words(quote)));
        let is_wanted = |line: &&str| {
            let own = words(line);
            let is_alike = |other: &BTreeSet<String>| {
                !other.is_empty() && other.intersection(&own).count() * 3 >= other.len() * 2
            };
            quotes.iter().any(|quote| quote == line) || quoted.iter().any(is_alike)
        };
        let lines = text.lines().map(str::trim).filter(is_wanted).take(MOST_QUOTES + 1);
        let lines = Vec::from_iter(lines.map(str::to_owned));
        (lines.len() <= MOST_QUOTES && quotes.iter().all(|it| lines.contains(it))).then_some(lines)
    }
}

/// The files that are of a kind with the one at `path`: all in its folder, as `quotes/*`, or at the
/// top those of its type, as `*.pdf`.
pub fn kind_of(path: &str) -> String {
    match (path.rsplit_once('/'), path.rsplit_once('.')) {
        (Some((folder, _)), _) => format!("{folder}/*"),
        (None, Some((_, extension))) => format!("*.{}", extension.to_lowercase()),
        (None, None) => "*".to_owned(),
    }
}

/// A digest of the names of the files of this `kind` in `folder`.
pub fn listing_of(folder: &Path, kind: &str) -> Digest {
    let (inside, ending) = kind.rsplit_once('*').unwrap_or_default();
    let entries = folder.join(inside).read_dir().into_iter().flatten().flatten();
    let names = entries.map(|entry| entry.file_name().to_string_lossy().to_lowercase());
    // An editor's lock is none.
    let names = names.filter(|name| name.ends_with(ending) && !name.starts_with(['.', '~']));
    Digest::of_serialized(&BTreeSet::from_iter(names.filter(|name| name != "__pycache__")))
}

/// What an entry is worth to somebody in a given folder.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Standing {
    /// It came from no file, or from files that are unchanged.
    Sound,
    Stale,
    /// It came from the unchanged files of this other folder.
    Elsewhere(PathBuf),
    /// It came from a file that may no longer be read, and is told to no model.
    Denied,
}

/// Says whether a file is off limits.
pub(crate) type DenyRule = Arc<dyn Fn(&Path) -> bool + Send + Sync>;

/// Judges entries. Each file is hashed once, and each entry judged once.
#[derive(Clone, Default)]
pub(crate) struct Judge {
    /// None for somebody who asks about no folder in particular.
    folder: Option<PathBuf>,
    is_denied: Option<DenyRule>,
    known: Arc<Mutex<Known>>,
}

impl fmt::Debug for Judge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Judge").field("folder", &self.folder).finish_non_exhaustive()
    }
}

#[derive(Debug, Default)]
struct Known {
    digests: HashMap<PathBuf, Option<Digest>>,
    standings: HashMap<String, Standing>,
}

impl Judge {
    pub fn within(folder: PathBuf, is_denied: DenyRule) -> Self {
        Self { folder: Some(folder), is_denied: Some(is_denied), known: Arc::default() }
    }

    /// One that looks at the files again.
    pub fn afresh(&self) -> Self {
        Self { known: Arc::default(), ..self.clone() }
    }

    pub fn folder(&self) -> Option<&Path> {
        self.folder.as_deref()
    }

    /// Each entry with its standing, and with `stale` set.
    pub async fn judge(&self, entries: Vec<Entry>) -> Result<Vec<(Entry, Standing)>, MemoryError> {
        let has_files = entries.iter().any(|entry| !entry.origins.is_empty());
        let this = self.clone();
        let work = move || {
            let judged = entries.into_iter().map(|entry| {
                let standing = this.standing(&entry);
                (Entry { stale: standing == Standing::Stale, ..entry }, standing)
            });
            Ok(judged.collect())
        };
        if has_files { blocking(work).await } else { work() }
    }

    pub async fn mark(&self, entries: Vec<Entry>) -> Result<Vec<Entry>, MemoryError> {
        Ok(self.judge(entries).await?.into_iter().map(|(entry, _)| entry).collect())
    }

    fn standing(&self, entry: &Entry) -> Standing {
        if entry.origins.is_empty() {
            return Standing::Sound;
        }
        let mut files =
            entry.origins.iter().flat_map(|it| it.files.keys().map(|path| it.folder.join(path)));
        if self.is_denied.as_ref().is_some_and(|is_denied| files.any(|path| is_denied(&path))) {
            return Standing::Denied;
        }
        let Known { digests, standings } = &mut *self.known.lock();
        let mut holds = |origin: &&Origin| {
            let is_same = |(path, then): (&String, &Digest)| {
                let now =
                    digests.entry(origin.folder.join(path)).or_insert_with_key(|it| digest_of(it));
                now.as_ref() == Some(then) || origin.has_quotes_in(path)
            };
            origin.folder.is_dir()
                && origin.files.iter().all(is_same)
                && origin
                    .listings
                    .iter()
                    .all(|(kind, then)| listing_of(&origin.folder, kind) == *then)
        };
        let judge = || {
            let here =
                entry.origins.iter().find(|origin| Some(&origin.folder) == self.folder.as_ref());
            match here
                .map_or_else(|| Vec::from_iter(&entry.origins), |here| vec![here])
                .into_iter()
                .find(&mut holds)
            {
                None => Standing::Stale,
                Some(_) if here.is_some() || self.folder.is_none() => Standing::Sound,
                Some(origin) => Standing::Elsewhere(origin.folder.clone()),
            }
        };
        standings.entry(entry.id.clone()).or_insert_with(judge).clone()
    }
}

/// The digest of a regular file's bytes.
pub fn digest_of(file: &Path) -> Option<Digest> {
    file.is_file().then(|| Digest::of_reader(File::open(file)?))?.ok()
}

/// The origins of an entry that has been learned again from `new`. What was once said without a
/// file depends on none.
pub(crate) fn renewed(known: &[Origin], new: &[Origin]) -> Vec<Origin> {
    if known.is_empty() || new.is_empty() {
        return Vec::new();
    }
    let others = known.iter().filter(|old| new.iter().all(|it| it.folder != old.folder));
    others.chain(new).cloned().collect()
}
