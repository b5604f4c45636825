//! `write_table`: a query's whole result as a file. Its preview does all but the write.

use std::{collections::BTreeMap, sync::Arc};

use async_trait::async_trait;
use rusqlite::Row;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use taskloom_folder::{Surroundings, WRITE_LOCK, Workspace, changes};
use taskloom_formats::{TableFormat, TableWriter, table::Rows};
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

const ROWS_IN_PREVIEW: usize = 20;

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
                           file. Example sql: SELECT name, qty FROM 'sales/*.csv' ORDER BY qty";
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
struct TableFile {
    path: String,
    format: TableFormat,
    first_rows: Rows,
    count: usize,
    bytes: Vec<u8>,
    findings: Findings,
}

/// The file while the query gives its rows.
struct OpenFile<'a> {
    path: &'a str,
    writer: TableWriter,
    first_rows: Rows,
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
        self.first_rows.values.extend((self.count <= ROWS_IN_PREVIEW).then_some(values));
        Ok(())
    }
}

impl TableFile {
    fn new(
        workspace: &mut Workspace,
        arguments: &Arguments,
        tables: &Tables,
    ) -> Result<Self, ToolError> {
        let path = workspace.writable(&arguments.path)?;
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
        if query.reads_part_of_output() {
            let reason = "it holds more than the table that the query read. Choose another path";
            return Err(refuse(&reason).into());
        }
        let open = |header: &Header| {
            let first_rows = header.no_rows();
            let file = OpenFile {
                path: &path,
                writer: format.writer(&first_rows.columns).map_err(|error| refuse(&error))?,
                first_rows,
                count: 0,
                max_bytes: workspace.max_file_bytes(),
                surroundings: &workspace.files.surroundings,
            };
            header.names.iter().try_for_each(|name| file.check_for_keys(name))?;
            Ok(file)
        };
        let (OpenFile { writer, first_rows, count, .. }, findings) =
            query.run(request.sql, open)?;
        let bytes = writer.finish().map_err(|error| refuse(&error))?;
        Ok(Self { path, format, first_rows, count, bytes, findings })
    }

    /// A diff, or for a workbook its first rows. Empty if the file would not change.
    fn preview(&self, workspace: &Workspace) -> Result<String, ToolError> {
        let change = workspace.preview_write(&self.path, &self.bytes)?;
        if change == changes::NO_CHANGE || self.format != TableFormat::Xlsx {
            return Ok(change);
        }
        let count = self.count;
        let sample = self.first_rows.sample(ROWS_IN_PREVIEW);
        Ok(format!("{}\nIt has {count} rows, which start:\n{sample}", change.trim_end()))
    }

    /// `seen` is what the task had seen before this call.
    fn commit(
        &self,
        workspace: &mut Workspace,
        seen: &BTreeMap<String, Digest>,
    ) -> Result<Output, ToolError> {
        let Self { path, first_rows, count, bytes, findings, .. } = self;
        let refuse = |reason: String| format!("cannot write `{path}`: {reason}.");
        let _lock = WRITE_LOCK.lock();
        let before = workspace.folder.read(path, workspace.max_file_bytes());
        let verb = match before.map_err(|error| refuse(error.to_string()))? {
            Some(before) if before == *bytes => "Left unchanged",
            Some(before) => {
                let last_seen = workspace.trace.seen.get(path).or(seen.get(path));
                check_replaceable(workspace, &before, last_seen).map_err(refuse)?;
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
) -> Result<(), String> {
    if last_seen.is_some_and(|digest| *digest != Digest::of(before)) {
        return Err("it has changed since you last saw it. Read it again first".into());
    }
    if !workspace.files.surroundings.secrets_in(&String::from_utf8_lossy(before)).is_empty() {
        return Err("it holds one of the user's keys".into());
    }
    if TableFormat::would_drop_sheets(before) {
        return Err("its several sheets would be replaced by one. Choose another path".into());
    }
    Ok(())
}
