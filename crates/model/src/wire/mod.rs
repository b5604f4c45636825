//! The APIs on the wire. Each is one module that implements [`Wire`] and its dialect, and
//! nothing else in the crate asks which one is in use. Requests are written minimally, and replies
//! read leniently.

mod anthropic;
mod body;
mod chat;
mod codec;
mod format;
mod halves;
mod outgoing;
mod partial;
mod reader;
mod responses;

use self::body::Body;
pub(crate) use self::{
    codec::Wire,
    outgoing::{FRESH_REASONING, Outgoing},
    partial::PartialReply,
    reader::Reader,
};
use crate::Api;

impl Api {
    pub(crate) fn wire(self) -> &'static dyn Wire {
        match self {
            Self::Chat => &chat::Chat,
            Self::Responses => &responses::Responses,
            Self::Anthropic => &anthropic::Anthropic,
        }
    }
}
