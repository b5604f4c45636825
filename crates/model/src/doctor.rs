//! Tries a model for real, and names the setting that mends each failure.

use std::sync::atomic::{AtomicBool, Ordering};

use serde::Serialize;
use serde_json::{Value, json};
use taskloom_protocol::{Effect, Image, Message, ToolSpec};

use crate::{
    Finish, ModelError, ModelProgress, ModelRequest, ToolProtocol,
    classify::Cause,
    failed_attempt::FailedAttempt,
    interpret::SHORTEST_TRUNCATION,
    remote::{Answer, Remote},
};

/// Room for a little reasoning before the answer.
const PROBE_CAP: u64 = 1024;
/// A prompt of this many tokens is past the default window of local servers.
const LONG_PROMPT: u64 = 5000;
/// More tokens than an image's caption takes, and fewer than any model spends on the image.
const CAPTION_TOKENS: u64 = 24;
const MOST_NAMES: usize = 30;
const WINDOW_FIELDS: [&str; 6] = [
    "/max_model_len",
    "/context_length",
    "/context_window",
    "/max_context_length",
    "/max_input_tokens",
    "/meta/n_ctx",
];

/// The result of one check.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Diagnosis {
    /// `settings`, `reachable`, `key`, `model`, `streaming`, `tools`, `json_schema`, `window`
    /// or `images` for a model; `sandbox`, `search`, `mcp` or `files` for the tools.
    pub check: String,
    /// Whether the server works as the settings assume.
    pub passed: bool,
    /// What was seen.
    pub detail: String,
    /// What to change.
    pub fix: Option<String>,
}

impl Diagnosis {
    /// A result with these values.
    #[doc(hidden)]
    pub fn new(check: &str, passed: bool, detail: &str, fix: Option<&str>) -> Self {
        Self { check: check.into(), passed, detail: detail.into(), fix: fix.map(str::to_owned) }
    }
}

impl Diagnosis {
    fn pass(check: &str, detail: impl Into<String>) -> Self {
        Self { check: check.into(), passed: true, detail: detail.into(), fix: None }
    }

    fn fail(check: &str, detail: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { passed: false, fix: Some(fix.into()), ..Self::pass(check, detail) }
    }
}

/// The checks in order. Those that cannot be made after a failure are left out.
pub(crate) async fn diagnose(model: Result<Remote, ModelError>) -> Vec<Diagnosis> {
    let doctor = match model {
        Ok(model) => Doctor { model },
        Err(error) => {
            return vec![Diagnosis::fail("settings", "They cannot be used.", error.message)];
        }
    };
    let mut found = vec![
        Diagnosis::pass("reachable", format!("{} answers.", doctor.model.address().public)),
        Diagnosis::pass("key", "The server lets requests in."),
        Diagnosis::pass("model", format!("{} answers.", doctor.model.settings.profile.name)),
    ];
    match doctor.ask("Reply with the word ready.", &[], None, PROBE_CAP).await {
        Ok((_, is_stream)) => found.push(doctor.streaming(is_stream)),
        Err(failure) => {
            let stage = match failure.cause {
                Cause::Unreachable | Cause::Untrusted | Cause::WrongUrl => 0,
                Cause::Key | Cause::Quota => 1,
                _ => 2,
            };
            found[stage] = doctor.failed(&found[stage].check, &failure, "See the server's log.");
            if failure.cause == Cause::UnknownModel {
                found[stage].fix = doctor.name_advice().await.or(found[stage].fix.take());
            }
            found.truncate(stage + 1);
            return found;
        }
    }
    found.extend([doctor.tools().await, doctor.json_schema().await, doctor.window().await]);
    found.push(doctor.images().await);
    found
}

struct Doctor {
    model: Remote,
}

impl Doctor {
    fn streaming(&self, is_stream: bool) -> Diagnosis {
        match (is_stream, self.model.settings.stream) {
            (true, _) => Diagnosis::pass("streaming", "Replies arrive as a stream."),
            (false, false) => Diagnosis::pass("streaming", "Off, as configured."),
            (false, true) => Diagnosis::fail(
                "streaming",
                "Replies arrive whole, so a long one may outlast `idle_timeout_s`.",
                "Set `stream = false`, and `idle_timeout_s` to the time of the longest reply.",
            ),
        }
    }

