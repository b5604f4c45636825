//! Splits CSV and its relatives into rows, finding the separator from the text.

use std::{borrow::Cow, collections::BTreeMap, ops::ControlFlow};

use csv_core::{ReadRecordResult, ReaderBuilder};
use regex::Regex;

use super::{MAX_COLUMNS, Row, check_size, number::Numeral, row::RowBuilder};

/// Of two that fit equally well, the later is the less likely to be part of a value.
const SEPARATORS: [char; 4] = ['|', ',', ';', '\t'];
/// The separator of a file of one column.
const NO_SEPARATOR: char = '\u{1f}';
const SAMPLE_ROWS: usize = 200;
const SAMPLE_BYTES: usize = 1_000_000;
const MAX_ROWS: usize = 5_000_000;

/// The rows that are not blank, and the separator. `header` is the header's line, if it is known.
pub(super) fn read(text: &str, header: Option<u32>) -> Result<(Vec<Row>, char), String> {
    let sample = with_plain_line_ends(&text[..text.floor_char_boundary(SAMPLE_BYTES)]);
    let first_line = sample.lines().next().unwrap_or("").trim_matches('"');
    let declared = SEPARATORS.into_iter().find(|it| first_line == format!("sep={it}"));
    let header = header.and_then(|line| sample.lines().nth(line.checked_sub(1)? as usize));
    let separator = declared.unwrap_or_else(|| guess_separator(&sample, header));
    let text = without_space_before_quotes(text, separator);

    let lines = memchr::memchr_iter(b'\n', text.as_bytes()).count();
    let mut rows = Vec::with_capacity(lines.min(MAX_ROWS) + 1);
    let mut builder = RowBuilder::default();
    let mut cells = 0;
    let mut last_line = 0;
    let mut take = |record: Record<'_>| {
        let Record { line, raw, .. } = record;
        let has_line_ends = memchr::memchr2(b'\n', b'\r', raw.as_bytes()).is_some();
        // On the last line, no later row shows that the quote stays open.
        let last_field = record.fields().last().unwrap_or_default().trim_end();
        let is_open = raw.contains('"')
            && raw.trim_end().strip_suffix(last_field).is_some_and(|before| {
                before
                    .strip_suffix('"')
                    .is_some_and(|it| it.trim_start().is_empty() || it.ends_with(separator))
            });
        if is_open {
            return Err(format!("a quotation mark on line {line} is never closed"));
        }
        for field in record.fields() {
            if !has_line_ends {
                builder.push_text(field);
            } else if is_closed(field, raw) {
                builder.push_text(&with_plain_line_ends(field));
            } else {
                return Err(format!("a quotation mark on line {line} is never closed"));
            }
        }
        let row = builder.finish(line, line > last_line + 1);
        if row.filled() > 0 {
            last_line = line + if has_line_ends { count_line_ends(raw) } else { 0 };
            cells += record.ends.len();
            rows.extend((declared.is_none() || line > 1).then_some(row));
        }
        if rows.len() > MAX_ROWS {
            return Err(format!("it has more than {MAX_ROWS} rows"));
        }
        check_size(cells, 0)
    };
    let outcome = each_record(&text, separator, |record| match take(record) {
        Ok(()) => ControlFlow::Continue(()),
        Err(reason) => ControlFlow::Break(reason),
    })?;
    outcome.map_or(Ok((rows, separator)), Err)
}

#[derive(Clone, Copy)]
struct Record<'a> {
    /// Where it starts, counted from 1.
    line: usize,
    /// As it stands in the file, without its line end.
    raw: &'a str,
    /// Its fields without their quotes, one after another.
    text: &'a str,
    ends: &'a [usize],
}

impl<'a> Record<'a> {
    fn fields(self) -> impl Iterator<Item = &'a str> {
        let mut start = 0;
        let field = move |end: &usize| self.text.get(std::mem::replace(&mut start, *end)..*end);
        self.ends.iter().filter_map(field)
    }
}

