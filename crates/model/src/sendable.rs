//! Stand-ins for what a conversation may hold and a server would refuse.

use serde::de::IgnoredAny;
use taskloom_protocol::ToolCall;

/// A call's arguments, or `{}` for those that would make a server refuse every later request.
pub(crate) fn sendable_arguments(call: &ToolCall) -> &str {
    let is_object = call.arguments.trim_start().starts_with('{')
        && serde_json::from_str::<IgnoredAny>(&call.arguments).is_ok();
    if is_object { &call.arguments } else { "{}" }
}

/// `text`, or a placeholder for the blank text that some servers refuse.
pub(crate) fn not_blank(text: &str) -> &str {
    if text.trim().is_empty() { "(empty)" } else { text }
}
