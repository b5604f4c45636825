//! Gives each column one type. The other columns of a file help to settle its notation.

use taskloom_protocol::DoubtKind;

use super::{
    CellRef, Column, Format, Kind, ReadOptions,
    column::{is_formula, is_missing},
    date,
    date_column::{self, DateSurvey},
    number::Numeral,
    numeric::{self, NotNumbers, NumberSurvey},
    origin::Origins,
    values::Packed,
};

/// What a first look at a column found.
enum Survey {
    Numbers(NumberSurvey),
    Dates(DateSurvey),
    Codes,
    Words,
}

/// Types every column.
pub(super) fn type_all(columns: &mut [Column], origins: &Origins, options: ReadOptions) {
    let surveys: Vec<_> = columns.iter().map(|column| column.survey(origins)).collect();
    let numbers =
        surveys.iter().filter_map(|it| if let Survey::Numbers(it) = it { Some(it) } else { None });
    let dates =
        surveys.iter().filter_map(|it| if let Survey::Dates(it) = it { Some(it) } else { None });
    let conventions = numeric::conventions(numbers, origins, options.decimal);
    let orders = date_column::orders(dates, origins, options.dates);
    for (column, survey) in columns.iter_mut().zip(surveys) {
        column.note_formulas(origins);
        match survey {
            Survey::Numbers(survey) => column.read_numbers(&survey, &conventions, origins),
            Survey::Dates(survey) => column.read_dates(&survey, &orders, origins),
            Survey::Codes => column.read_codes(origins),
            Survey::Words => column.read_words(origins),
        }
        if matches!(column.kind, Kind::Text | Kind::Code) {
            column.write_numbers_as_text();
        }
    }
}

impl Column {
    fn survey(&self, origins: &Origins) -> Survey {
        /// Enough, spread over the rows, to spare a column of words a closer look.
        const SAMPLE: usize = 500;
        let rows = self.values.iter().len();
        let mut sample = Vec::new();
        let mut row = 0;
        while row < rows {
            let cell = self.values.get(row);
            let is_value = !cell.is_empty() && !cell.text().is_some_and(is_missing);
            sample.extend(is_value.then_some(cell));
            row += if is_value { rows / SAMPLE + 1 } else { 1 };
        }
        let is_common = |test: fn(CellRef<'_>) -> bool| {
            !sample.is_empty() && sample.iter().filter(|it| test(**it)).count() * 4 >= sample.len()
        };
        let numbers = is_common(|cell| cell.text().is_none_or(|it| Numeral::parse(it).is_some()));
        let dates = || is_common(|cell| cell.text().is_some_and(date::looks_like_one));
        match numbers.then(|| NumberSurvey::of(self, origins)) {
            Some(Ok(survey)) => Survey::Numbers(survey),
            Some(Err(NotNumbers::Codes)) => Survey::Codes,
            _ if dates() => DateSurvey::of(self, origins).map_or(Survey::Words, Survey::Dates),
            _ => Survey::Words,
        }
    }

    fn read_words(&mut self, origins: &Origins) {
        let Some((first, _)) = self.words().next() else { return };
        if self.words().all(|(_, text)| date::clock_seconds(text).is_some()) {
            self.kind = Kind::Code;
        } else if self.words().all(|(_, text)| date::is_unsortable_month(text)) {
            let example = self.quote(first, origins);
            self.leave_ambiguous(format_args!(
                "months such as {example} do not sort as dates. Make dates of them, as with \
                 find_date('1 ' || ...)"
            ));
        } else {
            self.read_truths(origins);
        }
    }

    fn read_truths(&mut self, origins: &Origins) {
        let truth = |cell: CellRef<'_>| match cell.text() {
            Some(text) if text.eq_ignore_ascii_case("true") => Some(CellRef::Integer(1)),
            Some(text) if text.eq_ignore_ascii_case("false") => Some(CellRef::Integer(0)),
            text => text.map_or(cell.is_empty(), is_missing).then_some(CellRef::Empty),
        };
        if self.values.iter().all(|cell| truth(cell).is_some()) {
            self.note_missing(origins);
            self.kind = Kind::Boolean;
            self.values = self.values.iter().filter_map(truth).collect();
        }
    }

    fn write_numbers_as_text(&mut self) {
        if self.values.iter().any(|cell| cell.float().is_some()) {
            let mut packed = Packed::default();
            for cell in self.values.iter() {
                let text = cell.float().map(|_| cell.to_string());
                packed.push(text.as_deref().map_or(cell, CellRef::Text));
            }
            self.values = packed.into();
        }
    }

    fn note_formulas(&mut self, origins: &Origins) {
        let sheets = origins.parts.iter().filter(|part| part.format == Format::Sheet);
        let mut rows = sheets.flat_map(|part| part.rows.clone());
        if let Some(row) = rows.find(|row| self.values.get(*row).text().is_some_and(is_formula)) {
            let text = format!(
                "has formulas that were never calculated, such as {}. Calculate it in SQL, or open \
                 the workbook in a spreadsheet program and save it",
                self.quote(row, origins)
            );
            self.notes.push(self.about("formulas", text).doubt(DoubtKind::Uncalculated));
        }
    }
}
