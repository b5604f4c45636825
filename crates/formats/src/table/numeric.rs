//! Reads a column of numbers in the one notation that its values, or else the file's, agree on.

use super::{
    Cell,
    column::{Column, Kind, is_missing},
    number::{self, Mark, Numeral},
    origin::{Dialect, Origins},
};

/// How to read a number such as `1,200` when its own column does not settle it.
#[derive(Clone, Copy)]
pub(super) enum Convention {
    /// The caller says which mark stands before decimals.
    Given(Mark),
    /// Other columns show it.
    Shown(Mark),
    LikelyPoint,
    Unknown,
}

impl Convention {
    pub fn of(surveys: &[Option<Survey>], dialect: Dialect, given: Option<Mark>) -> Self {
        let evidence = || surveys.iter().flatten().map(|survey| &survey.marks[dialect as usize]);
        let shows_point = evidence().any(|marks| marks.needs_point.is_some());
        let shows_comma = evidence().any(|marks| marks.needs_comma.is_some());
        match (given, shows_point, shows_comma) {
            (Some(mark), ..) => Self::Given(mark),
            (None, true, false) => Self::Shown(Mark::Point),
            (None, false, true) => Self::Shown(Mark::Comma),
            (None, false, false) if dialect != Dialect::Semicolons => Self::LikelyPoint,
            _ => Self::Unknown,
        }
    }
}

/// The first row, if any, that shows each thing about a column of numbers.
#[derive(Default)]
pub(super) struct Survey {
    /// By [`Dialect`].
    marks: [MarkEvidence; 2],
    not_a_number: Option<usize>,
    abbreviated: Option<usize>,
    unit: Option<(usize, String)>,
    other_unit: Option<usize>,
    bare: Option<usize>,
}

/// The first row, if any, that shows each thing about the decimal mark.
#[derive(Default)]
struct MarkEvidence {
    needs_point: Option<usize>,
    needs_comma: Option<usize>,
    /// Like `1.200`.
    ambiguous_point: Option<usize>,
    /// Like `1,200`.
    ambiguous_comma: Option<usize>,
}

impl Survey {
    /// None unless at least half of the values are numbers, and none is an identifier.
    pub fn of(column: &Column, origins: &Origins) -> Option<Self> {
        let mut survey = Self::default();
        let mut numbers = 0;
        let mut others = 0;
        for (row, cell) in column.cells.iter().enumerate() {
            let Some(text) = cell.text() else {
                numbers += usize::from(!cell.is_empty());
                survey.bare = survey.bare.or((!cell.is_empty()).then_some(row));
                continue;
            };
            if number::is_identifier(text) {
                return None;
            } else if let Some(numeral) = Numeral::parse(text) {
                numbers += 1;
                survey.add(row, origins.dialect(row), text, numeral);
            } else if !is_missing(text) {
                others += 1;
                survey.not_a_number.get_or_insert(row);
            }
        }
        (numbers > 0 && numbers >= others).then_some(survey)
    }

