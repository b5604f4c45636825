//! Puts a conversation's images where every server takes them, or a notice where it takes none.
//!
//! Many servers refuse or drop an image inside a tool result, and all that take images take them
//! from the user. So a turn's images follow its last result, as a user message.

use std::mem;

use taskloom_protocol::{Image, Message};

/// The images that `message` holds.
pub(crate) fn images_of(message: &Message) -> &[Image] {
    match message {
        Message::Tool(result) => &result.images,
        Message::Images(images) => images,
        _ => &[],
    }
}

pub(crate) fn count_images(messages: &[Message]) -> usize {
    messages.iter().map(|message| images_of(message).len()).sum()
}

/// Whether showing only the latest `shown` images loses one that the model has not seen before, and
/// has no words of.
pub(crate) fn loses_an_image(messages: &[Message], shown: usize) -> bool {
    let unanswered = messages.iter().rev().take_while(|it| !matches!(it, Message::Assistant(_)));
    unanswered.flat_map(|it| images_of(it).iter().rev()).skip(shown).any(|image| !image.has_text)
}

/// The text before an image, by which the model tells it from the others.
pub(crate) fn caption(image: &Image) -> String {
    format!("Image `{}`:", image.name)
}

/// `messages` with the latest `limit` images in [`Message::Images`], and a notice for each other.
pub(crate) fn arrange_images(messages: &[Message], limit: usize) -> Vec<Message> {
    let mut to_leave_out = count_images(messages).saturating_sub(limit);
    let mut arranged = Vec::with_capacity(messages.len() + 1);
    let mut pending = Vec::new();
    for (position, message) in messages.iter().enumerate() {
        let mut images = match message.clone() {
            Message::Images(images) => images,
            Message::Tool(mut result) => {
                let images = mem::take(&mut result.images);
                arranged.push(Message::Tool(result));
                images
            }
            other => {
                arranged.push(other);
                Vec::new()
            }
        };
        for image in images.drain(..to_leave_out.min(images.len())) {
            to_leave_out -= 1;
            append_text(&mut arranged, notice(&image, limit));
        }
        pending.append(&mut images);
        let next = messages.get(position + 1);
        if !pending.is_empty() && !matches!(next, Some(Message::Tool(_) | Message::Images(_))) {
            arranged.push(Message::Images(mem::take(&mut pending)));
        }
    }
    arranged
}

fn notice(image: &Image, limit: usize) -> String {
    if limit == 0 {
        return image.unseen_notice();
    }
    format!(
        "[You cannot see `{}` now: this model takes only the latest {limit} of a conversation's \
         images. Do not guess what it shows.]",
        image.name
    )
}

fn append_text(messages: &mut Vec<Message>, text: String) {
    match messages.last_mut() {
        Some(Message::User(earlier)) => earlier.extend(["\n\n", &text]),
        Some(Message::Tool(result)) => result.text.extend(["\n\n", &text]),
        _ => messages.push(Message::User(text)),
    }
}
