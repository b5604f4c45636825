//! Keeps a parser of packed files from unpacking without end, or from ending more than one call.

use taskloom_protocol::text::{excerpt, panic_message};

/// Parsers of other people's formats panic on some damaged files.
pub(crate) fn contained<T>(parse: impl FnOnce() -> Result<T, String>) -> Result<T, String> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(parse))
        .unwrap_or_else(|panic| Err(damaged(panic_message(&*panic))))
}

pub(crate) fn damaged(cause: impl ToString) -> String {
    let cause = cause.to_string();
    format!("it is damaged or not supported ({})", excerpt(&cause, 200))
}

const UNPACKED_PER_FILE_BYTE: u64 = 4;

/// How many more bytes a compressed document may unpack to.
#[derive(Clone, Copy)]
pub(crate) struct Budget(u64);

impl Budget {
    pub const SPENT: &str = "it unpacks to more than four times `files.max_file_mb`";

    pub fn for_file_limit(max_file_bytes: u64) -> Self {
        Self(max_file_bytes.saturating_mul(UNPACKED_PER_FILE_BYTE))
    }

    pub fn left(self) -> u64 {
        self.0
    }

    /// The limit on files that gives this budget.
    pub fn file_limit(self) -> u64 {
        self.0 / UNPACKED_PER_FILE_BYTE
    }

    pub fn at_most(self, bytes: u64) -> Self {
        Self(self.0.min(bytes))
    }

    pub fn split_off_half(&mut self) -> Self {
        self.0 /= 2;
        *self
    }

    pub fn spend(&mut self, bytes: u64) -> Result<(), String> {
        self.0 = self.0.checked_sub(bytes).ok_or(Self::SPENT)?;
        Ok(())
    }
}
