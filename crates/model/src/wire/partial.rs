//! A reply while its pieces arrive, in the server's own terms.

use std::borrow::Cow;

use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Map, Value};
use taskloom_protocol::Usage;

use crate::{classify::Cause, error_report::ErrorReport, failed_attempt::FailedAttempt};

#[derive(Default)]
pub(crate) struct PartialReply {
    pub text: String,
    pub refusal: String,
    pub calls: Vec<PartialCall>,
    /// What the model needs back, by the field that it goes back in.
    pub state: Map<String, Value>,
    pub finish: Option<String>,
    pub usage: Option<Usage>,
    /// The server's name for the model that answered.
    pub model: Option<String>,
    /// Whether any part of a reply came, however empty.
    pub has_begun: bool,
    /// Whether the server said that nothing follows.
    pub is_closed: bool,
    /// How many pieces of calls and reasoning came.
    pub pieces: usize,
}

#[derive(Default)]
pub(crate) struct PartialCall {
    pub index: Option<u64>,
    pub id: String,
    pub name: String,
    pub arguments: String,
    pub extra_content: Option<Value>,
    /// Whether it may be no more than the name of the call before it, said again.
    pub may_be_echo: bool,
    /// Where in `arguments` the latest piece starts, while each piece has repeated the one before.
    snapshot: Option<usize>,
}

/// A piece of a call. What is absent, null or blank on the wire is empty here.
#[derive(Default)]
pub(super) struct Piece<'a> {
    pub index: Option<u64>,
    pub id: Cow<'a, str>,
    pub name: Cow<'a, str>,
    pub arguments: Cow<'a, str>,
    pub extra_content: Option<Value>,
}

impl PartialReply {
    /// Adds a piece to the call that it continues, or opens a call with it.
    pub(super) fn add_piece(&mut self, piece: Piece<'_>) {
        let by_index = |call: &PartialCall| piece.index.is_none() || call.index == piece.index;
        let by_id =
            |call: &PartialCall| !piece.id.is_empty() && call.id == piece.id && by_index(call);
        let is_bare = piece.id.is_empty() && piece.name.is_empty() && !piece.arguments.is_empty();
        let last = self.calls.len().checked_sub(1);
        let candidate = (self.calls.iter().rposition(by_id))
            .or_else(|| self.calls.iter().rposition(by_index))
            .or_else(|| last.filter(|&last| is_bare && !self.calls[last].is_complete()));
        match candidate.map(|position| &mut self.calls[position]) {
            Some(call) if call.is_continued_by(&piece) => {
                self.pieces += usize::from(!piece.arguments.is_empty());
                call.extend(piece);
            }
            earlier => {
                let may_be_echo =
                    piece.id.is_empty() && earlier.is_some_and(|c| c.name == piece.name);
                self.add_call(piece).may_be_echo = may_be_echo;
            }
        }
    }

    pub(super) fn add_call(&mut self, piece: Piece<'_>) -> &mut PartialCall {
        self.pieces += 1;
        let call =
            self.calls.push_mut(PartialCall { index: piece.index, ..PartialCall::default() });
        call.extend(piece);
        call
    }

    pub(super) fn set_model(&mut self, name: &str) {
        if self.model.is_none() && !name.is_empty() {
            self.model = Some(name.to_owned());
        }
    }

    /// Adds to a list of what the model needs back.
    pub(super) fn keep(&mut self, list: &str, item: Value) {
        if let Value::Array(items) = self.state.entry(list).or_insert(Value::Array(Vec::new())) {
            items.push(item);
        }
    }

    pub(super) fn add_reasoning(&mut self, field: &str, text: &str) {
        self.pieces += 1;
        match self.state.get_mut(field) {
            Some(Value::String(so_far)) => so_far.push_str(text),
            _ => _ = self.state.insert(field.to_owned(), text.into()),
        }
    }

    /// Joins the pieces of each block of `reasoning_details`, whose signature covers the whole.
    pub(super) fn add_reasoning_detail(&mut self, piece: Map<String, Value>) {
        self.pieces += 1;
        let blocks = self.state.entry("reasoning_details").or_insert(Value::Array(Vec::new()));
        let Value::Array(blocks) = blocks else { return };
        let is_encrypted = piece.contains_key("data");
        let is_same =
            |block: &&mut Value| ["type", "index"].iter().all(|k| block.get(k) == piece.get(*k));
        let Some(block) = blocks.iter_mut().rfind(is_same).filter(|_| !is_encrypted) else {
            return blocks.push(piece.into());
        };
        for (key, value) in piece {
            match (&mut block[&key], value) {
                (Value::String(so_far), Value::String(more))
                    if key == "text" || key == "summary" =>
                {
                    so_far.push_str(&more);
                }
                (slot, value) if !value.is_null() && value != "" => *slot = value,
                _ => {}
            }
        }
    }

