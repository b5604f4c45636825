//! Decides for each column whether it holds numbers, which the other columns help to settle.

use super::{
    Cell, Column, Kind, Mark,
    numeric::{Convention, Survey},
    origin::{Dialect, Origins},
};

/// Types every column. `decimal` is the mark that the caller wants for ambiguous numbers.
pub(super) fn type_all(columns: &mut [Column], origins: &Origins, decimal: Option<Mark>) {
    let surveys: Vec<_> = columns.iter().map(|column| Survey::of(column, origins)).collect();
    let conventions = Dialect::ALL.map(|dialect| Convention::of(&surveys, dialect, decimal));
    for (column, survey) in columns.iter_mut().zip(surveys) {
        match survey {
            Some(survey) => column.read_numbers(&survey, conventions, origins),
            None => column.read_words(origins),
        }
        if column.kind == Kind::Text {
            let numbers = column.cells.iter_mut().filter(|cell| cell.float().is_some());
            numbers.for_each(|cell| *cell = Cell::of_text(&cell.to_string()));
        }
    }
}
