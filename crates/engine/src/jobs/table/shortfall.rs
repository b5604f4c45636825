//! Signs that a model has left rows out: lines that look like those it took, and a printed total that
//! the rows do not reach.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    ops::Range,
};

use serde_json::Value;
use taskloom_protocol::{Cell, CellStatus, Column, ColumnType, Doubt, DoubtKind};

use super::{document::Document, passages::words, support::support};
use crate::jobs::check::numerals::{NUMERAL, readings};

/// This many rows must begin with lines of one shape before it stands for a row, unless it has an amount.
const FEWEST_ALIKE: usize = 3;
/// A line with one of these sums rows up, though it may look like one.
const SUMMING_WORDS: &str =
    "total totals subtotal sum summe gesamt balance carried brought forward page average 计 計";
/// A line with one of these adds to the rows' sum or takes from it.
const ADJUSTING_WORDS: &str = "tax vat gst mwst ust tva iva shipping freight discount tip due";

/// How many rows begin with a line of each shape, and their first word if all have the same.
#[derive(Clone, Default)]
pub(super) struct Shapes(HashMap<String, (usize, Option<String>)>);

impl Shapes {
    pub(super) fn add(&mut self, document: &Document, start: usize) {
        let line = document.line_at(start);
        let first = words(line).next().filter(|word| word.chars().all(char::is_alphabetic));
        // Beside an amount, the letters of a code such as `AB-1001` do not set the rows apart.
        let is_code =
            line.split_whitespace().next().is_some_and(|it| it.contains(char::is_numeric));
        let shape = shape(line);
        let first = first.filter(|_| !(is_code && shape.contains('$')));
        let (count, shared) = self.0.entry(shape).or_insert_with(|| (0, first.clone()));
        *count += 1;
        shared.take_if(|word| Some(&*word) != first.as_ref());
    }

    pub(super) fn has(&self, line: &str) -> bool {
        let shape = shape(line);
        let is_alike = |(count, first): &(usize, Option<String>)| {
            let is_established = *count >= FEWEST_ALIKE;
            (is_established || shape.contains('$'))
                && (!is_established || first.is_none() || *first == words(line).next())
        };
        shape.contains(['9', '$']) && self.0.get(&shape).is_some_and(is_alike)
    }

    /// Where the lines of `part` start that have a row's shape, and hold none of the `starts`.
    pub(super) fn lookalikes(
        &self,
        document: &Document,
        part: &Range<usize>,
        starts: &[usize],
    ) -> Vec<usize> {
        let is_lookalike = |line: &Range<usize>| {
            let text = &document.text[line.clone()];
            !starts.iter().any(|start| line.contains(start))
                && self.has(text)
                && !has_one_of(SUMMING_WORDS, text)
                && !has_one_of(ADJUSTING_WORDS, text)
        };
        document.lines_in(part.clone()).filter(is_lookalike).map(|line| line.start).collect()
    }
}

/// The first of several like lines with amounts, if `text` has such a list.
pub(super) fn list_of_amounts(text: &str) -> Option<&str> {
    let mut seen = HashMap::<_, (&str, usize)>::new();
    text.lines().filter(|line| has_amount(line)).find_map(|line| {
        let (first, count) = seen.entry(shape(line)).or_insert((line, 0));
        *count += 1;
        (*count == FEWEST_ALIKE).then_some(*first)
    })
}

/// Whether `line` has an amount, and is no total or tax.
pub(super) fn has_amount(line: &str) -> bool {
    shape(line).contains('$')
        && !has_one_of(SUMMING_WORDS, line)
        && !has_one_of(ADJUSTING_WORDS, line)
}

/// Whether the line's only words are such as "Total" or "Subtotal carried forward".
pub(super) fn is_a_total(line: &str) -> bool {
    let mut labels = words(line).filter(|word| word.chars().all(char::is_alphabetic)).peekable();
    labels.peek().is_some_and(|word| word.contains("total"))
        && labels.all(|word| has_one_of(SUMMING_WORDS, &word))
}

fn has_one_of(list: &str, line: &str) -> bool {
    words(line).any(|word| list.split(' ').any(|it| it == word))
}

/// The line with `a` for a run of words, `$` for one of amounts, and `9` for one of other numerals.
fn shape(line: &str) -> String {
    let mut shape = String::new();
    for word in
        line.trim_end().split_inclusive('|').flat_map(|cell| cell.split([' ', '\t', ',', ';']))
    {
        if word.contains(|c: char| c.is_ascii_digit()) {
            let has_cents = word
                .rsplit_once('.')
                .is_some_and(|(_, it)| it.len() == 2 && it.parse::<u8>().is_ok());
            let class = if has_cents { '$' } else { '9' };
            shape.extend((!shape.ends_with(class)).then_some(class));
        } else if word.contains(char::is_alphabetic) {
            shape.extend((!shape.ends_with('a')).then_some('a'));
        }
        shape.extend(word.ends_with('|').then_some('|'));
    }
    shape
}