    /// The last report wins, since servers that send several send running totals.
    pub(super) fn set_usage(&mut self, counts: &Counts) {
        let input = counts.prompt_tokens.or(counts.input_tokens).unwrap_or(0);
        let output = counts.completion_tokens.or(counts.output_tokens).unwrap_or(0);
        // Some servers count reasoning in the total alone.
        let output = output.max(counts.total_tokens.unwrap_or(0).saturating_sub(input));
        let details =
            counts.prompt_tokens_details.as_ref().or(counts.input_tokens_details.as_ref());
        let cached = details.and_then(|details| details.cached_tokens);
        if input > 0 {
            let usage = self.usage.insert(Usage::new(input, output));
            usage.cached_tokens = cached.or(counts.prompt_cache_hit_tokens).unwrap_or(0);
            let written =
                details.and_then(|it| it.cache_write_tokens.or(it.cache_creation_input_tokens));
            usage.cache_write_tokens = written.or(counts.cache_creation_input_tokens).unwrap_or(0);
        }
    }
}

impl PartialCall {
    fn is_complete(&self) -> bool {
        is_object(&self.arguments)
    }

    fn is_continued_by(&self, piece: &Piece<'_>) -> bool {
        if !piece.id.is_empty() && !self.id.is_empty() && piece.id != self.id {
            // A few servers mint an id for every piece.
            return piece.name.is_empty() && !piece.arguments.is_empty() && !self.is_complete();
        }
        if piece.name.is_empty() || self.name.is_empty() {
            return true;
        }
        if piece.name != self.name {
            // The rest of a name that came in pieces.
            return piece.index.is_some() && self.arguments.is_empty();
        }
        let is_repeat = piece.arguments.is_empty() || piece.arguments == self.arguments;
        (!piece.id.is_empty() && is_repeat) || !self.is_complete()
    }

    fn extend(&mut self, piece: Piece<'_>) {
        if self.id.is_empty() {
            self.id = piece.id.into_owned();
        }
        if self.name != piece.name {
            self.name.push_str(&piece.name);
        }
        self.extra_content = piece.extra_content.or(self.extra_content.take());
        if piece.arguments.is_empty() {
            return;
        }
        // Some servers open with `{}`, some send all arguments so far in each piece, and some end
        // by sending the whole again.
        if self.arguments == "{}" || piece.arguments == self.arguments && self.is_complete() {
            self.arguments.clear();
        }
        let previous = &self.arguments[self.snapshot.unwrap_or(0).min(self.arguments.len())..];
        self.snapshot = piece.arguments.starts_with(previous).then_some(self.arguments.len());
        if self.snapshot.is_some() && !previous.is_empty() && is_object(&piece.arguments) {
            self.arguments.clear();
            self.snapshot = None;
        }
        self.arguments.push_str(&piece.arguments);
    }
}

fn is_object(json: &str) -> bool {
    json.trim_end().ends_with('}') && serde_json::from_str::<IgnoredAny>(json).is_ok()
}

/// Token counts, under the names of OpenAI's APIs and of their imitations.
#[derive(Deserialize)]
pub(super) struct Counts {
    prompt_tokens: Option<u64>,
    input_tokens: Option<u64>,
    completion_tokens: Option<u64>,
    output_tokens: Option<u64>,
    total_tokens: Option<u64>,
    prompt_cache_hit_tokens: Option<u64>,
    cache_creation_input_tokens: Option<u64>,
    prompt_tokens_details: Option<Cached>,
    input_tokens_details: Option<Cached>,
}

#[derive(Deserialize)]
struct Cached {
    cached_tokens: Option<u64>,
    cache_write_tokens: Option<u64>,
    cache_creation_input_tokens: Option<u64>,
}

/// The failure for a payload that is no reply: an error in some envelope, or else damage.
pub(super) fn unreadable(payload: &[u8], error: &serde_json::Error) -> FailedAttempt {
    if payload.starts_with(b"<") || serde_json::from_slice::<IgnoredAny>(payload).is_ok() {
        return ErrorReport::new(200, payload).into();
    }
    FailedAttempt::new(Cause::Transient, format!("its reply was cut or garbled ({error})"))
}

pub(super) fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
