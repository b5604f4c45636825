//! An agent's conversation, with the size of each message. Messages leave it only in whole rounds,
//! so a call is never parted from its results, and the task's own message never leaves.

use std::fmt::Write;

use taskloom_model::ModelRequest;
use taskloom_protocol::{Image, Message, ToolResult, Turn, text::estimate_tokens};
use taskloom_tool::ToolOutput;

use crate::{
    Trail,
    allowance::Allowance,
    cut_results::{CutResults, READ_RESULT},
};

/// What a server's template adds to each message or call.
const FRAMING: u64 = 12;
/// A result this small is not worth replacing by a mark.
const SMALL_RESULT: u64 = 80;

#[derive(Clone, Copy)]
struct Size {
    tokens: u64,
    bytes: usize,
    /// For a tool result, its number.
    result: Option<usize>,
}

pub(crate) struct History {
    messages: Vec<Message>,
    sizes: Vec<Size>,
    /// The index of the task's own message. Before it come the earlier turns of a conversation.
    task: usize,
    /// How many messages the task has: its text, and its images if it has any.
    task_length: usize,
    results: usize,
    pub cut: CutResults,
}

impl History {
    pub(crate) fn new(earlier: Vec<Message>, task: String, images: Vec<Image>) -> Self {
        let index = earlier.len();
        let mut messages = earlier;
        messages.push(Message::User(task));
        messages.extend((!images.is_empty()).then_some(Message::Images(images)));
        let task_length = messages.len() - index;
        let sizes = messages.iter().map(|message| size_of(message, None)).collect();
        Self { messages, sizes, task: index, task_length, results: 0, cut: CutResults::default() }
    }

    pub(crate) fn messages(&self) -> &[Message] {
        &self.messages
    }

    pub(crate) fn tokens(&self) -> u64 {
        self.sizes.iter().map(|size| size.tokens).sum()
    }

    pub(crate) fn task_tokens(&self) -> u64 {
        self.sizes[self.task..][..self.task_length].iter().map(|size| size.tokens).sum()
    }

    /// Whether it holds nothing but the task.
    pub(crate) fn is_only_task(&self) -> bool {
        self.messages.len() == self.task_length
    }

    pub(crate) fn bytes(&self) -> usize {
        self.sizes.iter().map(|size| size.bytes).sum()
    }

    pub(crate) fn set_task(&mut self, text: String) {
        self.messages[self.task] = Message::User(text);
        self.remeasure(self.task);
    }

    pub(crate) fn push_turn(&mut self, turn: Turn) {
        self.push(Message::Assistant(turn), None);
    }

    /// Adds as much of a result as its allowance permits.
    pub(crate) fn push_result(
        &mut self,
        call_id: String,
        output: ToolOutput,
        allowance: Allowance,
        trail: &Trail,
    ) {
        self.results += 1;
        let mut result =
            ToolResult::new(call_id, self.cut.show(self.results, output.text, allowance));
        result.images = allowance.admit_images(output.images.clone(), &mut result.text);
        for image in &output.images {
            trail.note_image(image, result.images.iter().any(|it| it.name == image.name));
        }
        self.push(Message::Tool(result), Some(self.results));
        self.drop_images_past_request_limits();
    }

    /// A request has limits on bytes and images that a large window does not keep. The oldest
    /// results lose their images first.
    fn drop_images_past_request_limits(&mut self) {
        for index in 0..self.messages.len() {
            let images = self.messages.iter().flat_map(|message| match message {
                Message::Images(images) | Message::Tool(ToolResult { images, .. }) => &images[..],
                _ => &[],
            });
            if Image::fit_one_request(images) {
                return;
            }
            if let Message::Tool(result) = &mut self.messages[index]
                && !std::mem::take(&mut result.images).is_empty()
            {
                result.text += "\n[Its images are left out, as a request can hold no more. To see \
                    them, repeat the call that gave them.]";
                self.remeasure(index);
            }
        }
    }

    /// Tells the model something. Strict servers want no user message after a result or another
    /// user message, so there the note joins the last one.
    pub(crate) fn push_note(&mut self, note: &str) {
        match self.messages.last_mut() {
            Some(Message::User(text) | Message::Tool(ToolResult { text, .. })) => {
                let _ = write!(text, "\n\n{note}");
                self.remeasure(self.messages.len() - 1);
            }
            _ => self.push(Message::User(note.to_owned()), None),
        }
    }

    /// Replaces results by a mark, oldest first, until the history is down to `tokens`. Those that
    /// the model has not read yet stay.
    pub(crate) fn cut_old_results(&mut self, tokens: u64) {
        let mut total = self.tokens();
        let latest_round = self.round_starts().next_back().unwrap_or(0);
        for index in 0..latest_round {
            let size = self.sizes[index];
            let (Message::Tool(result), Some(number)) = (&mut self.messages[index], size.result)
            else {
                continue;
            };
            if total > tokens && size.tokens > SMALL_RESULT {
                let mut mark = format!(
                    "[Removed to save room. Call {READ_RESULT} with result {number} to see it.]"
                );
                if !std::mem::take(&mut result.images).is_empty() {
                    mark += " [To see its images again, repeat the call that gave them.]";
                }
                self.cut.put(number, std::mem::replace(&mut result.text, mark));
                self.remeasure(index);
                total = total - size.tokens + self.sizes[index].tokens;
            }
        }
    }

