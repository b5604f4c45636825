//! What the table files of a folder hold, in a line each, so that a later run need not open them to see.

use std::{collections::BTreeMap, path::Path};

use taskloom_folder::Workspace;
use taskloom_formats::{
    documents::DocumentReader,
    table::{Choice, FileTables, ReadOptions, Table, csv_line},
};
use taskloom_protocol::{Digest, text::excerpt};

use super::source::TABLE_EXTENSIONS;

/// Outlining is to cost less than the model calls that it saves.
const MOST_FILES: usize = 300;
const MOST_BYTES: u64 = 4_000_000;
const LONGEST_OUTLINE: usize = 700;
/// So many files of one folder with the same columns get one outline.
const FEWEST_ALIKE: usize = 3;

/// What one file holds, or several alike.
pub struct TableOutline {
    /// The file's path, or the first one's.
    pub path: String,
    /// For a model to read.
    pub text: String,
    /// Each file's digest.
    pub files: BTreeMap<String, Digest>,
}

struct OutlinedFile {
    path: String,
    digest: Digest,
    tables: String,
}

/// Whether its name says that it holds tables.
pub fn is_table_file(path: &str) -> bool {
    let extension = Path::new(path).extension().unwrap_or_default();
    TABLE_EXTENSIONS.iter().any(|it| extension.eq_ignore_ascii_case(it))
}

/// Outlines the table files in and under these `folders`, the smallest first, as far as the limits allow.
pub fn outline_tables(workspace: &mut Workspace, folders: &[String]) -> Vec<TableOutline> {
    let paths =
        folders.iter().flat_map(|folder| workspace.walk(folder, Some(2)).take(10 * MOST_FILES));
    let sized = paths
        .filter(|path| is_table_file(path))
        .filter_map(|path| Some((workspace.folder.size(&path)?, path)));
    let mut sized = Vec::from_iter(sized);
    sized.sort();
    sized.dedup();
    let (mut room, reader) = (MOST_BYTES, DocumentReader::new(MOST_BYTES, Vec::new()));
    let mut alike = BTreeMap::<_, Vec<_>>::new();
    for (size, path) in sized.into_iter().take(MOST_FILES) {
        let Some(left) = room.checked_sub(size) else { break };
        room = left;
        let Ok((path, bytes)) = workspace.read(&path) else { continue };
        let read =
            FileTables::read(&path, &bytes, &Choice::All, ReadOptions::default(), &reader, &|| {
                false
            });
        let Ok(tables) = read else { continue };
        let tables = Vec::from_iter(tables.into_each(&path).filter(|(_, table)| table.rows > 0));
        if tables.is_empty() {
            continue;
        }
        let columns = Vec::from_iter(tables.iter().map(|(_, table)| names_of(table)));
        let folder = Path::new(&path)
            .with_file_name("*")
            .with_extension(Path::new(&path).extension().unwrap_or_default());
        let file = OutlinedFile { tables: describe(&tables), digest: Digest::of(&bytes), path };
        alike.entry((folder, columns)).or_default().push(file);
    }
    let mut outlines = Vec::new();
    for ((glob, _), mut files) in alike {
        files.sort_by(|one, other| one.path.cmp(&other.path));
        for group in files.chunks(if files.len() < FEWEST_ALIKE { 1 } else { files.len() }) {
            let OutlinedFile { path, tables, .. } = &group[0];
            let text = match group.len() {
                1 => format!("'{path}' has {tables}"),
                count => format!(
                    "{count} files of '{}' are like '{path}', which has {tables}",
                    glob.display()
                ),
            };
            let text =
                workspace.files.surroundings.redact(excerpt(&text, LONGEST_OUTLINE).into_owned());
            let files = group.iter().map(|it| (it.path.clone(), it.digest.clone())).collect();
            outlines.push(TableOutline { path: path.clone(), text, files });
        }
    }
    outlines
}

fn names_of(table: &Table) -> String {
    csv_line(table.columns.iter().map(|column| column.name.clone()))
}

/// What a query without SQL would show, with one row.
fn describe(tables: &[(String, Table)]) -> String {
    let describe = |(name, table): &(String, Table)| {
        let name = if tables.len() == 1 { String::new() } else { format!("#{name} ") };
        let title = table.title.iter().map(|title| format!("\"{}\" ", excerpt(title, 100)));
        let first = csv_line(table.columns.iter().map(|column| column.values.get(0).to_string()));
        format!(
            "{name}{}({}) of {} rows, the first in SQL {}",
            String::from_iter(title),
            names_of(table),
            table.rows,
            excerpt(&first, 100)
        )
    };
    Vec::from_iter(tables.iter().map(describe)).join("; ")
}
