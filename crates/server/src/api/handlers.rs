//! What each operation does.

use std::sync::Arc;

use axum::{
    Json,
    extract::{Extension, Path, Query, rejection::QueryRejection},
    http::{HeaderName, StatusCode, header::LOCATION},
};
use taskloom_engine::ErrorKind;
use taskloom_protocol::{Report, RunId, RunSummary, Step};

use super::{
    Problem,
    event_stream::EventStream,
    extract::{JsonBody, OptionalHeader, StoredRun, TraceParent},
    types::{
        ApprovalAnswer, ApprovalPath, Deleted, DeletedDecisions, DocumentQuery, Health,
        IdempotencyKey, LastEventId, ListQuery, QuestionAnswer, QuestionPath, RunRef, TaskPath,
    },
};
use crate::{
    submission::Submission,
    supervisor::{Supervisor, SupervisorError},
    trace,
};

/// What the request's token reaches. A handler has no other way to any run or file.
pub(super) type Scope = Extension<Arc<Supervisor>>;
pub(super) type JsonResult<T> = Result<Json<T>, Problem>;
pub(super) type Accepted = (StatusCode, [(HeaderName, String); 1], Json<RunRef>);

pub(super) async fn start(
    Extension(supervisor): Scope,
    OptionalHeader(key): OptionalHeader<IdempotencyKey>,
    TraceParent(parent): TraceParent,
    JsonBody(submission): JsonBody<Submission>,
) -> Result<Accepted, Problem> {
    let mut request = submission.request(supervisor.options())?;
    if let Some(IdempotencyKey(key)) = key {
        request = request.key(key);
    }
    let run = supervisor
        .detached(|it| trace::within(parent, async move { it.start(request).await }))
        .await?;
    accepted(&supervisor, run).await
}

pub(super) async fn accepted(supervisor: &Supervisor, run: RunId) -> Result<Accepted, Problem> {
    let location = [(LOCATION, format!("/v1/runs/{run}"))];
    Ok((StatusCode::ACCEPTED, location, run_ref(supervisor, run).await?))
}

pub(super) async fn list(
    Extension(supervisor): Scope,
    query: Result<Query<ListQuery>, QueryRejection>,
) -> JsonResult<Vec<RunSummary>> {
    let Query(ListQuery { limit }) = query.map_err(Problem::malformed)?;
    Ok(Json(supervisor.runs().list(limit).await?))
}

pub(super) async fn report(
    Extension(supervisor): Scope,
    StoredRun(run): StoredRun,
) -> JsonResult<Report> {
    Ok(Json(supervisor.runs().report(&run).await?))
}

pub(super) async fn delete(
    Extension(supervisor): Scope,
    StoredRun(run): StoredRun,
) -> JsonResult<Deleted> {
    let delete = |supervisor: Arc<Supervisor>| async move {
        let holders = supervisor.delete(&run).await?.holders;
        Ok(Json(Deleted { run_id: run, holders }))
    };
    supervisor.detached(delete).await
}

pub(super) async fn delete_decisions(
    Extension(supervisor): Scope,
    query: Result<Query<DocumentQuery>, QueryRejection>,
) -> JsonResult<DeletedDecisions> {
    let Query(DocumentQuery { item }) = query.map_err(Problem::malformed)?;
    let deleted =
        supervisor.engine()?.delete_decisions(supervisor.options(), item.as_deref()).await?;
    Ok(Json(DeletedDecisions { deleted }))
}

pub(super) async fn steps(
    Extension(supervisor): Scope,
    StoredRun(run): StoredRun,
    Path(TaskPath { task }): Path<TaskPath>,
) -> JsonResult<Vec<Step>> {
    Ok(Json(supervisor.runs().steps(&run, &task).await?))
}

pub(super) async fn events(
    Extension(supervisor): Scope,
    StoredRun(run): StoredRun,
    OptionalHeader(last): OptionalHeader<LastEventId>,
) -> EventStream {
    let LastEventId(after) = last.unwrap_or_default();
    EventStream { supervisor, run, after }
}

pub(super) async fn cancel(
    Extension(supervisor): Scope,
    StoredRun(run): StoredRun,
) -> JsonResult<RunRef> {
    let cancel = |supervisor: Arc<Supervisor>| async move {
        supervisor.cancel(&run).await?;
        run_ref(&supervisor, run).await
    };
    supervisor.detached(cancel).await
}

pub(super) async fn resume(
    Extension(supervisor): Scope,
    StoredRun(run): StoredRun,
) -> JsonResult<RunRef> {
    let resume = |supervisor: Arc<Supervisor>| async move {
        match supervisor.resume(&run).await {
            Ok(()) => run_ref(&supervisor, run).await,
            // The request is sound. It is the run that needs more than this service has.
            Err(SupervisorError::Engine(error)) if error.kind() == ErrorKind::Invalid => {
                Err(Problem::new(StatusCode::CONFLICT, error))
            }
            Err(error) => Err(error.into()),
        }
    };
    supervisor.detached(resume).await
}

pub(super) async fn decide(
    Extension(supervisor): Scope,
    StoredRun(run): StoredRun,
    Path(ApprovalPath { approval }): Path<ApprovalPath>,
    JsonBody(answer): JsonBody<ApprovalAnswer>,
) -> JsonResult<RunRef> {
    let decide = |supervisor: Arc<Supervisor>| async move {
        supervisor.runs().decide(&run, Some(&approval.into()), answer.into()).await?;
        go_on(&supervisor, run).await
    };
    supervisor.detached(decide).await
}

pub(super) async fn answer(
    Extension(supervisor): Scope,
    StoredRun(run): StoredRun,
    Path(QuestionPath { question }): Path<QuestionPath>,
    JsonBody(QuestionAnswer { answer }): JsonBody<QuestionAnswer>,
) -> JsonResult<RunRef> {
    let answer = |supervisor: Arc<Supervisor>| async move {
        supervisor.runs().answer(&run, Some(&question.into()), &answer).await?;
        go_on(&supervisor, run).await
    };
    supervisor.detached(answer).await
}

async fn go_on(supervisor: &Arc<Supervisor>, run: RunId) -> JsonResult<RunRef> {
    supervisor.wake(&run).await.map_err(|error| {
        let cause = format!("the answer is stored, but the run cannot go on here: {error}");
        Problem::new(StatusCode::CONFLICT, cause)
    })?;
    run_ref(supervisor, run).await
}

pub(super) async fn health() -> Json<Health> {
    Json(Health { status: "ok" })
}

async fn run_ref(supervisor: &Supervisor, run_id: RunId) -> JsonResult<RunRef> {
    let status = supervisor.runs().status(&run_id).await?;
    Ok(Json(RunRef { run_id, status }))
}
