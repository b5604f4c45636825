//! Splits CSV and its relatives into rows, finding the separator from the text.

use std::{borrow::Cow, collections::BTreeMap};

use regex::Regex;

use super::{Cell, Row, check_size, number::Numeral};

/// Of two that fit equally well, the later is the less likely to be part of a value.
const SEPARATORS: [char; 4] = ['|', ',', ';', '\t'];
const SAMPLE_ROWS: usize = 200;
const SAMPLE_BYTES: usize = 1_000_000;

/// The rows that are not blank, and the separator. `text` has only `\n` for line ends.
pub(super) fn read(text: &str) -> Result<(Vec<Row>, char), String> {
    let first_line = text.lines().next().unwrap_or("").trim_matches('"');
    let declared = SEPARATORS.into_iter().find(|it| first_line == format!("sep={it}"));
    let separator = declared.unwrap_or_else(|| guess_separator(text));
    let text = without_space_before_quotes(text, separator);
    check_size_unparsed(&text, separator as u8)?;

    let mut reader = reader(&text, separator);
    let mut record = csv::StringRecord::new();
    let mut rows = Vec::new();
    let mut start = 0;
    let mut next_line = 1;
    let mut last_was_blank = false;
    while reader.read_record(&mut record).map_err(|error| error.to_string())? {
        let end = reader.position().byte() as usize;
        let raw = text.get(start..end).unwrap_or("");
        let empty_lines = raw.len() - raw.trim_start_matches('\n').len();
        let line = next_line + empty_lines;
        start = end;
        next_line += raw.matches('\n').count();
        // The csv crate forgives a quote that never closes, and takes the next rows for one value.
        let is_quoted = |field: &str| raw.contains(&format!("\"{}\"", field.replace('"', "\"\"")));
        if record
            .iter()
            .any(|field| field.contains('\n') && !is_quoted(field.trim_end_matches(' ')))
        {
            return Err(format!("a quotation mark on line {line} is never closed"));
        }
        let cells = record.iter().map(Cell::of_text).collect();
        let row = Row { line, follows_blank: last_was_blank || empty_lines > 0, cells };
        last_was_blank = row.values().next().is_none();
        let is_declaration = declared.is_some() && line == 1;
        if !last_was_blank && !is_declaration {
            rows.push(row);
        }
    }
    Ok((rows, separator))
}

/// Counts the fields without keeping any, so that a file past the limits costs no memory.
fn check_size_unparsed(text: &str, separator: u8) -> Result<(), String> {
    let mut cells = 0;
    let mut fields = 1;
    let mut has_value = false;
    let mut in_quotes = false;
    // A quote opens a field only at its start. Right after a closing one, it is a doubled quote.
    let mut may_open = true;
    for byte in text.bytes().chain([b'\n']) {
        match byte {
            b'"' if in_quotes => in_quotes = false,
            _ if in_quotes => has_value = true,
            b'"' if may_open => in_quotes = true,
            b'\n' => {
                cells += if has_value { fields } else { 0 };
                check_size(cells, fields)?;
                fields = 1;
                has_value = false;
                may_open = true;
            }
            _ if byte == separator => {
                fields += 1;
                may_open = true;
                check_size(cells, fields)?;
            }
            _ => {
                has_value |= byte != b' ';
                may_open = false;
            }
        }
    }
    Ok(())
}

fn reader(text: &str, separator: char) -> csv::Reader<&[u8]> {
    let mut builder = csv::ReaderBuilder::new();
    builder.has_headers(false).flexible(true).delimiter(separator as u8);
    builder.from_reader(text.as_bytes())
}

/// The separator that gives the most rows the same number of fields.
fn guess_separator(text: &str) -> char {
    let text = &text[..text.floor_char_boundary(SAMPLE_BYTES)];
    let mut lines = text.lines().map(str::trim).filter(|line| !line.is_empty()).take(SAMPLE_ROWS);
    let is_one_column = lines.next().is_some_and(|header| !header.contains(SEPARATORS))
        && lines.all(|line| !line.contains('\t') && Numeral::parse(line).is_some());
    if is_one_column {
        return '\t';
    }
    let agreement = |separator: char| {
        let mut widths = BTreeMap::<_, usize>::new();
        for record in reader(text, separator).byte_records().take(SAMPLE_ROWS).flatten() {
            *widths.entry(record.len()).or_default() += 1;
        }
        widths.remove(&1);
        widths.into_values().max().unwrap_or(0)
    };
    let best = SEPARATORS.map(|separator| (agreement(separator), separator));
    let best = best.into_iter().max_by_key(|(rows, _)| *rows);
    best.filter(|(rows, _)| *rows > 1 || *rows == 1 && text.trim().lines().count() <= 2)
        .map_or(',', |(_, separator)| separator)
}

/// Makes `a, "b, c"` two fields, as whoever typed it meant.
fn without_space_before_quotes(text: &str, separator: char) -> Cow<'_, str> {
    let escaped = regex::escape(&separator.to_string());
    let quoted_field = || Regex::new(&format!(r#"(?m)(^|{escaped}) *("(?:[^"]|"")*")"#)).ok();
    match text.contains(&format!("{separator} \"")).then(quoted_field).flatten() {
        Some(quoted_field) => quoted_field.replace_all(text, "$1$2"),
        None => Cow::Borrowed(text),
    }
}
