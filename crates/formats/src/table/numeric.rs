//! Reads a column of numbers. Each file has the notation that the column's values in it, or else
//! its other columns, agree on.

use std::collections::BTreeMap;

use super::{
    CellRef, Format, Values, code,
    column::{Column, Kind, is_missing},
    number::{self, Mark, Numeral},
    origin::Origins,
};

/// How a file means a number such as `1,200`, where its own column does not settle it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Convention {
    /// The caller says which mark stands before decimals.
    Given(Mark),
    /// Other columns show it.
    Shown(Mark),
    /// Nothing shows it, but files of this format seldom have decimal commas.
    LikelyPoint,
    Unknown,
}

/// The convention of each part.
pub(super) fn conventions<'a>(
    surveys: impl Iterator<Item = &'a NumberSurvey>,
    origins: &Origins,
    given: Option<Mark>,
) -> Vec<Convention> {
    let mut shown = vec![MarkEvidence::default(); origins.parts.len()];
    for survey in surveys {
        survey.marks.iter().for_each(|(part, evidence)| shown[*part].join(evidence));
    }
    let has_commas = |format: Format| {
        let mut parts = origins.parts.iter().zip(&shown);
        parts.any(|(part, shown)| part.format == format && shown.needs_comma.is_some())
    };
    let mut formats_with_commas = Vec::from_iter(origins.parts.iter().map(|part| part.format));
    formats_with_commas.sort_unstable();
    formats_with_commas.dedup();
    formats_with_commas.retain(|format| has_commas(*format));

    let of_part = |(format, shown): (Format, &MarkEvidence)| {
        match (shown.needs_point, shown.needs_comma, format) {
            (Some(_), None, _) => Convention::Shown(Mark::Point),
            (None, Some(_), _) => Convention::Shown(Mark::Comma),
            // Semicolons are usual where commas mark decimals, and files that look alike may well
            // have one source.
            (Some(_), Some(_), _) | (_, _, Format::Delimited(';')) => Convention::Unknown,
            _ if formats_with_commas.contains(&format) => Convention::Unknown,
            _ => Convention::LikelyPoint,
        }
    };
    let formats = origins.parts.iter().map(|part| part.format);
    let conventions = Vec::from_iter(formats.zip(&shown).map(of_part));
    let Some(given) = given else { return conventions };
    // Among several files, the caller answers for those that could not be read without it.
    let is_open = |(convention, shown): (&Convention, &MarkEvidence)| {
        *convention == Convention::Unknown && shown.ambiguous().is_some()
    };
    let has_open = conventions.iter().zip(&shown).any(is_open);
    let settle = |convention| match convention {
        Convention::Shown(_) | Convention::LikelyPoint if has_open => convention,
        Convention::Shown(_) if shown.len() > 1 => convention,
        _ => Convention::Given(given),
    };
    conventions.into_iter().map(settle).collect()
}

/// The first row, if any, that shows each thing about a column of numbers.
#[derive(Default)]
pub(super) struct NumberSurvey {
    /// By the position of the part.
    marks: BTreeMap<usize, MarkEvidence>,
    not_a_number: Option<usize>,
    abbreviated: Option<usize>,
    unit: Option<(usize, String)>,
    other_unit: Option<usize>,
    bare: Option<usize>,
    has_trailing_zero: bool,
}

/// The first row, if any, that shows each thing about the decimal mark.
#[derive(Clone, Default)]
struct MarkEvidence {
    needs_point: Option<usize>,
    needs_comma: Option<usize>,
    /// Like `1.200`.
    ambiguous_point: Option<usize>,
    /// Like `1,200`.
    ambiguous_comma: Option<usize>,
    /// Whether an ambiguous number ends in 0, as decimals do only if every value shows three.
    has_round: bool,
    /// Whether a number is written without any mark.
    has_whole: bool,
}

impl MarkEvidence {
    fn join(&mut self, other: &Self) {
        self.needs_point = self.needs_point.or(other.needs_point);
        self.needs_comma = self.needs_comma.or(other.needs_comma);
        self.ambiguous_point = self.ambiguous_point.or(other.ambiguous());
    }

