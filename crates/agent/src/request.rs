//! One model request: fitted to the window, within the budget, and on the tape.

use std::borrow::Cow;

use parking_lot::Mutex;
use serde_json::json;
use taskloom_journal::{RecordKind, TapeError};
use taskloom_model::{
    Finish, ModelError, ModelErrorKind, ModelProgress, ModelReply, ModelRequest, NextMove,
};
use taskloom_protocol::{
    Digest, Doubt, DoubtKind, EventKind, Message, Usage, text::estimate_tokens,
};

use crate::{
    Agent, Session, Stop, budget::Need, cut_results::CutResults, history::tokens_of,
    records::ModelRecord,
};

/// How often one request is shrunk and sent again.
const MAX_OVERFLOWS: u32 = 6;
/// A reply capped below this is not worth asking for.
const LEAST_REPLY: u64 = 64;
/// No server has a window so small that it cuts a prompt shorter than this.
const SMALLEST_WINDOW: u64 = 500;

impl Session<'_> {
    /// The model's next reply. `raised_cap` replaces the usual cap on its length.
    pub(crate) async fn think(&mut self, raised_cap: Option<u64>) -> Result<ModelReply, Stop> {
        // Boxed, so that a task does not carry the room for compacting through every step.
        Box::pin(self.fit()).await?;
        let mut overflows = 0;
        loop {
            let estimate = self.estimate();
            let (error, window) = match self.attempt(raised_cap).await? {
                Ok(reply) => return Ok(reply),
                Err(overflow) => overflow,
            };
            overflows += 1;
            match Stop::tolerate(Box::pin(self.fit()).await)? {
                Some(()) if self.estimate() < estimate && overflows <= MAX_OVERFLOWS => {
                    self.agent.backend.learn_window(window);
                }
                _ => {
                    return Err(Stop::failed(format!(
                        "the request cannot be made to fit: {error}"
                    )));
                }
            }
        }
    }

    /// The next reply to the request as it stands, unless that overflows the window.
    pub(crate) async fn think_as_it_is(
        &mut self,
        raised_cap: Option<u64>,
    ) -> Result<Option<ModelReply>, Stop> {
        let reply = self.attempt(raised_cap).await?;
        Ok(reply.inspect_err(|(_, window)| self.agent.backend.learn_window(*window)).ok())
    }

    /// A reply, or an overflow with the window that follows from it.
    async fn attempt(
        &mut self,
        raised_cap: Option<u64>,
    ) -> Result<Result<ModelReply, (ModelError, u64)>, Stop> {
        let estimate = self.estimate();
        let record = self.request(estimate, raised_cap).await?;
        record.doubts.into_iter().for_each(|doubt| self.agent.trail.doubt(doubt));
        let error = match record.result {
            Ok(reply) => {
                if let Some(usage) = reply.usage.filter(|usage| !usage.estimated) {
                    self.window.measure(estimate, usage.input_tokens);
                }
                return Ok(Ok(reply));
            }
            Err(error) => error,
        };
        let ModelErrorKind::Overflow { window } = error.kind else {
            return Err(Stop::failed(error));
        };
        let narrowed = self.window.overflowed(estimate, window);
        Ok(Err((error, window.unwrap_or(narrowed))))
    }

    /// Our estimate of the next request.
    pub(crate) fn estimate(&self) -> u64 {
        self.fixed_tokens() + self.history.tokens()
    }

    /// The part of the estimate that no shrinking changes.
    pub(crate) fn fixed_tokens(&self) -> u64 {
        self.agent.preamble.tokens
            + if self.offers_read_result() { Self::read_result_tokens() } else { 0 }
    }

    /// Only once something has been cut, so that other requests do not pay for it, unless the tools
    /// must not change.
    fn offers_read_result(&self) -> bool {
        let Agent { backend, preamble, .. } = &self.agent;
        !self.history.cut.is_empty()
            || backend.profile.needs_fixed_tools && !preamble.tools().is_empty()
    }

    pub(crate) fn read_result_tokens() -> u64 {
        estimate_tokens(&json!(CutResults::spec()).to_string())
    }

    async fn request(
        &mut self,
        estimate: u64,
        raised_cap: Option<u64>,
    ) -> Result<ModelRecord, Stop> {
        let slot = self.tape.step();
        let cache = self.agent.cache;
        let key = self.request_key(raised_cap);
        self.caller.iter_mut().for_each(|caller| caller.cause = key.clone());
        // A raised cap is four times what was cut, and is of no use unless it is well above that.
        let mut least_reply = raised_cap.map_or(LEAST_REPLY, |cap| cap / 2);
        if let Some(record) = slot.recorded::<ModelRecord>(RecordKind::Model)? {
            let size = |bytes| format!("{bytes} bytes");
            let sent = size(self.history.bytes());
            slot.expect("the conversation's length", &size(record.sent_bytes), &sent)?;
            // A job that a refusal ended is only resumed in the hope that the server has mended.
            let was_refused =
                matches!(&record.result, Err(error) if error.kind == ModelErrorKind::Request);
            if record.cut_by_budget {
                least_reply = least_reply.max(2 * record.output_tokens());
            } else if !was_refused || self.tape.is_replaying() || self.tape.is_branch() {
                cache.count(&self.tape, &record);
                return Ok(record);
            }
            if self.tape.is_replaying() {
                return Err(TapeError::Ended(slot.place().to_owned()).into());
            }
        }
        if let Some(earlier) = cache.reply(&key).await? {
            let record = ModelRecord { reused: true, ..earlier };
            cache.count(&self.tape, &record);
            slot.record(RecordKind::Model, &record, None);
            return Ok(record);
        }
        cache.expect_request(estimate, self.agent.backend.profile.price);
        cache.redo(&self.tape, None)?;
        loop {
            let mut record = self.send(estimate, raised_cap, least_reply).await?;
            // A recorded count is left out, since the prompts or the server may have changed since.
            let reply = record.result.as_ref().ok();
            self.window.last_count = reply.and_then(|reply| self.comparable_count(reply));
            record.key = record.can_be_reused().then(|| key.clone());
            let usage = record.result.as_ref().ok().and_then(|reply| reply.usage);
            let event = usage.map(|usage| EventKind::ModelReplied { role: self.agent.role, usage });
            slot.record(RecordKind::Model, &record, event);
            if !record.cut_by_budget {
                return Ok(record);
            }
            least_reply = 2 * least_reply.max(record.output_tokens());
        }
    }

    /// A digest of all that decides the next reply.
    fn request_key(&self, raised_cap: Option<u64>) -> Digest {
        let Agent { backend, preamble, schema, .. } = &self.agent;
        let model = (&backend.profile.name, &backend.profile.fingerprint);
        let shown =
            self.only_tool.as_ref().map(std::slice::from_ref).or(self.simplified.as_deref());
        let tools =
            (shown.unwrap_or_default(), self.history.cut.is_empty(), self.next == NextMove::Call);
        let messages = self.history.messages();
        Digest::of_serialized(&(model, &preamble.digest, tools, schema, raised_cap, messages))
    }

    /// A stop says nothing about this request, and so is not recorded.
    async fn send(
        &self,
        estimate: u64,
        raised_cap: Option<u64>,
        least_reply: u64,
    ) -> Result<ModelRecord, Stop> {
        let agent = &self.agent;
        let price = agent.backend.profile.price;
        let doubts = Mutex::new(Vec::new());
        let record_of = |result| ModelRecord {
            doubts: std::mem::take(&mut doubts.lock()),
            sent_bytes: self.history.bytes(),
            result,
            key: None,
            reused: false,
            cut_by_budget: false,
        };
        self.history
            .validate()
            .map_err(|fault| Stop::failed(format!("the conversation is broken: {fault}")))?;
        self.tape.commit().await?;
        let prompt = self.window.corrected(estimate);
        let left = self.window.left_after(estimate);
        let reply = raised_cap.or(self.window.reply_cap).map(|cap| cap.min(left));
        let is_opening = self.caller.is_some() && !self.tried_a_tool();
        let need = Need { prompt, reply, least_reply, price, closing: agent.closing, is_opening };
        let mut reservation = agent.budget.reserve(need).await?;

        let mut tools = Cow::Borrowed(self.simplified.as_deref().unwrap_or(agent.preamble.tools()));
        if !tools.is_empty() && self.offers_read_result() {
            tools.to_mut().push(CutResults::spec());
        }
        let wasted = Mutex::new(Usage::default());
        let progress = |progress: ModelProgress<'_>| match progress {
            ModelProgress::Spent(mut usage) => {
                usage.cost_usd = usage.cost_usd.or(price.map(|price| price.cost(&usage)));
                *wasted.lock() += usage;
                self.tape
                    .log()
                    .emit(self.tape.task(), EventKind::ModelReplied { role: agent.role, usage });
            }
            ModelProgress::Doubt(doubt) => doubts.lock().push(doubt.clone()),
            other => self.report(other),
        };
        let mut request = ModelRequest::new(&agent.preamble.system, self.history.messages());
        request.tools = self.only_tool.as_ref().map_or(&tools[..], std::slice::from_ref);
        request.next = self.next;
        request.schema = agent.schema.filter(|_| tools.is_empty());
        request.max_output_tokens = reservation.cap.map(|cap| cap.min(left));
        request.progress = &progress;
        progress(ModelProgress::Restart);
        let result = agent.backend.model.complete(request).await;
        reservation.charge(&wasted.lock());
        let mut reply = match result {
            Ok(reply) => reply,
            Err(error) if error.kind == ModelErrorKind::Endpoint => {
                return Err(Stop::Endpoint(error.message));
            }
            Err(error) => return Ok(record_of(Err(error))),
        };
        doubts.lock().extend(self.lost_messages(&reply));
        let usage = reply.usage.get_or_insert_with(|| {
            let mut usage = Usage::new(prompt, tokens_of(&reply.turn));
            usage.estimated = true;
            usage
        });
        usage.cost_usd = usage.cost_usd.or(price.map(|price| price.cost(usage)));
        let had_room = reservation.cap.is_some_and(|cap| cap < left);
        let cut_by_budget = reply.finish == Finish::Length && reservation.is_short && had_room;
        reservation.settle(usage);
        Ok(ModelRecord { cut_by_budget, ..record_of(Ok(reply)) })
    }

    /// The server's count of the prompt, if only the conversation decides it.
    fn comparable_count(&self, reply: &ModelReply) -> Option<u64> {
        let usage = reply.usage.filter(|usage| !usage.estimated && usage.input_tokens > 0)?;
        (reply.fallback.is_none() && self.only_tool.is_none()).then_some(usage.input_tokens)
    }

    /// Ollama drops the oldest whole messages of a prompt that is too long, and says nothing.
    fn lost_messages(&self, reply: &ModelReply) -> Option<Doubt> {
        let (before, now) = self.window.last_count.zip(self.comparable_count(reply))?;
        let messages = self.history.messages();
        let has_reasoned =
            |it: &Message| matches!(it, Message::Assistant(turn) if turn.state.is_some());
        // Servers rightly drop the reasoning that came before a user's message.
        let may_shrink =
            !matches!(messages.last(), Some(Message::Tool(_))) && messages.iter().any(has_reasoned);
        (now < before && before >= SMALLEST_WINDOW && !may_shrink).then(|| {
            let message = format!(
                "The server counted {now} tokens in a conversation that had grown since it counted \
                 {before}, so it is dropping messages to {}. Give it a larger window (for Ollama, \
                 OLLAMA_CONTEXT_LENGTH), and set `context_window` to match.",
                self.agent.backend.profile.name
            );
            Doubt::new(DoubtKind::Incomplete, message)
        })
    }

    fn report(&self, progress: ModelProgress<'_>) {
        let log = self.tape.log();
        let task = self.tape.task();
        match progress {
            ModelProgress::Delay { delay, reason } => {
                let delay_ms = u64::try_from(delay.as_millis()).unwrap_or(u64::MAX);
                log.announce(task, EventKind::ModelDelayed { delay_ms, reason: reason.to_owned() });
            }
            ModelProgress::Warning(message) => {
                let is_known = log.state().warnings.iter().any(|known| known == message);
                if !is_known {
                    log.emit(task, EventKind::Warning { message: message.to_owned() });
                }
            }
            text => self.agent.listener.iter().for_each(|listener| listener(text)),
        }
    }
}

impl ModelRecord {
    fn output_tokens(&self) -> u64 {
        self.result.as_ref().ok().and_then(|reply| reply.usage).map_or(0, |it| it.output_tokens)
    }

    /// Whether the model that was asked would give the same result again.
    fn can_be_reused(&self) -> bool {
        match &self.result {
            Ok(reply) => reply.fallback.is_none() && !self.cut_by_budget && self.doubts.is_empty(),
            Err(error) => matches!(error.kind, ModelErrorKind::Overflow { .. }),
        }
    }
}
