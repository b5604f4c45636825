//! The web page and the report file: one view of a run, with live data or with its data inside.

mod document;
mod embedding;
mod markdown;
mod report_file;
mod results;
mod source;
mod tables;

use axum::{
    Router,
    http::header::{CACHE_CONTROL, X_FRAME_OPTIONS},
    response::Html,
    routing::get,
};

pub use self::report_file::{ReportError, write_report};
pub(crate) use self::{
    results::{Results, calls_holding},
    source::{Extent, MarkedText, with_marker},
};

/// The page at `/`. It holds no data, so it needs no token.
pub(crate) fn routes() -> Router {
    let headers = [(X_FRAME_OPTIONS, "DENY"), (CACHE_CONTROL, "no-cache")];
    Router::new().route("/", get(async || (headers, Html(document::live()))))
}
