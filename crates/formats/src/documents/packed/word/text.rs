//! anydoc's model of a document as text: a line for each paragraph, list item or table row.

use std::collections::HashSet;

use anydoc::model::{
    self, Block, CellSlot, ImageSource, Inline, LinkTarget, List, Style, Table, TableKind,
};

use super::{bullets, numbering, tabs};
use crate::documents::{
    Format, Source,
    grid::{Grid, GridCell},
    notation,
    packed::{Budget, Reading, imported_text, pictures::Pictures, symbols},
};

pub(super) struct Writer {
    budget: Budget,
    /// What stands for one tab, for two, and so on.
    tabs: Vec<char>,
    text: String,
    pictures: Pictures,
    tables: Vec<Grid>,
    /// The ids of the notes, in the order of their marks.
    notes: Vec<String>,
}

impl Writer {
    pub fn new(pictures: Pictures, budget: Budget, tabs: Vec<char>) -> Self {
        let (text, tables, notes) = Default::default();
        Self { budget, tabs, text, pictures, tables, notes }
    }

    pub fn document(&mut self, document: &model::Document) {
        self.text = self.blocks(document, &document.blocks);
        // A note can refer to a further one.
        let mut written = 0;
        while let Some(id) = self.notes.get(written) {
            written += 1;
            if let Some(note) = document.notes.iter().find(|note| note.id == *id) {
                let text = self.blocks(document, &note.blocks);
                self.text += &format!("[^{written}]: {}\n", text.trim());
            }
        }
    }

    /// Adds what `whole` has after the blocks of the body, but for the notes, which are there.
    pub fn margins(&mut self, whole: &model::Document, body_blocks: usize) {
        let margins = self.blocks(whole, whole.blocks.get(body_blocks..).unwrap_or_default());
        let notes = self.text.lines().filter_map(|line| line.strip_prefix("[^")?.split_once("]: "));
        let mut seen: HashSet<_> = notes.map(|(_, note)| note.to_owned()).collect();
        let lines = Vec::from_iter(margins.lines().filter(|it| seen.insert(it.trim().to_owned())));
        if !lines.is_empty() {
            self.text += &format!("[Headers, comments and text boxes]\n{}\n", lines.join("\n"));
        }
    }

    pub fn finish(self, remarks: &str) -> Reading {
        Reading {
            document: self.pictures.into_document(Format::Word, self.text + remarks),
            tables: self.tables,
        }
    }

    fn blocks(&mut self, document: &model::Document, blocks: &[Block]) -> String {
        let text = self.lines(document, blocks);
        tabs::as_rows(text, &mut self.pictures.has_untold_looks)
    }

    /// They keep their tabs, since a list's items share their columns with the lines around them.
    fn lines(&mut self, document: &model::Document, blocks: &[Block]) -> String {
        let mut text = String::new();
        for block in blocks {
            let lines = match block {
                Block::Heading { content, .. } | Block::Paragraph(content) => {
                    self.inlines(document, content)
                }
                Block::List(list) => self.list(document, list),
                Block::Table(table) => self.table(document, table),
                Block::BlockQuote(blocks) => self.lines(document, blocks),
                Block::CodeBlock { text, .. } => text.replace(&*self.tabs, " "),
                Block::Math(formula) => format!("${formula}$"),
                Block::Rule => continue,
            };
            let lines = numbering::padded(&lines);
            let lines = lines.lines().map(str::trim_end).filter(|line| !line.is_empty());
            text.extend(lines.flat_map(|line| [line, "\n"]));
        }
        text
    }

    fn list(&mut self, document: &model::Document, list: &List) -> String {
        let mut text = String::new();
        for (index, item) in (0..).zip(&list.items) {
            let number = list.start.saturating_add(index);
            let label = item.marker_label.clone().unwrap_or_else(|| list.marker.label(number));
            let body = self.lines(document, &item.blocks);
            text += &bullets::item(label.replace(&*self.tabs, " ").trim_end(), &body);
        }
        text
    }

