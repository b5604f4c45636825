//! Records that earlier versions wrote otherwise than this one does. No migration can rewrite them,
//! since they lack what a later version would have recorded.

use serde::{Deserialize, de::IgnoredAny};
use taskloom_protocol::RunState;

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

/// Whether a call is one that a rerun of version 0.1.0 only copied from the run before. Later
/// records say so themselves.
pub fn is_copied_call(record: &Record, state: &RunState) -> bool {
    #[derive(Deserialize)]
    struct Call {
        proof: Option<IgnoredAny>,
    }
    let task = record.tape.task().and_then(|id| state.task(id.as_str()));
    task.is_some_and(|task| task.is_reused())
        && record.decode().is_ok_and(|Call { proof }| proof.is_none())
}

/// Whether a call of `tool` is known to have made the changes in its record. Up to version 0.1.1
/// no record said so, and only the file tools could know.
pub fn knew_its_changes(tool: &str) -> bool {
    matches!(tool, "write_file" | "edit_file" | "write_table")
}
