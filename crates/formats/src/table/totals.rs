//! Finds the rows that only sum up others. A word alone does not make a total, since a customer
//! may be called Total, and neither do the figures alone, since 50 and 50 may be followed by 100.

use std::sync::LazyLock;

use regex::Regex;
use taskloom_protocol::text::excerpt;

use super::{CellRef, Concerns, Grid, Note, Risk, Row, column::is_formula, foot, side_by_side};

const TOTAL_WORDS: &str = "(?:sub-? ?|grand )?totals?|sum|(?:ins)?gesamt|(?:gesamt|zwischen)?summe|\
                           totale|totaal|suma|somme|razem";
const TOTAL_SIGNS: &str = "[合总總小][计計]|합계|итого|всего";
const MEAN_WORDS: &str = "average|avg|mean|durchschnitt|mittelwert|moyenne|promedio";

/// Quick to search for in every row, since its word boundaries are ASCII's.
static ANY_WORD: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&format!(
        r"(?-u:\b)(?:{TOTAL_WORDS}|{MEAN_WORDS}|all|overall)(?-u:\b)|{TOTAL_SIGNS}|平均"
    ))
});
static WORD: LazyLock<Regex> =
    LazyLock::new(|| pattern(&format!(r"\b(?:{TOTAL_WORDS})\b|{TOTAL_SIGNS}")));
static WORD_ALONE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&format!(r"^\W*(?:{TOTAL_WORDS}|{TOTAL_SIGNS})\W*$|^(?:sub-? ?total|zwischensumme)\b"))
});
static MEAN_ALONE: LazyLock<Regex> =
    LazyLock::new(|| pattern(&format!(r"^\W*(?:{MEAN_WORDS}|平均)\W*$")));
static BALANCE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\b(?:balance|due|kontostand|saldo|solde)\b"));

/// A total under an ordinary name, such as a country's over its states, is sought only in a table
/// that is short enough to be a report.
const LONGEST_REPORT: usize = 10_000;

fn pattern(text: &str) -> Regex {
    Regex::new(&format!("(?i){text}")).expect("a valid pattern")
}

/// What the caller says of the rows that may be totals.
#[derive(Clone, Copy, PartialEq)]
pub enum Totals {
    /// They are data, even those that add up.
    Keep,
    /// They are left out, even those that do not add up.
    Skip,
}

/// What a row is called.
#[derive(Clone, Copy, PartialEq)]
enum Label {
    /// As `Total` or `Subtotal:`.
    Total,
    /// As `Total north`, but also `Total Wine`.
    WithTotal,
    Mean,
    /// Nothing, where the row above has a name.
    Blank,
    Other,
}

#[derive(PartialEq)]
enum Verdict {
    Data,
    Total,
    Unclear,
}

/// Whether a sheet or a row of this name may sum up the others.
pub(crate) fn is_total_label(text: &str) -> bool {
    text.len() <= 60 && WORD.is_match(text)
}

impl Grid {
    pub(super) fn leave_out_totals(&mut self, given: Option<Totals>) {
        if given == Some(Totals::Keep) {
            return;
        }
        side_by_side::part_totals_from_data(&mut self.rows);
        let (mut totals, unclear) = find(&self.rows);
        if given == Some(Totals::Skip) {
            totals.extend(unclear);
            totals.sort_unstable();
        } else if let Some(row) = unclear.first().map(|row| &self.rows[*row]) {
            let text = format!(
                "Line {} ({}) may be a total of other rows, or data. Pass totals=\"skip\" or \
                 totals=\"keep\".",
                row.line,
                excerpt(&row.summary(), 60)
            );
            let shared_name =
                name(row).filter(|_| unclear.iter().all(|it| name(&self.rows[*it]) == name(row)));
            let concerns =
                shared_name.map_or(Concerns::All, |it| Concerns::UnlessMentioned(it.into()));
            self.notes.push(Note::new("unclear total", text).with_risk(Risk::Ambiguity, concerns));
        }
        let names = totals.iter().take(100).filter_map(|row| name(&self.rows[*row]));
        let concerns = Concerns::Seeking(names.map(str::to_owned).collect());
        if let Some(mut note) = self.leave_out(&totals, "a total of other rows") {
            note.text += " To read it, pass totals=\"keep\".";
            self.notes.push(note.with_risk(Risk::Ambiguity, concerns));
        }
    }
}

