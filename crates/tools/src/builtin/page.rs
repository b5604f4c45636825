//! One page of a long result: it keeps what fits, counts the rest, and says how to go on.

use taskloom_formats::result_size::Allowance;
use taskloom_protocol::{Doubt, DoubtKind};

/// However large the window, a list is rarely wanted whole.
const MAX_TOKENS: u64 = 8_000;

pub(super) struct ResultPage {
    text: String,
    allowance: Allowance,
    /// Counted from 1.
    first: usize,
    limit: usize,
    shown: usize,
    total: usize,
    is_for_code: bool,
}

impl ResultPage {
    pub fn new(offset: Option<usize>, limit: Option<usize>) -> Self {
        let first = offset.unwrap_or(1).max(1);
        let limit = limit.filter(|&limit| limit > 0).unwrap_or(usize::MAX);
        Self {
            text: String::new(),
            allowance: Allowance::new(None),
            first,
            limit,
            shown: 0,
            total: 0,
            is_for_code: false,
        }
    }

    /// Sizes the page for a caller that can take this many tokens, if that is known.
    pub fn within(self, result_tokens: Option<u64>) -> Self {
        let allowance = Allowance::new(result_tokens.map(|tokens| tokens.min(MAX_TOKENS)));
        Self { allowance, ..self }
    }

    /// Makes it as long as a result can be, if `is_for_code`, which never asks for a second page.
    pub fn unpaged_if(self, is_for_code: bool) -> Self {
        let allowance = if is_for_code { Allowance::new(Some(u64::MAX)) } else { self.allowance };
        Self { allowance, is_for_code, ..self }
    }

    /// The doubt of an [unpaged](Self::unpaged_if) result that is cut short all the same.
    pub fn doubt(&self, items: &str) -> Option<Doubt> {
        let Self { first, shown, total, .. } = self;
        (self.is_for_code && first - 1 + shown < *total).then(|| {
            let message = format!("The result's text has only {shown} of its {total} {items}.");
            Doubt::new(DoubtKind::Incomplete, message)
        })
    }

    /// Counts a line, which is made only if it may be shown. Gives where it starts, if it is.
    pub fn push<S: AsRef<str>>(&mut self, line: impl FnOnce() -> S) -> Option<usize> {
        self.total += 1;
        if self.total < self.first || self.shown == self.limit {
            return None;
        }
        let line = line();
        if !self.allowance.take(line.as_ref()) && self.shown > 0 {
            self.limit = self.shown;
            return None;
        }
        if self.shown > 0 {
            self.text.push('\n');
        }
        let start = self.text.len();
        self.text.push_str(line.as_ref());
        self.shown += 1;
        Some(start)
    }

    pub fn total(&self) -> usize {
        self.total
    }

    /// Whether it shows all that it has counted.
    pub fn is_whole(&self) -> bool {
        self.shown == self.total
    }

    /// The page, for a tool with an `offset` argument. `items` names what was counted.
    pub fn finish(self, items: &str) -> String {
        self.finish_with(items, |last| format!("use offset={}", last + 1))
    }

    /// The page; `next` says how to get what follows the item with the given number.
    pub fn finish_with(self, items: &str, next: impl FnOnce(usize) -> String) -> String {
        let Self { text, first, shown, total, .. } = self;
        let last = first - 1 + shown;
        if shown == total {
            text
        } else if shown == 0 {
            format!("[{items}: {total} in all, so there is none at offset {first}.]")
        } else if last == total {
            format!("{text}\n[{items} {first}-{last} of {total}.]")
        } else {
            format!("{text}\n[{items} {first}-{last} of {total}. For more, {}.]", next(last))
        }
    }
}