    async fn tools(&self) -> Diagnosis {
        let fix = match self.model.settings.protocol {
            ToolProtocol::Native => "Set `tool_protocol = \"text\"`.",
            ToolProtocol::Text => "Use a stronger model.",
        };
        let number = json!({"type": "integer"});
        let parameters = json!({"type": "object", "properties": {"a": number, "b": number},
                                "required": ["a", "b"]});
        let tools = [ToolSpec::new("add", "Add two integers.", parameters, Effect::Read)];
        let prompt = "Use the add tool to add 17 and 25.";
        let reply = match self.ask(prompt, &tools, None, PROBE_CAP).await {
            Ok((reply, _)) => reply,
            Err(failure) => return self.failed("tools", &failure, fix),
        };
        if !reply.turn.calls.is_empty() {
            return Diagnosis::pass("tools", "The model called the tool that it was offered.");
        }
        // A prompt that is no longer with a tool than without never held it.
        let bare = self.ask(prompt, &[], None, 16).await.ok().and_then(|(reply, _)| reply.usage);
        let detail = match reply.usage.zip(bare) {
            Some((with, without)) if with.input_tokens <= without.input_tokens => {
                "The server drops `tools` without saying so: the model never saw the tool."
            }
            _ => "The model did not call the tool that it was told to use.",
        };
        Diagnosis::fail("tools", detail, fix)
    }

    /// Plans and outputs are validated and repaired anyway, so only a refusal fails this check.
    async fn json_schema(&self) -> Diagnosis {
        // The prompt does not name the value, so only an enforced schema can produce it.
        let word = json!({"type": "string", "enum": ["loom"]});
        let schema = json!({"type": "object", "properties": {"word": word},
                            "required": ["word"], "additionalProperties": false});
        let detail = match self
            .ask("Reply with a JSON object.", &[], Some(&schema), PROBE_CAP)
            .await
        {
            Ok((reply, _)) => match serde_json::from_str::<Value>(&reply.turn.text) {
                Ok(value) if value["word"] == "loom" => "The server enforces a schema.",
                _ if reply.finish == Finish::Length => "Unknown: the reply was cut short.",
                _ => "Not enforced. Replies are checked here, and sent back when they are wrong.",
            },
            Err(failure) => return self.failed("json_schema", &failure, "See the server's log."),
        };
        Diagnosis::pass("json_schema", detail)
    }

    async fn window(&self) -> Diagnosis {
        let configured = self.model.settings.profile.context_window;
        let too_small = |window: u64| {
            let detail = format!("The server holds {window} tokens, not {configured}.");
            Diagnosis::fail("window", detail, format!("Set `context_window = {window}`."))
        };
        match self.reported_window().await {
            Some(window) if window < configured => return too_small(window),
            Some(window) => return Diagnosis::pass("window", format!("It holds {window} tokens.")),
            None => {}
        }
        let length = LONG_PROMPT.min(configured / 2);
        let prompt = "one ".repeat(length as usize) + "\nReply with the word ready.";
        let read = match self.ask(&prompt, &[], None, 16).await {
            Ok((reply, _)) => reply.usage.map(|usage| usage.input_tokens),
            Err(FailedAttempt { cause: Cause::Overflow(Some(window)), .. }) => {
                return too_small(window);
            }
            Err(failure) => return self.failed("window", &failure, "Lower `context_window`."),
        };
        match read.filter(|read| (SHORTEST_TRUNCATION..length * 9 / 10).contains(read)) {
            Some(read) => Diagnosis::fail(
                "window",
                format!("The server read {read} of {length} tokens, and dropped the rest."),
                "Give the server a larger window (for Ollama, OLLAMA_CONTEXT_LENGTH), and set \
                 `context_window` to match.",
            ),
            None => Diagnosis::pass(
                "window",
                format!("The server does not state it. It took a prompt of {length} tokens."),
            ),
        }
    }

