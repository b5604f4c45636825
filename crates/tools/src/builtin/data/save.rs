//! `write_table`: a query's whole result as a file. Its preview does all but the write.

use std::{collections::BTreeMap, sync::Arc};

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use taskloom_folder::{Content, WRITE_LOCK, Workspace, changes};
use taskloom_formats::{TableFormat, table::Rows};
use taskloom_protocol::{
    Digest, Effect, ToolSpec,
    text::{excerpt, plain},
};
use taskloom_tool::{Tool, ToolContext, ToolError, typed};

use super::{
    query::{Query, Request},
    read_options,
    results::{TOO_LARGE, Wanted},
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
}

#[async_trait]
impl Tool for WriteTable {
    fn spec(&self) -> ToolSpec {
        let description = "Save the whole result of an SQLite query as a .csv, .xlsx or .jsonl \
                           file. Example sql: SELECT name, qty FROM 'sales/*.csv' ORDER BY qty";
        ToolSpec::new("write_table", description, typed::parameters::<Arguments>(), Effect::Write)
    }

    async fn call(&self, arguments: Value, context: &ToolContext) -> Result<String, ToolError> {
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
    rows: Rows,
    bytes: Vec<u8>,
    notes: String,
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
        let request = Request {
            sql: &arguments.sql,
            path: None,
            sheet: None,
            tables,
            output: Some(&path),
            options: read_options(&arguments.encoding, &arguments.decimal)?,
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
        let rows =
            query.run(request.sql, Wanted::AllRows)?.rows.ok_or_else(|| refuse(&TOO_LARGE))?;
        // The file goes to the journal unredacted, and in a workbook a key is compressed.
        let is_secret = |text: &str| !workspace.files.surroundings.secrets_in(text).is_empty();
        if rows.columns.iter().any(|name| is_secret(name))
            || rows.values.iter().flatten().any(|value| is_secret(&plain(value)))
        {
            return Err(refuse(&"it holds one of the user's keys").into());
        }
        let bytes = format.write_rows(&rows).map_err(|error| refuse(&error))?;
        if bytes.len() as u64 > Content::MAX_BYTES {
            let limit = Content::MAX_BYTES / 1_000_000;
            return Err(refuse(&format!("it would be larger than the limit of {limit} MB")).into());
        }
        Ok(Self { path, format, rows, bytes, notes: query.notes() })
    }

    /// A diff, or for a workbook its first rows. Empty if the file would not change.
    fn preview(&self, workspace: &Workspace) -> Result<String, ToolError> {
        let change = workspace.preview_write(&self.path, &self.bytes)?;
        if change == changes::NO_CHANGE || self.format != TableFormat::Xlsx {
            return Ok(change);
        }
        let count = self.rows.values.len();
        let sample = self.rows.sample(ROWS_IN_PREVIEW);
        Ok(format!("{}\nIt has {count} rows, which start:\n{sample}", change.trim_end()))
    }

    /// `seen` is what the task had seen before this call.
    fn commit(
        &self,
        workspace: &mut Workspace,
        seen: &BTreeMap<String, Digest>,
    ) -> Result<String, ToolError> {
        let Self { path, rows, bytes, notes, .. } = self;
        let refuse = |reason: String| format!("cannot write `{path}`: {reason}.");
        let _lock = WRITE_LOCK.lock();
        let before = workspace.folder.read(path, Content::MAX_BYTES);
        let verb = match before.map_err(|error| refuse(error.to_string()))? {
            Some(before) if before == *bytes => "Left unchanged",
            Some(before) => {
                let last_seen = workspace.trace.seen.get(path).or(seen.get(path));
                check_replaceable(workspace, &before, last_seen).map_err(refuse)?;
                let basis = workspace.trace.seen.get(path).cloned();
                workspace.write(path, bytes, basis.as_ref())?;
                "Replaced"
            }
            None => {
                workspace.write(path, bytes, None)?;
                "Created"
            }
        };
        workspace.trace.seen.insert(path.clone(), Digest::of(bytes));
        let columns = rows.columns.join(", ");
        let columns = excerpt(&columns, 1_000);
        Ok(format!("{verb} `{path}`; it has {} rows of {columns}.{notes}", rows.values.len()))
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
    #[cfg(feature = "documents")]
    if let Ok(sheets) =
        taskloom_formats::table::workbook::sheets(before, workspace.max_file_bytes())
        && sheets.iter().filter(|sheet| !sheet.is_empty()).count() > 1
    {
        return Err("its several sheets would be replaced by one. Choose another path".into());
    }
    Ok(())
}
