//! Tells a sheet's header and data from the titles, units, totals and remarks around them. No row
//! below the header is left out without a note.

use taskloom_protocol::{DoubtKind, text::excerpt};

use super::{
    CellRef, Concerns, Format, Grid, Note, ReadOptions, Risk, Row, check_size, column::is_missing,
    header,
};

/// Finds the header among `rows`, and keeps the data below it.
pub(super) fn find(
    mut rows: Vec<Row>,
    format: Format,
    options: ReadOptions,
) -> Result<Grid, String> {
    let width = rows.iter().map(Row::width).max().ok_or("it is empty")?;
    check_size(width * rows.len(), width)?;
    let given = options.header.and_then(|line| rows.iter().position(|row| row.line == line));
    let is_guessed = given.is_none() && format != Format::HtmlWithHeader;
    let levels = match (given, header::position(&rows)) {
        (Some(at), _) => at..at + 1,
        (None, Some(at)) if is_guessed && header::is_header(&rows[at], rows.get(at + 1)) => {
            header::levels(&rows, at)
        }
        (None, Some(at)) if is_guessed => at..at,
        (None, _) => 0..1,
    };
    let mut titles = Vec::from_iter(rows.drain(..levels.end));
    let levels = titles.split_off(levels.start);
    let mut grid = Grid {
        names: vec![String::new(); width],
        rows,
        title: titles.first().map(Row::summary),
        ..Grid::default()
    };
    if is_guessed {
        grid.check_titles(&titles, levels.first(), format);
    }
    if let Some(header) = levels.last() {
        grid.name_columns(&levels);
        grid.leave_out_remarks(header);
        if matches!(format, Format::Delimited(_)) {
            grid.check_widths(header)?;
        }
        grid.leave_out_repeats(&levels, titles.first());
        grid.leave_out_units();
    } else {
        let line = grid.rows[0].line;
        let text = format!(
            "Line {line} holds values, so it was read as data, not a header. If it is one, pass \
             header={line}."
        );
        grid.notes.push(Note::new("no header", text));
    }
    grid.leave_out_totals(options.totals);
    Ok(grid)
}

impl Grid {
    fn name_columns(&mut self, levels: &[Row]) {
        self.header_line = levels.last().map(|row| row.line);
        self.names = header::names(levels, self.names.len());
        let in_full = header::joined_names(levels, self.names.len());
        if in_full != self.names {
            let names = in_full.join(", ");
            let text = format!("With the line above, the header says: {}.", excerpt(&names, 500));
            self.notes.push(Note::new("groups of columns", text));
        }
    }

    /// What stands above the header is left out, so it must not be data.
    fn check_titles(&mut self, titles: &[Row], header: Option<&Row>, format: Format) {
        let (Some(first), Some(header)) = (titles.first(), header) else { return };
        let advice = format!("Pass header={} or header={}.", first.line, header.line);
        let touches = |row: &Row| !row.follows_blank;
        let is_one_column = matches!(format, Format::Delimited(_))
            && header.width() == 2
            && titles.iter().all(|row| row.width() == 1)
            && titles[1..].iter().chain([header]).all(touches)
            && self.rows.iter().all(Row::is_labels);
        let is_data =
            |row: &&Row| row.filled() * 2 > header.filled().max(3) && !header::may_be_header(row);
        if is_one_column {
            let text = format!(
                "Line {} may be a title, or the header of one column whose values contain the \
                 separator. {advice}",
                first.line
            );
            self.notes.push(Note::new("title", text).with_risk(Risk::Ambiguity, Concerns::All));
        } else if let Some(Row { line, .. }) =
            titles.iter().find(is_data).filter(|_| touches(header))
        {
            let text =
                format!("Line {line} may be data, but was left out as above the header. {advice}");
            self.notes.push(Note::new("title", text).doubt(DoubtKind::Ambiguous));
        }
    }

    /// Takes out the rows at the `unwanted` positions, which ascend, and gives a note on them.
    pub(super) fn leave_out(&mut self, unwanted: &[usize], what: &'static str) -> Option<Note> {
        let lines = unwanted.iter().take(30).map(|row| self.rows[*row].line.to_string());
        let lines = Vec::from_iter(lines).join(", ");
        let note = Note::new(what, format!("Left out as {what}: line {}.", excerpt(&lines, 80)));
        unwanted.first()?;
        let mut unwanted = unwanted.iter().copied().peekable();
        let mut positions = 0..;
        self.rows.retain(|_| {
            let position = positions.next();
            unwanted.next_if(|row| Some(*row) == position).is_none()
        });
        Some(note)
    }