/// `code` with 0 for each digit.
pub(super) fn pattern_of(code: &str) -> String {
    code.replace(|c: char| c.is_ascii_digit(), "0")
}

/// The words of `text`, with their hyphens.
pub(super) fn codes_in(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '-')
}

/// A doubt if the rows have codes of one pattern, such as claim numbers, and the text has others.
pub(super) fn missed_codes(document: &Document, cells: &[Cell]) -> Option<Doubt> {
    // Without a letter, it must be longer than a date's, a postcode's or an amount's digits.
    let is_code = |it: &str| it.contains(char::is_uppercase) || pattern_of(it).contains("0000000");
    let texts = || {
        cells
            .iter()
            .filter_map(|it| Some((&it.column, it.value.as_str().or(it.suggestion.as_str())?)))
    };
    let mut patterns = HashMap::<_, HashSet<_>>::new();
    for (column, code) in texts().filter(|(_, it)| is_code(it)) {
        patterns.entry((column, pattern_of(code))).or_default().insert(code);
    }
    let rows = cells.last()?.row;
    let is_key = |(pattern, codes): &(String, HashSet<&str>)| {
        pattern.contains("000") && codes.len() >= FEWEST_ALIKE.max(rows * 9 / 10)
    };
    let keys = HashSet::<_>::from_iter(
        patterns.into_iter().map(|((_, it), codes)| (it, codes)).filter(is_key).map(|it| it.0),
    );
    let taken = HashSet::<_>::from_iter(texts().map(|(_, text)| text));
    let codes =
        codes_in(&document.text).filter(|it| !keys.is_empty() && keys.contains(&pattern_of(it)));
    let missed = BTreeSet::from_iter(codes.filter(|code| !taken.contains(code)));
    let message =
        format!("No row has {} codes of the text, such as {}.", missed.len(), missed.first()?);
    Some(Doubt::new(DoubtKind::Incomplete, message))
}

/// A total of a column, or a count of the rows, that the document prints.
pub(super) struct StatedTotal {
    of: String,
    value: f64,
    quote: String,
}

impl StatedTotal {
    /// None unless the document does state it.
    pub(super) fn of(given: &Value, document: &Document) -> Option<Self> {
        let quote = given["quote"].as_str().filter(|it| document.quotes.find(it).is_some())?;
        let mut column = Column::new(given["of"].as_str()?);
        column.kind = ColumnType::Number;
        let (value, _) = support(&column, &given["value"], quote, document.notation).ok()?;
        Some(Self { of: column.name, value: value.as_f64()?, quote: quote.to_owned() })
    }
}

/// A doubt for each column whose rows come to none of its totals, nor to their sum, with or without a tax
/// or a discount.
pub(super) fn missed_totals(
    document: &Document,
    totals: &[StatedTotal],
    cells: &[Cell],
) -> Vec<Doubt> {
    let mut by_column = BTreeMap::<_, BTreeMap<_, _>>::new();
    for total in totals {
        // Two parts may both have it.
        by_column.entry(&*total.of).or_default().insert(&total.quote, total.value);
    }
    let lines =
        document.text.lines().filter(|it| !totals.is_empty() && has_one_of(ADJUSTING_WORDS, it));
    let amounts = lines
        .filter_map(|line| Some(readings(NUMERAL.find_iter(line).last()?.as_str()).last()?.value));
    let mut adjustments = vec![0.0];
    for amount in amounts.take(4) {
        adjustments = adjustments.iter().flat_map(|it| [*it, it + amount, it - amount]).collect();
    }
    let missed = |(of, stated): (&str, BTreeMap<&String, f64>)| {
        let column = Vec::from_iter(cells.iter().filter(|cell| cell.column == of));
        let (found, slack, what) = match column.len() {
            0 if of == "rows" => (cells.last().map_or(0, |it| it.row) as f64, 0.0, "number".into()),
            // Its doubt says so already.
            _ if column.iter().any(|cell| cell.status == CellStatus::Doubtful) => return None,
            count => {
                let values = Vec::from_iter(column.iter().filter_map(|cell| cell.value.as_f64()));
                // Each row may be rounded to a cent, and seldom do all err the same way.
                (values.iter().sum(), 0.01 * (count as f64).sqrt(), format!("sum of {of}"))
            }
        };
        let mut candidates = stated.values().copied().chain([stated.values().sum()]);
        let (quote, _) = stated.iter().max_by(|one, other| one.1.total_cmp(other.1))?;
        let rounded = (found * 100.0_f64).round() / 100.0;
        let message = format!("The rows' {what} is {rounded}, and the document says \"{quote}\".");
        (!candidates.any(|total| {
            adjustments.iter().any(|it| (total.abs() - found.abs() - it).abs() <= slack)
        }))
        .then(|| Doubt::new(DoubtKind::Incomplete, message))
    };
    by_column.into_iter().filter_map(missed).collect()
}
