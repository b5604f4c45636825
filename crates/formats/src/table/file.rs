//! From a file's bytes to the tables in it that are wanted, whatever its format.

use encoding_rs::Encoding;
use taskloom_protocol::DoubtKind;

use super::{
    Choice, Format, Grid, Note, ReadOptions, Table, Union,
    choice::{Candidate, choose},
    delimited, layout, records,
};
#[cfg(feature = "documents")]
use super::{html::tables as html_tables, workbook};
use crate::documents::{self, Decoded, DocumentReader};

/// The chosen tables of one file, not yet typed.
pub struct FileTables {
    /// Each with its name within the file.
    pub(super) grids: Vec<(String, Format, Grid)>,
    pub(super) notes: Vec<Note>,
}

impl FileTables {
    /// Each table that has a header, by itself and typed, with its name within `file`.
    pub fn into_each(self, file: &str) -> impl Iterator<Item = (String, Table)> {
        let has_header = |(.., grid): &(_, _, Grid)| grid.names.iter().any(|it| !it.is_empty());
        self.grids.into_iter().filter(has_header).filter_map(|grid| {
            let (name, mut alone) = (grid.0.clone(), Union::default());
            alone.add(file, Self { grids: vec![grid], notes: Vec::new() }).ok()?;
            Some((name, alone.finish(ReadOptions::default()).ok()?))
        })
    }

    /// The `reader` may start OCR of a page while it `has_time`.
    #[cfg_attr(not(feature = "documents"), expect(unused_variables))]
    pub fn read(
        name: &str,
        bytes: &[u8],
        choice: &Choice,
        options: ReadOptions,
        reader: &DocumentReader,
        has_time: &dyn Fn() -> bool,
    ) -> Result<Self, String> {
        #[cfg(feature = "documents")]
        if workbook::is_workbook(bytes) {
            return Self::of_sheets(
                name,
                workbook::sheets(bytes, reader.max_file_bytes)?,
                choice,
                options,
            );
        }
        #[cfg(feature = "documents")]
        if let source = documents::Source::of_file(name, bytes)
            && source.is_binary_document()
        {
            return Self::of_document(name, reader.tables(source, has_time)?, choice, options);
        }
        let extension = name.rsplit('.').next().unwrap_or("").to_ascii_lowercase();
        let is_html =
            ["html", "htm", "xhtml"].contains(&extension.as_str()) || starts_as_html(bytes);
        let declared = is_html.then(|| documents::declared_encoding(bytes)).flatten();
        let Decoded { text, malformed, guess } =
            documents::decode(bytes, options.encoding.or(declared))?;
        let is_json = ["jsonl", "ndjson", "json"].contains(&extension.as_str());
        let mut tables = if is_html {
            Self::chosen(name, html_tables(&text)?, choice, options)?
        } else if is_json || text.starts_with('{') {
            let grid = records::read(&delimited::with_plain_line_ends(&text))?;
            Self { grids: vec![("1".to_owned(), Format::Json, grid)], notes: Vec::new() }
        } else {
            let (rows, separator) = delimited::read(&text, options.header)?;
            Self::chosen(
                name,
                Candidate::all_in(None, rows, Format::Delimited(separator)),
                choice,
                options,
            )?
        };
        if malformed {
            tables.notes.push(undecoded_lines(&text));
        }
        tables.notes.extend(guess.map(guessed_encoding));
        tables
            .notes
            .extend(options.encoding.and_then(|encoding| needless_encoding(bytes, encoding)));
        Ok(tables)
    }

