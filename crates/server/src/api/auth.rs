//! The bearer token, which decides what a request can reach. It is checked before any body is read.

use std::sync::Arc;

use axum::{
    body::{Body, HttpBody},
    extract::{Request, State},
    http::{HeaderMap, StatusCode, header::AUTHORIZATION},
    middleware::Next,
    response::Response,
};
use futures::StreamExt;
use subtle::ConstantTimeEq;
use tokio_util::sync::CancellationToken;

use super::{Problem, sessions};
use crate::{
    supervisor::Supervisor,
    workspaces::{Customers, Grant},
};

/// Whom a service serves.
#[derive(Clone)]
pub(crate) enum Served {
    /// Whoever has the service's token, in one folder.
    Folder(Arc<Supervisor>),
    /// Customers with tokens of their own. The service's token only manages them.
    Workspaces(Arc<Customers>),
}

#[derive(Clone)]
pub(super) struct Keys {
    pub token: Arc<str>,
    pub served: Served,
}

enum Caller {
    Client(Grant),
    Operator(Arc<Customers>),
}

impl Keys {
    fn caller(&self, headers: &HeaderMap) -> Result<Caller, Problem> {
        let refusal = |cause| Problem::new(StatusCode::UNAUTHORIZED, cause);
        let header = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok());
        let given = header
            .and_then(|value| value.split_once(' '))
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
            .map(|(_, given)| given.trim())
            .filter(|given| !given.is_empty())
            .ok_or_else(|| {
                refusal("the token is missing; send the header `Authorization: Bearer TOKEN`")
            })?;
        let is_ours = given.as_bytes().ct_eq(self.token.as_bytes()).into();
        let caller = match (&self.served, is_ours) {
            (Served::Folder(supervisor), true) => Some(Caller::Client(Grant {
                supervisor: supervisor.clone(),
                revoked: CancellationToken::new(),
            })),
            (Served::Folder(_), false) => None,
            (Served::Workspaces(all), true) => Some(Caller::Operator(all.clone())),
            (Served::Workspaces(all), false) => all.with_token(given).map(Caller::Client),
        };
        caller.ok_or_else(|| refusal("the token is wrong"))
    }
}

pub(super) async fn anyone(
    State(keys): State<Keys>,
    request: Request,
    next: Next,
) -> Result<Response, Problem> {
    keys.caller(request.headers())?;
    Ok(next.run(request).await)
}

/// Gives the handler the one supervisor that the token reaches.
pub(super) async fn client(
    State(keys): State<Keys>,
    mut request: Request,
    next: Next,
) -> Result<Response, Problem> {
    let Caller::Client(Grant { supervisor, revoked }) = keys.caller(request.headers())? else {
        let cause = "the service's own token only manages workspaces; use a workspace's token";
        return Err(Problem::new(StatusCode::FORBIDDEN, cause));
    };
    let scope = sessions::scope(&supervisor, request.headers())?;
    request.extensions_mut().insert(scope);
    let response = supervisor.unless_closed(revoked.run_until_cancelled(next.run(request))).await?;
    let response = response
        .ok_or_else(|| Problem::new(StatusCode::UNAUTHORIZED, "the token is no longer valid"))?;
    Ok(response.map(|body| match body.size_hint().exact() {
        Some(_) => body,
        None => Body::from_stream(body.into_data_stream().take_until(revoked.cancelled_owned())),
    }))
}

pub(super) async fn operator(
    State(keys): State<Keys>,
    mut request: Request,
    next: Next,
) -> Result<Response, Problem> {
    let Caller::Operator(customers) = keys.caller(request.headers())? else {
        return Err(Problem::new(StatusCode::FORBIDDEN, "this needs the service's own token"));
    };
    request.extensions_mut().insert(customers);
    Ok(next.run(request).await)
}
