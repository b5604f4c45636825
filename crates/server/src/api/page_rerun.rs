//! The page's routes for showing a rerun with its cost, and then starting the very one that was shown.

use std::collections::BTreeMap;

use axum::{Json, Router, extract::Extension, routing::post};
use serde::Deserialize;
use taskloom_engine::{Proposal, Rerun};
use taskloom_protocol::{Column, Plan, QuestionId, RunId};

use super::{
    Problem,
    extract::{OptionalHeader, StoredRun},
    handlers::{Accepted, JsonResult, Scope},
    results::start_rerun,
    types::IdempotencyKey,
};

pub(super) fn routes() -> Router {
    Router::new()
        .route("/page/runs/{id}/proposal", post(propose))
        .route("/page/runs/{id}/rerun", post(start))
}

/// What a person wants done otherwise.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Wish {
    change: Option<String>,
    /// A table's id, and its new or reworded column.
    column: Option<(String, Column)>,
    /// What the proposal made of those.
    plan: Option<Plan>,
    force: Vec<String>,
    answers: BTreeMap<QuestionId, String>,
}

impl Wish {
    fn rerun_of(self, run: RunId) -> Rerun {
        let rerun = self.force.into_iter().fold(Rerun::of(run), Rerun::force);
        let rerun = self.change.into_iter().fold(rerun, Rerun::change);
        let rerun = self.plan.into_iter().fold(rerun, Rerun::agreed);
        self.answers.into_iter().fold(rerun, |rerun, (id, answer)| rerun.answer(id, answer))
    }
}

async fn propose(
    Extension(supervisor): Scope,
    StoredRun(run): StoredRun,
    Json(mut wish): Json<Wish>,
) -> JsonResult<Proposal> {
    let rerun = match (wish.column.take(), wish.rerun_of(run)) {
        (Some((task, column)), rerun) => {
            supervisor.engine()?.with_column(rerun, &task, column).await?
        }
        (None, rerun) => rerun,
    };
    Ok(Json(supervisor.propose(rerun).await?))
}

async fn start(
    Extension(supervisor): Scope,
    StoredRun(run): StoredRun,
    OptionalHeader(key): OptionalHeader<IdempotencyKey>,
    Json(wish): Json<Wish>,
) -> Result<Accepted, Problem> {
    start_rerun(&supervisor, wish.rerun_of(run), key, None).await
}
