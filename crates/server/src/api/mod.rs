//! The HTTP API. aide derives the OpenAPI document from the router and the handlers' types, so the
//! two cannot drift.

mod auth;
mod event_stream;
mod extract;
mod files;
mod handlers;
mod page_data;
mod page_rerun;
mod page_review;
mod problem;
mod results;
mod sessions;
mod types;
mod workspaces;

use aide::{
    axum::{
        ApiRouter,
        routing::{delete_with, get_with, post_with, put_with},
    },
    generate::in_context,
    openapi::{OpenApi, SecurityScheme},
    transform::{TransformOpenApi, TransformOperation},
};
use axum::{
    Json, Router,
    extract::DefaultBodyLimit,
    http::{Method, StatusCode, Uri},
    middleware::from_fn_with_state,
    routing::get,
};
use schemars::generate::SchemaSettings;

pub(crate) use self::auth::Served;
use self::{
    auth::Keys, event_stream::EventStream, files::Download, problem::Problem, results::Rows,
    types::RunRef,
};
use crate::page;

const MAX_BODY_BYTES: usize = 4 << 20;
const SECURITY_SCHEME: &str = "token";

pub(crate) fn router(served: Served, token: &str) -> Router {
    // OpenAPI 3.1 takes this draft of JSON Schema, and aide's default is an older one.
    let schemas = SchemaSettings::draft2020_12()
        .with(|settings| settings.definitions_path = "/components/schemas".into());
    in_context(|context| context.schema = schemas.into_generator());

    let keys = Keys { token: token.into(), served };
    let management = match keys.served {
        Served::Folder(_) => ApiRouter::new(),
        Served::Workspaces(_) => {
            workspaces::routes().route_layer(from_fn_with_state(keys.clone(), auth::operator))
        }
    };
    let health = get_with(handlers::health, |operation| {
        operation.id("health").summary("Say that the service is up.")
    });
    let mut document = OpenApi::default();
    run_routes()
        .merge(result_routes())
        .merge(file_routes())
        .merge(sessions::routes())
        .merge(page_data::routes())
        .merge(page_rerun::routes())
        .merge(page_review::routes())
        .route_layer(from_fn_with_state(keys.clone(), auth::client))
        .merge(management)
        .api_route("/healthz", health)
        .finish_api_with(&mut document, describe_service)
        .route(
            "/openapi.json",
            get(async || Json(document)).route_layer(from_fn_with_state(keys, auth::anyone)),
        )
        .merge(page::routes())
        .fallback(no_such_path)
        .method_not_allowed_fallback(no_such_method)
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
}

fn run_routes() -> ApiRouter {
    let start = post_with(handlers::start, |operation| {
        protected(operation, "start_run", &[402, 404, 409, 422, 429])
            .summary("Start a run. It is stored before the answer, and may wait in the queue.")
            .response::<202, Json<RunRef>>()
    });
    let list = get_with(handlers::list, |operation| {
        protected(operation, "list_runs", &[400]).summary("List the newest runs, newest first.")
    });
    let report = get_with(handlers::report, |operation| {
        protected(operation, "get_run", &[]).summary("Get a run's report.")
    });
    let delete = delete_with(handlers::delete, |operation| {
        protected(operation, "delete_run", &[409])
            .summary("Delete a run that is not under way, and what the memory learned from it.")
    });
    let events = get_with(handlers::events, |operation| {
        protected(operation, "follow_run", &[])
            .summary("Follow a run's events until it stops. Each event's id is its position.")
            .response::<200, EventStream>()
    });
    let steps = get_with(handlers::steps, |operation| {
        protected(operation, "get_steps", &[])
            .summary("Get what a task's agent was asked, said and called.")
    });
    let cancel = post_with(handlers::cancel, |operation| {
        protected(operation, "cancel_run", &[409]).summary("Cancel a run.")
    });
    let resume = post_with(handlers::resume, |operation| {
        protected(operation, "resume_run", &[402, 409, 429])
            .summary("Resume a run that has stopped, within the service's own limits.")
    });
    let decide = post_with(handlers::decide, |operation| {
        protected(operation, "decide", &[409])
            .summary("Approve or deny a waiting call. A paused run then goes on.")
    });
    let answer = post_with(handlers::answer, |operation| {
        protected(operation, "answer", &[409, 422])
            .summary("Answer a waiting question. A paused run then goes on.")
    });
    ApiRouter::new()
        .api_route("/v1/runs", start)
        .api_route("/v1/runs", list)
        .api_route("/v1/runs/{id}", report)
        .api_route("/v1/runs/{id}", delete)
        .api_route("/v1/runs/{id}/events", events)
        .api_route("/v1/runs/{id}/tasks/{task}/steps", steps)
        .api_route("/v1/runs/{id}/cancel", cancel)
        .api_route("/v1/runs/{id}/resume", resume)
        .api_route("/v1/runs/{id}/approvals/{approval}", decide)
        .api_route("/v1/runs/{id}/questions/{question}", answer)
}