    fn ambiguous(&self) -> Option<usize> {
        self.ambiguous_comma.or(self.ambiguous_point)
    }
}

/// Why a column is not one of numbers.
pub(super) enum NotNumbers {
    Codes,
    /// More than half of its values are.
    Words,
}

impl NumberSurvey {
    pub fn of(column: &Column, origins: &Origins) -> Result<Self, NotNumbers> {
        let mut survey = Self::default();
        let mut numbers = 0;
        let mut others = 0;
        for (position, part) in origins.parts.iter().enumerate() {
            let mut marks = None;
            for row in part.rows.clone() {
                let cell = column.values.get(row);
                let Some(text) = cell.text() else {
                    numbers += usize::from(!cell.is_empty());
                    survey.bare = survey.bare.or((!cell.is_empty()).then_some(row));
                    continue;
                };
                if code::is_identifier(text) {
                    return Err(NotNumbers::Codes);
                } else if let Some(numeral) = Numeral::parse(text) {
                    numbers += 1;
                    survey.add(row, text, numeral, marks.get_or_insert_default());
                } else if !is_missing(text) {
                    others += 1;
                    survey.not_a_number.get_or_insert(row);
                }
            }
            survey.marks.extend(marks.map(|marks| (position, marks)));
        }
        if survey.has_trailing_zero && column.needs_trailing_zeros(origins)
            || column.has_spaced_codes()
        {
            return Err(NotNumbers::Codes);
        }
        (numbers > 0 && numbers >= others).then_some(survey).ok_or(NotNumbers::Words)
    }

    fn add(&mut self, row: usize, text: &str, numeral: Numeral, marks: &mut MarkEvidence) {
        let first = |slot: &mut Option<usize>| *slot = slot.or(Some(row));
        match (numeral.value(Mark::Point), numeral.value(Mark::Comma)) {
            (Some(_), None) => {
                first(&mut marks.needs_point);
                self.has_trailing_zero |= text.ends_with('0');
            }
            (None, Some(_)) => first(&mut marks.needs_comma),
            (point, comma) if point == comma => marks.has_whole = true,
            (point, _) => {
                marks.has_round |=
                    text.trim_end_matches(|c: char| !c.is_ascii_digit()).ends_with('0');
                let is_comma = matches!(point, Some(CellRef::Integer(_))) && text.contains(',');
                first(if is_comma {
                    &mut marks.ambiguous_comma
                } else {
                    &mut marks.ambiguous_point
                });
            }
        }
        if numeral.is_abbreviated {
            first(&mut self.abbreviated);
        }
        match &self.unit {
            _ if numeral.unit.is_empty() => first(&mut self.bare),
            None => self.unit = Some((row, numeral.unit)),
            Some((_, unit)) if *unit != numeral.unit => first(&mut self.other_unit),
            Some(_) => {}
        }
    }

    /// Two rows whose numbers are not in the same unit. A bare amount of money is taken to be.
    fn unit_conflict(&self) -> Option<(usize, usize)> {
        let (row, unit) = self.unit.as_ref()?;
        Some((*row, self.other_unit.or(self.bare.filter(|_| !number::is_currency(unit)))?))
    }
}

