//! From a file's bytes to the tables in it that are wanted, whatever its format.

use std::borrow::Cow;

use encoding_rs::Encoding;

use super::{
    Choice, Format, Grid, Note,
    choice::{Candidate, choose},
    delimited, layout,
    origin::Dialect,
    records,
};
#[cfg(feature = "documents")]
use super::{html::tables as html_tables, workbook};
use crate::documents::{self, Decoded};

/// The chosen tables of one file, not yet typed.
pub struct FileTables {
    /// Each with its name within the file.
    pub(super) grids: Vec<(String, Grid)>,
    pub(super) dialect: Dialect,
    pub(super) notes: Vec<Note>,
}

impl FileTables {
    /// `max_file_bytes` bounds what a workbook may unpack to.
    #[cfg_attr(not(feature = "documents"), expect(unused_variables))]
    pub fn read(
        name: &str,
        bytes: &[u8],
        choice: &Choice,
        encoding: Option<&'static Encoding>,
        max_file_bytes: u64,
    ) -> Result<Self, String> {
        #[cfg(feature = "documents")]
        if workbook::is_workbook(bytes) {
            let sheets = workbook::sheets(bytes, max_file_bytes)?.into_iter();
            let tables =
                sheets.flat_map(|it| Candidate::all_in(Some(&it.name), it.rows, Format::Sheet));
            return Self::chosen(name, tables.collect(), choice);
        }
        let extension = name.rsplit('.').next().unwrap_or("").to_ascii_lowercase();
        let is_html =
            ["html", "htm", "xhtml"].contains(&extension.as_str()) || starts_as_html(bytes);
        let declared = is_html.then(|| documents::declared_encoding(bytes)).flatten();
        let Decoded { text, malformed, guess } = documents::decode(bytes, encoding.or(declared))?;
        let text = match text.contains('\r') {
            true => Cow::Owned(text.replace("\r\n", "\n").replace('\r', "\n")),
            false => text,
        };
        let is_json = ["jsonl", "ndjson", "json"].contains(&extension.as_str());
        let mut tables = if is_html {
            Self::chosen(name, html_tables(&text)?, choice)?
        } else if is_json || text.starts_with('{') {
            let grids = vec![("1".to_owned(), records::read(&text)?)];
            Self { grids, dialect: Dialect::Common, notes: Vec::new() }
        } else {
            let (rows, separator) = delimited::read(&text)?;
            Self::chosen(name, Candidate::all_in(None, rows, Format::Delimited(separator)), choice)?
        };
        if malformed {
            tables.notes.push(undecoded_lines(&text));
        }
        tables.notes.extend(guess.map(guessed_encoding));
        tables.notes.extend(encoding.and_then(|encoding| needless_encoding(bytes, encoding)));
        Ok(tables)
    }

    fn chosen(name: &str, candidates: Vec<Candidate>, choice: &Choice) -> Result<Self, String> {
        let (chosen, note) = choose(name, candidates, choice)?;
        let dialect = match chosen.first().ok_or("it is empty")?.format {
            Format::Delimited(';') => Dialect::Semicolons,
            _ => Dialect::Common,
        };
        let with_layout = |candidate: Candidate| {
            let mut grid = layout::find(candidate.rows, candidate.format)?;
            grid.title = candidate.caption.or(grid.title);
            Ok((candidate.name, grid))
        };
        let grids = chosen.into_iter().map(with_layout).collect::<Result<_, String>>()?;
        Ok(Self { grids, dialect, notes: Vec::from_iter(note) })
    }
}

/// Many programs export HTML under the name of a spreadsheet.
fn starts_as_html(bytes: &[u8]) -> bool {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes).trim_ascii_start();
    ["<!doctype html", "<html", "<head", "<meta", "<body", "<style", "<div", "<table"]
        .iter()
        .any(|tag| bytes.get(..tag.len()).is_some_and(|it| it.eq_ignore_ascii_case(tag.as_bytes())))
}

#[cfg(not(feature = "documents"))]
fn html_tables(_: &str) -> Result<Vec<Candidate>, String> {
    Err("it is HTML, which needs the `documents` feature".into())
}

fn undecoded_lines(text: &str) -> Note {
    const MOST_NAMED: usize = 10;
    let numbered = text.lines().zip(1_usize..);
    let mut lines = numbered.filter(|(line, _)| line.contains(char::REPLACEMENT_CHARACTER));
    let named: Vec<_> = lines.by_ref().take(MOST_NAMED).map(|(_, it)| it.to_string()).collect();
    let more = match lines.count() {
        0 => String::new(),
        count => format!(" and {count} more"),
    };
    let text = format!(
        "Bytes that could not be decoded are \u{fffd}, on line {}{more}. To read them, pass \
         `encoding`, such as \"windows-1252\" or \"gbk\".",
        named.join(", ")
    );
    Note { topic: "undecoded", text }
}

fn guessed_encoding(encoding: &'static Encoding) -> Note {
    let name = encoding.name();
    let text = format!("The file was read as {name}. If its letters look wrong, pass `encoding`.");
    Note { topic: "guessed encoding", text }
}

/// One `encoding` serves all the files of a query, and would garble those that are UTF-8.
fn needless_encoding(bytes: &[u8], encoding: &'static Encoding) -> Option<Note> {
    let is_utf8 = !bytes.is_ascii() && str::from_utf8(bytes).is_ok();
    let was_used = encoding != encoding_rs::UTF_8 && Encoding::for_bom(bytes).is_none();
    (is_utf8 && was_used).then(|| Note {
        topic: "needless encoding",
        text: format!("The file is valid UTF-8, so {} may have garbled it.", encoding.name()),
    })
}
