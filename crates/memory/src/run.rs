//! Memory as one run sees it. What is recalled unasked depends on the run's snapshot, not on timing.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use serde::{Deserialize, Serialize};
use taskloom_protocol::{
    Digest, RunId, TaskId,
    text::{estimate_tokens, prefix_within},
};
use taskloom_tool::Tool;
use tokio::sync::OnceCell;

use crate::{
    Basis, Entry, Kind, Memory, MemoryError, Origin, blocking, digest_of, kind_of,
    know_how::is_for_like_goal,
    origin::{Judge, Standing},
    query::Query,
    store::{NewEntry, StoredEntry},
    tools::{Recall, Remember},
    words::terms,
};

const MAX_RECALLED: usize = 8;
const MAX_LAYOUTS: usize = 4;
const MAX_EPISODES: usize = 2;
const MAX_WISHES: usize = 3;
/// A fact that the user stated with one of these words holds for any task.
const WISHING: &str = "always never";
/// More than are recalled, since some may be stale.
const CANDIDATES: usize = 48;
/// An entry that does not fit is cut, unless less than this would be left of it.
const MIN_CUT_TOKENS: u64 = 32;

/// A namespace at one moment. Later writes do not show in it, but what is forgotten is gone.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Snapshot {
    pub(crate) clock: u32,
    pub(crate) entries: u32,
    words: i64,
}

/// `memory` as it is now.
pub async fn snapshot(memory: &Memory) -> Result<Snapshot, MemoryError> {
    let totals = memory.store.totals(&memory.namespace).await?;
    Ok(Snapshot { clock: totals.clock, entries: totals.entries, words: totals.words })
}

impl Snapshot {
    /// Whether there is nothing to recall.
    pub fn is_empty(&self) -> bool {
        self.entries == 0
    }

    /// Whether `row` was there, and current.
    pub(crate) fn holds(self, row: &StoredEntry) -> bool {
        row.tick <= self.clock && row.superseded_at.is_none_or(|tick| tick > self.clock)
    }

    pub(crate) fn mean_length(self) -> f32 {
        (self.words as f32 / self.entries as f32).max(1.0)
    }
}

/// Entries as a model is told them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Recalled {
    /// A dated line for each.
    pub text: String,
    /// Their ids, in the same order.
    pub ids: Vec<String>,
}

impl Recalled {
    fn push(&mut self, id: &str, line: &str) {
        self.text.extend((!self.ids.is_empty()).then_some('\n'));
        self.text += line;
        self.ids.push(id.to_owned());
    }
}

/// Who is told, which decides what is of use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Audience {
    /// It is offered a plan too.
    Planner,
    /// An agent that can query tables, and so is told their layouts.
    TableReader,
    /// One item of many, which is told only the user's standing wishes and notes. The rest would be
    /// paid for with each.
    Item,
    /// The writer of the answer, who has the results, and is told only the standing wishes.
    Aggregator,
    /// Any other agent.
    Other,
}

/// What a run does with memory.
#[derive(Clone, Debug)]
pub struct RunMemory {
    pub(crate) memory: Memory,
    pub(crate) run: RunId,
    pub(crate) snapshot: Snapshot,
    pub(crate) judge: Judge,
    /// Set once the embedding model has failed, so that not every task waits for it.
    goes_by_words: Arc<AtomicBool>,
    wishes: Arc<OnceCell<Vec<(Entry, Standing)>>>,
}

impl RunMemory {
    /// The memory of `run`, which began at `snapshot`.
    pub fn new(memory: Memory, run: RunId, snapshot: Snapshot) -> Self {
        Self {
            memory,
            run,
            snapshot,
            judge: Judge::default(),
            goes_by_words: Arc::default(),
            wishes: Arc::default(),
        }
    }

    /// The same for a run in `folder`, which keeps what it learns to that folder unless it has a
    /// namespace of its own. Even there, it is not offered what came from another's files.
    /// What came from a file that `is_denied` is never told.
    #[must_use]
    pub fn in_folder(
        self,
        folder: PathBuf,
        is_denied: impl Fn(&Path) -> bool + Send + Sync + 'static,
    ) -> Self {
        Self {
            memory: self.memory.in_folder(&folder),
            judge: Judge::within(folder, Arc::new(is_denied)),
            ..self
        }
    }

    /// A new entry of this run's.
    pub(crate) fn entry(&self, kind: Kind, text: &str) -> Result<Entry, MemoryError> {
        let folder = self.memory.folder.as_deref().map(Into::into);
        Ok(Entry { run_id: Some(self.run.clone()), folder, ..Entry::new(kind, text)? })
    }

