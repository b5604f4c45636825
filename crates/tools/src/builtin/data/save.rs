//! `write_table`: a query's whole result as a file. Its preview does all but the write.

use std::{collections::BTreeMap, sync::Arc};

use async_trait::async_trait;
use rusqlite::Row;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use taskloom_folder::{Surroundings, WRITE_LOCK, Workspace, changes};
use taskloom_formats::{TableFormat, TableWriter, WithSheet, table::Rows};
use taskloom_protocol::{
    Digest, Effect, ToolSpec,
    text::{excerpt, plain},
};
use taskloom_tool::{Output, Tool, ToolContext, ToolError, typed};

use super::{
    findings::Findings,
    options::Options,
    query::{Query, Request},
    results::{Header, Sink},
    tables::{Sql, Tables},
};

pub(super) const ROWS_IN_PREVIEW: usize = 20;

pub(crate) struct WriteTable(pub Arc<Sql>);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Arguments {
    path: String,
    sql: String,
    encoding: Option<String>,
    decimal: Option<String>,
    dates: Option<String>,
    totals: Option<String>,
    header: Option<u32>,
}

#[async_trait]
impl Tool for WriteTable {
    fn spec(&self) -> ToolSpec {
        let description = "Save the whole result of an SQLite query as a .csv, .xlsx or .jsonl \
                           file, or as one sheet: book.xlsx#Items. Example sql: SELECT name, qty FROM 'sales/*.csv' ORDER BY qty";
        ToolSpec::new("write_table", description, typed::parameters::<Arguments>(), Effect::Write)
    }

    async fn output(&self, arguments: Value, context: &ToolContext) -> Result<Output, ToolError> {
        let arguments: Arguments = typed::parse(&arguments)?;
        let seen = context.call.seen.clone();
        let tables = Tables::of(&self.0, context);
        let work = move |workspace: &mut Workspace| {
            TableFile::new(workspace, &arguments, &tables)?.commit(workspace, &seen)
        };
        context.in_folder(&self.0.files, work).await
    }

    async fn preview(&self, arguments: &Value, context: &ToolContext) -> Option<String> {
        let arguments: Arguments = typed::parse(arguments).ok()?;
        let tables = Tables::of(&self.0, context);
        let work = move |workspace: &mut Workspace| {
            TableFile::new(workspace, &arguments, &tables)?.preview(workspace)
        };
        self.0.files.with_workspace(&context.call, work).await.0.ok()
    }
}

/// The file as it would be written.
pub(super) struct TableFile {
    pub path: String,
    pub format: TableFormat,
    pub first_rows: Rows,
    pub count: usize,
    pub bytes: Vec<u8>,
    pub findings: Findings,
    /// The sheets that it may replace, though they are several.
    pub own_sheets: &'static [&'static str],
    /// The one sheet that it is to be. It then has no `bytes` yet, and `first_rows` are all.
    pub sheet: Option<String>,
}

/// The file while the query gives its rows.
struct OpenFile<'a> {
    path: &'a str,
    writer: TableWriter,
    first_rows: Rows,
    rows_kept: usize,
    count: usize,
    max_bytes: u64,
    surroundings: &'a Surroundings,
}

impl OpenFile<'_> {
    fn refuse(&self, reason: impl std::fmt::Display) -> String {
        format!("cannot write `{}`: {reason}.", self.path)
    }

    /// The file goes to the journal unredacted, and in a workbook a key is compressed.
    fn check_for_keys(&self, text: &str) -> Result<(), String> {
        match self.surroundings.secrets_in(text).is_empty() {
            true => Ok(()),
            false => Err(self.refuse("it holds one of the user's keys")),
        }
    }
}

impl Sink for OpenFile<'_> {
    fn push(&mut self, header: &Header, row: &Row<'_>) -> Result<(), String> {
        let values = header.json(row);
        values.iter().try_for_each(|value| self.check_for_keys(&plain(value)))?;
        self.writer.push(&values).map_err(|error| self.refuse(error))?;
        if self.writer.size() as u64 > self.max_bytes {
            let limit = self.max_bytes / 1_000_000;
            return Err(
                self.refuse(format!("it would be larger than `files.max_file_mb`, {limit} MB"))
            );
        }
        self.count += 1;
        self.first_rows.values.extend((self.count <= self.rows_kept).then_some(values));
        Ok(())
    }
}

