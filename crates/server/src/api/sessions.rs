//! The operations on a session, in which a client serves tools of its own.

use std::sync::Arc;

use aide::{
    OperationOutput,
    axum::{ApiRouter, routing::post_with},
    generate::GenContext,
    openapi::{self, Operation},
};
use axum::{
    Extension,
    extract::{Path, rejection::PathRejection},
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, NoContent, Response, sse},
};
use futures::{StreamExt, stream};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Problem, event_stream, extract::JsonBody, handlers::Scope, protected};
use crate::{
    session::{Call, ClientTool, Connection, Session},
    submission::{Fields, decode},
    supervisor::Supervisor,
};

const HEADER: &str = "taskloom-session";

pub(super) fn routes() -> ApiRouter {
    let open = post_with(open, |operation| {
        protected(operation, "open_session", &[422])
            .summary("Open a session, and follow the calls of its tools.")
            .description(
                "The response's header `Taskloom-Session` names it. A run that is started, resumed, \
                 rerun or answered with that header has the tools, and is interrupted when this \
                 connection closes.",
            )
            .response::<200, CallStream>()
    });
    let settle = post_with(settle, |operation| {
        protected(operation, "settle_call", &[404]).summary("Give a call its result.")
    });
    ApiRouter::new()
        .api_route("/v1/sessions", open)
        .api_route("/v1/sessions/{session}/calls/{call}", settle)
}

/// The supervisor of the session that a request names, or else `owner`.
pub(super) fn scope(
    owner: &Arc<Supervisor>,
    headers: &HeaderMap,
) -> Result<Arc<Supervisor>, Problem> {
    match headers.get(HEADER) {
        Some(id) => Ok(session(owner, id.to_str().unwrap_or_default())?.supervisor.clone()),
        None => Ok(owner.clone()),
    }
}

fn session(owner: &Supervisor, id: &str) -> Result<Arc<Session>, Problem> {
    let found = owner.sessions.get(id).map(|session| session.clone());
    found.ok_or_else(|| {
        Problem::new(StatusCode::NOT_FOUND, "there is no such session, or it has closed")
    })
}

/// What a client brings to a session.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct NewSession {
    #[serde(default)]
    tools: Vec<ClientTool>,
}

impl TryFrom<Fields> for NewSession {
    type Error = String;

    fn try_from(fields: Fields) -> Result<Self, String> {
        decode(fields)
    }
}

#[derive(Deserialize, JsonSchema)]
struct CallPath {
    /// The session's id.
    session: String,
    /// The call's id.
    #[schemars(range(max = u64::MAX))]
    call: u64,
}

/// What came of a call.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct CallOutcome {
    /// The model gets it as JSON, or as plain text if it is a string.
    #[serde(default)]
    result: Value,
    /// Why the call failed, if it did.
    error: Option<String>,
}

impl TryFrom<Fields> for CallOutcome {
    type Error = String;

    fn try_from(fields: Fields) -> Result<Self, String> {
        decode(fields)
    }
}

async fn open(
    Extension(supervisor): Scope,
    JsonBody(NewSession { tools }): JsonBody<NewSession>,
) -> Result<CallStream, Problem> {
    let stopping = supervisor.stopping();
    let mut connection = Connection::open(supervisor, tools)?;
    let id = connection.id.clone();
    let calls = stream::poll_fn(move |context| {
        // Named whole, so that the stream owns it and its end closes the session.
        let connection = &mut connection;
        connection.calls.poll_recv(context)
    });
    let messages = calls.map(|call| sse::Event::default().data(json!(call).to_string()));
    Ok(CallStream(
        ([(HEADER, id)], event_stream::respond(messages.take_until(stopping))).into_response(),
    ))
}

async fn settle(
    Extension(supervisor): Scope,
    path: Result<Path<CallPath>, PathRejection>,
    JsonBody(CallOutcome { result, error }): JsonBody<CallOutcome>,
) -> Result<NoContent, Problem> {
    let Path(path) = path.map_err(Problem::malformed)?;
    match session(&supervisor, &path.session)?.settle(path.call, error.map_or(Ok(result), Err)) {
        true => Ok(NoContent),
        false => Err(Problem::new(StatusCode::NOT_FOUND, "no run waits for this call")),
    }
}

struct CallStream(Response);

impl IntoResponse for CallStream {
    fn into_response(self) -> Response {
        self.0
    }
}

impl OperationOutput for CallStream {
    type Inner = Call;

    fn operation_response(
        context: &mut GenContext,
        _: &mut Operation,
    ) -> Option<openapi::Response> {
        Some(event_stream::describe::<Call>(context, "One message for each call."))
    }
}
