//! Lays out one HTML table's cells in rows, with those that span rows or columns.

use html5ever::tokenizer::{Tag, TagKind};

use super::cell::{CellText, attribute, is_hidden};
use crate::table::{
    Cell, Format, MAX_COLUMNS, MAX_UNPACKED_CELLS, Row, check_size, check_size_within,
    choice::Candidate,
};

/// What rows and columns that span others may make of the page's text.
const MAX_TEXT_BYTES: usize = 200_000_000;

/// How much the page's tables hold so far.
#[derive(Default)]
pub(super) struct Size {
    cells: usize,
    text_bytes: usize,
}

impl Size {
    pub fn add(&mut self, cells: usize, text_bytes: usize) -> Result<(), String> {
        self.cells += cells;
        self.text_bytes += text_bytes;
        if self.text_bytes > MAX_TEXT_BYTES {
            return Err(format!("its tables hold more than {} MB", MAX_TEXT_BYTES / 1_000_000));
        }
        check_size_within(MAX_UNPACKED_CELLS, self.cells, 0)
    }
}

#[derive(Default)]
pub(super) struct OpenTable {
    /// Its place among the page's tables, by where it starts.
    pub position: usize,
    caption: Option<String>,
    rows: Vec<Row>,
    /// How many of the first rows have header cells only.
    header_rows: usize,
    in_head: bool,
    in_hidden_row: bool,
    /// The cells of the open row.
    row: Vec<SpanningCell>,
    open: Option<OpenCell>,
    /// By column: a value that spans down, and over how many more rows.
    from_above: Vec<(Cell, usize)>,
}

struct OpenCell {
    text: CellText,
    role: Role,
    is_hidden: bool,
    columns: usize,
    rows: usize,
}

struct SpanningCell {
    value: Cell,
    is_header: bool,
    columns: usize,
    rows: usize,
}

#[derive(PartialEq)]
enum Role {
    Caption,
    Header,
    Data,
}

impl OpenTable {
    pub fn new(position: usize) -> Self {
        Self { position, ..Self::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    pub fn cell(&mut self) -> Option<&mut CellText> {
        self.open.as_mut().map(|cell| &mut cell.text)
    }

    /// End tags are optional in a table, so each start tag closes what it must.
    pub fn tag(&mut self, tag: &Tag, size: &mut Size) -> Result<(), String> {
        let opens = tag.kind == TagKind::StartTag;
        match &*tag.name {
            "tr" => {
                self.close_row(size)?;
                self.in_hidden_row = opens && is_hidden(tag);
            }
            "thead" | "tbody" | "tfoot" => {
                self.close_row(size)?;
                self.from_above.clear();
                self.in_head = opens && &*tag.name == "thead";
            }
            "td" | "th" | "caption" => {
                self.close_cell();
                check_size(0, self.row.len())?;
                self.open = opens.then(|| self.open_cell(tag));
            }
            _ => self.cell().into_iter().for_each(|cell| cell.tag(tag)),
        }
        Ok(())
    }

    fn open_cell(&self, tag: &Tag) -> OpenCell {
        let span = |name| attribute(tag, name).and_then(|span| span.trim().parse::<usize>().ok());
        let role = match &*tag.name {
            "caption" => Role::Caption,
            "td" if !self.in_head => Role::Data,
            _ => Role::Header,
        };
        OpenCell {
            text: CellText::default(),
            role,
            is_hidden: self.in_hidden_row || is_hidden(tag),
            columns: span("colspan").unwrap_or(1).clamp(1, MAX_COLUMNS),
            // Zero means all the rows that follow.
            rows: span("rowspan").map_or(1, |rows| if rows == 0 { usize::MAX } else { rows }),
        }
    }

    fn close_cell(&mut self) {
        let Some(OpenCell { text, role, is_hidden, columns, rows }) = self.open.take() else {
            return;
        };
        let text = if is_hidden { String::new() } else { text.finish() };
        if role == Role::Caption {
            self.caption = Some(text).filter(|text| !text.is_empty());
        } else {
            let is_header = role == Role::Header;
            self.row.push(SpanningCell { value: Cell::of_text(&text), is_header, columns, rows });
        }
    }

    pub fn close_row(&mut self, size: &mut Size) -> Result<(), String> {
        self.close_cell();
        let row = std::mem::take(&mut self.row);
        if row.is_empty() {
            return Ok(());
        }
        let is_title = matches!(row.as_slice(), [only] if only.columns > 1);
        let is_header = self.header_rows == self.rows.len()
            && row.iter().all(|cell| cell.is_header || cell.value.is_empty());
        if is_title && self.rows.is_empty() {
            self.caption.get_or_insert_with(|| row[0].value.to_string());
            return Ok(());
        }
        let cells = self.place(row, is_header && !is_title, size)?;
        // What spans a whole row is a heading or a remark, which in a sheet follows a blank row.
        let row = Row::new(self.rows.len() + 1, is_title, &cells);
        if row.filled() > 0 {
            self.rows.push(row);
            self.header_rows += usize::from(is_header && !is_title);
        }
        Ok(())
    }

    /// A label that spans rows is in each. A value that spans columns is in the first, since a sum
    /// must count it once, except in the header, where it names them all.
    fn place(
        &mut self,
        row: Vec<SpanningCell>,
        is_header: bool,
        size: &mut Size,
    ) -> Result<Vec<Cell>, String> {
        let mut column = 0;
        for SpanningCell { value, columns, rows, .. } in row {
            while self.from_above.get(column).is_some_and(|(_, rows)| *rows > 0) {
                column += 1;
            }
            let end = column + columns;
            check_size(0, end)?;
            self.from_above.resize(self.from_above.len().max(end), (Cell::Empty, 0));
            let rest = if is_header { value.clone() } else { Cell::Empty };
            size.add(0, rest.text().map_or(0, str::len) * (columns - 1))?;
            self.from_above[column] = (value, rows);
            self.from_above[column + 1..end].fill((rest, rows));
            column = end;
        }
        let width = self.from_above.iter().rposition(|(_, rows)| *rows > 0).map_or(0, |it| it + 1);
        let take = |(column, (value, rows)): (usize, &mut (Cell, usize))| {
            *rows = rows.saturating_sub(1);
            let below = if *rows == 0 { Cell::Empty } else { value.for_rows_below(column == 0) };
            std::mem::replace(value, below)
        };
        let cells: Vec<_> = self.from_above[..width].iter_mut().enumerate().map(take).collect();
        size.add(width, cells.iter().filter_map(Cell::text).map(str::len).sum())?;
        Ok(cells)
    }

    pub fn into_candidate(mut self, number: usize) -> Candidate {
        let has_header = (1..self.rows.len()).contains(&self.header_rows);
        if has_header {
            let levels: Vec<_> = self.rows.drain(..self.header_rows).collect();
            self.rows.insert(0, merged(&levels));
        }
        Candidate {
            name: number.to_string(),
            sheet: None,
            caption: self.caption,
            format: if has_header { Format::HtmlWithHeader } else { Format::Html },
            rows: self.rows,
        }
    }
}

/// One header of several rows: `2024` over `Sales` is `2024 Sales`.
fn merged(levels: &[Row]) -> Row {
    let width = levels.iter().map(Row::width).max().unwrap_or(0);
    let name = |column| {
        let mut words: Vec<_> = levels.iter().filter_map(|row| row.cell(column).text()).collect();
        words.dedup();
        Cell::of_text(&words.join(" "))
    };
    Row::new(levels.len(), false, &Vec::from_iter((0..width).map(name)))
}
