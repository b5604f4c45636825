//! The routes that only the page calls. They are no part of the API, and may change with it.

use std::path::Path as FilePath;

use axum::{
    Json, Router,
    extract::{Extension, Path, Query},
    http::StatusCode,
    routing::{get, post},
};
use futures::TryStreamExt;
use serde::Deserialize;
use serde_json::{Value, json};
use taskloom_engine::{Draft, Error};
use taskloom_protocol::{RunStatus, RunSummary};

use super::{
    Problem,
    extract::StoredRun,
    handlers::{JsonResult, Scope},
};
use crate::page;

pub(super) fn routes() -> Router {
    Router::new()
        .route("/page/runs", get(list))
        .route("/page/runs/{id}/pulse", get(pulse))
        .route("/page/runs/{id}/results", get(results))
        .route("/page/runs/{id}/calls", get(calls))
        .route("/page/runs/{id}/files/{path}", get(file))
        .route("/page/runs/{id}/undo", get(undo_outlook))
        .route("/page/runs/{id}/newer", get(newer))
        .route("/page/runs/{id}/memories/{memory}/forget", post(forget))
        .route("/page/plans/draft", post(draft_plan))
        .route("/page/plans/inputs", post(plan_inputs))
}

#[derive(Deserialize)]
struct Search {
    words: String,
    #[serde(default)]
    limit: usize,
}

/// The runs that match, newest first. Those that wait for a person come before all others.
async fn list(Extension(supervisor): Scope, Query(search): Query<Search>) -> JsonResult<Value> {
    let words = search.words.to_lowercase();
    let matches = |run: &RunSummary| {
        let text = format!("{} {} {}", run.run_id, run.status, run.goal).to_lowercase();
        words.split_whitespace().all(|word| text.contains(word))
    };
    let waits = |run: &RunSummary| {
        run.status == RunStatus::Paused
            || supervisor.with_activity(&run.run_id, |it| it.waits_for_a_person())
    };
    let (waiting, others): (Vec<_>, Vec<_>) =
        supervisor.runs().list(u32::MAX).await?.into_iter().partition(waits);
    let mut others = others.into_iter().filter(matches);
    let entry = |run: RunSummary, waits: bool| {
        let goal = &run.goal[..run.goal.floor_char_boundary(400)];
        json!({"run_id": run.run_id, "status": run.status, "goal": goal, "started_ms": run.started_ms, "waits": waits})
    };
    let first = waiting.into_iter().map(|run| entry(run, true));
    let runs: Value =
        first.chain(others.by_ref().take(search.limit).map(|run| entry(run, false))).collect();
    Ok(Json(json!({"runs": runs, "has_more": others.next().is_some()})))
}

#[derive(Deserialize)]
struct Since {
    position: u64,
}

/// Says at once whether there is news. A stream would hold one of a browser's six connections.
async fn pulse(
    Extension(supervisor): Scope,
    StoredRun(run): StoredRun,
    Query(since): Query<Since>,
) -> JsonResult<Value> {
    let runs = supervisor.runs();
    let delay = supervisor.with_activity(&run, |it| it.delay().map(str::to_owned));
    let (status, position) =
        (runs.status(&run).await?, runs.latest_position(&run, since.position).await?);
    let newest = runs.list(1).await?.pop().map(|it| it.run_id);
    Ok(Json(
        json!({"run_id": run, "status": status, "position": position, "delay": delay, "newest": newest}),
    ))
}

async fn results(
    Extension(supervisor): Scope,
    StoredRun(run): StoredRun,
) -> JsonResult<page::Results> {
    let report = supervisor.runs().report(&run).await?;
    Ok(Json(page::Results::of(supervisor.runs(), &report).await?))
}

/// For each task with a tool call that holds the words, the first such call.
async fn calls(
    Extension(supervisor): Scope,
    StoredRun(run): StoredRun,
    Query(search): Query<Search>,
) -> JsonResult<Value> {
    let steps = supervisor.runs().all_steps(&run).await?;
    let found = steps.map_ok(|steps| page::calls_holding(&search.words, steps));
    Ok(Json(Value::Object(found.try_concat().await?)))
}

/// Only the run's own outputs, from the journal. The folder is never read.
async fn file(
    Extension(supervisor): Scope,
    StoredRun(run): StoredRun,
    Path((_, path)): Path<(String, String)>,
) -> Result<Vec<u8>, Problem> {
    let files = supervisor.runs().changed_files(&run).await?;
    let content = match files.into_iter().find(|file| file.path == path) {
        Some(file) => file.content,
        None => supervisor.runs().unchanged_files(&run).await?.remove(&path).flatten(),
    };
    content.ok_or_else(|| Problem::new(StatusCode::NOT_FOUND, "the run kept no such file"))
}

/// What an undo has done with each file, or would do.
async fn undo_outlook(
    Extension(supervisor): Scope,
    StoredRun(run): StoredRun,
) -> JsonResult<Value> {
    Ok(Json(json!(supervisor.runs().undo_outlook(&run).await?)))
}

async fn newer(Extension(supervisor): Scope, StoredRun(run): StoredRun) -> JsonResult<Value> {
    Ok(Json(json!(supervisor.runs().newer_run(&run).await?)))
}

async fn forget(
    Extension(supervisor): Scope,
    StoredRun(run): StoredRun,
    Path((_, memory)): Path<(String, String)>,
) -> JsonResult<Value> {
    Ok(Json(json!(supervisor.runs().forget(&run, &memory).await?)))
}

/// The planner's plan for the goal in the body, as text to edit, or what it must know first.
async fn draft_plan(Extension(supervisor): Scope, goal: String) -> JsonResult<Value> {
    Ok(Json(match supervisor.draft(goal).await? {
        Draft::Plan(it) => json!({"plan": taskloom_plan::to_text(&it, FilePath::new("plan.toml"))}),
        Draft::Question(question) => json!({"question": question}),
    }))
}

async fn plan_inputs(text: String) -> JsonResult<Value> {
    Ok(Json(json!(taskloom_plan::from_text(&text).map_err(Error::from)?.inputs)))
}
