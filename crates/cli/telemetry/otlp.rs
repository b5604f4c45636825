//! Exports spans by OTLP over HTTP, as the standard `OTEL_*` variables say.
//!
//! | Span | One for each | Main attributes |
//! |---|---|---|
//! | `invoke_workflow` | run | `taskloom.run.id`, `taskloom.run.status` |
//! | `invoke_agent ROLE` | task, plan, answer or summary | `gen_ai.agent.name`, `taskloom.task.id` |
//! | `chat MODEL` | model call, with its retries | `gen_ai.provider.name`, `gen_ai.request.model`, `gen_ai.response.*`, `gen_ai.usage.*`, `server.*`, `error.type` |
//! | `execute_tool NAME` | tool call | `gen_ai.tool.name`, `gen_ai.tool.call.id`, `error.type` |
//! | `embeddings MODEL` | batch of texts | `gen_ai.request.model` |

use std::{collections::HashMap, env, time::Duration};

use opentelemetry::{
    Array, ContextGuard, KeyValue, Value, propagation::TextMapPropagator, trace::TracerProvider,
};
use opentelemetry_otlp::{Protocol, WithExportConfig};
use opentelemetry_sdk::{
    Resource,
    error::OTelSdkResult,
    propagation::TraceContextPropagator,
    trace::{SdkTracerProvider, SpanData, SpanExporter},
};
use tokio::runtime::Runtime;
use tracing::Level;
use tracing_subscriber::{Layer, filter::filter_fn};

use super::Sink;
use crate::output;

/// How long the process's exit waits for a collector.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(3);

/// The export of spans. Dropping it sends those that are left.
pub struct Export {
    provider: SdkTracerProvider,
    /// Puts this thread's spans in the trace that `TRACEPARENT` names.
    _parent: ContextGuard,
}

impl Export {
    /// Starts the export if it is asked for. Telemetry never fails a command.
    pub fn start() -> Option<Self> {
        let provider = is_wanted().then(provider)?;
        let warn =
            |error: &_| output::note(format_args!("warning: no spans are exported: {error}"));
        let carrier = ["traceparent", "tracestate"]
            .map(|name| Some((name.to_owned(), env::var(name.to_uppercase()).ok()?)));
        let parent = TraceContextPropagator::new()
            .extract(&HashMap::<_, _>::from_iter(carrier.into_iter().flatten()));
        Some(Self { provider: provider.inspect_err(warn).ok()?, _parent: parent.attach() })
    }

    /// Takes our own spans only. Log lines stay out, since they may quote a model or a tool.
    pub fn sink(&self) -> Sink {
        let is_ours = filter_fn(|site| {
            site.is_span() && *site.level() <= Level::INFO && site.target().starts_with("taskloom")
        });
        tracing_opentelemetry::layer()
            .with_tracer(self.provider.tracer("taskloom"))
            .with_location(false)
            .with_threads(false)
            .with_target(false)
            .with_tracked_inactivity(false)
            .with_filter(is_ours)
            .boxed()
    }
}

impl Drop for Export {
    fn drop(&mut self) {
        if let Err(error) = self.provider.shutdown_with_timeout(FLUSH_TIMEOUT) {
            output::note(format_args!("warning: some spans were not exported: {error}"));
        }
    }
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().map(|value| value.trim().to_lowercase()).filter(|value| !value.is_empty())
}

/// An exporter's setting for traces, else the one for all signals.
fn setting(name: &str) -> Option<String> {
    variable(&format!("OTEL_EXPORTER_OTLP_TRACES_{name}"))
        .or_else(|| variable(&format!("OTEL_EXPORTER_OTLP_{name}")))
}

fn is_wanted() -> bool {
    let names_otlp = |list: String| list.split(',').any(|exporter| exporter.trim() == "otlp");
    variable("OTEL_SDK_DISABLED").as_deref() != Some("true")
        && variable("OTEL_TRACES_EXPORTER").map_or(setting("ENDPOINT").is_some(), names_otlp)
}

fn provider() -> anyhow::Result<SdkTracerProvider> {
    let protocol = match setting("PROTOCOL").as_deref() {
        None | Some("http/protobuf") => Protocol::HttpBinary,
        Some("http/json") => Protocol::HttpJson,
        Some(other) => anyhow::bail!("the protocol `{other}` is not http/protobuf or http/json"),
    };
    let otlp = opentelemetry_otlp::SpanExporter::builder().with_http().with_protocol(protocol);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let mut resource = Resource::builder();
    let is_named = variable("OTEL_SERVICE_NAME").is_some()
        || variable("OTEL_RESOURCE_ATTRIBUTES").is_some_and(|list| list.contains("service.name"));
    if !is_named {
        resource = resource.with_service_name("taskloom");
    }
    Ok(SdkTracerProvider::builder()
        .with_resource(resource.build())
        .with_batch_exporter(OwnRuntime { otlp: otlp.build()?, runtime })
        .build())
}

/// The SDK exports from a plain thread, and does so last after the command's runtime has gone.
#[derive(Debug)]
struct OwnRuntime {
    otlp: opentelemetry_otlp::SpanExporter,
    runtime: Runtime,
}

impl SpanExporter for OwnRuntime {
    async fn export(&self, mut batch: Vec<SpanData>) -> OTelSdkResult {
        batch.iter_mut().flat_map(|span| &mut span.attributes).for_each(restore_list);
        self.runtime.block_on(self.otlp.export(batch))
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.otlp.set_resource(resource);
    }
}

/// A field of `tracing` cannot be a list, so the one that the conventions want comes as JSON.
fn restore_list(attribute: &mut KeyValue) {
    if attribute.key.as_str() == "gen_ai.response.finish_reasons"
        && let Ok(reasons) = serde_json::from_str::<Vec<String>>(&attribute.value.as_str())
    {
        attribute.value =
            Value::Array(Array::String(reasons.into_iter().map(Into::into).collect()));
    }
}
