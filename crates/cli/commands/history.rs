//! `runs` and `prune`.

use std::time::Duration;

use clap::Args;
use futures::future::try_join_all;
use jiff::{Timestamp, tz::TimeZone};
use taskloom_protocol::{RunId, RunSummary};

use crate::{
    exit::Exit,
    flags::{GlobalFlags, duration},
    output::{self, count, one_line},
};

const DEFAULT_AGE: Duration = Duration::from_hours(30 * 24);
const DEFAULT_LISTED: u32 = 20;

/// List the runs, newest first
#[derive(Args, Debug)]
pub struct Runs {
    /// How many to list [default: 20, or all with --json]
    #[arg(long, value_name = "N")]
    limit: Option<u32>,
}

impl Runs {
    pub async fn run(self, global: &GlobalFlags) -> anyhow::Result<Exit> {
        let limit = self.limit.unwrap_or(if global.json { u32::MAX } else { DEFAULT_LISTED });
        let mut runs = global.engine()?.runs().list(limit.saturating_add(1)).await?;
        let has_more = runs.len() > limit as usize;
        runs.truncate(limit as usize);
        output::json_or_lines(global.json, &runs, || runs.iter().map(row))?;
        match (has_more, runs.is_empty()) {
            _ if global.json => {}
            (true, _) => output::note("There are older runs; --limit N lists more."),
            (false, true) => output::note("There are no runs yet. To start one: taskloom run GOAL"),
            (false, false) => {}
        }
        Ok(Exit::Success)
    }
}

fn row(run: &RunSummary) -> String {
    let started = Timestamp::from_millisecond(run.started_ms).unwrap_or_default();
    let started = started.to_zoned_datetime(TimeZone::system()).strftime("%Y-%m-%d %H:%M");
    let width = console::Term::stdout().size_checked().map_or(200, |(_, columns)| columns.into());
    let head = format!("{}  {:<11}  {started}  ", run.run_id, run.status);
    let goal = one_line(&run.goal, usize::saturating_sub(width, head.len()).max(20));
    head + &goal
}

/// Delete old runs and reclaim their space; live and paused runs stay
#[derive(Args, Debug)]
pub struct Prune {
    /// Delete exactly these runs, paused ones too, and what the memory learned from them
    #[arg(value_name = "RUN", conflicts_with_all = ["older_than", "keep", "all"])]
    runs: Vec<String>,
    /// Delete only runs older than this [default: 30d, or any age with --keep]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    older_than: Option<Duration>,
    /// Keep the newest N runs, however old
    #[arg(long, value_name = "N")]
    keep: Option<usize>,
    /// Delete runs of any age
    #[arg(long, conflicts_with_all = ["older_than", "keep"])]
    all: bool,
}

impl Prune {
    pub async fn run(self, global: &GlobalFlags) -> anyhow::Result<Exit> {
        let default_age =
            if self.all || self.keep.is_some() { Duration::ZERO } else { DEFAULT_AGE };
        let age = self.older_than.unwrap_or(default_age);
        let keep = self.keep.unwrap_or(0);
        let engine = global.engine()?;
        let runs = engine.runs();
        let named = try_join_all(self.runs.iter().map(|name| runs.resolve_here(name))).await?;
        let pruned = if named.is_empty() {
            runs.prune(age, keep).await?
        } else {
            runs.delete(&named).await?
        };
        output::json_or_lines(global.json, &pruned, || {
            [format!("Removed {}", count(pruned.removed.len(), "run"))]
        })?;
        if !global.json && pruned.decisions > 0 {
            output::note(format_args!(
                "Kept {} on cells, with their values and quotes. To delete those of this folder: \
                 taskloom decisions --delete",
                count(pruned.decisions, "decision")
            ));
        }
        if !global.json && !pruned.holders.is_empty() {
            let holders = Vec::from_iter(pruned.holders.iter().map(RunId::as_str)).join(" ");
            output::note(format_args!(
                "Later runs may still hold text that they took. To delete that too: taskloom prune {holders}"
            ));
        }
        Ok(Exit::Success)
    }
}