    /// A refusal does no harm, since agents are then told. A silent drop makes a model invent.
    async fn images(&self) -> Diagnosis {
        const PROMPT: &str = "What colour is this image? Reply with one word.";
        const FIX: &str = "Set `images = false`, or use a model and a server that take images.";
        if !self.model.settings.profile.images {
            return Diagnosis::pass("images", "Off, as configured.");
        }
        // A model that guesses seldom says purple.
        let image = Image::new("a.png", "image/png", (256, 256), include_bytes!("purple.png"));
        let messages = [Message::User(PROMPT.to_owned()), Message::Images(vec![image])];
        let is_refused = AtomicBool::new(false);
        let progress = |progress: ModelProgress<'_>| {
            if matches!(progress, ModelProgress::Doubt(_)) {
                is_refused.store(true, Ordering::Relaxed);
            }
        };
        let plain = ModelRequest::new("Do as you are asked, briefly.", &messages);
        let request =
            ModelRequest { max_output_tokens: Some(PROBE_CAP), progress: &progress, ..plain };
        let reply = match self.model.complete(request).await {
            Ok(reply) => reply,
            Err(failure) => {
                return Diagnosis::fail("images", failure.summary(self.model.address()), FIX);
            }
        };
        if is_refused.into_inner() {
            let detail = "The server refuses them, so agents are told that they cannot see them.";
            return Diagnosis::pass("images", detail);
        }
        let colour = reply.turn.text.to_lowercase();
        if ["purple", "violet", "magenta"].iter().any(|name| colour.contains(name)) {
            return Diagnosis::pass("images", "The model named the colour of an image.");
        }
        let bare = self.ask(PROMPT, &[], None, 16).await.ok().and_then(|(reply, _)| reply.usage);
        match reply.usage.zip(bare) {
            Some((with, without))
                if with.input_tokens > without.input_tokens.saturating_add(CAPTION_TOKENS) =>
            {
                let detail = "The server counts an image's tokens, but the model did not name its \
                              colour.";
                let advice = "Try it on an image of your own before you rely on it.";
                Diagnosis::new("images", true, detail, Some(advice))
            }
            Some(_) => {
                let detail = "The server drops images without saying so: the model would invent \
                              what they show.";
                Diagnosis::fail("images", detail, FIX)
            }
            None => {
                let detail = "The model did not name the colour of an image, so the server may \
                              drop images without saying so.";
                Diagnosis::fail("images", detail, FIX)
            }
        }
    }

    async fn listing(&self) -> Option<Value> {
        self.model.endpoint.connection.list_models(self.model.timers).await.ok()
    }

    /// Names the server's models, those most like the one that was asked for first.
    async fn name_advice(&self) -> Option<String> {
        let listing = self.listing().await?;
        let mut names =
            Vec::from_iter(listing["data"].as_array()?.iter().filter_map(|it| it["id"].as_str()));
        let likeness = |name| strsim::jaro_winkler(&self.model.settings.profile.name, name);
        names.sort_by(|a, b| likeness(b).total_cmp(&likeness(a)));
        let more =
            names.len().checked_sub(MOST_NAMES + 1).map(|more| format!(", and {} more", more + 1));
        names.truncate(MOST_NAMES);
        let names = self.model.address().secrets.redact(&names.join(", "));
        (!names.is_empty()).then(|| {
            format!("Set `name` to one that the server has: {names}{}.", more.unwrap_or_default())
        })
    }

    /// The window in the server's list of models.
    async fn reported_window(&self) -> Option<u64> {
        let listing = self.listing().await?;
        let entry = match listing["data"].as_array()?.as_slice() {
            [only] => only,
            all => all.iter().find(|entry| entry["id"] == self.model.settings.profile.name)?,
        };
        WINDOW_FIELDS.iter().find_map(|field| entry.pointer(field)?.as_u64())
    }

    async fn ask(
        &self,
        prompt: &str,
        tools: &[ToolSpec],
        schema: Option<&Value>,
        cap: u64,
    ) -> Result<Answer, FailedAttempt> {
        let messages = [Message::User(prompt.to_owned())];
        let plain = ModelRequest::new("Do as you are asked, briefly.", &messages);
        self.model
            .answer(ModelRequest { tools, schema, max_output_tokens: Some(cap), ..plain })
            .await
    }

    fn failed(&self, check: &str, failure: &FailedAttempt, fix: &str) -> Diagnosis {
        let address = self.model.address();
        Diagnosis::fail(check, failure.summary(address), failure.advice(address).unwrap_or(fix))
    }
}