    /// A hidden sheet is read only by its name.
    #[cfg(feature = "documents")]
    fn of_sheets(
        name: &str,
        sheets: Vec<workbook::Sheet>,
        choice: &Choice,
        options: ReadOptions,
    ) -> Result<Self, String> {
        let is_named = matches!(choice, Choice::Named(_) | Choice::Sheet(_));
        let (hidden, sheets): (Vec<_>, Vec<_>) =
            sheets.into_iter().partition(|sheet| sheet.is_hidden && !is_named);
        let struck: usize = sheets.iter().map(|sheet| sheet.struck_cells).sum();
        let tables =
            |it: workbook::Sheet| Candidate::all_in(Some(&it.name), it.rows, Format::Sheet);
        let mut tables =
            Self::chosen(name, sheets.into_iter().flat_map(tables).collect(), choice, options)?;
        if struck > 0 {
            let text = format!("Left out as struck through: {struck} of the workbook's cells.");
            tables.notes.push(Note::new("struck cells", text));
        }
        if !hidden.is_empty() {
            let names = Vec::from_iter(hidden.iter().map(|it| format!("#{}", it.name))).join(", ");
            tables.notes.push(Note::new("hidden sheets", format!("Left out as hidden: {names}.")));
        }
        Ok(tables)
    }

    /// The tables of a PDF, a Word file, slides, a mail or a scan, as if they were a web page's.
    #[cfg(feature = "documents")]
    fn of_document(
        name: &str,
        found: documents::tables::DocumentTables,
        choice: &Choice,
        options: ReadOptions,
    ) -> Result<Self, String> {
        let mut unread = [&found.unread_scans[..], &found.unread_pictures].concat();
        unread.sort_unstable();
        unread.dedup();
        let unread = (!unread.is_empty()).then(|| {
            let pages = documents::page_list(&unread);
            format!("Tables in the pictures of page {pages} were not read")
        });
        let tables = Self::chosen(name, html_tables(&found.html)?, choice, options);
        let mut tables = tables.map_err(|reason| match &unread {
            Some(unread) => format!("{reason}. {unread}"),
            None => reason,
        })?;
        let may_mean_unread = match choice {
            Choice::All => true,
            Choice::Main => !found.unread_scans.is_empty(),
            Choice::Named(_) | Choice::Sheet(_) => false,
        };
        let note = unread.map(|unread| Note::new("pictures", unread + "."));
        tables
            .notes
            .extend(note.map(|it| if may_mean_unread { it.doubt(DoubtKind::Unread) } else { it }));
        for (number, doubt) in found.doubts {
            if tables.grids.iter().any(|(name, ..)| name.parse() == Ok(number)) {
                let note = Note::new("unsound table", format!("The table #{number} {doubt}."));
                tables.notes.push(note.doubt(DoubtKind::Garbled));
            }
        }
        Ok(tables)
    }

    fn chosen(
        name: &str,
        candidates: Vec<Candidate>,
        choice: &Choice,
        options: ReadOptions,
    ) -> Result<Self, String> {
        let (chosen, notes) = choose(name, candidates, choice)?;
        chosen.first().ok_or("it is empty")?;
        let with_layout = |candidate: Candidate| {
            let mut grid = layout::find(candidate.rows, candidate.format, options)?;
            grid.title = candidate.caption.or(grid.title);
            Ok((candidate.name, candidate.format, grid))
        };
        let grids = chosen.into_iter().map(with_layout).collect::<Result<_, String>>()?;
        Ok(Self { grids, notes })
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
    Note::new("undecoded", text).doubt(DoubtKind::Garbled)
}

fn guessed_encoding(encoding: &'static Encoding) -> Note {
    let name = encoding.name();
    let text = format!("The file was read as {name}. If its letters look wrong, pass `encoding`.");
    Note::new("guessed encoding", text)
}

/// One `encoding` serves all the files of a query, and would garble those that are UTF-8.
fn needless_encoding(bytes: &[u8], encoding: &'static Encoding) -> Option<Note> {
    let is_utf8 = !bytes.is_ascii() && str::from_utf8(bytes).is_ok();
    let was_used = encoding != encoding_rs::UTF_8 && Encoding::for_bom(bytes).is_none();
    (is_utf8 && was_used).then(|| {
        let text = format!("The file is valid UTF-8, so {} may have garbled it.", encoding.name());
        Note::new("needless encoding", text).doubt(DoubtKind::Garbled)
    })
}
