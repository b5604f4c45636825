//! The web page and the report file: one view of a run, with live data or with its data inside.

mod document;
mod markdown;
mod results;
mod source;
mod tables;

use std::{
    collections::HashSet,
    time::{SystemTime, UNIX_EPOCH},
};

use axum::{
    Router,
    http::header::{CACHE_CONTROL, X_FRAME_OPTIONS},
    response::Html,
    routing::get,
};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Map, json};
use taskloom_engine::{Error, Runs};
use taskloom_formats::TableFormat;
use taskloom_protocol::{Report, RunId, TaskReport};

pub(crate) use self::{
    results::{Results, calls_holding},
    source::{Extent, MarkedText, with_marker},
};

/// How many bytes of written files a report file holds for download.
const MOST_EMBEDDED_BYTES: usize = 16 << 20;
/// As many as `tables.js` shows.
const MOST_TABLES: usize = 12;

/// The page at `/`. It holds no data, so it needs no token.
pub(crate) fn routes() -> Router {
    let headers = [(X_FRAME_OPTIONS, "DENY"), (CACHE_CONTROL, "no-cache")];
    Router::new().route("/", get(async || (headers, Html(document::live()))))
}

/// A whole run as one HTML file that needs no network.
pub async fn html_report(runs: &Runs, run: &RunId) -> Result<String, Error> {
    let report = runs.report(run).await?;
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    let results = Results::of(runs, &report).await?;
    let [cells, surroundings] = tables::embedded(runs, run, &results.tables).await?;
    let mut whole = json!(results);
    whole["cells"] = cells;
    whole["newer"] = json!(runs.newer_run(run).await?);
    whole["written_ms"] = json!(now.as_secs_f64() * 1000.0);
    whole["steps"] = json!(runs.all_steps(run).await?);
    whole["report"] = json!(report);
    let downloads = downloads(runs, &report).await?.into();
    Ok(document::file(&[("run", whole), ("surroundings", surroundings), ("downloads", downloads)]))
}

/// In base64: written files as `file/PATH`, and tables as `csv/TASK` and `xlsx/TASK`.
async fn downloads(runs: &Runs, report: &Report) -> Result<Map<String, serde_json::Value>, Error> {
    let mut downloads = Vec::new();
    let mut room = MOST_EMBEDDED_BYTES;
    let mut files = runs.unchanged_files(&report.run_id).await?;
    files.extend(
        runs.changed_files(&report.run_id).await?.into_iter().map(|it| (it.path, it.content)),
    );
    for (path, content) in files {
        if let Some(content) = content.filter(|content| content.len() <= room) {
            room -= content.len();
            downloads.push((format!("file/{path}"), content));
        }
    }
    let planned =
        report.tasks.iter().filter(|task| task.item_of.is_none() && task.parent.is_none());
    let fan_outs: HashSet<_> =
        report.tasks.iter().filter_map(|task| task.item_of.as_ref()).collect();
    let has_table = |task: &&TaskReport| {
        fan_outs.contains(&task.id) || task.output.as_ref().is_some_and(|it| it[0].is_object())
    };
    for task in planned.filter(has_table).take(MOST_TABLES) {
        for (name, format) in [("csv", TableFormat::Csv), ("xlsx", TableFormat::Xlsx)] {
            let file = runs.rows_file(&report.run_id, task.id.as_str(), format).await;
            downloads.extend(file.ok().map(|file| (format!("{name}/{}", task.id), file)));
        }
    }
    Ok(downloads
        .into_iter()
        .map(|(name, bytes)| (name, BASE64_STANDARD.encode(bytes).into()))
        .collect())
}