    /// The user's standing wishes, and the entries of the snapshot that bear on `query`, within
    /// `token_budget`. What is stale, or came from another folder, is left out.
    pub async fn recall(
        &self,
        query: &str,
        audience: Audience,
        token_budget: u64,
    ) -> Result<Recalled, MemoryError> {
        let mut told = self.wishes.get_or_try_init(|| self.standing_wishes()).await?.clone();
        let bearing = match audience {
            Audience::Aggregator => Vec::new(),
            _ => self.bearing_on(query, true).await?,
        };
        let is_about_named_file = |entry: &Entry| {
            let mut paths = entry.origins.iter().flat_map(|origin| origin.files.keys());
            entry.kind == Kind::Layout
                && paths.any(|path| query.contains(path.rsplit('/').next().unwrap_or(path)))
        };
        let names_its_tables = bearing.iter().any(|(entry, _)| is_about_named_file(entry));
        for (entry, standing) in bearing {
            let most = match entry.kind {
                _ if audience == Audience::Item && entry.run_id.is_some() && !entry.is_users() => 0,
                Kind::Plan => {
                    usize::from(audience == Audience::Planner && is_for_like_goal(&entry, query))
                }
                Kind::Layout if audience == Audience::Other => 0,
                Kind::Layout if names_its_tables && !is_about_named_file(&entry) => 0,
                Kind::Layout => MAX_LAYOUTS,
                Kind::Episode => MAX_EPISODES,
                _ => MAX_RECALLED,
            };
            // A plan serves a like goal best when the files are new.
            let is_plan_for_new_files = entry.kind == Kind::Plan && standing == Standing::Stale;
            if (standing == Standing::Sound || is_plan_for_new_files)
                && told.iter().filter(|(it, _)| it.kind == entry.kind).count() < most
                && told.iter().all(|(it, _)| it.id != entry.id)
            {
                told.push((entry, Standing::Sound));
            }
        }
        told.sort_by_key(|(entry, _)| (!is_wish(entry), entry.kind != Kind::Plan));
        told.truncate(MAX_RECALLED);
        Ok(dated_lines(&told, token_budget))
    }

    async fn standing_wishes(&self) -> Result<Vec<(Entry, Standing)>, MemoryError> {
        if self.snapshot.is_empty() {
            return Ok(Vec::new());
        }
        let (query, then) = (Query::search(WISHING), self.snapshot);
        let is_wanted = |row: &StoredEntry| then.holds(row) && is_wish(&row.entry);
        let rows = self.memory.best_rows(query, then, Vec::new(), MAX_WISHES, is_wanted).await?;
        Ok(rows.into_iter().map(|row| (row.entry, Standing::Sound)).collect())
    }

    /// As much of what an `earlier` run's job was told as this run's is to be told too. What has been
    /// forgotten, is denied or belongs to another folder is left out. So is what has gone stale, unless
    /// the job, which read `unchanged` files and will be reused, `had_no_use_for` its line.
    pub async fn told_again(
        &self,
        earlier: &Recalled,
        unchanged: &[String],
        had_no_use_for: impl Fn(&str) -> bool,
    ) -> Result<Recalled, MemoryError> {
        let kinds = BTreeSet::from_iter(unchanged.iter().map(|file| kind_of(file)));
        // A fact may decide a yes or a no unseen, but hardly one about the file beside the job's own.
        let is_beside_the_point = |entry: &Entry| {
            let mut files = entry.origins.iter().flat_map(|origin| origin.files.keys());
            !matches!(entry.kind, Kind::Fact | Kind::Note)
                || files.all(|it| kinds.contains(&kind_of(it)))
        };
        let mut told = Recalled::default();
        for (id, line) in earlier.ids.iter().zip(earlier.text.lines()) {
            let entry = Vec::from_iter(self.memory.entry(id).await?);
            let stays = match self.judge.judge(entry).await?.pop() {
                Some((_, Standing::Sound)) => true,
                Some((entry, Standing::Stale)) => {
                    !kinds.is_empty() && is_beside_the_point(&entry) && had_no_use_for(line)
                }
                _ => false,
            };
            if stays {
                told.push(id, line);
            }
        }
        Ok(told)
    }

    /// The standing of the entry with this id, if it is still there for this run.
    pub(crate) async fn standing_of(&self, id: &str) -> Result<Option<Standing>, MemoryError> {
        let entry = Vec::from_iter(self.memory.entry(id).await?);
        Ok(self.judge.judge(entry).await?.pop().map(|(_, standing)| standing))
    }

