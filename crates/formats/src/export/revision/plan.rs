//! Working out a revision from three versions: what was written, what the file holds, and what is new.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde_json::Value;
use taskloom_protocol::text::excerpt;

use super::{
    Change, Edit, Format, Revision, SavedTable, SheetChanges,
    pairing::{self, Located, says},
    shown,
};
use crate::{
    export::{CheckedTable, SheetContent},
    table::grid::Grid,
};

/// How many losses a question names.
const NAMED: usize = 50;

/// The revision of one sheet.
struct Planner<'a> {
    sheet: Located<'a>,
    earlier: Option<&'a SheetContent>,
    new: &'a SheetContent,
    objection: &'a dyn Fn(&Edit) -> Option<String>,
    changes: SheetChanges,
    lost: &'a mut Vec<String>,
}

impl SavedTable {
    /// How to make it hold the `new` sheets, or none if it does not look like the table.
    ///
    /// `written` is what a run wrote there, if that is known, and `renames` are the documents' new names
    /// since then. The `unread` documents have no values to give. An edit is lost if there is an
    /// `objection` to writing over it.
    pub fn revision(
        &self,
        written: Option<&[SheetContent]>,
        new: &[SheetContent],
        renames: &HashMap<String, String>,
        unread: &[String],
        objection: impl Fn(&Edit) -> Option<String>,
    ) -> Option<Revision> {
        self.locate(new.first()?)?;
        let (mut sheets, mut lost, blank) = (Vec::new(), Vec::new(), Grid::new());
        for new in new {
            let is_taken = self.sheets.iter().any(|(name, _)| name.eq_ignore_ascii_case(new.name));
            let missing =
                || (!is_taken && !new.is_needless()).then(|| Located::blank(new.name, &blank));
            let Some(sheet) = self.locate(new).or_else(missing) else { continue };
            let earlier = written
                .into_iter()
                .flatten()
                .find(|it| it.name == new.name && !sheet.grid.is_empty());
            let changes = SheetChanges {
                name: sheet.name.into(),
                header: sheet.header,
                ..Default::default()
            };
            let planner =
                Planner { sheet, earlier, new, objection: &objection, changes, lost: &mut lost };
            sheets.extend(Some(planner.plan(renames, unread)).filter(|it| !it.cells.is_empty()));
        }
        let more = lost.split_off(lost.len().min(NAMED)).len();
        lost.extend((more > 0).then(|| format!("{more} more like these.")));
        Some(Revision { of: self.digest.clone(), lost, sheets })
    }
}