impl Column {
    /// There is one of `conventions` for each part.
    pub(super) fn read_numbers(
        &mut self,
        survey: &NumberSurvey,
        conventions: &[Convention],
        origins: &Origins,
    ) {
        let marks = match self.decimal_marks(survey, conventions, origins) {
            Ok(marks) => marks,
            Err(reason) => {
                self.notes.retain(|note| note.topic != "decimal mark");
                return self.leave_ambiguous(reason);
            }
        };
        if let Some((_, unit)) = &survey.unit {
            let example = survey.abbreviated.map(|row| self.quote(row, origins));
            let in_full = example.map(|it| format!(", and amounts such as {it} are written out"));
            self.note("unit", format_args!("is in {unit}{}", in_full.unwrap_or_default()));
        }
        if let Some(example) = survey.not_a_number.map(|row| self.quote(row, origins)) {
            let advice = "typeof(...) = 'text' finds them";
            self.note(
                "text",
                format!("has values that are not numbers, such as {example}; {advice}"),
            );
        }
        self.note_missing(origins);
        let cells = || {
            self.values.iter().zip(origins.parts_of_rows()).map(|(cell, part)| match cell.text() {
                Some(text) if is_missing(text) => CellRef::Empty,
                Some(text) => {
                    Numeral::parse(text).and_then(|it| it.value(marks[part])).unwrap_or(cell)
                }
                None => cell,
            })
        };
        self.values = Values::of_numbers(cells()).unwrap_or_else(|| cells().collect());
        self.kind = match self.values.iter().any(|cell| matches!(cell, CellRef::Real(_))) {
            _ if survey.not_a_number.is_some() => Kind::Mixed,
            true => Kind::Real,
            false => Kind::Integer,
        };
        let is_serial = |number: f64| (20_000.0..80_000.0).contains(&number);
        if self.name.to_lowercase().contains("date")
            && self.values.iter().filter_map(CellRef::float).all(is_serial)
        {
            let text = "seems to hold spreadsheet day numbers; date(... + 2415018.5) converts them";
            self.note("day numbers", text);
        }
    }

    /// The mark of each part, or why the column cannot be read as numbers.
    fn decimal_marks(
        &mut self,
        survey: &NumberSurvey,
        conventions: &[Convention],
        origins: &Origins,
    ) -> Result<Vec<Mark>, String> {
        if let Some(rows) = survey.unit_conflict() {
            let both = self.quote_both(rows, origins);
            return Err(format!(
                "{both} are in different units. Take them apart with regexp_extract"
            ));
        }
        let mut marks = vec![Mark::Point; origins.parts.len()];
        for (part, evidence) in &survey.marks {
            let format = origins.parts[*part].format;
            marks[*part] = self.decimal_mark(evidence, conventions[*part], format, origins)?;
        }
        Ok(marks)
    }

    fn decimal_mark(
        &mut self,
        evidence: &MarkEvidence,
        convention: Convention,
        format: Format,
        origins: &Origins,
    ) -> Result<Mark, String> {
        let row = match (evidence.needs_point, evidence.needs_comma, evidence.ambiguous()) {
            (Some(a), Some(b), _) => {
                let both = self.quote_both((a, b), origins);
                return Err(format!("{both} have different decimal marks. Mend them with replace"));
            }
            (None, Some(_), _) => return Ok(Mark::Comma),
            (None, None, Some(row)) => row,
            _ => return Ok(Mark::Point),
        };
        let has_comma = evidence.ambiguous_comma.is_some();
        let is_unlikely = match has_comma {
            // Tabs are what any country's spreadsheet copies, and `1,250` alone may be litres.
            true => matches!(format, Format::Delimited('\t' | '|')) && !evidence.has_whole,
            // `950` beside `1.200`.
            false => evidence.has_whole && evidence.has_round,
        };
        let example = self.quote(row, origins);
        let (mark, reading) = match convention {
            Convention::Given(mark) => return Ok(mark),
            Convention::Shown(Mark::Point) if !has_comma => return Ok(Mark::Point),
            Convention::Shown(Mark::Comma) => {
                (Mark::Comma, "with a decimal comma, like the other columns, as")
            }
            Convention::Unknown | Convention::LikelyPoint
                if is_unlikely || convention == Convention::Unknown =>
            {
                return Err(format!(
                    "the separator in {example} is ambiguous: it may mark thousands or decimals. \
                     Pass decimal=\",\" or decimal=\".\" to name the decimal mark"
                ));
            }
            _ if has_comma => (Mark::Point, "with commas as thousands, as"),
            _ => (Mark::Point, "with a decimal point, not thousands,"),
        };
        if !self.notes.iter().any(|note| note.topic == "decimal mark") {
            let other = if mark == Mark::Point { ',' } else { '.' };
            let text = format!("is read {reading} in {example}. If not, pass decimal=\"{other}\"");
            self.note("decimal mark", text);
        }
        Ok(mark)
    }

    pub(super) fn quote_both(&self, (a, b): (usize, usize), origins: &Origins) -> String {
        format!("{} and {}", self.quote(a, origins), self.quote(b, origins))
    }
}