    fn add(&mut self, row: usize, dialect: Dialect, text: &str, numeral: Numeral) {
        let first = |slot: &mut Option<usize>| *slot = slot.or(Some(row));
        let marks = &mut self.marks[dialect as usize];
        match (numeral.value(Mark::Point), numeral.value(Mark::Comma)) {
            (Some(_), None) => first(&mut marks.needs_point),
            (None, Some(_)) => first(&mut marks.needs_comma),
            (point, comma) if point == comma => {}
            _ if text.contains(',') => first(&mut marks.ambiguous_comma),
            _ => first(&mut marks.ambiguous_point),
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
    /// `conventions` goes by [`Dialect`].
    pub(super) fn read_numbers(
        &mut self,
        survey: &Survey,
        conventions: [Convention; 2],
        origins: &Origins,
    ) {
        let marks = match self.decimal_marks(survey, conventions, origins) {
            Ok(marks) => marks,
            Err(doubt) => return self.note(format_args!("is left as text, because {doubt}")),
        };
        if let Some((_, unit)) = &survey.unit {
            let example = survey.abbreviated.map(|row| self.quote(row, origins));
            let in_full = example.map(|it| format!(", and amounts such as {it} are written out"));
            self.note(format_args!("is in {unit}{}", in_full.unwrap_or_default()));
        }
        if let Some(example) = survey.not_a_number.map(|row| self.quote(row, origins)) {
            self.note(format_args!(
                "has values that are not numbers, such as {example}, which make arithmetic and \
                 comparisons wrong; typeof(...) = 'text' finds them"
            ));
        }
        self.convert(origins, |row, text| {
            Numeral::parse(text)?.value(marks[origins.dialect(row) as usize])
        });
        self.kind = match self.cells.iter().any(|cell| matches!(cell, Cell::Real(_))) {
            _ if survey.not_a_number.is_some() => Kind::Mixed,
            true => Kind::Real,
            false => Kind::Integer,
        };
        let is_serial = |number: f64| (20_000.0..80_000.0).contains(&number);
        if self.name.to_lowercase().contains("date")
            && self.cells.iter().filter_map(Cell::float).all(is_serial)
        {
            self.note("seems to hold spreadsheet day numbers; date(... + 2415018.5) converts them");
        }
    }

    /// The mark of each dialect, or why the column cannot be read as numbers.
    fn decimal_marks(
        &mut self,
        survey: &Survey,
        conventions: [Convention; 2],
        origins: &Origins,
    ) -> Result<[Mark; 2], String> {
        if let Some(rows) = survey.unit_conflict() {
            return Err(format!("{} are in different units", self.quote_both(rows, origins)));
        }
        Ok([
            self.decimal_mark(&survey.marks[0], conventions[0], origins)?,
            self.decimal_mark(&survey.marks[1], conventions[1], origins)?,
        ])
    }

    fn decimal_mark(
        &mut self,
        evidence: &MarkEvidence,
        convention: Convention,
        origins: &Origins,
    ) -> Result<Mark, String> {
        let ambiguous = evidence.ambiguous_comma.or(evidence.ambiguous_point);
        let row = match (evidence.needs_point, evidence.needs_comma, ambiguous) {
            (Some(a), Some(b), _) => {
                let both = self.quote_both((a, b), origins);
                return Err(format!("{both} have different decimal marks"));
            }
            (None, Some(_), _) => return Ok(Mark::Comma),
            (None, None, Some(row)) => row,
            _ => return Ok(Mark::Point),
        };
        let example = self.quote(row, origins);
        match convention {
            Convention::Given(mark) => Ok(mark),
            Convention::Shown(Mark::Comma) => {
                self.note(format_args!(
                    "is read like the other columns: in {example} a comma marks decimals and a \
                     point thousands. If not, pass decimal=\".\""
                ));
                Ok(Mark::Comma)
            }
            Convention::Shown(Mark::Point) | Convention::LikelyPoint
                if evidence.ambiguous_comma.is_some() =>
            {
                self.note(format_args!(
                    "is read with commas as thousands, as in {example}. If they mark decimals, \
                     pass decimal=\",\""
                ));
                Ok(Mark::Point)
            }
            Convention::Shown(Mark::Point) => Ok(Mark::Point),
            Convention::LikelyPoint => {
                self.note(format_args!(
                    "is read with a decimal point, not thousands, in {example}"
                ));
                Ok(Mark::Point)
            }
            Convention::Unknown => Err(format!(
                "the separator in {example} is ambiguous: it may mark thousands or decimals. \
                 Pass decimal=\",\" or decimal=\".\" to name the decimal mark"
            )),
        }
    }

    fn quote_both(&self, (a, b): (usize, usize), origins: &Origins) -> String {
        format!("{} and {}", self.quote(a, origins), self.quote(b, origins))
    }
}
