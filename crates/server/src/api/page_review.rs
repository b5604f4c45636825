//! The page's routes for checking a cell against its document.

use axum::{
    Json, Router,
    extract::{Extension, Path},
    routing::post,
};
use serde::Deserialize;
use taskloom_formats::{Sought, documents::MarkedPage};

use super::{
    extract::StoredRun,
    handlers::{JsonResult, Scope},
};
use crate::{
    page::{Extent, MarkedText, with_marker},
    supervisor::SupervisorError,
};

/// They change nothing. A body keeps a document's words out of a proxy's log, and has room for any quote.
pub(super) fn routes() -> Router {
    Router::new()
        .route("/page/runs/{id}/tasks/{task}/text", post(text))
        .route("/page/runs/{id}/tasks/{task}/pages/{number}", post(picture))
}

#[derive(Deserialize)]
struct Lookup {
    item: String,
    words: String,
    is_quote: bool,
}

impl Lookup {
    fn sought(&self) -> Sought<'_> {
        if self.is_quote { Sought::Quote(&self.words) } else { Sought::Letters(&self.words) }
    }
}

async fn text(
    Extension(supervisor): Scope,
    StoredRun(run): StoredRun,
    Path((_, task)): Path<(String, String)>,
    Json(lookup): Json<Lookup>,
) -> JsonResult<MarkedText> {
    let source = supervisor.runs().sources(&run, &task).await?.text(&lookup.item).await?;
    let mark = move || with_marker(&source, |mark| mark(lookup.sought(), Extent::Whole));
    Ok(Json(tokio::task::spawn_blocking(mark).await.map_err(|_| SupervisorError::Panicked)?))
}

async fn picture(
    Extension(supervisor): Scope,
    StoredRun(run): StoredRun,
    Path((_, task, number)): Path<(String, String, usize)>,
    Json(lookup): Json<Lookup>,
) -> JsonResult<MarkedPage> {
    let source = supervisor.runs().sources(&run, &task).await?.text(&lookup.item).await?;
    let (engine, options) = (supervisor.engine()?, supervisor.options());
    Ok(Json(engine.original_page(source, number, lookup.sought(), options).await?))
}
