//! The operations on a run's results: its rows, its changes to files, and bringing it up to date.

use std::sync::Arc;

use aide::{
    OperationOutput,
    generate::GenContext,
    openapi::{self, MediaType, Operation},
};
use axum::{
    Json,
    extract::{Extension, Path, Query, rejection::QueryRejection},
    http::{StatusCode, header::CONTENT_TYPE},
    response::{IntoResponse, Response},
};
use serde_json::Value;
use taskloom_engine::{Forecast, Rerun};
use taskloom_folder::changes::Undone;
use taskloom_formats::TableFormat;
use taskloom_protocol::{Cell, Column, TableReview};

use super::{
    Problem,
    extract::{JsonBody, OptionalBody, OptionalHeader, StoredRun, TraceParent},
    handlers::{Accepted, JsonResult, Scope, accepted},
    types::{
        CellVerdict, Changes, IdempotencyKey, RerunRequest, ReviewQuery, RowSchema, RowsFormat,
        RowsQuery, TaskPath,
    },
};
use crate::{supervisor::Supervisor, trace};

const CSV: &str = "text/csv; charset=utf-8";
const XLSX: &str = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet";

/// A task's rows, in the format that was asked for.
pub(super) struct Rows(Response);

pub(super) async fn rows(
    Extension(supervisor): Scope,
    StoredRun(run): StoredRun,
    Path(TaskPath { task }): Path<TaskPath>,
    query: Result<Query<RowsQuery>, QueryRejection>,
) -> Result<Rows, Problem> {
    let Query(RowsQuery { format }) = query.map_err(Problem::malformed)?;
    let runs = supervisor.runs();
    let (format, media_type) = match format {
        RowsFormat::Json => return Ok(Rows(Json(runs.rows(&run, &task).await?).into_response())),
        RowsFormat::Csv => (TableFormat::Csv, CSV),
        RowsFormat::Xlsx => (TableFormat::Xlsx, XLSX),
    };
    let file = runs.rows_file(&run, &task, format).await?;
    Ok(Rows(([(CONTENT_TYPE, media_type)], file).into_response()))
}

pub(super) async fn columns(
    JsonBody(RowSchema(row)): JsonBody<RowSchema>,
) -> JsonResult<Vec<Column>> {
    let refusal = |cause| Problem::new(StatusCode::UNPROCESSABLE_ENTITY, cause);
    Column::all_of(&row.into()).map(Json).map_err(refusal)
}

pub(super) async fn cells(
    Extension(supervisor): Scope,
    StoredRun(run): StoredRun,
    Path(TaskPath { task }): Path<TaskPath>,
) -> JsonResult<Vec<Cell>> {
    Ok(Json(supervisor.runs().cells(&run, &task).await?))
}

pub(super) async fn review(
    Extension(supervisor): Scope,
    StoredRun(run): StoredRun,
    Path(TaskPath { task }): Path<TaskPath>,
    query: Result<Query<ReviewQuery>, QueryRejection>,
) -> JsonResult<TableReview> {
    let Query(ReviewQuery { sample }) = query.map_err(Problem::malformed)?;
    Ok(Json(supervisor.runs().review(&run, &task, sample.into()).await?))
}

pub(super) async fn decide_cell(
    Extension(supervisor): Scope,
    StoredRun(run): StoredRun,
    Path(TaskPath { task }): Path<TaskPath>,
    JsonBody(body): JsonBody<CellVerdict>,
) -> JsonResult<Cell> {
    let (cell, verdict) =
        body.into_parts().map_err(|it| Problem::new(StatusCode::UNPROCESSABLE_ENTITY, it))?;
    Ok(Json(supervisor.runs().decide_cell(&run, &task, &cell, verdict).await?))
}

pub(super) async fn changes(
    Extension(supervisor): Scope,
    StoredRun(run): StoredRun,
) -> JsonResult<Changes> {
    Ok(Json(Changes { diff: supervisor.runs().diff(&run).await? }))
}

pub(super) async fn undo(
    Extension(supervisor): Scope,
    StoredRun(run): StoredRun,
) -> JsonResult<Vec<Undone>> {
    supervisor.detached(|it| async move { Ok(Json(it.undo(&run).await?)) }).await
}

pub(super) async fn rerun(
    Extension(supervisor): Scope,
    StoredRun(run): StoredRun,
    OptionalHeader(key): OptionalHeader<IdempotencyKey>,
    TraceParent(parent): TraceParent,
    OptionalBody(request): OptionalBody<RerunRequest>,
) -> Result<Accepted, Problem> {
    start_rerun(&supervisor, request.rerun_of(run), key, parent).await
}

pub(super) async fn start_rerun(
    supervisor: &Arc<Supervisor>,
    rerun: Rerun,
    key: Option<IdempotencyKey>,
    parent: Option<String>,
) -> Result<Accepted, Problem> {
    let rerun = key.into_iter().fold(rerun, |rerun, IdempotencyKey(key)| rerun.key(key));
    let run = supervisor
        .detached(|it| trace::within(parent, async move { it.rerun(rerun).await }))
        .await?;
    accepted(supervisor, run).await
}

pub(super) async fn forecast(
    Extension(supervisor): Scope,
    StoredRun(run): StoredRun,
    OptionalBody(request): OptionalBody<RerunRequest>,
) -> JsonResult<Vec<Forecast>> {
    Ok(Json(supervisor.forecast(request.rerun_of(run)).await?))
}

impl IntoResponse for Rows {
    fn into_response(self) -> Response {
        self.0
    }
}

impl OperationOutput for Rows {
    type Inner = Vec<Value>;

    fn operation_response(
        context: &mut GenContext,
        operation: &mut Operation,
    ) -> Option<openapi::Response> {
        let mut response = Json::<Vec<Value>>::operation_response(context, operation)?;
        response.content.extend([CSV, XLSX].map(|it| (it.to_owned(), MediaType::default())));
        Some(response)
    }
}