    fn leave_out_noted(&mut self, unwanted: &[usize], what: &'static str) {
        let note = self.leave_out(unwanted, what);
        self.notes.extend(note);
    }

    /// Lone texts under a table whose rows are otherwise full.
    fn leave_out_remarks(&mut self, header: &Row) {
        let Some(last) = self.rows.iter().rposition(|row| !row.is_lone_text()) else { return };
        let (table, below) = self.rows.split_at(last + 1);
        let after_gap = below.first().is_some_and(|row| row.follows_blank);
        let stands_out =
            || below.iter().all(|row| row.width() == 1) && table.iter().all(|row| row.filled() > 2);
        if header.filled() > 1 && (after_gap || stands_out()) {
            let unwanted = Vec::from_iter(last + 1..self.rows.len());
            let words = Vec::from_iter(below.iter().map(Row::summary));
            // It may give the unit, or say that rows overlap.
            let remark =
                format!(" It begins \"{}\".", excerpt(&words.join(" ").replace('\n', " "), 200));
            let note = self.leave_out(&unwanted, "a remark under the table");
            self.notes.extend(note.map(|note| Note { text: note.text + &remark, ..note }));
        }
    }

    /// A printed report starts each page with its title and header again.
    fn leave_out_repeats(&mut self, levels: &[Row], title: Option<&Row>) {
        if levels.iter().any(|row| row.filled() > 1) {
            let is_repeat = |row: &usize| {
                levels.iter().chain(title).any(|it| it.has_cells_of(&self.rows[*row]))
            };
            let repeats = Vec::from_iter((0..self.rows.len()).filter(is_repeat));
            self.leave_out_noted(&repeats, "a repeated header");
        }
    }

    /// A row of delimited text has as many cells as it had fields, so a shifted value shows.
    fn check_widths(&mut self, header: &Row) -> Result<(), String> {
        let width = header.width();
        if self.names.len() > width {
            let all_end_empty = self.rows.iter().all(|row| row.width() > width);
            let overflows =
                |row: &&Row| row.width() > width && (row.extent() > width || !all_end_empty);
            if let Some(row) = self.rows.iter().find(overflows) {
                return Err(format!(
                    "line {} has {} fields and the header (line {}) has {width}; a value that \
                     contains the separator must be in quotes",
                    row.line,
                    row.width(),
                    header.line
                ));
            }
        }
        let named = header.extent();
        let is_short = |row: &&Row| row.filled() < named && row.width() < named;
        if let Some(Row { line, .. }) = self.rows.iter().find(is_short) {
            let text = format!(
                "Line {line} has fewer fields than the header; the rest were taken as empty."
            );
            self.notes.push(Note::new("short row", text));
        }
        Ok(())
    }

    /// A first row whose every word stands over a number or a date, or in brackets.
    fn leave_out_units(&mut self) {
        const PLACEHOLDERS: [&str; 8] =
            ["tbd", "tba", "tbc", "unknown", "pending", "open", "missing", "?"];
        let [first, second, ..] = self.rows.as_slice() else { return };
        let is_unit = |(column, cell): (usize, CellRef<'_>)| {
            cell.text().is_none_or(|text| {
                is_missing(text) || text.starts_with(['(', '[']) || !second.cell(column).is_label()
            })
        };
        let says_something = first.values().filter_map(CellRef::text).any(|text| !is_missing(text));
        if self.names.len() > 1
            && says_something
            && first.is_labels()
            && !first
                .values()
                .filter_map(CellRef::text)
                .any(|it| PLACEHOLDERS.contains(&&*it.to_lowercase()))
            && first.cells().enumerate().all(is_unit)
        {
            let row = self.rows.remove(0);
            let units = row.summary();
            let text = format!(
                "Left out as a row of units ({}): line {}.",
                excerpt(&units, 200),
                row.line
            );
            self.notes.push(Note::new("units", text));
        }
    }
}
