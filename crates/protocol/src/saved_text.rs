//! The text of a config, a plan or a prompt. A wrong guess would change what is run, so no encoding
//! is guessed.

use std::fmt;

use crate::text::position;

/// Why some bytes are not a text that can be relied on.
#[derive(Clone, Debug)]
pub struct NotUtf8 {
    /// The line and column of the first such byte.
    position: String,
}

impl fmt::Display for NotUtf8 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: not UTF-8; save the text as UTF-8", self.position)
    }
}

impl std::error::Error for NotUtf8 {}

/// Decodes UTF-8, or UTF-16 with a byte-order mark. The text is the same whatever its line ends.
pub fn saved_text(bytes: &[u8]) -> Result<String, NotUtf8> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    if is_malformed || text.contains('\0') {
        let offset = text.find([char::REPLACEMENT_CHARACTER, '\0']).unwrap_or(0);
        return Err(NotUtf8 { position: position(&text, offset) });
    }
    Ok(text)
}
