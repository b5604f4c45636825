//! Stacks tables by column name. They are typed together, so that a column has one type however
//! many files it comes from. A single table is a union of one.

use std::collections::{HashMap, HashSet};

use super::{
    Cell, Column, FileTables, Grid, Mark, Note, Table, check_size,
    origin::{Dialect, Origins, Part},
    typing::type_all,
};

const FILE_COLUMN: &str = "_file";
const TABLE_COLUMN: &str = "_table";

/// The tables of several files, stacked by the names of their columns.
#[derive(Default)]
pub struct Union {
    has_file_column: bool,
    has_table_column: bool,
    columns: Vec<Column>,
    /// For each column, the parts that have it.
    holders: Vec<Vec<usize>>,
    /// Each column's position, by its name in lower case.
    positions: HashMap<String, usize>,
    origins: Origins,
    /// Each with the position of its part.
    notes: Vec<(usize, Note)>,
    title: Option<String>,
    header_line: Option<usize>,
}

impl Union {
    /// Adds the column `_file`, which says what file each row is from.
    pub fn with_file_column(self, has_file_column: bool) -> Self {
        Self { has_file_column, ..self }
    }

    /// Adds the column `_table`, which says what table of its file each row is from.
    pub fn with_table_column(self, has_table_column: bool) -> Self {
        Self { has_table_column, ..self }
    }

    /// Whether no table has been added.
    pub fn is_empty(&self) -> bool {
        self.origins.parts.is_empty()
    }

    /// Fails once the union is too large.
    pub fn add(&mut self, file: &str, tables: FileTables) -> Result<(), String> {
        let FileTables { grids, dialect, notes } = tables;
        let first_part = self.origins.parts.len();
        self.notes.extend(notes.into_iter().map(|note| (first_part, note)));
        grids.into_iter().try_for_each(|(table, grid)| self.add_grid(file, table, dialect, grid))
    }

    fn add_grid(
        &mut self,
        file: &str,
        table: String,
        dialect: Dialect,
        grid: Grid,
    ) -> Result<(), String> {
        let Grid { names, mut rows, title, header_line, notes } = grid;
        let part = self.origins.parts.len();
        let start = self.origins.lines.len();
        let end = start + rows.len();
        let added = [(self.has_file_column, FILE_COLUMN), (self.has_table_column, TABLE_COLUMN)];
        let mut taken = added.iter().filter(|(has, _)| *has).map(|(_, it)| (*it).into()).collect();
        for (index, name) in names.iter().enumerate() {
            if name.is_empty() && rows.iter().all(|row| row.cell(index).is_empty()) {
                continue;
            }
            let position = self.position_of(unique_name(name, index, &mut taken));
            check_size(end * self.columns.len(), self.columns.len())?;
            self.holders[position].push(part);
            let cells = rows.iter_mut().map(|row| row.cells.get_mut(index).map(std::mem::take));
            let column = &mut self.columns[position].cells;
            column.resize(start, Cell::Empty);
            column.extend(cells.map(Option::unwrap_or_default));
        }
        self.origins.lines.extend(rows.iter().map(|row| row.line));
        self.origins.parts.push(Part { file: file.to_owned(), table, dialect, end });
        self.notes.extend(notes.into_iter().map(|note| (part, note)));
        self.title = title.filter(|_| part == 0);
        self.header_line = header_line.filter(|_| part == 0);
        Ok(())
    }

    fn position_of(&mut self, name: String) -> usize {
        *self.positions.entry(name.to_lowercase()).or_insert_with(|| {
            self.columns.push(Column::new(name, Vec::new()));
            self.holders.push(Vec::new());
            self.columns.len() - 1
        })
    }

    /// `decimal` is the mark that the caller wants for ambiguous numbers.
    pub fn finish(self, decimal: Option<Mark>) -> Result<Table, String> {
        let notes = self.notes_by_topic();
        let Self { mut columns, holders, origins, title, header_line, .. } = self;
        if columns.is_empty() {
            return Err("it is empty".into());
        }
        let rows = origins.lines.len();
        for (column, holders) in columns.iter_mut().zip(holders) {
            column.cells.resize(rows, Cell::Empty);
            let all = origins.parts.len();
            if let Some(part) = (0..all).find(|part| holders.binary_search(part).is_err()) {
                let example = origins.name(&origins.parts[part]);
                column.note(format_args!(
                    "is missing from {} of the {all} tables, such as {example}, and is NULL there",
                    all - holders.len()
                ));
            }
        }
        type_all(&mut columns, &origins, decimal);

        let origin_column = |name: &str, value: fn(&Part) -> &str| {
            let cells = (0..rows).map(|row| Cell::Text(value(origins.part(row)).into()));
            Column::new(name.into(), cells.collect())
        };
        if self.has_file_column {
            columns.push(origin_column(FILE_COLUMN, |part| &part.file));
        }
        if self.has_table_column {
            columns.push(origin_column(TABLE_COLUMN, |part| &part.table));
        }
        Ok(Table { columns, rows, title, header_line, notes })
    }

    /// The first note on each topic, with the other tables that have one like it.
    fn notes_by_topic(&self) -> Vec<String> {
        const MOST_NAMED: usize = 5;
        let name = |part: usize| self.origins.name(&self.origins.parts[part]);
        let mut topics = HashSet::new();
        let firsts = self.notes.iter().filter(|(_, note)| topics.insert(note.topic));
        let describe = |(part, note): &(usize, Note)| {
            if self.origins.parts.len() == 1 {
                return note.text.clone();
            }
            let alike = self.notes.iter().filter(|(_, other)| other.topic == note.topic);
            let others: Vec<_> = alike.skip(1).map(|(part, _)| *part).collect();
            let likewise = match others.len() {
                0 => String::new(),
                1..=MOST_NAMED => {
                    let names: Vec<_> = others.into_iter().map(name).collect();
                    format!(" Likewise in {}.", names.join(", "))
                }
                count => format!(" Likewise in {count} more."),
            };
            format!("In {}: {}{likewise}", name(*part), note.text)
        };
        firsts.map(describe).collect()
    }
}

/// `name` with plain spacing, and unlike those that are `taken`, in any letter case.
pub(super) fn unique_name(name: &str, position: usize, taken: &mut HashSet<String>) -> String {
    let mut name = name.replace('\0', "").split_whitespace().collect::<Vec<_>>().join(" ");
    if name.is_empty() {
        name = format!("column{}", position + 1);
    }
    while !taken.insert(name.to_lowercase()) {
        name = format!("{name}_{}", position + 1);
    }
    name
}
