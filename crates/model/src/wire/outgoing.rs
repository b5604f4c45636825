//! One attempt's request: what is sent, given the settings and what the server has refused.
//! It borrows the history, and is serialised straight to bytes.

use std::{borrow::Cow, sync::LazyLock};

use serde_json::Value;
use taskloom_protocol::{Digest, Image, Message, Turn};

use super::{
    Body,
    format::{self, Format, WRAPPING_NOTE},
};
use crate::{
    ModelRequest, ToolProtocol,
    dialect::Needs,
    images::{arrange_images, count_images},
    quirks::{Adjustment, Quirks, Sent},
    sendable::not_blank,
    settings::Settings,
    text::protocol::transcript,
    toolset::{Advertised, Toolset},
};

/// Fields that servers refuse in a request with no tools.
const TOOL_FIELDS: [&str; 2] = ["tool_choice", "parallel_tool_calls"];

pub(crate) struct Outgoing<'a> {
    pub model: &'a Settings,
    pub request: ModelRequest<'a>,
    pub toolset: &'a Toolset,
    pub quirks: &'a Quirks,
    pub system: Cow<'a, str>,
    pub messages: Cow<'a, [Message]>,
    pub cap: Option<u64>,
    pub(super) format: Option<Format<'a>>,
    tools: Vec<&'a Advertised>,
    /// The body's optional fields.
    options: Vec<(&'a str, Cow<'a, Value>)>,
    /// The turns before this position go without their reasoning, which the server has refused.
    reasoning_from: usize,
}

/// In a turn's state: it was made without the reasoning of the turns before it.
pub(crate) const FRESH_REASONING: &str = "fresh";

/// What stands between a result and a user message, for a server that wants a turn there.
static ACKNOWLEDGEMENT: LazyLock<Turn> = LazyLock::new(|| Turn::new("Go on.", Vec::new()));

/// A message as an API is to write it.
pub(super) enum Entry<'a> {
    /// The text is empty only if there are images.
    User {
        text: &'a str,
        images: &'a [Image],
    },
    Assistant {
        position: usize,
        turn: &'a Turn,
    },
    Result {
        call_id: Cow<'a, str>,
        text: &'a str,
    },
}

impl<'a> Outgoing<'a> {
    pub fn new(
        model: &'a Settings,
        request: ModelRequest<'a>,
        toolset: &'a Toolset,
        quirks: &'a Quirks,
        cap: Option<u64>,
        sends_images: bool,
    ) -> Self {
        let mut this = Self {
            model,
            request,
            toolset,
            quirks,
            system: request.system.into(),
            messages: request.messages.into(),
            cap: cap
                .or(model.dialect.default_cap(model.profile.context_window))
                .map(|cap| quirks.limit(cap)),
            format: None,
            tools: Vec::new(),
            options: Vec::new(),
            reasoning_from: 0,
        };
        if this.has_text_tools() {
            this.system = [request.system, "\n\n", toolset.prompt()].concat().into();
            this.format = Format::choose(toolset.constraint(request.next), model.dialect, quirks);
        } else if request.tools.is_empty() {
            this.format =
                request.schema.and_then(|schema| Format::choose(schema, model.dialect, quirks));
        } else {
            let advertised = toolset.advertised(model.dialect).iter();
            this.tools = advertised.filter(|tool| !quirks.withholds(&tool.name)).collect();
        }
        if this.is_wrapped() {
            this.system.to_mut().push_str(WRAPPING_NOTE);
        }
        if count_images(request.messages) > 0 {
            let limit = if sends_images { quirks.image_limit() } else { 0 };
            this.messages = arrange_images(request.messages, limit).into();
        }
        // Servers refuse calls in the history of a request that offers no tools.
        if this.tools.is_empty() && request.messages.iter().any(|m| matches!(m, Message::Tool(_))) {
            this.messages = transcript(&this.messages).into();
        }
        if quirks.has(&Adjustment::NoSystemRole)
            && let Some(Message::User(first)) = this.messages.to_mut().first_mut()
        {
            *first = format!("{}\n\n{first}", std::mem::take(&mut this.system));
        }
        this.options = this.choose_options();
        let is_fresh = |turn: &Turn| turn.state.iter().any(|it| it[FRESH_REASONING] == true);
        let mut messages = this.messages.iter();
        let fresh =
            messages.rposition(|it| matches!(it, Message::Assistant(turn) if is_fresh(turn)));
        this.reasoning_from = fresh.unwrap_or(0);
        this
    }

    pub fn leave_out_reasoning(&mut self) {
        self.reasoning_from = self.messages.len();
    }

    pub fn has_left_out_reasoning(&self) -> bool {
        self.reasoning_from == self.messages.len()
    }

    pub fn has_text_tools(&self) -> bool {
        self.model.protocol == ToolProtocol::Text && !self.request.tools.is_empty()
    }

    pub fn has_format(&self) -> bool {
        self.format.is_some()
    }

