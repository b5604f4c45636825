//! How much a request may hold. Our estimates are corrected by what the server counts.

use serde::{Deserialize, Serialize};

use crate::Backend;

/// The room kept for a reply in a large window, when the model has no cap of its own.
const USUAL_REPLY: u64 = 8192;
/// Enough for a contract of some thirty pages.
const LONGEST_RESULT: u64 = 24_000;

/// The most tokens that are shown at once of a result that is too long to show whole.
pub(crate) const fn page_tokens() -> u64 {
    8000
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct ContextWindow {
    #[serde(rename = "window")]
    tokens: u64,
    /// The model's own cap on replies.
    pub reply_cap: Option<u64>,
    /// Whether the model takes images.
    #[serde(default)]
    pub takes_images: bool,
    /// The most tokens of a tool result that is shown whole.
    #[serde(default = "page_tokens")]
    pub longest_result: u64,
    /// Our estimate of the last request, and the server's count of it.
    #[serde(skip)]
    measured: Option<(u64, u64)>,
    /// The server's count of the last request, if the conversation has only grown since.
    #[serde(skip)]
    pub last_count: Option<u64>,
}

impl ContextWindow {
    pub(crate) fn of(backend: &Backend) -> Self {
        Self {
            tokens: backend.window(),
            reply_cap: backend.profile.max_output_tokens,
            takes_images: backend.profile.images,
            longest_result: LONGEST_RESULT,
            measured: None,
            last_count: None,
        }
    }

    /// The real size of a request that we estimate at `estimate`. A count below our estimate is
    /// believed for the request that it was of, but not for text that is added later.
    pub(crate) fn corrected(&self, estimate: u64) -> u64 {
        match self.measured {
            Some((estimated, counted)) if counted > estimated => {
                estimate.saturating_mul(counted) / estimated
            }
            Some((estimated, counted)) if estimate >= estimated => counted + (estimate - estimated),
            _ => estimate,
        }
    }

    /// The largest estimate that surely leaves room for the reply.
    pub(crate) fn capacity(&self) -> u64 {
        match self.measured {
            Some((estimated, counted)) if counted > estimated => {
                self.for_prompt().saturating_mul(estimated) / counted
            }
            _ => self.for_prompt(),
        }
    }

    pub(crate) fn fits(&self, estimate: u64) -> bool {
        self.corrected(estimate) <= self.for_prompt()
    }

    /// Whether a request of this size leaves at least half of the usual room for its reply.
    pub(crate) fn has_room_after(&self, estimate: u64) -> bool {
        self.left_after(estimate) >= (self.tokens - self.for_prompt()) / 2
    }

    /// The longest reply that the window has room for after this request.
    pub(crate) fn left_after(&self, estimate: u64) -> u64 {
        self.tokens.saturating_sub(self.corrected(estimate))
    }

    /// Takes in the server's count. One far from the estimate is of a truncated or made-up prompt.
    pub(crate) fn measure(&mut self, estimate: u64, counted: u64) {
        if estimate > 0 && (estimate / 2..=estimate * 4).contains(&counted) {
            self.measured = Some((estimate, counted));
        }
    }

    /// Forgets a count in our favour, once the request that it was of has been rewritten.
    pub(crate) fn rewritten(&mut self) {
        self.last_count = None;
        self.measured = self.measured.filter(|(estimated, counted)| counted > estimated);
    }

    /// Takes in that a request of this size was refused, and gives the window that follows.
    pub(crate) fn overflowed(&mut self, estimate: u64, named_window: Option<u64>) -> u64 {
        self.rewritten();
        self.tokens = self.tokens.min(named_window.unwrap_or(u64::MAX));
        // The server named no window, or counts more tokens than we do.
        if self.fits(estimate) {
            self.tokens = self.corrected(estimate) * 4 / 5;
        }
        self.tokens
    }

    pub(crate) fn tokens(&self) -> u64 {
        self.tokens
    }

    fn for_prompt(&self) -> u64 {
        let usual = USUAL_REPLY.min(self.tokens / 4);
        self.tokens - self.reply_cap.map_or(usual, |cap| cap.min(self.tokens / 2))
    }
}
