//! A mock server, and a model that talks to it.

use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Value, json};
use taskloom_model::{
    Endpoints, Model, ModelConfig, ModelError, ModelProgress, ModelReply, ModelRequest,
};
use taskloom_protocol::{Effect, Message, ToolResult, ToolSpec, Turn};
use wiremock::{Mock, MockServer, Request, Respond, ResponseTemplate, matchers::any};

pub struct Server(pub MockServer);

impl Server {
    pub async fn start(respond: impl Respond + 'static) -> Self {
        let server = MockServer::start().await;
        Mock::given(any()).respond_with(respond).mount(&server).await;
        Self(server)
    }

    pub fn url(&self) -> String {
        format!("{}/v1", self.0.uri())
    }

    pub fn model(&self, settings: &str) -> Arc<dyn Model> {
        Endpoints::default().model(&config(&self.url(), settings)).unwrap()
    }

    pub async fn requests(&self) -> Vec<Request> {
        self.0.received_requests().await.unwrap()
    }

    pub async fn last_body(&self) -> Value {
        body(self.requests().await.last().unwrap())
    }
}

pub fn config(url: &str, settings: &str) -> ModelConfig {
    toml::from_str(&format!("base_url = {url:?}\n{settings}")).unwrap()
}

pub fn body(request: &Request) -> Value {
    request.body_json().unwrap_or_default()
}

pub fn mentions(request: &Request, text: &str) -> bool {
    String::from_utf8_lossy(&request.body).contains(text)
}

pub fn chunk(delta: Value) -> Value {
    json!({"choices": [{"index": 0, "delta": delta, "finish_reason": null}]})
}

pub fn ending(reason: &str) -> Value {
    json!({"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]})
}

pub fn events(chunks: impl IntoIterator<Item = Value>) -> String {
    chunks.into_iter().map(|chunk| format!("data: {chunk}\n\n")).collect()
}

pub fn stream(chunks: impl IntoIterator<Item = Value>) -> ResponseTemplate {
    let body = events(chunks) + "data: [DONE]\n\n";
    ResponseTemplate::new(200).set_body_raw(body, "text/event-stream")
}

pub fn says(text: &str) -> ResponseTemplate {
    stream([chunk(json!({"content": text})), ending("stop")])
}

pub fn says_after_reading(text: &str, prompt_tokens: u64) -> ResponseTemplate {
    let usage = json!({"usage": {"prompt_tokens": prompt_tokens, "completion_tokens": 10}});
    stream([chunk(json!({"content": text})), ending("stop"), usage])
}

pub fn refuses(status: u16, message: &str) -> ResponseTemplate {
    ResponseTemplate::new(status).set_body_json(json!({"error": {"message": message}}))
}

pub fn tool(name: &str, parameters: Value) -> ToolSpec {
    ToolSpec::new(name, "A tool.", parameters, Effect::Read)
}

/// `f` takes a string `s` and an integer `n`; `g` takes nothing.
pub fn tools() -> Vec<ToolSpec> {
    let fields = json!({"s": {"type": "string"}, "n": {"type": "integer"}});
    vec![tool("f", json!({"type": "object", "properties": fields})), tool("g", json!({}))]
}

/// A question, `turn`, and a result for each of its calls.
pub fn history(turn: Turn) -> Vec<Message> {
    let results = turn.calls.iter().map(|call| Message::Tool(ToolResult::new(&call.id, "42")));
    let results: Vec<_> = results.collect();
    [question(), vec![Message::Assistant(turn)], results].concat()
}

pub fn question() -> Vec<Message> {
    vec![Message::User("Question?".into())]
}

pub fn request<'a>(messages: &'a [Message], tools: &'a [ToolSpec]) -> ModelRequest<'a> {
    let mut request = ModelRequest::new("System.", messages);
    request.tools = tools;
    request
}

pub async fn ask(model: &Arc<dyn Model>) -> Result<ModelReply, ModelError> {
    model.complete(request(&question(), &tools())).await
}

/// What a listener was told during a request.
#[derive(Default)]
pub struct Heard {
    /// The text since the last restart, in its pieces.
    pub pieces: Vec<String>,
    pub restarts: usize,
    pub delays: Vec<std::time::Duration>,
    pub warnings: Vec<String>,
    pub doubts: Vec<String>,
}

pub async fn listen(
    model: &Arc<dyn Model>,
    request: ModelRequest<'_>,
) -> (Result<ModelReply, ModelError>, Heard) {
    let heard = Mutex::new(Heard::default());
    let progress = |progress: ModelProgress<'_>| {
        let mut heard = heard.lock();
        match progress {
            ModelProgress::Text(text) => heard.pieces.push(text.into()),
            ModelProgress::Restart => (heard.pieces, heard.restarts) = (vec![], heard.restarts + 1),
            ModelProgress::Delay { delay, .. } => heard.delays.push(delay),
            ModelProgress::Warning(warning) => heard.warnings.push(warning.into()),
            ModelProgress::Doubt(doubt) => heard.doubts.push(doubt.message.clone()),
            _ => {}
        }
    };
    let mut request = request;
    request.progress = &progress;
    let result = model.complete(request).await;
    (result, heard.into_inner())
}
