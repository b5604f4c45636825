//! What a table's name means: a file or a glob, and which table in each file.

use std::{
    collections::{BTreeMap, HashMap},
    path::Path,
    time::Instant,
};

use taskloom_folder::{Matches, WILDCARDS, Workspace};
use taskloom_formats::{
    documents::DocumentReader,
    table::{Choice, FileTables, Note, ReadOptions, Table, Union},
};
use taskloom_protocol::{Digest, DoubtKind, text::excerpt};
use taskloom_tool::ToolError;
use unicode_normalization::UnicodeNormalization;

use crate::{builtin::reader::ocr_deadline, members};

/// A file with one of these is surely a table. SQL may leave them off its name.
pub const TABLE_EXTENSIONS: [&str; 6] = ["csv", "tsv", "jsonl", "xlsx", "xls", "ods"];
const MOST_FILES: usize = 10_000;
/// With how many files of the same content each is compared by name.
const MOST_COMPARED: usize = 50;

/// The files that make one table.
#[derive(Clone, PartialEq)]
pub(super) struct TableSource {
    files: Vec<String>,
    is_glob: bool,
    choice: Choice,
}

/// The digest of each file of a source, or none for one that could not be read.
pub(super) type Digests = Vec<Option<Digest>>;

/// The files of a glob that are not in its table, by the reason.
pub(super) type Unread = BTreeMap<String, Vec<String>>;

/// A source as it was when it was read.
pub(super) struct LoadedTable {
    pub table: Table,
    pub digests: Digests,
    pub unread: Unread,
}

impl TableSource {
    /// `sheet` chooses the table where `name` does not, as `book.xlsx#Sales` does. A glob
    /// passes over the file `unmatched`.
    pub fn named(
        workspace: &mut Workspace,
        name: &str,
        sheet: Option<&str>,
        unmatched: Option<&str>,
    ) -> Result<Self, ToolError> {
        let is_file = |path: &str| members::is_file(workspace, path);
        let mut splits = name.match_indices('#').map(|(at, _)| (&name[..at], &name[at + 1..]));
        let split = splits.find(|(path, table)| {
            !is_file(name) && (is_file(path) || path.contains(WILDCARDS) && !table.contains('/'))
        });
        let (path, choice) = match (split, sheet.map(str::trim)) {
            (Some((path, "*")), _) => (path, Choice::All),
            (Some((path, table)), _) => (path, Choice::Named(table.into())),
            (None, None | Some("")) => (name, Choice::Main),
            (None, Some("*")) => (name, Choice::All),
            (None, Some(sheet)) => (name, Choice::Sheet(sheet.into())),
        };
        // SQL is normalised, and macOS writes accents in names as letters of their own.
        let spellings = [path.to_owned(), path.nfd().collect()];
        let (files, is_glob) = match spellings.into_iter().find(|path| is_file(path)) {
            Some(path) => (vec![workspace.readable(&path)?], false),
            None if path.contains(WILDCARDS) => (matches(workspace, path, unmatched)?, true),
            // Reading it says best what is wrong with it.
            None => (vec![path.to_owned()], false),
        };
        Ok(Self { files, is_glob, choice })
    }

    pub fn includes(&self, file: &str) -> bool {
        self.files.iter().any(|it| it == file)
    }

    /// Reads the files only to see what they are now.
    pub fn digests(&self, workspace: &mut Workspace) -> Digests {
        let digest = |file: &String| Some(read(workspace, file).ok()?.1);
        self.files.iter().map(digest).collect()
    }

