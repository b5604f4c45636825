//! A response's body as a document, a part at a time.

use encoding_rs::Encoding;
use taskloom_formats::{
    documents::{DocumentReader, Excerpt, Selection, Source},
    result_size::Allowance,
};
use taskloom_protocol::{
    Passage,
    text::{excerpt, prefix_within},
};

use super::client::Download;

/// The selected part of a download, read as the same bytes in a file would be.
pub(super) fn read(
    reader: &DocumentReader,
    download: &Download,
    encoding: Option<&'static Encoding>,
    selection: &Selection<'_>,
) -> Result<Excerpt, String> {
    let mut fields = download.content_type.split(';').map(str::trim);
    let media_type = fields.next().unwrap_or_default();
    let charset = fields.find_map(|field| field.strip_prefix("charset="));
    let charset = charset.and_then(|name| Encoding::for_label(name.trim_matches('"').as_bytes()));
    let source = Source {
        name: download.url.as_str(),
        bytes: &download.body,
        is_html: match media_type {
            "text/html" | "application/xhtml+xml" => true,
            "text/plain" => false,
            _ => Source::starts_as_html(&download.body),
        },
        encoding: encoding.or(charset),
    };
    let cannot_read = |reason| format!("cannot read the response ({media_type}): {reason}.");
    if !download.status.is_success() {
        let document = reader.read(source);
        let text = document.as_ref().map_or("", |document| &document.pages[0].text);
        return Err(format!("the server answered {}\n{}", download.status, excerpt(text, 500)));
    }
    if !download.is_whole && source.is_binary_document() {
        let limit = download.body.len();
        return Err(cannot_read(format!("it is larger than `web.max_bytes`, which is {limit}")));
    }
    let document = reader.read(source).map_err(cannot_read)?;
    if document.format.has_pages() || document.pages.len() > 1 && !source.is_html {
        return reader.excerpt(source, &document, selection).map_err(cannot_read);
    }
    let mut excerpt = part(source.name, &document.pages[0].text, selection)?;
    excerpt.note_undecoded_bytes(source.name, &document);
    Ok(excerpt)
}

/// The part of `text` that starts at the selected offset, in bytes, with the way to the next.
fn part(url: &str, text: &str, selection: &Selection<'_>) -> Result<Excerpt, String> {
    let offset = selection.offset.unwrap_or(0);
    let total = text.len();
    if offset > 0 && offset >= total {
        return Err(format!("offset {offset} is past the end: the text has {total} bytes"));
    }
    let start = text.floor_char_boundary(offset);
    let rest = &text[start..];
    let part = match Allowance::new(selection.result_tokens) {
        Allowance::Bytes(bytes) => &rest[..rest.floor_char_boundary(bytes as usize)],
        Allowance::Tokens(tokens) => prefix_within(rest, tokens),
    };
    let end = start + part.len();
    let text = match (start, total - end) {
        (0, 0) => part.to_owned(),
        (_, 0) => format!("{part}\n[bytes {start} to {end} of {total}; this is the end]"),
        _ => format!("{part}\n[bytes {start} to {end} of {total}; go on with offset {end}]"),
    };
    Ok(Excerpt {
        text,
        passages: vec![Passage::new(url, None, 0..part.len())],
        ..Excerpt::default()
    })
}
