//! A whole run as one HTML file that needs no network.

use std::{
    collections::HashSet,
    io::{self, Write},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use futures::TryStreamExt;
use jiff::Timestamp;
use serde::Serialize;
use serde_json::Map;
use taskloom_engine::{Error, Runs};
use taskloom_formats::TableFormat;
use taskloom_protocol::{Report, RunId, TaskId, TaskReport};

use super::{
    Results, document,
    embedding::embed,
    tables::{TableCells, surroundings_of},
};

/// How many bytes of written files a report file holds for download.
const MOST_EMBEDDED_BYTES: usize = 16 << 20;
/// As many as `tables.js` shows.
const MOST_TABLES: usize = 12;

/// Why a report was not written.
#[derive(Debug, thiserror::Error)]
pub enum ReportError {
    /// The run cannot be read.
    #[error(transparent)]
    Run(#[from] Error),
    /// Its destination failed.
    #[error("the report cannot be written: {0}")]
    Output(#[from] io::Error),
}

/// What the page needs in order to open.
#[derive(Serialize)]
struct Overview<'a> {
    #[serde(flatten)]
    results: &'a Results,
    report: &'a Report,
    newer: Option<RunId>,
    written_ms: i64,
    /// For each part of the steps, the tasks that it has.
    step_parts: Vec<Vec<String>>,
}

/// Writes the run's page to `out`, and holds few of its steps at once.
pub async fn write_report(
    runs: &Runs,
    run: &RunId,
    mut out: impl Write,
) -> Result<(), ReportError> {
    let [head, foot] = document::file();
    out.write_all(head.as_bytes())?;
    let (mut parts, mut step_parts) = (runs.all_steps(run).await?, Vec::new());
    while let Some(steps) = parts.try_next().await? {
        embed(&mut out, &format!("steps-{}", step_parts.len()), &steps)?;
        step_parts.push(steps.into_keys().collect());
    }
    let (tables, with_rows) = {
        let report = &runs.report(run).await?;
        let results = Results::of(runs, report).await?;
        let (newer, written_ms) = (runs.newer_run(run).await?, Timestamp::now().as_millisecond());
        let overview = Overview { results: &results, report, newer, written_ms, step_parts };
        embed(&mut out, "run", &overview)?;
        (results.tables, tasks_with_rows(report))
    };
    for (index, task) in tables.iter().map(|table| table.task.as_str()).enumerate() {
        let table = TableCells::of(runs, run, task).await?;
        embed(&mut out, &format!("cells-{index}"), &table)?;
        let surroundings = surroundings_of(runs, (run, task), &table.cells).await?;
        embed(&mut out, &format!("surroundings-{index}"), &surroundings)?;
    }
    embed(&mut out, "downloads", &downloads(runs, run, &with_rows).await?)?;
    Ok(out.write_all(foot.as_bytes())?)
}

fn tasks_with_rows(report: &Report) -> Vec<TaskId> {
    let planned =
        report.tasks.iter().filter(|task| task.item_of.is_none() && task.parent.is_none());
    let fan_outs: HashSet<_> =
        report.tasks.iter().filter_map(|task| task.item_of.as_ref()).collect();
    let has_table = |task: &&TaskReport| {
        fan_outs.contains(&task.id) || task.output.as_ref().is_some_and(|it| it[0].is_object())
    };
    planned.filter(has_table).take(MOST_TABLES).map(|task| task.id.clone()).collect()
}

/// In base64: written files as `file/PATH`, and tables as `csv/TASK` and `xlsx/TASK`.
async fn downloads(
    runs: &Runs,
    run: &RunId,
    with_rows: &[TaskId],
) -> Result<Map<String, serde_json::Value>, Error> {
    let mut downloads = Vec::new();
    let mut room = MOST_EMBEDDED_BYTES;
    let mut files = runs.unchanged_files(run).await?;
    files.extend(runs.changed_files(run).await?.into_iter().map(|it| (it.path, it.content)));
    for (path, content) in files {
        if let Some(content) = content.filter(|content| content.len() <= room) {
            room -= content.len();
            downloads.push((format!("file/{path}"), content));
        }
    }
    for task in with_rows {
        for (name, format) in [("csv", TableFormat::Csv), ("xlsx", TableFormat::Xlsx)] {
            let file = runs.rows_file(run, task.as_str(), format).await;
            downloads.extend(file.ok().map(|file| (format!("{name}/{task}"), file)));
        }
    }
    Ok(downloads
        .into_iter()
        .map(|(name, bytes)| (name, BASE64_STANDARD.encode(bytes).into()))
        .collect())
}