    /// Removes all but the task and the latest rounds that fit `tokens`, and gives what was removed
    /// as a transcript.
    pub(crate) fn take_old_rounds(&mut self, tokens: u64) -> String {
        let mut kept = (self.messages.len(), 0);
        for start in self.round_starts().rev() {
            let total =
                kept.1 + self.sizes[start..kept.0].iter().map(|size| size.tokens).sum::<u64>();
            if total > tokens {
                break;
            }
            kept = (start, total);
        }
        let transcript = self.transcript_until(kept.0);
        let first_round = self.task + self.task_length;
        let old =
            self.messages.drain(first_round..kept.0).zip(self.sizes.drain(first_round..kept.0));
        for (message, size) in old {
            if let (Message::Tool(result), Some(number)) = (message, size.result) {
                self.cut.put(number, result.text);
            }
        }
        self.messages.drain(..self.task);
        self.sizes.drain(..self.task);
        self.task = 0;
        transcript
    }

    /// The size of the latest round, which the model has not answered yet.
    pub(crate) fn latest_round_tokens(&self) -> u64 {
        let start = self.round_starts().next_back().unwrap_or(self.sizes.len());
        self.sizes[start..].iter().map(|size| size.tokens).sum()
    }

    /// All but the task as plain text, for a request that offers no tools.
    pub(crate) fn transcript(&self) -> String {
        self.transcript_until(self.messages.len())
    }

    /// Checks the shape that every server demands.
    pub(crate) fn validate(&self) -> Result<(), &'static str> {
        if !matches!(self.messages.first(), Some(Message::User(_))) {
            return Err("it does not begin with a user message");
        }
        let mut messages = self.messages.iter();
        while let Some(message) = messages.next() {
            match message {
                Message::Tool(_) => return Err("a result has no call"),
                Message::Assistant(turn) => {
                    for call in &turn.calls {
                        if !matches!(messages.next(), Some(Message::Tool(result)) if result.call_id == call.id)
                        {
                            return Err("a call has no result");
                        }
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn transcript_until(&self, end: usize) -> String {
        let mut text = String::new();
        for index in (0..end).filter(|&index| index != self.task) {
            let _ = match (&self.messages[index], self.sizes[index].result) {
                (Message::Assistant(turn), _) => {
                    let calls = turn
                        .calls
                        .iter()
                        .map(|call| format!(" [called {} {}]", call.name, call.arguments));
                    writeln!(text, "Agent: {}{}", turn.text, calls.collect::<String>())
                }
                (Message::Tool(result), Some(number)) => {
                    writeln!(text, "Result {number}: {}", result.text)
                }
                (Message::User(said), _) => writeln!(text, "User: {said}"),
                _ => Ok(()),
            };
        }
        text
    }

    /// A round is a turn of the model's with all that answers it.
    fn round_starts(&self) -> impl DoubleEndedIterator<Item = usize> {
        let is_turn = |index: &usize| matches!(self.messages[*index], Message::Assistant(_));
        (self.task + 1..self.messages.len()).filter(is_turn)
    }

    fn push(&mut self, message: Message, result: Option<usize>) {
        self.sizes.push(size_of(&message, result));
        self.messages.push(message);
    }

    fn remeasure(&mut self, index: usize) {
        self.sizes[index] = size_of(&self.messages[index], self.sizes[index].result);
    }
}

/// An estimate of all that a request sends.
pub fn prompt_tokens(request: &ModelRequest<'_>) -> u64 {
    let messages = request.messages.iter().map(|message| size_of(message, None).tokens);
    let tools = estimate_tokens(&serde_json::json!(request.tools).to_string());
    estimate_tokens(request.system) + tools + messages.sum::<u64>()
}

/// An estimate of what a model said.
pub fn tokens_of(turn: &Turn) -> u64 {
    let calls = turn.calls.iter().flat_map(|call| [&call.id, &call.name, &call.arguments]);
    let state = turn.state.as_ref().map_or(0, |state| estimate_tokens(&state.to_string()));
    let framing = FRAMING * 2 * turn.calls.len() as u64;
    calls.chain([&turn.text]).map(|text| estimate_tokens(text)).sum::<u64>() + state + framing
}

fn size_of(message: &Message, result: Option<usize>) -> Size {
    let (tokens, bytes) = match message {
        Message::User(text) => (estimate_tokens(text), text.len()),
        Message::Tool(ToolResult { text, call_id, images, .. }) => {
            let images: u64 = images.iter().map(Image::estimate_tokens).sum();
            (estimate_tokens(text) + estimate_tokens(call_id) + images, text.len())
        }
        Message::Assistant(turn) => (tokens_of(turn), turn.text.len()),
        Message::Images(images) => (images.iter().map(Image::estimate_tokens).sum(), 0),
        _ => (0, 0),
    };
    Size { tokens: tokens + FRAMING, bytes, result }
}
