//! How a new fact stands to what is stored: a repeat, a correction, or news.

use taskloom_protocol::RunId;

use crate::{
    Entry, Kind, Memory,
    correction::corrects,
    distil::Claim,
    entry::wording,
    origin::renewed,
    query::Query,
    snapshot,
    store::{NewEntry, Result, Select, StoredEntry},
    words::{self, is_everyday, is_number, terms},
};

/// How many of the best matches for a text are compared with it.
const CANDIDATES: usize = 64;
impl Memory {
    /// What to store for a claim of `run`; nothing if it is known.
    pub(crate) async fn reconcile(&self, claim: Claim, run: &RunId) -> Result<Option<NewEntry>> {
        let new = &claim.entry;
        let replaces = claim.replaces.join(" ");
        let mut rows = self.resembling(&format!("{} {replaces}", new.text)).await?;
        if let Some(subject) = &new.subject {
            rows.extend(self.rows(Select::Subject(subject.clone())).await?);
        }
        let (known, others): (Vec<Entry>, Vec<Entry>) = rows
            .into_iter()
            .map(|row| row.entry)
            .filter(|old| {
                old.superseded_by.is_none() && matches!(old.kind, Kind::Note | Kind::Fact)
            })
            .partition(|old| repeats(new, old));
        // A fact about one folder's files neither repeats nor corrects one about another's.
        let is_about_here = |old: &Entry| {
            let shares_folder = old
                .origins
                .iter()
                .any(|old| new.origins.iter().any(|new| new.folder == old.folder));
            old.origins.is_empty() || new.origins.is_empty() || shares_folder
        };
        let known = Vec::from_iter(known.into_iter().filter(is_about_here));
        let with_files = known.iter().filter(|old| !old.origins.is_empty());
        let renewals = Vec::from_iter(
            with_files.map(|old| (old.id.clone(), renewed(&old.origins, &new.origins))),
        );
        if !renewals.is_empty() {
            self.store.set_origins(&self.namespace, renewals).await?;
        }
        let mut corrected = Vec::<Entry>::new();
        // The facts of one reply stand side by side, also when it is read a second time.
        let is_sibling = |old: &Entry| old.kind == Kind::Fact && old.run_id.as_ref() == Some(run);
        for old in others.into_iter().filter(is_about_here) {
            let is_done = corrected.iter().any(|it| it.id == old.id);
            if !is_sibling(&old) && !is_done && corrects(&claim, &old) {
                corrected.extend(self.with_derived(old).await?);
            }
        }
        let is_news = known.is_empty() || !corrected.is_empty();
        let (own, shared): (Vec<_>, Vec<_>) =
            corrected.into_iter().partition(|old| old.folder == claim.entry.folder);
        let [supersedes, overrides] =
            [own, shared].map(|all| all.into_iter().map(|old| old.id).collect());
        Ok(is_news.then(|| NewEntry { supersedes, ..Entry { overrides, ..claim.entry }.into() }))
    }

    /// `entry`, the episodes that retell it, and the summaries above those.
    pub(crate) async fn with_derived(&self, entry: Entry) -> Result<Vec<Entry>> {
        let resembling = self.resembling(&entry.text).await?.into_iter().map(|row| row.entry);
        let mut pending: Vec<Entry> = resembling.filter(|other| retells(other, &entry)).collect();
        pending.push(entry);
        self.with_summaries(pending).await
    }

    /// These entries, and every summary above them.
    pub(crate) async fn with_summaries(&self, mut pending: Vec<Entry>) -> Result<Vec<Entry>> {
        let mut all = Vec::<Entry>::new();
        while let Some(entry) = pending.pop() {
            if all.iter().any(|it| it.id == entry.id) {
                continue;
            }
            if let Some(summary) = &entry.folded_into {
                pending.extend(self.entry(summary).await?);
            }
            all.push(entry);
        }
        Ok(all)
    }

    async fn resembling(&self, text: &str) -> Result<Vec<StoredEntry>> {
        let now = snapshot(self).await?;
        self.best_rows(Query::search(text), now, Vec::new(), CANDIDATES, |_| true).await
    }
}

fn repeats(new: &Entry, old: &Entry) -> bool {
    let same_value = match (&new.value, &old.value) {
        (Some(new), Some(old)) => wording(new) == wording(old),
        _ => false,
    };
    // With one value, a sentence that only leaves words out adds nothing.
    let says_less = || {
        let mut said = words::words(&old.text).into_iter().map(|word| word.term);
        let new = words::words(&new.text).into_iter().filter(|word| !word.minor);
        new.map(|word| word.term).all(|term| said.any(|old| old == term))
    };
    let ends_it =
        |entry: &Entry| entry.text.contains(" no longer ") || entry.text.contains(" not ");
    wording(&new.text) == wording(&old.text)
        || (same_value && ends_it(new) == ends_it(old) && (same_subject(new, old) || says_less()))
}

fn same_subject(new: &Entry, old: &Entry) -> bool {
    new.subject.is_some() && new.subject == old.subject
}

/// Whether `episode` says what `entry` does. Less is needed of the run that the entry came from.
fn retells(episode: &Entry, entry: &Entry) -> bool {
    if !matches!(episode.kind, Kind::Episode | Kind::Plan)
        || (entry.folder.is_some() && episode.folder != entry.folder)
    {
        return false;
    }
    let said = terms(&entry.text);
    let told = terms(&episode.text);
    let missing = Vec::from_iter(said.difference(&told));
    if entry.run_id.is_some() && episode.run_id == entry.run_id {
        let value = entry.value.as_deref().map(terms).unwrap_or_default();
        return missing.len() * 2 <= said.len() || (!value.is_empty() && value.is_subset(&told));
    }
    missing.len() * 2 < said.len()
        && missing.iter().all(|term| is_everyday(term) && !is_number(term))
}
