//! `migrate`.

use clap::Args;

use crate::{
    exit::Exit,
    flags::GlobalFlags,
    output::{self, count},
};

/// Copy the runs, the memory and the decisions on cells from the home folder to the config's `[store]`
#[derive(Args, Debug)]
pub struct Migrate {}

impl Migrate {
    pub async fn run(self, global: &GlobalFlags) -> anyhow::Result<Exit> {
        let migration = global.engine()?.migrate().await?;
        output::json_or_lines(global.json, &migration, || {
            let runs = count(migration.copied.len(), "run");
            let present = migration.present.len();
            [
                format!("Copied {runs}; the store had {present} already"),
                format!("Copied {} to its memory", count(migration.memories, "item")),
                format!("Copied {} on cells", count(migration.decisions, "decision")),
            ]
        })?;
        for run in &migration.busy {
            output::note(format_args!("Run {run} is under way; migrate again when it has ended."));
        }
        Ok(Exit::success_if(migration.busy.is_empty()))
    }
}
