//! How much one result may hold, so that the caller never has to cut it.

use taskloom_protocol::{Image, text::estimate_tokens};

/// For a caller whose window is unknown.
const DEFAULT_BYTES: u64 = 11_500;
/// The gate cuts a result at 4 MB, which this stays under in any script.
const MAX_TOKENS: u64 = 500_000;
/// Kept for the lines that say what was left out.
const FOOTER_TOKENS: u64 = 250;

/// What a result still has room for.
#[derive(Clone, Copy)]
pub enum Allowance {
    /// For a caller whose window is unknown.
    Bytes(u64),
    /// As [`estimate_tokens`] counts them.
    Tokens(u64),
}

impl Allowance {
    /// The room in a result of at most this many tokens, if that is known.
    pub fn new(result_tokens: Option<u64>) -> Self {
        result_tokens.map_or(Self::Bytes(DEFAULT_BYTES), |tokens| {
            Self::Tokens(tokens.min(MAX_TOKENS) - FOOTER_TOKENS.min(tokens / 2))
        })
    }

    /// Takes the room for a line and its line end, and says whether there was enough.
    pub fn take(&mut self, line: &str) -> bool {
        match self {
            Self::Bytes(left) => subtract(left, line.len() as u64 + 1),
            Self::Tokens(left) => subtract(left, estimate_tokens(line) + 1),
        }
    }

    /// Takes the room for an image, and says whether there was enough.
    pub fn take_image(&mut self, image: &Image) -> bool {
        match self {
            // Where the window is unknown, charging a byte for a token lets four pages through.
            Self::Bytes(left) | Self::Tokens(left) => subtract(left, image.estimate_tokens()),
        }
    }

    /// A test of whether lines fit one after another, which takes nothing from this allowance.
    pub fn fits_in_turn<S: AsRef<str>>(mut self) -> impl FnMut(S) -> bool {
        move |line| self.take(line.as_ref())
    }
}

fn subtract(left: &mut u64, cost: u64) -> bool {
    let fits = cost <= *left;
    *left = left.saturating_sub(cost);
    fits
}