/// The positions of the totals, and of the rows that may be.
fn find(rows: &[Row]) -> (Vec<usize>, Vec<usize>) {
    let mut totals = Vec::new();
    let mut unclear = Vec::new();
    // Of the data so far, and of that since the last total. Most tables never need them.
    let mut overall = Sums::default();
    let mut section = Sums::default();
    let mut summed = 0;
    let labels = Vec::from_iter((0..rows.len()).map(|position| label(rows, position)));
    let is_ordinary = |position: &usize| labels[*position] == Label::Other;
    let last_ordinary = (0..rows.len()).rfind(is_ordinary);
    let foot = foot::start(rows);
    for (position, (row, label)) in rows.iter().zip(labels.iter().copied()).enumerate() {
        let is_outer = rows.len() <= LONGEST_REPORT
            && (position == 0 || position + foot::LONGEST >= rows.len());
        if label == Label::Other && !is_outer {
            continue;
        }
        for row in &rows[summed..position] {
            overall.add(row);
            section.add(row);
        }
        let below = (position + 1..rows.len()).take(LONGEST_REPORT).take_while(is_ordinary);
        let candidate = Candidate {
            row,
            label,
            is_at_end: last_ordinary.is_some_and(|last| last <= position),
            is_sparse: position > 0 && row.filled() < rows[position - 1].filled(),
            is_in_foot: position >= foot,
        };
        let verdict = match candidate.judge(&overall, &section) {
            Verdict::Data if position == 0 || label == Label::Total => {
                let sums = Sums::of(below.map(|it| &rows[it]));
                candidate.judge_as_heading(&sums, sums.rows + 1 == rows.len())
            }
            verdict => verdict,
        };
        summed = position + usize::from(verdict != Verdict::Data);
        match verdict {
            Verdict::Data => continue,
            Verdict::Total => totals.push(position),
            Verdict::Unclear => unclear.push(position),
        }
        section = Sums::default();
    }
    // A tax is no item, but a sum may be meant to have it.
    let net = totals.iter().chain(&unclear).copied().filter(|it| *it >= foot).min();
    if let Some(net) = net.filter(|net| foot::works_out(&rows[*net..])) {
        unclear.extend((net..rows.len()).filter(|it| !totals.contains(it)));
        unclear.sort_unstable();
        unclear.dedup();
    }
    (totals, unclear)
}

fn is_word_for_all(text: &str) -> bool {
    ["all", "overall"].iter().any(|word| word.eq_ignore_ascii_case(text))
}

fn words(row: &Row) -> impl Iterator<Item = &str> {
    row.values()
        .filter(|cell| cell.is_label())
        .filter_map(CellRef::text)
        .filter(|it| !is_formula(it))
}

fn name(row: &Row) -> Option<&str> {
    words(row).find(|text| is_total_label(text)).or_else(|| words(row).next())
}

fn label(rows: &[Row], position: usize) -> Label {
    let row = &rows[position];
    if ANY_WORD.is_match(row.packed()) {
        let texts = || row.cells().filter_map(CellRef::text).filter(|text| text.len() <= 60);
        if texts().any(|text| WORD_ALONE.is_match(text)) {
            return Label::Total;
        } else if words(row).next().is_some_and(|text| MEAN_ALONE.is_match(text)) {
            return Label::Mean;
        } else if words(row)
            .next()
            .is_some_and(|text| is_total_label(text) || is_word_for_all(text))
            || words(row)
                .nth(1)
                .is_some_and(|text| is_total_label(text) && text.split(' ').count() <= 3)
        {
            return Label::WithTotal;
        }
    }
    let is_blank = |above: &Row| {
        let is_named = |row: &Row| {
            row.values().any(|cell| {
                cell.readings().next().is_none() && !cell.text().is_some_and(is_formula)
            })
        };
        row.filled() < above.filled() && !is_named(row) && is_named(above)
    };
    if rows[..position].last().is_some_and(is_blank) { Label::Blank } else { Label::Other }
}

struct Candidate<'a> {
    row: &'a Row,
    label: Label,
    /// Whether no ordinary row follows.
    is_at_end: bool,
    /// Whether it has fewer values than the row above.
    is_sparse: bool,
    is_in_foot: bool,
}

impl Candidate<'_> {
    /// Whether it sums up the rows above.
    fn judge(&self, overall: &Sums, section: &Sums) -> Verdict {
        let Self { row, label, is_at_end, is_sparse, is_in_foot } = *self;
        let sums_by_formula = row.values().filter_map(CellRef::text).any(|text| {
            ["=SUM(", "=SUBTOTAL(", "=AVERAGE("].iter().any(|start| text.starts_with(start))
        });
        let numbers = row.values().filter(|cell| cell.readings().next().is_some()).count();
        let fit = overall.fit(row, label).max(section.fit(row, label));
        let adds_up = fit.columns > 0 && fit.columns == numbers;
        let is_total = match label {
            Label::Other => false,
            _ if sums_by_formula && (is_at_end || label != Label::WithTotal) => true,
            Label::Total => {
                fit.columns > 0 && (fit.columns * 2 >= numbers || is_at_end || is_sparse)
            }
            Label::WithTotal => {
                fit.is_telling() && fit.columns * 2 >= numbers
                    || adds_up && (is_sparse || is_at_end && fit.terms > 1)
            }
            Label::Mean => adds_up && fit.terms > 1 && is_at_end,
            Label::Blank => adds_up && fit.terms > 1 && (is_at_end || fit.is_telling()),
        };
        let may_be_total = match label {
            _ if numbers == 0 || overall.rows == 0 => false,
            Label::Total => is_at_end || is_sparse || fit.columns > 0,
            Label::WithTotal => {
                adds_up && fit.terms > 1 || is_at_end && overall.are_exceeded_by(row)
            }
            Label::Blank => adds_up && fit.terms > 1 || fit.is_telling(),
            Label::Other => {
                // Among credits and refunds, a balance is no plain sum.
                let is_balance =
                    || words(row).any(|it| BALANCE.is_match(it)) && overall.are_exceeded_by(row);
                fit.is_telling() && fit.columns * 2 >= numbers
                    || is_in_foot && row.filled() == 2 && (adds_up && fit.terms > 1 || is_balance())
            }
            Label::Mean => false,
        };
        match (is_total, may_be_total) {
            (true, _) => Verdict::Total,
            (false, true) => Verdict::Unclear,
            (false, false) => Verdict::Data,
        }
    }

    /// Whether it sums up the rows below, as in many statistics.
    fn judge_as_heading(&self, below: &Sums, is_whole_table: bool) -> Verdict {
        let fit = below.fit(self.row, self.label);
        match self.label {
            _ if fit.columns == 0 || fit.terms < 2 => Verdict::Data,
            Label::Total | Label::WithTotal if is_whole_table => Verdict::Total,
            Label::Total => Verdict::Unclear,
            _ if fit.is_telling() => Verdict::Unclear,
            _ => Verdict::Data,
        }
    }
}

