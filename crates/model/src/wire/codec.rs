//! What each API's module implements.

use super::{Body, Outgoing, PartialReply};
use crate::{dialect::Dialect, failed_attempt::FailedAttempt};

/// How an API's requests are written and its replies read.
pub(crate) trait Wire: Dialect {
    /// Writes the conversation, and the form of the reply.
    fn write(&self, out: &Outgoing<'_>, body: &mut Body) -> serde_json::Result<()>;

    /// Reads one event, or a whole reply.
    fn read(
        &self,
        json: &[u8],
        is_whole: bool,
        partial: &mut PartialReply,
    ) -> Result<(), FailedAttempt>;
}