    fn table(&mut self, document: &model::Document, table: &Table) -> String {
        let is_frame = table.kind == TableKind::Layout || table.grid.iter().all(|it| it.len() < 2);
        if is_frame {
            let cells = table.grid.iter().flatten().filter_map(|slot| match slot {
                CellSlot::Origin(cell) => Some(self.blocks(document, &cell.blocks)),
                CellSlot::Covered { .. } => None,
            });
            return cells.collect();
        }
        let position = self.tables.len();
        let mut grid = Grid { header_rows: table.header_rows, ..Grid::default() };
        for row in &table.grid {
            let cells = row.iter().enumerate().map(|(column, slot)| match slot {
                CellSlot::Origin(cell) => GridCell::of(&self.blocks(document, &cell.blocks)),
                CellSlot::Covered { origin_col, .. } if *origin_col < column => GridCell::FromLeft,
                CellSlot::Covered { .. } => GridCell::FromAbove,
            });
            grid.rows.push(cells.collect());
        }
        let text = grid.to_text();
        self.tables.insert(position, grid);
        text
    }

    fn inlines(&mut self, document: &model::Document, inlines: &[Inline]) -> String {
        let is_same_run = |a: &Inline, b: &Inline| matches!((a, b), (Inline::Text { style: a, .. }, Inline::Text { style: b, .. }) if a == b);
        let mut line = String::new();
        for run in inlines.chunk_by(is_same_run) {
            line += &match &run[0] {
                Inline::Text { style, .. } => {
                    Self::styled(&self.with_tabs(model::inlines_to_plain_text(run)), *style)
                }
                Inline::Link { content, target } => match (self.inlines(document, content), target)
                {
                    (text, LinkTarget::External(url)) if !url.contains(text.trim()) => {
                        format!("{text} <{url}>")
                    }
                    (text, _) => text,
                },
                Inline::Image { alt, source } => {
                    let asset = match source {
                        ImageSource::Asset(id) => document.assets.get(id.0),
                        ImageSource::External(_) | ImageSource::Unavailable => None,
                    };
                    self.picture(asset.map_or(&[], |asset| &asset.bytes), alt)
                }
                Inline::NoteRef(id) => format!("[^{}]", self.note_number(id)),
                Inline::LineBreak => "\n".into(),
                Inline::Math(formula) => format!("${formula}$"),
                Inline::Checkbox(is_ticked) => notation::tick_box(*is_ticked).into(),
                Inline::Anchor(_) => continue,
            };
        }
        notation::with_subscripts(line)
    }

    fn with_tabs(&self, text: String) -> String {
        let stand_ins = self.tabs.iter().zip(1..);
        stand_ins.fold(text, |text, (stand_in, count)| text.replace(*stand_in, &"\t".repeat(count)))
    }

    /// The mark of a picture, or the text of a workbook or a document that is embedded.
    fn picture(&mut self, file: &[u8], description: &str) -> String {
        if Source::of_file("", file).is_packed()
            && let Ok(text) = imported_text("", file, self.budget.split_off_half())
        {
            return format!("\n[An embedded file:]\n{text}[Its end.]\n");
        }
        self.pictures.add(file, description)
    }

    /// In the rewritten copy, bold means raised, and italic hidden.
    fn styled(text: &str, style: Style) -> String {
        let text =
            String::from_iter(text.replace('\u{2011}', "-").chars().map(symbols::in_unknown_font));
        match style {
            Style { italic: true, .. } => String::new(),
            Style { strike: true, .. } => notation::struck(&text),
            // RTF marks only where a subscript starts.
            Style { bold: true, .. } if text.starts_with(notation::LOWERED[0]) => {
                notation::lowered(&text.replace(notation::LOWERED, ""))
            }
            Style { bold: true, .. } => notation::raised(&text),
            _ => text,
        }
    }

    fn note_number(&mut self, id: &str) -> usize {
        if !self.notes.iter().any(|it| it == id) {
            self.notes.push(id.to_owned());
        }
        self.notes.iter().position(|it| it == id).unwrap_or_default() + 1
    }
}