fn result_routes() -> ApiRouter {
    let rows = get_with(results::rows, |operation| {
        protected(operation, "get_rows", &[422])
            .summary("Get a task's list output as a table.")
            .response::<200, Rows>()
    });
    let cells = get_with(results::cells, |operation| {
        protected(operation, "get_cells", &[422]).summary("Get a table's cells, with their quotes.")
    });
    let review = get_with(results::review, |operation| {
        protected(operation, "get_review", &[422]).summary(
            "Get the cells of a table that a person should check, and each column's accuracy.",
        )
    });
    let decide_cell = post_with(results::decide_cell, |operation| {
        protected(operation, "decide_cell", &[422])
            .summary("Confirm or correct a cell, or take that back. The next rerun uses it.")
    });
    let changes = get_with(results::changes, |operation| {
        protected(operation, "get_changes", &[]).summary("Get what a run changed in its folder.")
    });
    let undo = post_with(results::undo, |operation| {
        protected(operation, "undo_run", &[409])
            .summary("Put back what a run changed. A file that has changed since is left alone.")
    });
    let rerun = post_with(results::rerun, |operation| {
        protected(operation, "rerun", &[402, 409, 422, 429])
            .summary("Start a run that redoes only what has changed since this one.")
            .response::<202, Json<RunRef>>()
    });
    let forecast = post_with(results::forecast, |operation| {
        protected(operation, "forecast_rerun", &[409, 422, 429])
            .summary("Say what a rerun would redo and why. No model is called.")
    });
    let columns = post_with(results::columns, |operation| {
        protected(operation, "get_columns", &[422])
            .summary("Get the columns of a table whose rows have this JSON Schema.")
    });
    let delete_decisions = delete_with(handlers::delete_decisions, |operation| {
        protected(operation, "delete_decisions", &[400])
            .summary("Delete the folder's decisions on cells, which outlast their runs.")
    });
    ApiRouter::new()
        .api_route("/v1/decisions", delete_decisions)
        .api_route("/v1/columns", columns)
        .api_route("/v1/runs/{id}/tasks/{task}/rows", rows)
        .api_route("/v1/runs/{id}/tasks/{task}/cells", cells)
        .api_route("/v1/runs/{id}/tasks/{task}/review", review)
        .api_route("/v1/runs/{id}/tasks/{task}/decisions", decide_cell)
        .api_route("/v1/runs/{id}/changes", changes)
        .api_route("/v1/runs/{id}/undo", undo)
        .api_route("/v1/runs/{id}/rerun", rerun)
        .api_route("/v1/runs/{id}/forecast", forecast)
}

fn file_routes() -> ApiRouter {
    let list = get_with(files::list, |operation| {
        protected(operation, "list_files", &[409]).summary("List the working folder's files.")
    });
    let download = get_with(files::download, |operation| {
        protected(operation, "download_file", &[400, 404, 409, 422])
            .summary("Download a file.")
            .response::<200, Download>()
    });
    let upload = put_with(files::upload, |operation| {
        protected(operation, "upload_file", &[400, 404, 409, 413, 422])
            .summary("Create or replace a file, whole or not at all.")
    });
    let delete = delete_with(files::delete, |operation| {
        protected(operation, "delete_file", &[400, 404, 409, 422]).summary("Delete a file.")
    });
    ApiRouter::new()
        .api_route("/v1/files", list)
        .api_route("/v1/files/{*path}", download.merge(upload).merge(delete))
}

/// Describes an operation that needs the token. `errors` are the statuses that its handler gives,
/// besides those of its extractors.
fn protected<'a>(
    mut operation: TransformOperation<'a>,
    id: &str,
    errors: &[u16],
) -> TransformOperation<'a> {
    let errors = [errors, &[401, 403, 500, 503]].concat();
    in_context(|context| Problem::document(context, operation.inner_mut(), &errors));
    operation.id(id).security_requirement(SECURITY_SCHEME)
}

fn describe_service(mut document: TransformOpenApi<'_>) -> TransformOpenApi<'_> {
    // OpenAPI has no sign for a parameter that takes the rest of the path.
    for paths in document.inner_mut().paths.iter_mut().map(|it| &mut it.paths) {
        *paths = paths.drain(..).map(|(path, item)| (path.replace("{*", "{"), item)).collect();
    }
    let bearer = SecurityScheme::Http {
        scheme: "bearer".into(),
        bearer_format: None,
        description: None,
        extensions: Default::default(),
    };
    let document = document.title("taskloom").version(env!("CARGO_PKG_VERSION"));
    document.security_scheme(SECURITY_SCHEME, bearer)
}

async fn no_such_path(uri: Uri) -> Problem {
    let message = format!("there is nothing at {}; /openapi.json lists the routes", uri.path());
    Problem::new(StatusCode::NOT_FOUND, message)
}

async fn no_such_method(method: Method, uri: Uri) -> Problem {
    let message = format!("{} does not take {method}; the Allow header says what does", uri.path());
    Problem::new(StatusCode::METHOD_NOT_ALLOWED, message)
}
