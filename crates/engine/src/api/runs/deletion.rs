//! Deleting stored runs, and finding those that hold a text.

use std::{
    collections::{BTreeSet, HashSet},
    fs, io,
    path::{Path, PathBuf},
    time::Duration,
};

use jiff::Timestamp;
use serde::Serialize;
use taskloom_folder::Backups;
use taskloom_memory::Memory;
use taskloom_protocol::{Message, RunId, RunStatus, RunSummary};

use crate::{Error, ErrorKind, Runs, history::remember_outputs, settings::Settings, told::Told};

/// Where a run leaves something outside the journal.
#[derive(Clone)]
pub(crate) struct Traces {
    pub home: PathBuf,
    pub memory: Memory,
}

/// What came of deleting runs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Pruned {
    /// The runs that are gone.
    pub removed: Vec<RunId>,
    /// The kept runs that took something from those, such as a reply, a chat's turn or a memory.
    /// They need it to be shown and resumed, so it goes only with them.
    pub holders: Vec<RunId>,
    /// How many decisions on tables' cells stay. [`Runs::delete_decisions`] deletes them.
    pub decisions: usize,
}

impl Runs {
    /// Deletes the runs that began more than `older_than` ago and are not among the newest `keep`,
    /// and names them. Runs that are under way or wait for a person stay, and so does what
    /// the memory has learned.
    pub async fn prune(&self, older_than: Duration, keep: usize) -> Result<Pruned, Error> {
        let cutoff = Timestamp::now()
            .as_millisecond()
            .saturating_sub_unsigned(older_than.as_millis().try_into().unwrap_or(u64::MAX));
        let old = self.list(u32::MAX).await?.into_iter().skip(keep);
        let old = old.filter(|run| {
            run.started_ms <= cutoff
                && !matches!(run.status, RunStatus::Running | RunStatus::Paused)
        });
        self.remove(old.collect(), &BTreeSet::new()).await
    }

    /// Deletes these runs, with what the memory learned from them, and leaves nothing of them in the
    /// home folder but what the [holders](Pruned::holders) have. If one is under way, none is deleted.
    pub async fn delete(&self, runs: &[RunId]) -> Result<Pruned, Error> {
        for run in runs {
            if self.status(run).await? == RunStatus::Running {
                return Err(Error::new(
                    ErrorKind::Busy,
                    format!("run {run} is under way; cancel it first"),
                ));
            }
        }
        let forgotten = self.traces.memory.forget_runs(runs).await?;
        let mut stored = self.list(u32::MAX).await?;
        stored.retain(|run| runs.contains(&run.run_id));
        self.remove(stored, &forgotten).await
    }

    async fn remove(
        &self,
        mut runs: Vec<RunSummary>,
        forgotten: &BTreeSet<String>,
    ) -> Result<Pruned, Error> {
        self.traces.memory.outlive_runs().await?;
        remember_outputs(&self.journal, &self.traces.home, &runs).await?;
        let removed =
            self.journal.remove(runs.iter().map(|run| run.run_id.clone()).collect()).await?;
        if removed.is_empty() {
            return Ok(Pruned::default());
        }
        let is_removed = HashSet::<_>::from_iter(&removed);
        runs.retain(|run| is_removed.contains(&run.run_id));
        let (home, gone) = (self.traces.home.clone(), runs.clone());
        let cleared = tokio::task::spawn_blocking(move || clear_home(&home, &gone)).await;
        self.journal.rewrite().await?;
        cleared.unwrap_or_else(|error| Err(error.into())).map_err(|error| {
            let home = self.traces.home.display();
            Error::new(
                ErrorKind::Storage,
                format!("the runs are deleted, but not all their files in {home}: {error}"),
            )
        })?;
        let holders = self.holders_of(&runs, forgotten).await?;
        Ok(Pruned { removed, holders, decisions: self.decisions.all().await?.len() })
    }

    /// The runs that took something from the `removed` ones, or were told a `forgotten` memory, and
    /// those that took from them in turn.
    async fn holders_of(
        &self,
        removed: &[RunSummary],
        forgotten: &BTreeSet<String>,
    ) -> Result<Vec<RunId>, Error> {
        let mut givers: HashSet<_> = removed.iter().map(|run| run.run_id.clone()).collect();
        let mut goals: HashSet<_> = removed.iter().map(|run| run.goal.clone()).collect();
        let mut holders = Vec::new();
        for RunSummary { run_id, goal, .. } in self.list(u32::MAX).await?.into_iter().rev() {
            let holds = async {
                let settings: Settings = self.journal.settings(&run_id).await?;
                let mut sources = settings.sources.iter().chain(&settings.first_run);
                let is_turn = |it: &Message| matches!(it, Message::User(it) if goals.contains(it));
                let holds = sources.any(|source| givers.contains(source))
                    || settings.conversation.iter().any(is_turn)
                    || goals.iter().any(|goal| settings.follows_run_for(goal))
                    || !forgotten.is_empty()
                        && !Told::to(&self.journal, &run_id).await?.memories.is_disjoint(forgotten);
                Ok::<_, Error>(holds)
            };
            match holds.await {
                Ok(true) => {
                    givers.insert(run_id.clone());
                    goals.insert(goal);
                    holders.push(run_id);
                }
                Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
                _ => {}
            }
        }
        Ok(holders)
    }

    /// The runs that hold these words in a row, in any letter case, newest first. It reads them all.
    #[doc(hidden)]
    pub async fn holding(&self, text: &str) -> Result<Vec<RunId>, Error> {
        let words = words_of(text);
        let mut holders = Vec::new();
        for run in self.list(u32::MAX).await? {
            match self.export(&run.run_id).await {
                Ok(whole) if words_of(&whole).contains(&words) => holders.push(run.run_id),
                Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
                _ => {}
            }
        }
        Ok(holders)
    }
}

/// Removes what `runs` left in the home folder's plain files.
fn clear_home(home: &Path, runs: &[RunSummary]) -> io::Result<()> {
    runs.iter().try_for_each(|run| Backups::of(home, &run.run_id).delete())?;
    // Nothing says which run a cached text was for, and it can be extracted again.
    for file in files_in(&home.join("cache").join("text"))? {
        unless_missing(fs::remove_file(file))?;
    }
    // As the line editor writes them.
    let as_typed = |run: &RunSummary| run.goal.replace('\\', r"\\").replace('\n', r"\n");
    let typed = HashSet::<_>::from_iter(runs.iter().map(as_typed));
    for file in files_in(&home.join("chat"))? {
        let text = unless_missing(fs::read_to_string(&file))?;
        let kept: String =
            text.split_inclusive('\n').filter(|line| !typed.contains(line.trim())).collect();
        let is_bookmark = file.extension().is_some_and(|it| it == "json");
        if is_bookmark && runs.iter().any(|run| text.contains(run.run_id.as_str())) {
            unless_missing(fs::remove_file(file))?;
        } else if kept != text {
            fs::write(file, kept)?;
        }
    }
    Ok(())
}

fn files_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    unless_missing(fs::read_dir(folder).and_then(|all| all.map(|it| Ok(it?.path())).collect()))
}

fn unless_missing<T: Default>(result: io::Result<T>) -> io::Result<T> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(T::default()),
        other => other,
    }
}

/// The words of a text, which are the same however often it has been put in a JSON string.
fn words_of(text: &str) -> String {
    let text = [r"\n", r"\r", r"\t"]
        .iter()
        .fold(text.to_lowercase(), |text, escape| text.replace(escape, " "));
    let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.flat_map(|word| [" ", word]).skip(1).collect()
}