/// What some rows add up to.
#[derive(Default)]
struct Sums {
    rows: usize,
    /// For each column, with a decimal point and with a decimal comma.
    columns: Vec<[Sum; 2]>,
}

#[derive(Clone, Copy, Default)]
struct Sum {
    value: f64,
    count: usize,
    zeros: usize,
    largest: f64,
    /// The most decimals that a term has.
    places: i32,
}

/// How well a row's numbers match some [`Sums`]. The greater, the better.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Fit {
    columns: usize,
    /// How many digits agree, zeros at the end aside.
    digits: usize,
    /// How many numbers make up the sum.
    terms: usize,
}

impl Fit {
    /// Whether chance would hardly give it.
    fn is_telling(self) -> bool {
        self.terms > 2 && self.digits >= 3 || self.terms > 1 && self.digits >= 5
    }
}

impl Sums {
    fn of<'a>(rows: impl Iterator<Item = &'a Row>) -> Self {
        let mut sums = Self::default();
        rows.for_each(|row| sums.add(row));
        sums
    }

    fn add(&mut self, row: &Row) {
        self.rows += 1;
        self.columns.resize(self.columns.len().max(row.width()), Default::default());
        for (cell, sums) in row.cells().zip(&mut self.columns) {
            for (number, sum) in cell.by_mark().into_iter().zip(sums) {
                let Some(number) = number else { continue };
                sum.value += number;
                sum.count += 1;
                sum.largest = sum.largest.max(number.abs());
                sum.zeros += usize::from(number == 0.0);
                sum.places = sum.places.max(places(number));
            }
        }
    }

    /// Whether each number of `row` is greater than any in its column.
    fn are_exceeded_by(&self, row: &Row) -> bool {
        let exceeds = |(cell, sums): (CellRef<'_>, &[Sum; 2])| {
            let mut readings = cell.by_mark().into_iter().zip(sums);
            cell.readings().next().is_none()
                || readings.any(|(number, sum)| number.is_some_and(|it| it.abs() > sum.largest))
        };
        row.cells().zip(&self.columns).all(exceeds)
    }

    fn fit(&self, row: &Row, label: Label) -> Fit {
        let mut fit = Fit::default();
        for (cell, sums) in row.cells().zip(&self.columns) {
            let mut readings = cell.by_mark().into_iter().zip(sums);
            let matched = readings
                .find_map(|(number, sum)| Some((number.filter(|it| sum.is(*it, label))?, sum)));
            if let Some((number, sum)) = matched {
                fit.terms = fit.terms.max(sum.count - sum.zeros);
                fit.columns += 1;
                let digits = CellRef::Real(number.abs()).to_string().replace('.', "");
                fit.digits += digits.trim_matches('0').len();
            }
        }
        fit
    }
}

impl Sum {
    /// Under a label that says so, a total may be rounded, and so may each of its terms.
    fn is(&self, number: f64, label: Label) -> bool {
        let half_unit = |places: i32| 0.5 * 10_f64.powi(-places);
        let rounding = half_unit(places(number)) + half_unit(self.places) * self.count as f64;
        let (value, tolerance) = match label {
            Label::Total => (self.value, rounding.min(number.abs() * 0.02)),
            Label::WithTotal => (self.value, rounding.min(number.abs() * 0.002)),
            Label::Mean => (self.value / self.count as f64, half_unit(places(number))),
            Label::Blank | Label::Other => (self.value, 0.0),
        };
        number != 0.0 && (number - value).abs() <= tolerance + number.abs() * 1e-11
    }
}

/// How many decimals `number` has, up to six.
fn places(number: f64) -> i32 {
    let is_whole = |scaled: f64| (scaled - scaled.round()).abs() < 1e-6;
    (0..6).find(|places| is_whole(number * 10_f64.powi(*places))).unwrap_or(6)
}
