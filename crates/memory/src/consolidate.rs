//! Folds related entries into summaries. The sources stay, so a poor summary loses nothing.

use std::collections::{BTreeSet, HashSet};

use crate::{
    Entry, Kind, Memory, MemoryError, Snapshot, Summarizer, blocking,
    run::dated_line,
    snapshot,
    store::{Inserted, NewEntry, Select},
    words,
};

/// Entries are grouped with others among this many that were stored in a row.
const WINDOW: u32 = 500;
const MIN_GROUP: usize = 3;
const MAX_GROUP: usize = 20;
const MAX_GROUP_BYTES: usize = 8000;
/// A run leaves the latest writes alone.
const RECENT_TICKS: u32 = 100;
/// A run consolidates when it takes the clock past a multiple of this.
const GROWTH_TICKS: u32 = 25;
const GROUPS_PER_RUN: usize = 2;

/// Folds each group of related entries into a summary, oldest first, and counts the summaries.
/// Stops at the first group that `summarizer` fails on.
pub async fn consolidate(
    memory: &Memory,
    summarizer: &dyn Summarizer,
) -> Result<usize, MemoryError> {
    fold(memory, summarizer, snapshot(memory).await?.clock, usize::MAX).await
}

pub(crate) async fn consolidate_if_grown(
    memory: &Memory,
    since: Snapshot,
    summarizer: &dyn Summarizer,
) -> Result<(), MemoryError> {
    let now = snapshot(memory).await?;
    if now.clock / GROWTH_TICKS > since.clock / GROWTH_TICKS {
        fold(memory, summarizer, now.clock.saturating_sub(RECENT_TICKS), GROUPS_PER_RUN).await?;
    }
    Ok(())
}

/// Makes at most `most` summaries of the entries up to the tick `until`.
async fn fold(
    memory: &Memory,
    summarizer: &dyn Summarizer,
    until: u32,
    most: usize,
) -> Result<usize, MemoryError> {
    memory.store.place_entries().await?;
    let mut made = 0;
    let mut after = 0;
    while after < until {
        let rows = memory.of_all_folders().rows(Select::Loose { after, limit: WINDOW }).await?;
        after = rows.last().map_or(until, |row| row.tick);
        let old = rows.into_iter().filter(move |row| row.tick <= until).map(|row| row.entry);
        // A summary would outlive the files that such an entry came from.
        let old = old.filter(|entry| entry.origins.is_empty() && entry.kind != Kind::Plan);
        let folder = memory.folder.clone();
        let old = old.filter(move |entry| folder.as_ref().is_none_or(|it| entry.is_known_in(it)));
        // Nor may it bring back what a folder has corrected.
        let corrections = memory.of_all_folders().rows(Select::Overriding).await?;
        let overridden =
            HashSet::<_>::from_iter(corrections.into_iter().flat_map(|row| row.entry.overrides));
        let old = old.filter(move |entry| !overridden.contains(&entry.id));
        for group in blocking(|| Ok(groups(old))).await? {
            let Some(summary) = summarise(&group, summarizer).await else { return Ok(made) };
            let outcomes = memory.insert(vec![NewEntry { fold: true, ..summary.into() }]).await?;
            made += usize::from(outcomes == [Inserted::New]);
            if made == most {
                return Ok(made);
            }
        }
    }
    Ok(made)
}

async fn summarise(group: &[Entry], summarizer: &dyn Summarizer) -> Option<Entry> {
    let input = group.iter().map(dated_line).collect::<Vec<_>>().join("\n");
    let reply = summarizer.ask(include_str!("prompts/consolidate.txt"), &input, None).await?;
    let summary = Entry {
        // Old knowledge must not look new for having been summarised.
        time: group.iter().map(|entry| &entry.time).max()?.clone(),
        folder: group.first()?.folder.clone(),
        made_of: group.iter().map(|entry| entry.id.clone()).collect(),
        ..Entry::new(Kind::Summary, reply.trim()).ok()?
    };
    Some(summary.identified(""))
}

struct Group {
    /// The telling terms of its first entry.
    terms: BTreeSet<String>,
    entries: Vec<Entry>,
    bytes: usize,
}

impl Group {
    /// Related entries belong to the same folder. They are of one source, or share a third of their terms. Summaries are only
    /// grouped with summaries, which makes the next level.
    fn takes(&self, entry: &Entry, terms: &BTreeSet<String>) -> bool {
        let first = &self.entries[0];
        let shared = || self.terms.intersection(terms).count();
        self.entries.len() < MAX_GROUP
            && self.bytes + entry.text.len() <= MAX_GROUP_BYTES
            && first.folder == entry.folder
            && (first.kind == Kind::Summary) == (entry.kind == Kind::Summary)
            && ((first.source.is_some() && first.source == entry.source)
                || shared() * 3 >= self.terms.len().min(terms.len()).max(1))
    }
}

fn groups(entries: impl Iterator<Item = Entry>) -> Vec<Vec<Entry>> {
    let mut groups: Vec<Group> = Vec::new();
    for entry in entries {
        let mut terms = words::terms(&entry.text);
        terms.retain(|term| !words::is_everyday(term));
        match groups.iter_mut().find(|group| group.takes(&entry, &terms)) {
            Some(group) => {
                group.bytes += entry.text.len();
                group.entries.push(entry);
            }
            None => groups.push(Group { terms, bytes: entry.text.len(), entries: vec![entry] }),
        }
    }
    groups.into_iter().map(|group| group.entries).filter(|all| all.len() >= MIN_GROUP).collect()
}