impl TableFile {
    fn new(
        workspace: &mut Workspace,
        arguments: &Arguments,
        tables: &Tables,
    ) -> Result<Self, ToolError> {
        let in_workbook = |(file, _): &(&str, &str)| file.to_lowercase().ends_with(".xlsx");
        let (path, sheet) = arguments.path.rsplit_once('#').filter(in_workbook).unzip();
        let path = workspace.writable(path.unwrap_or(&arguments.path))?;
        let refuse = |reason: &dyn std::fmt::Display| format!("cannot write `{path}`: {reason}.");
        let format = TableFormat::of_path(&path).map_err(|error| refuse(&error))?;
        let Arguments { encoding, decimal, dates, totals, header, .. } = arguments;
        let request = Request {
            sql: &arguments.sql,
            path: None,
            sheet: None,
            tables,
            output: Some(&path),
            options: Options { encoding, decimal, dates, totals, header: *header }.parse()?,
        };
        let mut query = Query::prepare(workspace, &request)?;
        // Whoever opens the file sees no note.
        if let Some(files) = query.unread_files() {
            return Err(refuse(&format!("it would lack these unreadable files: {files}")).into());
        }
        let reads_what_it_replaces =
            sheet.is_none() || arguments.sql.contains(&format!("{}'", arguments.path));
        if reads_what_it_replaces && query.reads_part_of_output() {
            let reason = "it holds more than the table that the query read. Choose another path";
            return Err(refuse(&reason).into());
        }
        let open = |header: &Header| {
            let first_rows = header.no_rows();
            let file = OpenFile {
                path: &path,
                writer: format.writer(&first_rows.columns).map_err(|error| refuse(&error))?,
                first_rows,
                rows_kept: if sheet.is_some() { usize::MAX } else { ROWS_IN_PREVIEW },
                count: 0,
                max_bytes: workspace.max_file_bytes(),
                surroundings: &workspace.files.surroundings,
            };
            header.names.iter().try_for_each(|name| file.check_for_keys(name))?;
            Ok(file)
        };
        let (OpenFile { writer, first_rows, count, .. }, findings) =
            query.run(request.sql, open)?;
        let bytes = sheet.is_none().then(|| writer.finish()).transpose();
        let (bytes, sheet) =
            (bytes.map_err(|error| refuse(&error))?.unwrap_or_default(), sheet.map(str::to_owned));
        Ok(Self { path, format, first_rows, count, bytes, findings, own_sheets: &[], sheet })
    }

    /// What the file holds now, and its workbook with the sheet put in, if it is to be one.
    fn look(&self, workspace: &Workspace) -> Result<(Option<Vec<u8>>, Option<WithSheet>), String> {
        let refuse =
            |reason: &dyn std::fmt::Display| format!("cannot write `{}`: {reason}.", self.path);
        let before = workspace
            .folder
            .read(&self.path, workspace.max_file_bytes())
            .map_err(|it| refuse(&it))?;
        let put_in = |name: &String| WithSheet::new(before.as_deref(), name, &self.first_rows);
        let workbook = self.sheet.as_ref().map(put_in).transpose().map_err(|it| refuse(&it))?;
        Ok((before, workbook))
    }

    /// A diff, or for a workbook its first rows. Empty if the file would not change.
    pub fn preview(&self, workspace: &Workspace) -> Result<String, ToolError> {
        let (_, workbook) = self.look(workspace)?;
        let bytes = workbook.as_ref().map_or(&self.bytes, |workbook| &workbook.bytes);
        let change = workspace.preview_write(&self.path, bytes)?;
        if change == changes::NO_CHANGE || self.format != TableFormat::Xlsx {
            return Ok(change);
        }
        let count = self.count;
        let sample = self.first_rows.sample(ROWS_IN_PREVIEW);
        let what = self.sheet.as_ref().map_or("It".to_owned(), |name| format!("Its sheet {name}"));
        Ok(format!("{}\n{what} has {count} rows, which start:\n{sample}", change.trim_end()))
    }

    /// `seen` is what the task had seen before this call.
    pub fn commit(
        &self,
        workspace: &mut Workspace,
        seen: &BTreeMap<String, Digest>,
    ) -> Result<Output, ToolError> {
        let Self { path, first_rows, count, bytes, findings, .. } = self;
        let refuse = |reason: String| format!("cannot write `{path}`: {reason}.");
        let _lock = WRITE_LOCK.lock();
        let (before, workbook) = self.look(workspace)?;
        let bytes = workbook.as_ref().map_or(bytes, |workbook| &workbook.bytes);
        let verb = match before {
            Some(before) if before == *bytes => "Left unchanged",
            Some(before) if let Some(WithSheet { has_replaced, .. }) = &workbook => {
                // A new sheet takes nothing from what a person has saved.
                let basis = (!has_replaced).then(|| Digest::of(before));
                workspace.write(path, bytes, basis.as_ref())?;
                "Put the sheet into"
            }
            Some(before) => {
                let last_seen = workspace.trace.seen.get(path).or(seen.get(path));
                check_replaceable(workspace, &before, last_seen, self.own_sheets)
                    .map_err(refuse)?;
                let read = &workspace.trace.seen;
                let basis = read.get(path).filter(|_| read.len() == 1).cloned();
                workspace.write(path, bytes, basis.as_ref())?;
                "Replaced"
            }
            None => {
                workspace.write(path, bytes, None)?;
                "Created"
            }
        };
        workspace.trace.seen.insert(path.clone(), Digest::of(bytes));
        let columns = first_rows.columns.join(", ");
        let columns = excerpt(&columns, 1_000);
        let text = format!("{verb} `{path}`; it has {count} rows of {columns}.{}", findings.text());
        Ok(Output { doubts: findings.doubts(), ..text.into() })
    }
}

fn check_replaceable(
    workspace: &Workspace,
    before: &[u8],
    last_seen: Option<&Digest>,
    own_sheets: &[&str],
) -> Result<(), String> {
    if last_seen.is_some_and(|digest| *digest != Digest::of(before)) {
        return Err("it has changed since you last saw it. Read it again first".into());
    }
    if !workspace.files.surroundings.secrets_in(&String::from_utf8_lossy(before)).is_empty() {
        return Err("it holds one of the user's keys".into());
    }
    if TableFormat::would_drop_sheets(before, own_sheets) {
        return Err(
            "it has several sheets, which would be lost. Name one, as in book.xlsx#Items".into()
        );
    }
    Ok(())
}
