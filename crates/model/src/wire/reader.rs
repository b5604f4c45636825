//! Reads a response of any API into a partial reply, and shows its text as it comes.

use std::borrow::Cow;

use super::{PartialReply, Wire, halves};
use crate::{
    classify::Cause,
    error_report::ErrorReport,
    failed_attempt::FailedAttempt,
    http::{Payload, Sink},
    text::Preview,
};

/// A model that makes more calls than this in one turn is looping.
const MOST_CALLS: usize = 1000;

pub(crate) struct Reader<'a> {
    wire: &'static dyn Wire,
    partial: PartialReply,
    preview: Preview<'a>,
    pub is_stream: bool,
    /// Once half a character has come, how much of the text is known to hold none.
    joined: Option<usize>,
}

impl<'a> Reader<'a> {
    pub fn new(wire: &'static dyn Wire, preview: Preview<'a>) -> Self {
        Self { wire, partial: PartialReply::default(), preview, is_stream: true, joined: None }
    }

    pub fn finish(self) -> (PartialReply, Preview<'a>) {
        let Self { mut partial, preview, joined, .. } = self;
        if joined.is_some() {
            let arguments = partial.calls.iter_mut().map(|call| &mut call.arguments);
            for text in arguments.chain([&mut partial.text, &mut partial.refusal]) {
                *text = halves::join(text);
            }
            partial.state.values_mut().for_each(halves::join_all);
        }
        (partial, preview)
    }

    /// Joins the halves in the text so far, and gives the length of what is whole.
    fn join_text(&mut self) -> usize {
        let text = &mut self.partial.text;
        let Some(joined) = &mut self.joined else { return text.len() };
        let end = halves::settled(text).len();
        let start = text.floor_char_boundary(*joined).min(end);
        let whole = halves::join(&text[start..end]);
        text.replace_range(start..end, &whole);
        *joined = start + whole.len();
        *joined
    }
}

impl Sink for Reader<'_> {
    fn accept(&mut self, payload: Payload<'_>) -> Result<(), FailedAttempt> {
        let json = match payload {
            _ if self.partial.is_closed => return Ok(()),
            Payload::Error(body) => return Err(ErrorReport::new(200, body).into()),
            Payload::Event(b"[DONE]") => {
                self.partial.is_closed = true;
                return Ok(());
            }
            Payload::Event(json @ [b'{' | b'[', ..]) => json,
            // Some gateways send their keep-alives as data.
            Payload::Event(_) => return Ok(()),
            Payload::Whole(json) => {
                (self.is_stream, self.partial.is_closed) = (false, true);
                json
            }
        };
        let json = String::from_utf8_lossy(json);
        let json = halves::mark(&json);
        if matches!(json, Cow::Owned(_)) {
            self.joined.get_or_insert(0);
        }
        self.wire.read(json.as_bytes(), !self.is_stream, &mut self.partial)?;
        if self.partial.calls.len() > MOST_CALLS {
            return Err(FailedAttempt::new(Cause::Oversized, format!("over {MOST_CALLS} calls")));
        }
        if self.is_stream {
            let whole = self.join_text();
            self.preview.update(&self.partial.text[..whole]);
        }
        Ok(())
    }

    fn progress(&self) -> usize {
        let partial = &self.partial;
        partial.text.len()
            + partial.pieces
            + usize::from(self.is_finished())
            + usize::from(self.is_closed())
    }

    fn is_finished(&self) -> bool {
        self.partial.finish.is_some()
    }

    fn is_closed(&self) -> bool {
        self.partial.is_closed
    }
}
