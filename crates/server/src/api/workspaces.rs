//! The operator's operations on workspaces.

use std::sync::Arc;

use aide::axum::{
    ApiRouter,
    routing::{delete_with, get_with, post_with, put_with},
};
use axum::{
    Extension, Json,
    extract::{Path, rejection::PathRejection},
    http::StatusCode,
    response::NoContent,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use taskloom_engine::{Spending, SpendingLimit};

use super::{Problem, extract::JsonBody, handlers::JsonResult, protected};
use crate::{
    submission::{Fields, decode},
    workspaces::Customers,
};

pub(super) fn routes() -> ApiRouter {
    let create = post_with(create, |operation| {
        protected(operation, "create_workspace", &[409, 422])
            .summary("Make an empty workspace, and give its token.")
            .response::<201, Json<WorkspaceToken>>()
    });
    let list = get_with(list, |operation| {
        protected(operation, "list_workspaces", &[]).summary("List the workspaces' names.")
    });
    let spending = get_with(spending, |operation| {
        protected(operation, "get_workspace", &[400, 404])
            .summary("Get what a workspace has spent.")
    });
    let delete = delete_with(delete, |operation| {
        protected(operation, "delete_workspace", &[400, 404])
            .summary("Stop a workspace's runs, and delete all that was stored for it.")
    });
    let limit = put_with(set_limit, |operation| {
        protected(operation, "set_limit", &[404, 422]).summary("Replace its spending limit.")
    });
    let token = post_with(replace_token, |operation| {
        protected(operation, "replace_token", &[400, 404])
            .summary("Give a workspace a new token. The old one is refused from now on.")
    });
    ApiRouter::new()
        .api_route("/v1/workspaces", create.merge(list))
        .api_route("/v1/workspaces/{name}", spending.merge(delete))
        .api_route("/v1/workspaces/{name}/limit", limit)
        .api_route("/v1/workspaces/{name}/token", token)
}

type All = Extension<Arc<Customers>>;
type Named = Result<Path<Name>, PathRejection>;

/// A workspace.
#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "WorkspaceName")]
struct Name {
    /// Its name.
    #[schemars(length(min = 1))]
    name: String,
}

/// A workspace to make.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct NewWorkspace {
    /// 1 to 63 lower-case letters, digits, `-` and `_`.
    name: String,
    /// By default there is none.
    #[serde(default)]
    limit: SpendingLimit,
}

impl TryFrom<Fields> for NewWorkspace {
    type Error = String;

    fn try_from(fields: Fields) -> Result<Self, String> {
        decode(fields)
    }
}

#[derive(JsonSchema)]
#[serde(transparent)]
struct NewLimit(SpendingLimit);

impl TryFrom<Fields> for NewLimit {
    type Error = String;

    fn try_from(fields: Fields) -> Result<Self, String> {
        decode(fields).map(Self)
    }
}

/// A workspace's token. Only its hash is stored, so it is shown this once.
#[derive(Serialize, JsonSchema)]
struct WorkspaceToken {
    /// The workspace.
    name: String,
    /// It reaches only that workspace.
    token: String,
}

async fn create(
    Extension(all): All,
    JsonBody(NewWorkspace { name, limit }): JsonBody<NewWorkspace>,
) -> Result<(StatusCode, Json<WorkspaceToken>), Problem> {
    let token = all.create(name.clone(), limit).await?;
    Ok((StatusCode::CREATED, Json(WorkspaceToken { name, token })))
}

async fn list(Extension(all): All) -> Json<Vec<Name>> {
    Json(all.names().into_iter().map(|name| Name { name }).collect())
}

async fn spending(Extension(all): All, named: Named) -> JsonResult<Spending> {
    Ok(Json(all.spending(&name_of(named)?).await?))
}

async fn set_limit(
    Extension(all): All,
    named: Named,
    JsonBody(NewLimit(limit)): JsonBody<NewLimit>,
) -> JsonResult<Spending> {
    let name = name_of(named)?;
    all.set_limit(&name, limit).await?;
    Ok(Json(all.spending(&name).await?))
}

async fn replace_token(Extension(all): All, named: Named) -> JsonResult<WorkspaceToken> {
    let name = name_of(named)?;
    Ok(Json(WorkspaceToken { token: all.replace_token(&name).await?, name }))
}

async fn delete(Extension(all): All, named: Named) -> Result<NoContent, Problem> {
    all.delete(name_of(named)?).await?;
    Ok(NoContent)
}

fn name_of(named: Named) -> Result<String, Problem> {
    Ok(named.map_err(Problem::malformed)?.0.name)
}
