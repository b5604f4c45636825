//! Bytes as text, in the encoding that they or the caller declare. None is guessed.

use std::{borrow::Cow, sync::LazyLock};

use encoding_rs::{Encoding, UTF_8};
use regex::bytes::Regex;
use taskloom_protocol::text::excerpt;

use super::{COMPOUND_FILE, PDF, ZIP};

const BINARIES: &[(&[u8], &str)] = &[
    (PDF, "a PDF document"),
    (ZIP, "a ZIP archive, or a document built on one"),
    (b"\x89PNG", "a PNG image"),
    (b"\xff\xd8\xff", "a JPEG image"),
    (b"GIF89a", "a GIF image"),
    (b"II*\0", "a TIFF image"),
    (b"\x1f\x8b", "a gzip archive"),
    (b"\x7fELF", "a program"),
    (b"SQLite format 3\0", "an SQLite database"),
    (COMPOUND_FILE, "an old or password-protected Office file; save it as DOCX or XLSX"),
];

/// Decodes UTF-8, or UTF-16 with a byte-order mark, and says whether any bytes were malformed.
/// `encoding` replaces UTF-8 for bytes that have no such mark.
pub fn decode<'a>(
    bytes: &'a [u8],
    encoding: Option<&'static Encoding>,
) -> Result<(Cow<'a, str>, bool), String> {
    if let Some((_, kind)) = BINARIES.iter().find(|(magic, _)| bytes.starts_with(magic)) {
        return Err(format!("it is {kind}"));
    }
    if matches!(bytes.get(4..12), Some(b"ftypheic" | b"ftypheix" | b"ftypmif1" | b"ftypavif")) {
        return Err("it is a HEIC or AVIF image, which must be saved as JPEG or PNG".into());
    }
    let (text, _, malformed) = encoding.unwrap_or(UTF_8).decode(bytes);
    // Exports leave the odd NUL in real text.
    let nuls = text.bytes().take(8_000).filter(|&byte| byte == 0).count();
    if nuls > 0 && malformed || nuls > 1 + text.len().min(8_000) / 20 {
        return Err("it is a binary file".into());
    }
    Ok((text, malformed))
}

/// The encoding with this WHATWG label.
pub fn encoding_named(label: &str) -> Result<&'static Encoding, String> {
    Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| {
        let examples = "utf-8, windows-1252, gbk, shift_jis or utf-16le";
        format!("`{}` is not an encoding; use a name such as {examples}", excerpt(label, 60))
    })
}

/// The encoding that an HTML page names in `<meta>`, or any markup in its XML declaration.
pub fn declared_encoding(markup: &[u8]) -> Option<&'static Encoding> {
    /// Browsers find a `<meta>` that comes after long scripts, too.
    const SEARCHED_BYTES: usize = 64_000;
    static DECLARATION: LazyLock<Regex> = LazyLock::new(|| {
        let comment = r"<!--.*?-->";
        let declaration = r#"<(?:meta\s[^>]*?charset|\?xml\s[^>]*?encoding)\s*=[\s"']*([\w:.-]+)"#;
        Regex::new(&format!("(?is-u){comment}|{declaration}")).expect("the pattern is valid")
    });
    let start = &markup[..markup.len().min(SEARCHED_BYTES)];
    let mut labels = DECLARATION.captures_iter(start).filter_map(|found| found.get(1));
    let encoding = labels.find_map(|label| Encoding::for_label_no_replacement(label.as_bytes()))?;
    // A declaration that could be read as ASCII is not in UTF-16, whatever it says.
    Some(encoding.output_encoding())
}

/// A text that a person saved for us to read. It is the same whatever its BOM and line ends.
pub fn saved_text(bytes: &[u8]) -> Result<String, String> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    if is_malformed || text.contains('\0') {
        let is_sound = |line: &&str| !line.contains([char::REPLACEMENT_CHARACTER, '\0']);
        let line = text.split('\n').take_while(is_sound).count() + 1;
        return Err(format!("line {line} is not UTF-8; save the text as UTF-8"));
    }
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}