    /// The snapshot's best entries for `text`. Unless it is `strict`, one shared word will do.
    pub(crate) async fn bearing_on(
        &self,
        text: &str,
        strict: bool,
    ) -> Result<Vec<(Entry, Standing)>, MemoryError> {
        if self.snapshot.is_empty() {
            return Ok(Vec::new());
        }
        let similar = match self.goes_by_words.load(Relaxed) {
            true => Vec::new(),
            false => self.memory.similar(text).await.unwrap_or_else(|error| {
                tracing::warn!("memory is recalled by words only: {error}");
                self.goes_by_words.store(true, Relaxed);
                Vec::new()
            }),
        };
        let (query, then) =
            (if strict { Query::recall(text) } else { Query::search(text) }, self.snapshot);
        let rows =
            self.memory.best_rows(query, then, similar, CANDIDATES, |row| then.holds(row)).await?;
        self.judge.judge(rows.into_iter().map(|row| row.entry).collect()).await
    }

    /// What this run's tasks have remembered, sorted.
    pub async fn notes(&self) -> Result<Vec<(TaskId, String)>, MemoryError> {
        let mut notes = self.memory.store.notes(&self.memory.namespace, self.run.clone()).await?;
        notes.sort();
        Ok(notes)
    }

    /// The tools `recall` and `remember`.
    pub fn tools(&self) -> Vec<Arc<dyn Tool>> {
        vec![Arc::new(Recall(self.clone())), Arc::new(Remember(self.clone()))]
    }

    pub(crate) fn note(&self, task: Option<&TaskId>, text: &str) -> Result<Entry, MemoryError> {
        let note = Entry { task: task.cloned(), ..self.entry(Kind::Note, text)? };
        Ok(note.identified(&format!("{} {}", self.run, task.map_or("", TaskId::as_str))))
    }

    pub(crate) async fn remember(
        &self,
        task: Option<&TaskId>,
        files: BTreeMap<String, Option<Digest>>,
        text: &str,
    ) -> Result<(), MemoryError> {
        let folder = self.judge.folder().filter(|_| !files.is_empty()).map(Path::to_owned);
        let origin = move |folder: PathBuf| {
            let files = files.into_iter().filter_map(|(path, digest)| {
                Some((path.clone(), digest.or_else(|| digest_of(&folder.join(path)))?))
            });
            Origin { files: files.collect(), folder, ..Origin::default() }
        };
        let origins = blocking(move || Ok(Vec::from_iter(folder.map(origin)))).await?;
        let note = Entry { origins, ..self.note(task, text)? };
        self.memory.insert(vec![NewEntry { noted: true, ..note.into() }]).await?;
        Ok(())
    }
}

fn is_wish(entry: &Entry) -> bool {
    entry.is_users() && !terms(&entry.text).is_disjoint(&terms(WISHING))
}

/// A line for each entry that fits `budget`, except those whose summary came before them.
pub(crate) fn dated_lines(best_first: &[(Entry, Standing)], mut budget: u64) -> Recalled {
    let mut shown = Recalled::default();
    for (entry, standing) in best_first {
        if entry.folded_into.as_ref().is_some_and(|summary| shown.ids.contains(summary)) {
            continue;
        }
        let mut line = match standing {
            Standing::Denied => continue,
            Standing::Sound if entry.kind == Kind::Layout => {
                format!("[checked just now, so query it at once] {}", one_line(entry))
            }
            Standing::Sound => dated_line(entry),
            Standing::Stale => {
                format!("[stale: its files have changed since] {}", dated_line(entry))
            }
            Standing::Elsewhere(folder) => {
                format!("[about the files of another folder, {folder:?}] {}", dated_line(entry))
            }
        };
        if estimate_tokens(&line) >= budget {
            if budget < MIN_CUT_TOKENS {
                continue;
            }
            line = format!("{}…", prefix_within(&line, budget - 3));
        }
        budget = budget.saturating_sub(estimate_tokens(&line) + 1);
        shown.push(&entry.id, &line);
    }
    shown
}

/// Always one line, so that an entry cannot pose as several.
pub(crate) fn dated_line(entry: &Entry) -> String {
    let basis = match (entry.kind, entry.origins.first().and_then(|origin| origin.basis)) {
        (Kind::Fact, _) if entry.is_users() => ", the user's words",
        (Kind::Fact, Some(Basis::Quote)) => ", as a file says",
        (Kind::Fact, Some(Basis::Command)) => ", as a command showed",
        (Kind::Fact, Some(Basis::Query)) => ", as a query showed",
        (Kind::Fact, None) => ", an earlier run's claim",
        _ => "",
    };
    format!("[{}{basis}] {}", entry.date(), one_line(entry))
}

fn one_line(entry: &Entry) -> String {
    Vec::from_iter(entry.text.split_whitespace()).join(" ")
}
