//! Stacks tables by column name, so that a column has one type however many files it comes from.
//! A single table is a union of one.

use std::collections::{HashMap, HashSet};

use taskloom_protocol::DoubtKind;

use super::{
    CellRef, Column, Concerns, FileTables, Format, Grid, Note, ReadOptions, Risk, Row, Table,
    cell::COVERED,
    check_size,
    origin::{Origins, Part},
    typing::type_all,
    values::Packed,
};

const FILE_COLUMN: &str = "_file";
const TABLE_COLUMN: &str = "_table";

/// The tables of several files, stacked by the names of their columns.
#[derive(Default)]
pub struct Union {
    has_file_column: bool,
    has_table_column: bool,
    columns: Vec<Stack>,
    /// Each column's position, by its name in lower case.
    positions: HashMap<String, usize>,
    origins: Origins,
    notes: Vec<Note>,
    title: Option<String>,
    header_line: Option<u32>,
}

/// A column that is not yet typed.
#[derive(Default)]
struct Stack {
    name: String,
    values: Packed,
    /// The parts that have it.
    holders: Vec<usize>,
    /// The first row that a number is merged over.
    covered: Option<usize>,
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
        let FileTables { grids, notes } = tables;
        self.add_notes(notes, &format!("`{file}`"));
        let is_alone = grids.len() == 1;
        for (table, format, grid) in grids {
            let label = if is_alone { format!("`{file}`") } else { format!("`{file}#{table}`") };
            self.add_grid(file, table, label, format, grid)?;
        }
        Ok(())
    }

    fn add_notes(&mut self, notes: Vec<Note>, label: &str) {
        self.notes.extend(notes.into_iter().map(|note| Note { file: Some(label.into()), ..note }));
    }

    fn add_grid(
        &mut self,
        file: &str,
        table: String,
        label: String,
        format: Format,
        grid: Grid,
    ) -> Result<(), String> {
        let Grid { names, rows, title, header_line, notes } = grid;
        let start = self.origins.lines.len();
        let end = start + rows.len();
        let positions = self.place_columns(&names, &rows);
        check_size(end * self.columns.len(), self.columns.len())?;
        let added: usize = rows.iter().map(|row| row.packed().len()).sum();
        if self.columns.iter().any(|stack| stack.values.bytes() + added > Packed::MAX_BYTES) {
            return Err(format!("it has more than {} MB of text", Packed::MAX_BYTES / 1_000_000));
        }
        for (index, position) in positions.iter().enumerate() {
            let Some(position) = position else { continue };
            let values = &mut self.columns[*position].values;
            values.pad(start);
            values.reserve(rows.len(), likely_bytes(&rows, index));
        }
        self.origins.lines.extend(rows.iter().map(|row| row.line));
        // Each row is freed once it is copied, so the table is never in memory twice.
        for (row, number) in rows.into_iter().zip(start..) {
            let fields = row.fields().chain(std::iter::repeat(""));
            for (position, field) in positions.iter().zip(fields) {
                let Some(position) = position else { continue };
                let stack = &mut self.columns[*position];
                stack.values.push_field(field);
                if field == COVERED {
                    stack.covered.get_or_insert(number);
                }
            }
        }
        self.add_notes(notes, &label);
        self.title = title.filter(|_| self.is_empty());
        self.header_line = header_line.filter(|_| self.is_empty());
        self.origins.parts.push(Part { file: file.into(), table, label, format, rows: start..end });
        Ok(())
    }

    /// The position of each of the next part's columns, but for those with no name and no value.
    fn place_columns(&mut self, names: &[String], rows: &[Row]) -> Vec<Option<usize>> {
        let mut is_used = Vec::from_iter(names.iter().map(|name| !name.is_empty()));
        if is_used.contains(&false) {
            for row in rows {
                is_used
                    .iter_mut()
                    .zip(row.fields())
                    .for_each(|(it, field)| *it |= !field.is_empty());
            }
        }
        let added = [(self.has_file_column, FILE_COLUMN), (self.has_table_column, TABLE_COLUMN)];
        let mut taken = added.iter().filter(|(has, _)| *has).map(|(_, it)| (*it).into()).collect();
        let place = |(index, name): (usize, &String)| {
            let name = is_used[index].then(|| unique_name(name, index, &mut taken))?;
            let position = *self.positions.entry(name.to_lowercase()).or_insert_with(|| {
                self.columns.push(Stack { name, ..Stack::default() });
                self.columns.len() - 1
            });
            self.columns[position].holders.push(self.origins.parts.len());
            Some(position)
        };
        names.iter().enumerate().map(place).collect()
    }

    /// Types the columns.
    pub fn finish(self, options: ReadOptions) -> Result<Table, String> {
        if self.columns.is_empty() {
            return Err("it is empty".into());
        }
        let gaps = Vec::from_iter(self.columns.iter().map(|stack| self.note_on_gaps(stack)));
        let Self { columns, origins, title, header_line, mut notes, .. } = self;
        let rows = origins.lines.len();
        let column = |(mut stack, gaps): (Stack, Option<Note>)| {
            stack.values.pad(rows);
            let mut column = Column::new(stack.name, stack.values.into());
            column.notes.extend(gaps);
            column.notes.extend(stack.covered.map(|row| note_on_merges(&column, row, &origins)));
            column
        };
        let mut columns = Vec::from_iter(columns.into_iter().zip(gaps).map(column));
        type_all(&mut columns, &origins, options);

        let origin_column = |name: &str, value: fn(&Part) -> &str| {
            let cells = origins.parts_of_rows().map(|at| CellRef::Text(value(&origins.parts[at])));
            Column::new(name.into(), cells.collect())
        };
        if self.has_file_column {
            columns.push(origin_column(FILE_COLUMN, |part| &part.file));
        }
        if self.has_table_column {
            columns.push(origin_column(TABLE_COLUMN, |part| &part.table));
        }
        if origins.parts.len() == 1 {
            notes.iter_mut().for_each(|note| note.file = None);
        }
        Ok(Table { columns, rows, title, header_line, notes })
    }

    /// A column that some tables lack is a doubt if they have one that the others lack, since it
    /// may be the same under another name.
    fn note_on_gaps(&self, stack: &Stack) -> Option<Note> {
        let all = self.origins.parts.len();
        let holds = |stack: &Stack, part: &usize| stack.holders.binary_search(part).is_ok();
        let lacking = (0..all).find(|part| !holds(stack, part))?;
        let text = format!(
            "`{}` is missing from {} of the {all} tables, such as {}, and is NULL there.",
            stack.name,
            all - stack.holders.len(),
            self.origins.parts[lacking].label
        );
        let is_apart = |other: &&Stack| !other.holders.iter().any(|part| holds(stack, part));
        let mut others =
            Vec::from_iter(self.columns.iter().filter(is_apart).map(|it| it.name.clone()));
        let Some(other) = others.first() else { return Some(Note::new("gaps", text)) };
        let text = format!(
            "{text} It may have another name there, such as `{other}`. Use both with coalesce, or \
             choose the rows by `_file` or `_table`."
        );
        others.extend([FILE_COLUMN, TABLE_COLUMN].map(String::from));
        let risk = Risk::Doubt(DoubtKind::Ambiguous);
        Some(Note::new("gaps", text).with_risk(risk, Concerns::NamingItWithout(others)))
    }
}

fn note_on_merges(column: &Column, row: usize, origins: &Origins) -> Note {
    let text = format!(
        "has numbers that are merged over several rows, such as over {}. Each is in its first row \
         only, so that a sum counts it once",
        origins.describe(row)
    );
    column.about("merged", text).with_risk(Risk::Doubt(DoubtKind::Ambiguous), Concerns::BeyondSums)
}

/// A little more than a column's text, judged by a few rows, so that it need not be moved as it grows.
fn likely_bytes(rows: &[Row], column: usize) -> usize {
    const SAMPLE: usize = 64;
    let step = rows.len() / SAMPLE + 1;
    let fields = rows.iter().step_by(step).filter_map(|row| row.fields().nth(column));
    fields.map(|field| field.len() * step).sum::<usize>() / 8 * 9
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