impl Planner<'_> {
    fn plan(mut self, renames: &HashMap<String, String>, unread: &[String]) -> SheetChanges {
        let (new, earlier) = (self.new, self.earlier);
        let old_places = earlier.map(|it| self.sheet.rows_of(it)).unwrap_or_default();
        let predecessors = earlier.map(|it| pairing::successors(it, new, renames));
        let predecessors = predecessors.unwrap_or_else(|| vec![None; new.rows.values.len()]);
        let mut places = Vec::from_iter(predecessors.iter().map(|old| old_places[(*old)?]));
        self.note_edits(&old_places);

        // A person may have begun a row for a document before any run read it.
        let own = HashSet::<_>::from_iter(old_places.iter().flatten().copied());
        let others = Vec::from_iter(self.sheet.body().filter(|row| !own.contains(row)));
        let open = Vec::from_iter((0..places.len()).filter(|&row| places[row].is_none()));
        for (&row, place) in open.iter().zip(self.sheet.rows_among(&others, new, &open)) {
            places[row] = place;
        }
        let columns = self.place_columns();
        let kept = HashSet::<_>::from_iter(places.iter().flatten().copied());
        let (numbers, unread) = (pairing::numbers(new), HashSet::<_>::from_iter(unread));
        let mut next_row = self.sheet.body().last().unwrap_or(self.sheet.header) + 1;
        if self.is_first() && places.contains(&None) {
            self.note_total_below(kept.iter().max().copied());
        }
        for (row, place) in places.into_iter().enumerate() {
            let file = shown(&new.rows.values[row][0]);
            let at = place.unwrap_or(next_row);
            next_row += usize::from(place.is_none());
            if place.is_none() && predecessors[row].is_some() && self.is_first() {
                self.lost.push(format!("Your deletion of a row of {file}, which comes back."));
            }
            if unread.contains(&file) && self.is_first() && self.has_values(at, &columns) {
                self.lost.push(format!(
                    "Row {}: the values of {file}, which this run did not read.",
                    at + 1
                ));
            }
            let old = predecessors[row].filter(|_| own.contains(&at));
            self.write_row((row, numbers[row]), at, old, &columns);
        }

        let key = columns[0];
        let is_stale = |row: &usize| match earlier {
            Some(_) => own.contains(row),
            None => self.sheet.text(*row, key).contains('.') && self.has_values(*row, &columns),
        };
        for at in
            Vec::from_iter(self.sheet.body().filter(|row| !kept.contains(row)).filter(is_stale))
        {
            self.remove_row(at, &columns);
        }
        self.changes
    }

    fn is_first(&self) -> bool {
        self.new.name == CheckedTable::SHEETS[0]
    }

    fn has_values(&self, row: usize, columns: &[usize]) -> bool {
        let named = self.new.rows.columns.iter().zip(columns).skip(1);
        named
            .filter(|(name, _)| !name.starts_with('_'))
            .any(|(_, &column)| !self.sheet.text(row, column).is_empty())
    }

    /// Notes each edit to what was written that is not taken up.
    fn note_edits(&mut self, places: &[Option<usize>]) {
        let Some(earlier) = self.earlier else { return };
        let numbers = pairing::numbers(earlier);
        for (row, at) in places.iter().enumerate().filter_map(|(row, at)| Some((row, (*at)?))) {
            for (column, name) in earlier.rows.columns.iter().enumerate() {
                let differs =
                    |&it: &usize| !says(self.sheet.text(at, it), &earlier.rows.values[row][column]);
                if let Some(position) = self.sheet.column(name).filter(differs) {
                    self.note(&self.sheet.edit(
                        (at, position),
                        earlier,
                        (row, column),
                        numbers[row],
                    ));
                }
            }
        }
    }

    /// New rows go at the end, where a total under the table's `last` row does not count them.
    fn note_total_below(&mut self, last: Option<usize>) {
        let total = self.sheet.body().find(|&row| Some(row) > last && self.sheet.is_total(row));
        self.lost.extend(total.map(|row| {
            format!("Your total in row {} will not cover the new rows, which go below it.", row + 1)
        }));
    }

    fn note(&mut self, edit: &Edit) {
        let Edit { place, file, column, text, .. } = edit;
        let loss =
            |reason| format!("{place} ({file}, {column}): \"{}\". {reason}", excerpt(text, 100));
        self.lost.extend((self.objection)(edit).map(loss));
    }

    /// Where each new column goes. Those that the table no longer has are emptied.
    fn place_columns(&mut self) -> Vec<usize> {
        let Located { header, grid, .. } = self.sheet;
        let filled = |cells: &Vec<String>| {
            Vec::from_iter((0..cells.len()).filter(|&it| !cells[it].is_empty()))
        };
        let used = BTreeSet::from_iter(grid.range(header..).flat_map(|(_, cells)| filled(cells)));
        let mut next = used.last().map_or(0, |last| last + 1);
        let earlier = self.earlier.map_or(&[][..], |it| &it.rows.columns);
        let mut columns = Vec::new();
        for name in &self.new.rows.columns {
            columns.push(self.sheet.column(name).unwrap_or(next));
            if self.sheet.column(name).is_none() {
                self.changes.cells.push((header, next, Change::Value((&**name).into(), None)));
                let is_missed = earlier.contains(name) && self.is_first();
                self.lost.extend(
                    is_missed
                        .then(|| format!("Your deletion of the column {name}, which comes back.")),
                );
                next += 1;
            }
        }
        let dropped = earlier
            .iter()
            .filter_map(|name| self.sheet.column(name))
            .filter(|it| !columns.contains(it));
        let own = self.earlier.map(|it| self.sheet.rows_of(it)).unwrap_or_default();
        for column in Vec::from_iter(dropped) {
            own.iter().flatten().chain([&header]).for_each(|&row| self.clear(row, column));
        }
        columns
    }

    /// `old` is the row that was written `at` this place.
    fn write_row(
        &mut self,
        (row, number): (usize, usize),
        at: usize,
        old: Option<usize>,
        columns: &[usize],
    ) {
        let new = self.new;
        for (column, (&position, value)) in columns.iter().zip(&new.rows.values[row]).enumerate() {
            let written = self.earlier.zip(old).and_then(|(earlier, old)| {
                let column = earlier
                    .rows
                    .columns
                    .iter()
                    .position(|it| *it == new.rows.columns[column] || column == 0)?;
                Some(earlier.marks.get(&(old, column)).copied())
            });
            let text = self.sheet.text(at, position);
            if !says(text, value) {
                if written.is_none() && !text.is_empty() {
                    let edit = self.sheet.edit((at, position), new, (row, column), number);
                    self.note(&Edit { is_of_earlier_row: false, ..edit });
                }
                self.changes.cells.push((
                    at,
                    position,
                    Change::Value(value.clone(), Format::of(text)),
                ));
                let link =
                    (column == 0 && new.lists_files()).then(|| Change::Link(Some(shown(value))));
                self.changes.cells.extend(link.map(|link| (at, position, link)));
            }
            let mark = new.marks.get(&(row, column)).copied();
            if mark != written.flatten() {
                self.changes.cells.push((at, position, Change::Mark(mark)));
            }
        }
    }

    /// Its name stays beside whatever a person has noted in it.
    fn remove_row(&mut self, at: usize, columns: &[usize]) {
        let name = self.sheet.text(at, columns[0]);
        if self.earlier.is_none() && self.is_first() {
            self.lost
                .push(format!("Row {}: the values of {name}, which is not in the table.", at + 1));
        }
        columns[1..].iter().for_each(|&column| self.clear(at, column));
        self.changes.cells.push((
            at,
            columns[0],
            Change::Value(format!("{name} (removed)").into(), None),
        ));
        self.changes.cells.push((at, columns[0], Change::Link(None)));
        let earlier = self.earlier.iter().flat_map(|it| &it.rows.columns);
        let own = Vec::from_iter(
            earlier.filter_map(|name| self.sheet.column(name)).chain(columns.iter().copied()),
        );
        let mut cells = self.sheet.grid.get(&at).into_iter().flatten().enumerate();
        if cells.all(|(column, text)| text.is_empty() || own.contains(&column)) {
            self.changes.spent_rows.push(at);
        }
    }

    fn clear(&mut self, row: usize, column: usize) {
        let format = Format::of(self.sheet.text(row, column));
        self.changes.cells.push((row, column, Change::Value(Value::Null, format)));
        self.changes.cells.push((row, column, Change::Mark(None)));
    }
}
