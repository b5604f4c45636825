//! Small rules about text that several crates must agree on.

use std::borrow::Cow;

use serde_json::Value;

/// A value as it goes into prose: a string without quotes, anything else as JSON.
pub fn plain(value: &Value) -> Cow<'_, str> {
    match value {
        Value::String(text) => Cow::Borrowed(text),
        other => Cow::Owned(other.to_string()),
    }
}

/// At most `limit` bytes of `text`, cut at a character boundary and marked with an ellipsis.
pub fn excerpt(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit {
        return Cow::Borrowed(text);
    }
    Cow::Owned(format!("{}…", &text[..text.floor_char_boundary(limit)]))
}

/// The line and column of a byte offset, counted in characters as editors do.
pub fn position(text: &str, offset: usize) -> String {
    let before = &text[..text.floor_char_boundary(offset)];
    let column = before.chars().rev().take_while(|&c| c != '\n').count() + 1;
    format!("line {}, column {column}", before.matches('\n').count() + 1)
}

/// Whether a setting that should name an environment variable may be shown or stored. People paste
/// the key itself there, and keys have lower-case letters or punctuation.
pub fn is_variable_name(text: &str) -> bool {
    text.bytes().all(|byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_'))
}

/// What a caught panic said.
pub fn panic_message(panic: &(dyn std::any::Any + Send)) -> &str {
    let formatted = || panic.downcast_ref::<String>().map(String::as_str);
    panic.downcast_ref::<&str>().copied().or_else(formatted).unwrap_or("no reason given")
}

/// Guesses how many tokens `text` is, erring high: tokenizers differ, and an overflow costs more
/// than unused room.
pub fn estimate_tokens(text: &str) -> u64 {
    let twelfths: u64 = text.bytes().map(twelfths_of_a_token).sum();
    twelfths.div_ceil(12)
}

/// The longest start of `text` that is estimated at no more than `tokens`.
pub fn prefix_within(text: &str, tokens: u64) -> &str {
    let mut twelfths = 0;
    let end = text.bytes().position(|byte| {
        twelfths += twelfths_of_a_token(byte);
        twelfths > tokens.saturating_mul(12)
    });
    end.map_or(text, |end| &text[..text.floor_char_boundary(end)])
}

/// A table, since branching on each byte of a long text is several times slower.
fn twelfths_of_a_token(byte: u8) -> u64 {
    static TABLE: [u8; 256] = {
        let mut table = [0; 256];
        let mut byte = 0;
        while byte < table.len() {
            table[byte] = charge_for(byte as u8);
            byte += 1;
        }
        table
    };
    TABLE[usize::from(byte)].into()
}

/// A character is charged at its first byte, which in UTF-8 also tells its length.
const fn charge_for(byte: u8) -> u8 {
    match byte {
        b'a'..=b'z' | b'A'..=b'Z' | b' ' => 4,
        b'0'..=b'9' => 8,
        0x00..=0x7f => 7,
        0x80..=0xbf => 0,
        0xc0..=0xdf => 9,  // accented Latin, Greek, Cyrillic, Arabic
        0xe0..=0xef => 18, // CJK and most other scripts
        0xf0..=0xff => 36, // emoji
    }
}

/// The JSON objects and arrays in `text`, in order, whether bare, fenced or inside prose.
pub fn embedded_json(text: &str) -> impl Iterator<Item = Value> {
    let mut rest = text;
    std::iter::from_fn(move || {
        loop {
            rest = &rest[rest.find(['{', '['])?..];
            let mut values = serde_json::Deserializer::from_str(rest).into_iter();
            match values.next()? {
                Ok(value) => {
                    rest = &rest[values.byte_offset()..];
                    return Some(value);
                }
                // Going on from the fault keeps this linear, and skips the parts of broken JSON.
                Err(error) if error.is_eof() => return None,
                Err(error) => rest = &rest[offset_of(&error, rest)..],
            }
        }
    })
}

/// Where in `text` parsing failed: past the first byte, and at a character boundary.
fn offset_of(error: &serde_json::Error, text: &str) -> usize {
    let lines_before = text.split_inclusive('\n').take(error.line().saturating_sub(1));
    let offset = lines_before.map(str::len).sum::<usize>() + error.column().saturating_sub(1);
    text.floor_char_boundary(offset).max(1)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn json_is_found_among_prose_and_stray_brackets() {
        let text =
            "See [the 文档] and {this}:\n```json\n{\"a\": [1]}\n```\nthen [2] {\"cut\": [3],";
        assert_eq!(embedded_json(text).collect::<Vec<_>>(), [json!({"a": [1]}), json!([2])]);
    }

    #[test]
    fn a_prefix_ends_at_a_character_and_fits() {
        let text = "ab 用户🙂é1".repeat(9);
        for tokens in 0..=estimate_tokens(&text) {
            assert!(estimate_tokens(prefix_within(&text, tokens)) <= tokens);
        }
        assert_eq!(prefix_within(&text, estimate_tokens(&text)), text);
    }
}