    /// `name` is what the caller calls this source.
    pub fn load(
        &self,
        workspace: &mut Workspace,
        name: &str,
        options: ReadOptions,
        reader: &DocumentReader,
    ) -> Result<LoadedTable, ToolError> {
        let refuse = |reason: String| format!("cannot read `{name}` as a table: {reason}.");
        let limit = workspace.max_file_bytes();
        let mut union = Union::default()
            .with_file_column(self.is_glob)
            .with_table_column(self.choice == Choice::All);
        let mut digests = Digests::new();
        let mut unread = Unread::new();
        let mut total_bytes = 0;
        let deadline = ocr_deadline();
        for file in &self.files {
            workspace.go_on()?;
            let tables = match read(workspace, file) {
                Ok((bytes, digest)) => {
                    digests.push(Some(digest));
                    total_bytes += bytes.len() as u64;
                    if total_bytes > limit.saturating_mul(4) {
                        let reason = "its files hold more than four times `files.max_file_mb`";
                        return Err(refuse(reason.into()).into());
                    }
                    let has_time = || Instant::now() < deadline && workspace.go_on().is_ok();
                    FileTables::read(file, &bytes, &self.choice, options, reader, &has_time)
                }
                Err(error) if self.is_glob => {
                    digests.push(None);
                    Err(error.to_string().trim_end_matches('.').to_owned())
                }
                Err(error) => return Err(error),
            };
            match tables {
                Ok(tables) => union.add(file, tables).map_err(refuse)?,
                Err(reason) if self.is_glob => unread.entry(reason).or_default().push(file.clone()),
                Err(reason) => return Err(refuse(reason).into()),
            }
        }
        if union.is_empty() {
            return Err(refuse(describe_unread(&unread)).into());
        }
        let mut table = union.finish(options).map_err(refuse)?;
        table.notes.extend(self.note_on_copies(&digests));
        Ok(LoadedTable { table, digests, unread })
    }

    /// A file that turns up again deeper down or under a longer name, as a backup or a second
    /// download does, would be counted twice. Two months may well have the same rows.
    fn note_on_copies(&self, digests: &Digests) -> Option<Note> {
        let is_copy = |one: &str, other: &str| {
            let [a, b] = [one, other]
                .map(|it| Path::new(it).file_stem().unwrap_or_default().to_string_lossy());
            let adds_to = |long: &str, short: &str| {
                long.strip_prefix(short)
                    .is_some_and(|rest| rest.starts_with(|c: char| !c.is_alphanumeric()))
                    || long.to_lowercase().contains("copy") && long.ends_with(short)
            };
            a == b && one.matches('/').count() != other.matches('/').count()
                || adds_to(&a, &b)
                || adds_to(&b, &a)
        };
        let mut alike = HashMap::<_, Vec<&String>>::new();
        let (one, other) = self.files.iter().zip(digests).find_map(|(file, digest)| {
            let earlier = alike.entry(digest.as_ref()?).or_default();
            let original =
                earlier.iter().rev().take(MOST_COMPARED).find(|it| is_copy(it, file)).copied();
            earlier.push(file);
            original.map(|original| (original, file))
        })?;
        let text = format!(
            "`{one}` and `{other}` are the same, and both are counted. Leave one out by `_file`, or \
             by a glob with a folder: './*.csv' takes no subfolder."
        );
        Some(Note::new("copies", text).doubt(DoubtKind::Ambiguous))
    }
}

/// Each file, with the reason.
pub(super) fn describe_unread(unread: &Unread) -> String {
    let entry = |(reason, files): (&String, &Vec<String>)| {
        format!("`{}` ({})", files.join("`, `"), excerpt(reason, 300))
    };
    excerpt(&unread.iter().map(entry).collect::<Vec<_>>().join("; "), 6_000).into_owned()
}

fn read(workspace: &mut Workspace, file: &str) -> Result<(Vec<u8>, Digest), ToolError> {
    let (name, bytes) = members::read(workspace, file)?;
    let digest = workspace.trace.seen.get(&name).cloned().unwrap_or_else(|| Digest::of(&bytes));
    Ok((bytes, digest))
}

/// The files that `glob` matches, without the job's own earlier outputs.
fn matches(
    workspace: &mut Workspace,
    glob: &str,
    unmatched: Option<&str>,
) -> Result<Vec<String>, ToolError> {
    let Matches { mut files, glob: from_top, .. } =
        workspace.files_matching(None, glob, members::names_in)?;
    workspace.trace.globs.insert(from_top);
    files.retain(|name| Some(&**name) != unmatched && !workspace.earlier_outputs().contains(name));
    match files.len() {
        0 => Err(format!("no file matches `{glob}`.").into()),
        1..=MOST_FILES => Ok(files),
        _ => Err(format!("`{glob}` matches more than {MOST_FILES} files.").into()),
    }
}
