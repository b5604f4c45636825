//! Records that version 0.1.0 wrote otherwise than later ones do. No migration can rewrite them,
//! since they lack what a later version would have recorded.

use serde::{Deserialize, de::IgnoredAny};

use crate::{Record, RecordKind, Recording, TapeId};

/// The files that a plan was made for, if its run kept only the listing that the planner saw.
pub fn listed_files(recording: &Recording) -> Option<Vec<String>> {
    // Later planners leave a recipe, and the names as a list.
    if recording.of(&TapeId::Plan).iter().any(|record| record.kind == RecordKind::Recipe) {
        return None;
    }
    let listing: String = recording.observed(&TapeId::Plan, "files")?;
    let (names, _total) = listing.rsplit_once('\n').unwrap_or_default();
    Some(names.lines().map(str::to_owned).collect())
}

/// Whether a recipe lacks its model's settings, so that no rerun can check its job's work.
pub fn is_partial_recipe(record: &Record) -> bool {
    #[derive(Deserialize)]
    struct Recipe {
        settings: Option<IgnoredAny>,
    }
    record.decode().is_ok_and(|Recipe { settings }| settings.is_none())
}
