//! The tool that saves a table task's rows. As a workbook they go with their checking.

use std::sync::Arc;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use taskloom_folder::{Files, WRITE_LOCK, Workspace};
use taskloom_formats::{CheckedTable, Revision, TableFormat};
use taskloom_protocol::{Digest, Effect, ToolSpec};
use taskloom_tool::{ListTable, Output, Tool, ToolContext, ToolError, typed};

use super::save::{ROWS_IN_PREVIEW, TableFile};

/// Its name. Its caller gives it the list `table`, of one [`CheckedTable`], and the list `revision`, of one
/// [`Revision`] if the file holds a person's work.
pub const SAVE_TABLE: &str = "save_table";

pub(crate) struct SaveTable(pub Arc<Files>);

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    path: String,
}

#[async_trait]
impl Tool for SaveTable {
    fn spec(&self) -> ToolSpec {
        ToolSpec::new(SAVE_TABLE, "Save a table", typed::parameters::<Arguments>(), Effect::Write)
    }

    async fn output(&self, arguments: Value, context: &ToolContext) -> Result<Output, ToolError> {
        let (Arguments { path }, lists) = (typed::parse(&arguments)?, lists_of(context)?);
        let work = move |workspace: &mut Workspace| {
            let (file, revised) = file_of(workspace, &path, &lists)?;
            let Some(Revised { before, lost }) = revised else {
                return file.commit(workspace, &Default::default());
            };
            let _lock = WRITE_LOCK.lock();
            if workspace.on_disk(&file.path)?.as_ref() != Some(&before) {
                return Err(changed(&file.path));
            }
            workspace.revise(&file.path, &before, &file.bytes, &lost)?;
            workspace.trace.seen.insert(file.path.clone(), Digest::of(&file.bytes));
            let dropped = if lost.is_empty() { "" } else { " Some edits to it were dropped." };
            Ok(format!("Brought `{}` up to date; it has {} rows.{dropped}", file.path, file.count)
                .into())
        };
        context.in_folder(&self.0, work).await
    }

    async fn preview(&self, arguments: &Value, context: &ToolContext) -> Option<String> {
        let (Arguments { path }, lists) = (typed::parse(arguments).ok()?, lists_of(context).ok()?);
        let work = move |workspace: &mut Workspace| {
            file_of(workspace, &path, &lists)?.0.preview(workspace)
        };
        self.0.with_workspace(&context.call, work).await.0.ok()
    }
}

/// What a file held before its revision, and what that cannot keep.
struct Revised {
    before: Vec<u8>,
    lost: Vec<String>,
}

fn lists_of(context: &ToolContext) -> Result<[ListTable; 2], ToolError> {
    let list = |name: &str| context.call.tables.get(name).cloned().ok_or("it was given no table");
    Ok([list("table")?, list("revision")?])
}

fn changed(path: &str) -> ToolError {
    format!("cannot write `{path}`: somebody saved it just now.").into()
}

fn file_of(
    workspace: &Workspace,
    path: &str,
    [table, revision]: &[ListTable; 2],
) -> Result<(TableFile, Option<Revised>), ToolError> {
    let path = workspace.writable(path)?;
    let refuse = |reason: &dyn std::fmt::Display| format!("cannot write `{path}`: {reason}.");
    let format = TableFormat::of_path(&path).map_err(|error| refuse(&error))?;
    let table = CheckedTable::deserialize(table.entries().first().unwrap_or(&Value::Null))?;
    let mut sheets = table.sheets(format).map_err(|error| refuse(&error))?;
    let way_to_files = "../".repeat(path.matches('/').count());
    let (bytes, revised) =
        match revision.entries().first().map(Revision::deserialize).transpose()? {
            Some(revision) => {
                let before = workspace.on_disk(&path)?.filter(|it| Digest::of(it) == revision.of);
                let before = before.ok_or_else(|| changed(&path))?;
                (
                    revision.apply(&before, format, &way_to_files),
                    Some(Revised { before, lost: revision.lost }),
                )
            }
            None => (CheckedTable::write(&sheets, format, &way_to_files), None),
        };
    let mut first_rows = sheets.swap_remove(0).rows;
    let count = first_rows.values.len();
    first_rows.values.truncate(ROWS_IN_PREVIEW);
    let file = TableFile {
        bytes: bytes.map_err(|error| refuse(&error))?,
        path,
        format,
        first_rows,
        count,
        findings: Default::default(),
        own_sheets: &CheckedTable::SHEETS,
        sheet: None,
    };
    Ok((file, revised))
}
