//! One model on one server: sends a request until it is answered or cannot be.

use std::{sync::Arc, time::Duration};

use taskloom_protocol::{Doubt, DoubtKind, Turn};
use tokio::time::{Instant, sleep};
use tracing::Instrument;

use crate::{
    Finish, ModelConfig, ModelErrorKind, ModelProgress, ModelReply, ModelRequest,
    address::Address,
    classify::Cause,
    endpoint::{Endpoint, Learned},
    failed_attempt::FailedAttempt,
    http::{Timers, read_into},
    images::{count_images, loses_an_image},
    interpret::{interpret, truncation_warning},
    quirks::{Adjustment, affordable_cap, cap_that_fits, refuses_earlier_reasoning},
    retry::{Policy, Retries},
    settings::Settings,
    span,
    text::{GARBLED_CALL, Preview},
    wire::{Outgoing, Reader, Wire},
};

pub(crate) struct Remote {
    pub endpoint: Arc<Endpoint>,
    pub settings: Settings,
    wire: &'static dyn Wire,
    pub timers: Timers,
    policy: Policy,
    learned: Arc<Learned>,
}

/// A reply, and whether it came as a stream.
pub(crate) type Answer = (ModelReply, bool);

impl Remote {
    pub fn new(endpoint: Arc<Endpoint>, config: &ModelConfig) -> Self {
        let wire = config.api.unwrap_or_default().wire();
        let settings = Settings::new(config, &endpoint.connection.address, wire);
        let model = (wire.path(), settings.profile.name.clone());
        let learned = endpoint.models.entry(model).or_default().clone();
        Self {
            settings,
            wire,
            timers: Timers {
                idle: Duration::from_secs_f64(config.idle_timeout_s.unwrap_or(180.0)),
                stall: Duration::from_secs_f64(config.stall_timeout_s.unwrap_or(900.0)),
            },
            policy: Policy::new(config),
            learned,
            endpoint,
        }
    }

    pub fn address(&self) -> &Address {
        &self.endpoint.connection.address
    }

    pub async fn complete(&self, request: ModelRequest<'_>) -> Result<ModelReply, FailedAttempt> {
        Ok(self.answer(request).await?.0)
    }

    /// Answers `request` in one span, retries included.
    pub async fn answer(&self, request: ModelRequest<'_>) -> Result<Answer, FailedAttempt> {
        let span = span::open(&self.settings.profile.name, self.address(), request);
        let result = self.persist(request).instrument(span.clone()).await;
        match &result {
            Ok((reply, _)) => span::replied(&span, reply),
            Err(failure) => span::failed(&span, failure),
        }
        result
    }

    async fn persist(&self, request: ModelRequest<'_>) -> Result<Answer, FailedAttempt> {
        let began = Instant::now();
        let limiter = &self.endpoint.limiter;
        let toolset = self.learned.toolsets.get(request.tools);
        let withheld = self.learned.withheld.lock().clone();
        for (name, warning) in withheld {
            if toolset.advertised(self.wire).iter().any(|tool| *tool.name == name) {
                (request.progress)(ModelProgress::Warning(&warning));
            }
        }
        let mut cap = request.max_output_tokens.or(self.settings.profile.max_output_tokens);
        let mut retries = Retries::new(self.policy, limiter);
        // Why this request goes without its images, though others may not have to.
        let mut image_refusal: Option<String> = None;
        // The refusal that made this request's cap what the credit pays for.
        let mut low_credit: Option<FailedAttempt> = None;
        let mut is_reasoning_refused = false;
        loop {
            if let Some(pause) = limiter.pause() {
                (request.progress)(ModelProgress::Delay {
                    delay: pause,
                    reason: "the server's rate limit",
                });
            }
            let permit = limiter.admit().await;
            if let Some((_, failure)) = self.learned.halt.lock().as_ref().filter(|h| h.0 > began) {
                return Err(failure.clone());
            }
            let quirks = self.learned.quirks.lock().clone();
            let mut outgoing = {
                let sends_images = self.settings.profile.images && image_refusal.is_none();
                Outgoing::new(&self.settings, request, &toolset, &quirks, cap, sends_images)
            };
            if is_reasoning_refused {
                outgoing.leave_out_reasoning();
            }
            let mut failure = match self.attempt(&outgoing).await {
                Ok(mut answer) => {
                    permit.succeeded();
                    answer.0.was_blind =
                        outgoing.image_count() == 0 && count_images(request.messages) > 0;
                    if let Some(refusal) = low_credit.filter(|_| answer.0.finish == Finish::Length)
                    {
                        answer
                            .0
                            .usage
                            .into_iter()
                            .map(ModelProgress::Spent)
                            .for_each(request.progress);
                        return Err(refusal);
                    }
                    if self.settings.profile.images
                        && outgoing.image_count() < count_images(request.messages)
                    {
                        let warning = format!(
                            "{} was not shown some images, which its server refuses.{}",
                            self.settings.profile.name,
                            image_refusal.map(|reason| format!(" {reason}")).unwrap_or_default(),
                        );
                        let doubt = Doubt::new(DoubtKind::Unread, warning);
                        let is_loss = loses_an_image(request.messages, outgoing.image_count());
                        (request.progress)(match is_loss {
                            true => ModelProgress::Doubt(&doubt),
                            false => ModelProgress::Warning(&doubt.message),
                        });
                    }
                    return Ok(answer);
                }
                Err(failure) => failure,
            };

            match (failure.cause, &failure.report, outgoing.cap) {
                (Cause::GarbledCall, ..) => return Ok((self.garbled(&failure), true)),
                (Cause::Invalid, Some(report), _) => {
                    if !is_reasoning_refused && refuses_earlier_reasoning(report) {
                        is_reasoning_refused = true;
                        continue;
                    }
                    if let Some(adjustment) = quirks.remedy(report, &outgoing.sent()) {
                        self.adopt(adjustment, &failure, request);
                        continue;
                    }
                    // Many refusals of an image do not name it, or are about this one alone.
                    if outgoing.image_count() > 0 {
                        image_refusal = Some(failure.summary(self.address()));
                        continue;
                    }
                }
                (Cause::Quota, Some(report), sent) => {
                    if let Some(lower) = affordable_cap(report, sent) {
                        (cap, low_credit) = (Some(lower), Some(failure));
                        continue;
                    }
                }
                (Cause::Overflow(Some(window)), Some(report), Some(sent)) => {
                    if let Some(lower) = cap_that_fits(report, window, sent) {
                        cap = Some(lower);
                        continue;
                    }
                }
                _ => {}
            }

            retries.check_wait(&mut failure);
            // Nothing yields between the release of the permit and the halt, so that on one thread
            // no queued request slips out.
            let Some(wait) = retries.after(&mut failure, permit) else {
                if failure.kind() == ModelErrorKind::Endpoint {
                    *self.learned.halt.lock() = Some((Instant::now(), failure.clone()));
                }
                return Err(failure);
            };
            let reason = failure.summary(self.address());
            tracing::debug!(?wait, reason, "retrying");
            (request.progress)(ModelProgress::Delay { delay: wait, reason: &reason });
            sleep(wait).await;
        }
    }

