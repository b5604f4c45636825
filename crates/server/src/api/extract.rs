//! The parts of a request. Each is refused with a [`Problem`] where axum would answer in plain
//! text, and each describes itself in the OpenAPI document.

use std::{convert::Infallible, fmt::Display, str::FromStr};

use aide::{
    OperationInput,
    generate::GenContext,
    openapi::{Operation, ReferenceOr},
    operation::{ParamLocation, add_parameters, parameters_from_schema},
};
use axum::{
    Json,
    body::Bytes,
    extract::{Extension, FromRequest, FromRequestParts, Path, Request},
    http::{StatusCode, request::Parts},
};
use schemars::{JsonSchema, json_schema};
use serde::Deserialize;
use taskloom_engine::ErrorKind;
use taskloom_protocol::RunId;
use taskloom_protocol::json::mended;

use super::{MAX_BODY_BYTES, Problem, handlers::Scope};
use crate::submission::Fields;

/// The body, which is a JSON object whatever its content type says.
pub(super) struct JsonBody<T>(pub T);

impl<S: Send + Sync, T: TryFrom<Fields, Error = String>> FromRequest<S> for JsonBody<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Result<Self, Problem> {
        parse(&body_of(request, state).await?).map(Self)
    }
}

/// The same, where an empty body stands for the default.
pub(super) struct OptionalBody<T>(pub T);

impl<S: Send + Sync, T: Default + TryFrom<Fields, Error = String>> FromRequest<S>
    for OptionalBody<T>
{
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Result<Self, Problem> {
        let body = body_of(request, state).await?;
        if body.trim_ascii().is_empty() { Ok(Self(T::default())) } else { parse(&body).map(Self) }
    }
}

async fn body_of(request: Request, state: &(impl Send + Sync)) -> Result<Bytes, Problem> {
    Bytes::from_request(request, state).await.map_err(|rejection| match rejection.status() {
        status @ StatusCode::PAYLOAD_TOO_LARGE => Problem::new(
            status,
            format!("the body is over the limit of {} MiB", MAX_BODY_BYTES >> 20),
        ),
        _ => Problem::malformed(rejection),
    })
}

fn parse<T: TryFrom<Fields, Error = String>>(body: &[u8]) -> Result<T, Problem> {
    let refuse =
        |error: &dyn Display| Problem::malformed(format!("the body is not a JSON object: {error}"));
    let json = str::from_utf8(body).map_err(|error| refuse(&error))?.trim_start_matches('\u{feff}');
    let fields: Fields = serde_json::from_str(&mended(json)).map_err(|error| refuse(&error))?;
    T::try_from(fields).map_err(Problem::malformed)
}

impl<T: JsonSchema> OperationInput for OptionalBody<T> {
    fn operation_input(context: &mut GenContext, operation: &mut Operation) {
        JsonBody::<T>::operation_input(context, operation);
        if let Some(ReferenceOr::Item(body)) = &mut operation.request_body {
            body.required = false;
        }
    }
}

impl<T: JsonSchema> OperationInput for JsonBody<T> {
    fn operation_input(context: &mut GenContext, operation: &mut Operation) {
        Json::<T>::operation_input(context, operation);
        Problem::document(context, operation, &[400, 413]);
    }
}

/// The stored run that the path's `{id}` names.
pub(super) struct StoredRun(pub RunId);

#[derive(Deserialize, JsonSchema)]
struct RunPath {
    /// A run's id, a unique prefix of one, or `last`.
    #[schemars(length(min = 1))]
    id: String,
}

impl<S: Send + Sync> FromRequestParts<S> for StoredRun {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        let Extension(supervisor) = Scope::from_request_parts(parts, state)
            .await
            .map_err(|error| Problem::new(StatusCode::INTERNAL_SERVER_ERROR, error))?;
        let Path(RunPath { id }) =
            Path::from_request_parts(parts, state).await.map_err(Problem::malformed)?;
        match supervisor.runs().resolve(&id).await {
            Ok(run) => Ok(Self(run)),
            // A prefix of several runs names none.
            Err(error) if error.kind() == ErrorKind::Invalid => {
                Err(Problem::new(StatusCode::NOT_FOUND, error))
            }
            Err(error) => Err(error.into()),
        }
    }
}

impl OperationInput for StoredRun {
    fn operation_input(context: &mut GenContext, operation: &mut Operation) {
        Path::<RunPath>::operation_input(context, operation);
        Problem::document(context, operation, &[400, 404]);
    }
}

/// The value of a header with a fixed name.
pub(super) trait NamedHeader: FromStr<Err: Display> + JsonSchema {
    const NAME: &str;
}

/// A header that a request may leave out.
pub(super) struct OptionalHeader<T>(pub Option<T>);

impl<S: Sync, T: NamedHeader> FromRequestParts<S> for OptionalHeader<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        let Some(value) = parts.headers.get(T::NAME) else { return Ok(Self(None)) };
        let refuse =
            |cause: &dyn Display| Problem::malformed(format!("the header {}: {cause}", T::NAME));
        let text = value.to_str().map_err(|_| refuse(&"it is not ASCII"))?;
        Ok(Self(Some(text.parse().map_err(|error| refuse(&error))?)))
    }
}

impl<T: NamedHeader> OperationInput for OptionalHeader<T> {
    fn operation_input(context: &mut GenContext, operation: &mut Operation) {
        let headers = json_schema!({"properties": {T::NAME: T::json_schema(&mut context.schema)}});
        let parameters = parameters_from_schema(context, headers, ParamLocation::Header);
        add_parameters(context, operation, parameters);
        Problem::document(context, operation, &[400]);
    }
}

/// The `traceparent` header. One that is malformed is ignored, as its standard asks.
pub(super) struct TraceParent(pub Option<String>);

impl<S: Sync> FromRequestParts<S> for TraceParent {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Infallible> {
        Ok(Self(
            parts.headers.get("traceparent").and_then(|it| it.to_str().ok()).map(str::to_owned),
        ))
    }
}

impl OperationInput for TraceParent {}