/// Gives each record to `take` until that breaks. A record of too many fields costs no memory.
fn each_record<T>(
    text: &str,
    separator: char,
    mut take: impl FnMut(Record<'_>) -> ControlFlow<T>,
) -> Result<Option<T>, String> {
    let mut reader = ReaderBuilder::new().delimiter(separator as u8).build();
    let mut output = vec![0; 4_096];
    let mut ends = vec![0; MAX_COLUMNS + 1];
    let (mut read, mut written, mut ended) = (0, 0, 0);
    // The start of the last record, and its line.
    let (mut last_start, mut line) = (0, 1);
    let mut last_end = 0;
    loop {
        let (result, more_read, more_written, more_ended) = reader.read_record(
            &text.as_bytes()[read..],
            &mut output[written..],
            &mut ends[ended..],
        );
        read += more_read;
        written += more_written;
        ended += more_ended;
        check_size(0, ended)?;
        match result {
            ReadRecordResult::End => return Ok(None),
            ReadRecordResult::OutputFull => output.resize(output.len() * 2, 0),
            ReadRecordResult::InputEmpty | ReadRecordResult::OutputEndsFull => {}
            ReadRecordResult::Record => {
                let raw = text[last_end..read].trim_start_matches(['\n', '\r']);
                let start = read - raw.len();
                line += count_line_ends(&text[last_start..start]);
                (last_start, last_end) = (start, read);
                let raw = raw.strip_suffix(['\n', '\r']).unwrap_or(raw);
                let text = str::from_utf8(&output[..written]).map_err(|it| it.to_string())?;
                if let ControlFlow::Break(value) =
                    take(Record { line, raw, text, ends: &ends[..ended] })
                {
                    return Ok(Some(value));
                }
                (written, ended) = (0, 0);
            }
        }
    }
}

/// The parser forgives a quote that never closes, and takes the next rows for one value.
fn is_closed(field: &str, raw: &str) -> bool {
    !field.contains(['\n', '\r'])
        || raw.contains(&format!("\"{}\"", field.trim_end_matches(' ').replace('"', "\"\"")))
        || raw.contains(&format!("\"{}\"", field.replace('"', "\"\"")))
}

fn count_line_ends(text: &str) -> usize {
    let bytes = text.as_bytes();
    let is_first_of_two = |at: &usize| bytes[*at..].starts_with(b"\r\n");
    memchr::memchr2_iter(b'\n', b'\r', bytes).filter(|at| !is_first_of_two(at)).count()
}

pub(super) fn with_plain_line_ends(text: &str) -> Cow<'_, str> {
    match text.contains('\r') {
        true => text.replace("\r\n", "\n").replace('\r', "\n").into(),
        false => text.into(),
    }
}

/// The separator that gives the most rows the same number of fields. It must be in `header`.
fn guess_separator(sample: &str, header: Option<&str>) -> char {
    let mut lines = sample.lines().map(str::trim).filter(|line| !line.is_empty()).take(SAMPLE_ROWS);
    let is_one_column = lines.next().is_some_and(|header| !header.contains(SEPARATORS))
        && lines.all(|line| !line.contains('\t') && Numeral::parse(line).is_some());
    if is_one_column || header.is_some_and(|header| !header.contains(SEPARATORS)) {
        return NO_SEPARATOR;
    }
    let agreement = |separator: char| {
        let mut widths = BTreeMap::<_, usize>::new();
        let mut count = 0;
        let sampled = each_record(sample, separator, |record| {
            *widths.entry(record.ends.len()).or_default() += 1;
            count += 1;
            if count < SAMPLE_ROWS { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        widths.remove(&1);
        // A record of too many fields is for the reader to refuse.
        widths.into_values().max().unwrap_or(0) + usize::from(sampled.is_err())
    };
    let possible = SEPARATORS.into_iter().filter(|it| header.is_none_or(|line| line.contains(*it)));
    let best = possible.map(|it| (agreement(it), it)).max_by_key(|(rows, _)| *rows);
    best.filter(|(rows, _)| *rows > 1 || *rows == 1 && sample.trim().lines().count() <= 2)
        .map_or(',', |(_, separator)| separator)
}

/// Makes `a, "b, c"` two fields, as whoever typed it meant.
fn without_space_before_quotes(text: &str, separator: char) -> Cow<'_, str> {
    let escaped = regex::escape(&separator.to_string());
    let quoted_field = || Regex::new(&format!(r#"(?mR)(^|{escaped}) *("(?:[^"]|"")*")"#)).ok();
    match text.contains(&format!("{separator} \"")).then(quoted_field).flatten() {
        Some(quoted_field) => quoted_field.replace_all(text, "$1$2"),
        None => Cow::Borrowed(text),
    }
}
