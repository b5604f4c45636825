//! Copying every namespace from SQLite to PostgreSQL.

use std::collections::HashMap;

use crate::{
    Kind, Memory, MemoryError,
    store::{Inserted, NewEntry},
};

/// Copies every namespace of `from`, which is in SQLite, to `to`, which is in PostgreSQL, and counts
/// the entries that were new there. A namespace that `to` has already gains those that it lacks.
pub async fn migrate(from: &Memory, to: &Memory) -> Result<usize, MemoryError> {
    from.store.place_entries().await?;
    let mut copied = 0;
    for name in from.store.namespaces().await? {
        copied += match to.store.restore(&name, from.store.dump(&name).await?).await? {
            Some(entries) => entries,
            None => merge(&from.namespace(&name), &to.namespace(&name)).await?,
        };
    }
    Ok(copied)
}

async fn merge(from: &Memory, to: &Memory) -> Result<usize, MemoryError> {
    let entries = from.list().await?;
    // What a new entry corrects may have been copied while it was still current.
    let mut corrected = HashMap::<_, Vec<_>>::new();
    for entry in &entries {
        if let Some(successor) = &entry.superseded_by {
            corrected.entry(successor.clone()).or_default().push(entry.id.clone());
        }
    }
    let new_entries = entries.into_iter().map(|entry| NewEntry {
        supersedes: corrected.remove(&entry.id).unwrap_or_default(),
        noted: entry.kind == Kind::Note,
        ..entry.into()
    });
    let outcomes = to.insert(new_entries.collect()).await?;
    Ok(outcomes.iter().filter(|outcome| **outcome == Inserted::New).count())
}
