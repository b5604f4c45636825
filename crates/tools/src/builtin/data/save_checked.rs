//! The tool that saves a table task's rows. As a workbook they go with their checking.

use std::sync::Arc;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use taskloom_folder::{Files, Workspace};
use taskloom_formats::{CheckedTable, TableFormat, table::Rows};
use taskloom_protocol::{Effect, ToolSpec};
use taskloom_tool::{ListTable, Output, Tool, ToolContext, ToolError, typed};

use super::save::{ROWS_IN_PREVIEW, TableFile};

/// Its name. Its caller gives it the lists `rows`, `cells` and `files`.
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
            file_of(workspace, &path, &lists)?.commit(workspace, &Default::default())
        };
        context.in_folder(&self.0, work).await
    }

    async fn preview(&self, arguments: &Value, context: &ToolContext) -> Option<String> {
        let (Arguments { path }, lists) = (typed::parse(arguments).ok()?, lists_of(context).ok()?);
        let work =
            move |workspace: &mut Workspace| file_of(workspace, &path, &lists)?.preview(workspace);
        self.0.with_workspace(&context.call, work).await.0.ok()
    }
}

fn lists_of(context: &ToolContext) -> Result<[ListTable; 3], ToolError> {
    let list = |name: &str| context.call.tables.get(name).cloned().ok_or("it was given no table");
    Ok([list("rows")?, list("cells")?, list("files")?])
}

fn file_of(
    workspace: &Workspace,
    path: &str,
    [rows, cells, files]: &[ListTable; 3],
) -> Result<TableFile, ToolError> {
    let path = workspace.writable(path)?;
    let refuse = |reason: &dyn std::fmt::Display| format!("cannot write `{path}`: {reason}.");
    let format = TableFormat::of_path(&path).map_err(|error| refuse(&error))?;
    let mut rows = Rows::of_list(rows.entries(), rows.columns()).map_err(|error| refuse(&error))?;
    let table = CheckedTable {
        cells: cells.entries().iter().map(Deserialize::deserialize).collect::<Result<_, _>>()?,
        files: files.entries().iter().map(Deserialize::deserialize).collect::<Result<_, _>>()?,
        way_to_files: "../".repeat(path.matches('/').count()),
    };
    let bytes = table.write(format, &mut rows).map_err(|error| refuse(&error))?;
    let count = rows.values.len();
    rows.values.truncate(ROWS_IN_PREVIEW);
    let own_sheets = &CheckedTable::SHEETS;
    Ok(TableFile {
        path,
        format,
        first_rows: rows,
        count,
        bytes,
        findings: Default::default(),
        own_sheets,
        sheet: None,
    })
}
