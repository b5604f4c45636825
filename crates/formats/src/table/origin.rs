//! Where each row of a table came from, so that a note can point at it.

/// Files of the two dialects are read apart when it comes to their decimal mark.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Dialect {
    Common,
    /// Separated by semicolons, as is usual in the countries that write decimal commas.
    Semicolons,
}

impl Dialect {
    pub const ALL: [Self; 2] = [Self::Common, Self::Semicolons];
}

/// Empty for rows that are not from a file.
#[derive(Default)]
pub(super) struct Origins {
    /// The line of each row.
    pub lines: Vec<usize>,
    /// In the order of their rows.
    pub parts: Vec<Part>,
}

/// The rows that one table of one file gave.
pub(super) struct Part {
    pub file: String,
    /// The table's name within the file.
    pub table: String,
    pub dialect: Dialect,
    /// One past its last row.
    pub end: usize,
}

impl Origins {
    pub fn part(&self, row: usize) -> &Part {
        &self.parts[self.parts.partition_point(|part| part.end <= row)]
    }

    pub fn dialect(&self, row: usize) -> Dialect {
        self.part(row).dialect
    }

    /// The row's line, and its table if there are several.
    pub fn describe(&self, row: usize) -> String {
        let Some(line) = self.lines.get(row) else { return format!("row {}", row + 1) };
        match self.parts.len() {
            1 => format!("line {line}"),
            _ => format!("line {line} of {}", self.name(self.part(row))),
        }
    }

    /// What tells `part` from the others.
    pub fn name(&self, part: &Part) -> String {
        match self.parts.iter().filter(|other| other.file == part.file).count() {
            1 => format!("`{}`", part.file),
            _ => format!("`{}#{}`", part.file, part.table),
        }
    }
}