    /// Whether the reply was asked for inside an object, which is then no part of it.
    pub fn is_wrapped(&self) -> bool {
        self.format.as_ref().is_some_and(Format::is_wrapped)
    }

    pub fn unwrapped<'t>(&self, reply: &'t str) -> &'t str {
        self.is_wrapped().then(|| format::unwrap(reply)).flatten().unwrap_or(reply)
    }

    fn is_stream(&self) -> bool {
        self.model.stream && !self.quirks.omits("stream")
    }

    /// The whole body, of which `write` writes the conversation.
    pub fn to_json(
        &self,
        write: impl FnOnce(&mut Body) -> serde_json::Result<()>,
    ) -> serde_json::Result<Vec<u8>> {
        let mut body = Body::default();
        body.field("model", &self.model.profile.name)?;
        write(&mut body)?;
        if !self.tools.is_empty() {
            body.field("tools", &Vec::from_iter(self.tools.iter().map(|tool| &tool.json)))?;
        }
        self.options.iter().try_for_each(|(name, value)| body.field(name, value))?;
        Ok(body.finish())
    }

    pub fn image_count(&self) -> usize {
        count_images(&self.messages)
    }

    pub fn sent(&self) -> Sent<'a> {
        Sent {
            fields: self.options.iter().map(|(name, _)| *name).collect(),
            tools: self.tools.iter().map(|tool| tool.name.as_str()).collect(),
            cap: self.cap,
            images: self.image_count(),
            format: self.format.as_ref().map(Format::sent),
        }
    }

    /// The turn's state, or null if another model made it or this one refuses it.
    pub(super) fn state_of<'t>(&self, position: usize, turn: &'t Turn) -> &'t Value {
        let is_wanted = |state: &&Value| {
            state["model"] == self.model.tag
                && position >= self.reasoning_from
                && !self.quirks.has(&Adjustment::StripReasoning)
        };
        turn.state.as_ref().filter(is_wanted).unwrap_or(&Value::Null)
    }

    /// The id that is sent for a call of the assistant turn at `position`.
    pub(super) fn call_id<'t>(&self, position: usize, id: &'t str) -> Cow<'t, str> {
        let is_short = id.len() == 9 && id.bytes().all(|byte| byte.is_ascii_alphanumeric());
        if is_short || !self.quirks.has(&Adjustment::ShortIds) {
            return id.into();
        }
        format!("{:.9}", Digest::of(format!("{position}/{id}"))).into()
    }

    /// The conversation, with each user message and its images as one entry.
    pub(super) fn history(&self) -> Vec<Entry<'_>> {
        let mut entries = Vec::with_capacity(self.messages.len());
        let mut turn_position = 0;
        for (position, message) in self.messages.iter().enumerate() {
            let is_from_user = matches!(message, Message::User(_) | Message::Images(_));
            let follows_result = matches!(entries.last(), Some(Entry::Result { .. }));
            if is_from_user && follows_result && self.quirks.has(&Adjustment::TurnAfterResults) {
                entries.push(Entry::Assistant { position, turn: &ACKNOWLEDGEMENT });
            }
            match message {
                Message::User(text) => {
                    entries.push(Entry::User { text: not_blank(text), images: &[] })
                }
                Message::Images(attached) if attached.is_empty() => {}
                Message::Images(attached) => match entries.last_mut() {
                    Some(Entry::User { images: images @ [], .. }) => *images = attached,
                    _ => entries.push(Entry::User { text: "", images: attached }),
                },
                Message::Assistant(turn) => {
                    turn_position = position;
                    entries.push(Entry::Assistant { position, turn });
                }
                Message::Tool(result) => entries.push(Entry::Result {
                    call_id: self.call_id(turn_position, &result.call_id),
                    text: not_blank(&result.text),
                }),
                _ => {}
            }
        }
        entries
    }

    fn choose_options(&self) -> Vec<(&'a str, Cow<'a, Value>)> {
        let Self { model, quirks, .. } = *self;
        let mut options: Vec<(&'a str, Cow<'a, Value>)> = Vec::with_capacity(6);
        let mut set = |name: &'a str, value| {
            options.retain(|(earlier, _)| *earlier != name);
            options.extend((!quirks.omits(name)).then_some((name, value)));
        };
        let temperature = model.temperature.map(|value| ("temperature", value.into()));
        let stream = self.is_stream().then(|| ("stream", true.into()));
        let needs = Needs { cap: self.cap, is_stream: self.is_stream(), quirks };
        for (name, value) in
            temperature.into_iter().chain(model.dialect.options(needs)).chain(stream)
        {
            set(name, Cow::Owned(value));
        }
        for (name, value) in &model.extra_body {
            if !self.tools.is_empty() || !TOOL_FIELDS.contains(&name.as_str()) {
                set(name, Cow::Borrowed(value));
            }
        }
        if !self.tools.is_empty() && quirks.has(&Adjustment::ReasoningOff) {
            set("reasoning_effort", Cow::Owned("none".into()));
        }
        options
    }
}