    async fn attempt(&self, outgoing: &Outgoing<'_>) -> Result<Answer, FailedAttempt> {
        let Self { wire, settings: Settings { profile, .. }, .. } = self;
        let json = outgoing
            .to_json(|body| wire.write(outgoing, body))
            .map_err(|error| FailedAttempt::new(Cause::Invalid, error.to_string()))?;
        let response = self.endpoint.connection.post(wire.path(), json.into(), self.timers).await?;
        let progress = outgoing.request.progress;
        let is_held = outgoing.has_text_tools() || outgoing.is_wrapped();
        let mut reader = Reader::new(*wire, Preview::new(progress, is_held));
        let read = read_into(response, self.timers, &mut reader).await;
        let is_stream = reader.is_stream;
        let (mut partial, preview) = reader.finish();
        span::heard(&partial);
        partial
            .usage
            .iter_mut()
            .for_each(|usage| usage.cost_usd = profile.price.map(|price| price.cost(usage)));
        let usage = partial.usage;
        let result = read.and_then(|()| interpret(partial, outgoing));
        preview.settle(result.as_ref().map_or("", |reply| &reply.turn.text));
        match (usage, &result) {
            (Some(usage), Err(_)) => progress(ModelProgress::Spent(usage)),
            (Some(usage), Ok(_)) => {
                if let Some(warning) = truncation_warning(outgoing, &usage) {
                    progress(ModelProgress::Doubt(&Doubt::new(DoubtKind::Incomplete, warning)));
                }
            }
            (None, _) => {}
        }
        Ok((result?, is_stream))
    }

    fn adopt(&self, adjustment: Adjustment, failure: &FailedAttempt, request: ModelRequest<'_>) {
        if !Arc::make_mut(&mut self.learned.quirks.lock()).adopt(adjustment.clone()) {
            return;
        }
        let name = &self.settings.profile.name;
        let summary = failure.summary(self.address());
        let message = format!("For {name}, {adjustment}. {summary}");
        tracing::info!("{message}");
        if let Adjustment::Withhold(tool) = &adjustment {
            self.learned.withheld.lock().push((tool.clone(), message.clone()));
        }
        let is_configured = |field: &str| {
            self.settings.extra_body.contains_key(field)
                || field == "temperature" && self.settings.temperature > Some(0.0)
        };
        if adjustment.is_a_loss(is_configured) {
            (request.progress)(ModelProgress::Warning(&message));
        }
    }

    fn garbled(&self, failure: &FailedAttempt) -> ModelReply {
        let correction = format!("{GARBLED_CALL} {}", failure.summary(self.address()));
        ModelReply { finish: Finish::Malformed(correction), ..ModelReply::new(Turn::default()) }
    }
}
