//! Bytes as text, in the encoding that they or the caller declare, or else in the one detected.

use std::{borrow::Cow, sync::LazyLock};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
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
    (COMPOUND_FILE, "a password-protected Office file, or one of a kind that is not supported"),
];

/// A text, and how it was read.
pub struct Decoded<'a> {
    /// With U+FFFD for bytes that are no text.
    pub text: Cow<'a, str>,
    /// Whether it has such bytes.
    pub malformed: bool,
    /// The encoding, if nothing declared it and it is not UTF-8.
    pub guess: Option<&'static Encoding>,
}

/// Decodes `bytes` as their byte-order mark says, or else as `encoding`, or else as detected.
pub fn decode<'a>(
    bytes: &'a [u8],
    encoding: Option<&'static Encoding>,
) -> Result<Decoded<'a>, String> {
    if let Some((_, kind)) = BINARIES.iter().find(|(magic, _)| bytes.starts_with(magic)) {
        return Err(format!("it is {kind}"));
    }
    if matches!(bytes.get(4..12), Some(b"ftypheic" | b"ftypheix" | b"ftypmif1" | b"ftypavif")) {
        return Err("it is a HEIC or AVIF image, which must be saved as JPEG or PNG".into());
    }
    let declared = Encoding::for_bom(bytes).map(|(marked, _)| marked).or(encoding);
    let guess = declared.is_none().then(|| legacy_encoding(bytes)).flatten();
    let (text, _, malformed) = declared.or(guess).unwrap_or(UTF_8).decode(bytes);
    // Exports leave the odd NUL in real text.
    let nuls = text.bytes().take(8_000).filter(|&byte| byte == 0).count();
    if nuls > 0 && (malformed || guess.is_some()) || nuls > 1 + text.len().min(8_000) / 20 {
        return Err("it is a binary file".into());
    }
    Ok(Decoded { text, malformed, guess })
}

/// The likeliest encoding of `bytes`, unless that is UTF-8.
fn legacy_encoding(bytes: &[u8]) -> Option<&'static Encoding> {
    const SAMPLE_BYTES: usize = 256_000;
    let sound_bytes = str::from_utf8(bytes).err()?.valid_up_to();
    let sample = &bytes[..bytes.len().min(sound_bytes + SAMPLE_BYTES)];
    // The detector gives UTF-8 up at one stray byte, which would garble all the sound text.
    let accents = |text: &str| text.chars().filter(|letter| !letter.is_ascii()).count();
    let (sound, stray) = sample.utf8_chunks().fold((0, 0), |(sound, stray), chunk| {
        (sound + accents(chunk.valid()), stray + usize::from(!chunk.invalid().is_empty()))
    });
    (sound <= stray).then(|| {
        let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
        detector.feed(sample, sample.len() == bytes.len());
        detector.guess(None, Utf8Detection::Deny)
    })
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
