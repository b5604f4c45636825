//! From a query to entries: reads postings, ranks, and loads no more rows than it must.

use std::collections::HashSet;

use crate::{
    Memory, Snapshot, blocking,
    index::{Features, Position},
    query::Query,
    rank::rank,
    store::{Result, Select, StoredEntry},
};

/// When matches run out, the neighbours of this many of the best follow them.
const LEADERS: usize = 3;

impl Memory {
    /// The first `limit` rows that match `query` in `snapshot` and are `wanted`, best first.
    pub(crate) async fn best_rows(
        &self,
        query: Query,
        snapshot: Snapshot,
        similar: Vec<(Features, f32)>,
        limit: usize,
        wanted: impl Fn(&StoredEntry) -> bool,
    ) -> Result<Vec<StoredEntry>> {
        let postings = self.store.postings(&self.namespace, query.terms.clone()).await?;
        if postings.iter().all(Vec::is_empty) && similar.is_empty() {
            return Ok(Vec::new());
        }
        let is_strict = query.strict;
        let mut ranking = blocking(move || Ok(rank(&query, snapshot, &postings, &similar))).await?;

        let mut rows = Vec::new();
        let mut matches = Vec::new();
        while rows.len() < limit {
            // Twice as many each time, since most may be other folders'.
            let next = Vec::from_iter(ranking.by_ref().take(limit.max(matches.len())));
            if next.is_empty() {
                if !is_strict {
                    let beside = self.rows(Select::At(unmatched_neighbours(&matches))).await?;
                    rows.extend(beside.into_iter().filter(&wanted));
                }
                break;
            }
            matches.extend(&next);
            rows.extend(self.rows(Select::At(next)).await?.into_iter().filter(&wanted));
        }
        rows.truncate(limit);
        Ok(rows)
    }
}

/// The positions next to the best of `matches` that are no match themselves.
fn unmatched_neighbours(matches: &[Position]) -> Vec<Position> {
    let mut seen = HashSet::new();
    let beside = |position: &Position| {
        let places = [position.place.checked_add(1), position.place.checked_sub(1)];
        places.map(|place| Some(Position { place: place?, ..*position }))
    };
    let neighbours = matches.iter().take(LEADERS).flat_map(beside).flatten();
    neighbours.filter(|position| !matches.contains(position) && seen.insert(*position)).collect()
}
