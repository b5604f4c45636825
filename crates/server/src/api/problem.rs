//! The one shape of every error that the API gives.

use aide::{
    OperationOutput,
    generate::GenContext,
    openapi::{self, Operation, ReferenceOr},
};
use axum::{
    Json,
    http::{
        StatusCode,
        header::{RETRY_AFTER, WWW_AUTHENTICATE},
    },
    response::{AppendHeaders, IntoResponse, Response},
};
use schemars::JsonSchema;
use serde::Serialize;
use taskloom_engine::{Error, ErrorKind};

use crate::supervisor::SupervisorError;

const RETRY_AFTER_SECONDS: &str = "2";

/// Why a request was not carried out.
#[derive(Debug, Serialize, JsonSchema)]
pub(super) struct Problem {
    #[serde(skip)]
    status: StatusCode,
    /// The cause, and the next step if there is one.
    error: String,
}

impl Problem {
    pub fn new(status: StatusCode, cause: impl ToString) -> Self {
        Self { status, error: cause.to_string() }
    }

    /// The request is not of the documented form.
    pub fn malformed(cause: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, cause)
    }

    /// Says in the OpenAPI document that `operation` can fail with these statuses.
    pub fn document(context: &mut GenContext, operation: &mut Operation, statuses: &[u16]) {
        let Some(response) = Json::<Self>::operation_response(context, operation) else { return };
        let responses = &mut operation.responses.get_or_insert_default().responses;
        for status in statuses {
            let response = ReferenceOr::Item(response.clone());
            responses.insert(openapi::StatusCode::Code(*status), response);
        }
    }
}

/// Its status varies, so each operation lists its own with [`Problem::document`].
impl OperationOutput for Problem {
    type Inner = Self;
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let status = match error.kind() {
            ErrorKind::Invalid => StatusCode::UNPROCESSABLE_ENTITY,
            ErrorKind::NotFound => StatusCode::NOT_FOUND,
            ErrorKind::Conflict | ErrorKind::Busy => StatusCode::CONFLICT,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self::new(status, error)
    }
}

impl From<SupervisorError> for Problem {
    fn from(error: SupervisorError) -> Self {
        match error {
            SupervisorError::QueueFull => Self::new(
                StatusCode::TOO_MANY_REQUESTS,
                "the queue of runs is full; try again later",
            ),
            SupervisorError::Stopping => {
                Self::new(StatusCode::SERVICE_UNAVAILABLE, "the service is stopping")
            }
            SupervisorError::Held => {
                Self::new(StatusCode::CONFLICT, "another process holds the run; try again later")
            }
            SupervisorError::Invalid(cause) => Self::new(StatusCode::UNPROCESSABLE_ENTITY, cause),
            SupervisorError::Unknown(cause) => Self::new(StatusCode::NOT_FOUND, cause),
            SupervisorError::LimitReached(cause) => Self::new(StatusCode::PAYMENT_REQUIRED, cause),
            SupervisorError::Panicked => Self::new(
                StatusCode::INTERNAL_SERVER_ERROR,
                "taskloom hit a bug; serve with RUST_LOG=error to see where",
            ),
            SupervisorError::Engine(error) => error.into(),
        }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let advice = match self.status {
            StatusCode::UNAUTHORIZED => Some((WWW_AUTHENTICATE, "Bearer")),
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => {
                Some((RETRY_AFTER, RETRY_AFTER_SECONDS))
            }
            _ => None,
        };
        (self.status, AppendHeaders(advice), Json(self)).into_response()
    }
}
