//! Tracing. Nothing is installed unless it is asked for, so that spans cost nothing by default.

#[cfg(feature = "otel")]
mod otlp;

use std::io::{IsTerminal, stderr};

use tracing_subscriber::{EnvFilter, Registry, prelude::*};

/// Somewhere that spans or log lines go.
type Sink = Box<dyn tracing_subscriber::Layer<Registry> + Send + Sync>;

/// Flushes what was traced when it is dropped.
#[must_use]
pub struct Telemetry {
    #[cfg(feature = "otel")]
    export: Option<otlp::Export>,
}

/// Whether logs go to standard error.
pub fn is_logging() -> bool {
    std::env::var_os("RUST_LOG").is_some_and(|filter| !filter.is_empty())
}

/// A service has nowhere else to say what goes wrong, so its warnings are logged unasked.
pub fn install(is_service: bool) -> Telemetry {
    let telemetry = Telemetry {
        #[cfg(feature = "otel")]
        export: otlp::Export::start(),
    };
    let sinks = (is_service || is_logging()).then(log).into_iter();
    #[cfg(feature = "otel")]
    let sinks = sinks.chain(telemetry.export.as_ref().map(otlp::Export::sink));
    if let Some(sink) = sinks.reduce(|first, second| first.and_then(second).boxed()) {
        tracing_subscriber::registry().with(sink).init();
    }
    telemetry
}

fn log() -> Sink {
    let filter = match is_logging() {
        true => EnvFilter::from_default_env(),
        false => EnvFilter::new("taskloom_server=warn,taskloom_engine=warn"),
    };
    tracing_subscriber::fmt::layer()
        .with_writer(stderr)
        .with_ansi(stderr().is_terminal() && console::colors_enabled_stderr())
        .log_internal_errors(false)
        .with_filter(filter)
        .boxed()
}
