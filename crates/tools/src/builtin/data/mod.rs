//! SQL over the table files of the working folder and the lists that a call is handed: the `data`
//! group reads, and `write_table` saves a result.

mod cache;
mod database;
mod functions;
mod limits;
mod list;
mod pitfalls;
mod query;
mod results;
mod save;
mod source;
mod stored;
mod sums;

use std::{collections::BTreeMap, sync::Arc};

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use taskloom_protocol::{Effect, ToolSpec, text::excerpt};

pub use self::list::{ListTable, item_row};
pub(crate) use self::{cache::TableCache, save::WriteTable};
use self::{
    query::{Query, Request},
    results::{QueryResult, TOO_LARGE, Wanted},
};
use crate::{
    Group, Reach, Tool, ToolContext, ToolError, documents,
    files::{Files, Workspace},
    table::{Mark, ReadOptions},
    typed,
};

/// A file with one of these is surely a table. SQL may leave them off its name.
pub const TABLE_EXTENSIONS: [&str; 6] = ["csv", "tsv", "jsonl", "xlsx", "xls", "ods"];

/// The lists that SQL may name, by name.
type Lists = BTreeMap<String, ListTable>;

pub(super) fn group(files: &Arc<Files>) -> Group {
    let description = "SQL over CSV, Excel, JSON Lines and HTML tables, with joins across files";
    Group::new("data", description).tool(QueryTable(Arc::clone(files)))
}

struct QueryTable(Arc<Files>);

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Arguments {
    path: Option<String>,
    sql: Option<String>,
    sheet: Option<String>,
    encoding: Option<String>,
    decimal: Option<String>,
}

#[async_trait]
impl Tool for QueryTable {
    fn spec(&self) -> ToolSpec {
        let description = "Count, sum, filter or join CSV, Excel, JSONL or HTML tables with SQLite. \
            Give only path to see a file's columns; it is the table `data`. SQL may also name \
            files, or a glob, which stacks its files and adds `_file`. A task that you depend on is a table if it gave a list. Example sql: SELECT name, \
            sum(qty) FROM 'sales/*.csv' JOIN 'shops.xlsx' USING (shop) GROUP BY 1";
        ToolSpec::new("query_table", description, typed::parameters::<Arguments>(), Effect::Read)
    }

    async fn call(&self, arguments: Value, context: &ToolContext) -> Result<String, ToolError> {
        let arguments: Arguments = typed::parse(&arguments)?;
        let lists = context.call.tables.clone();
        let wanted = if context.call.wants_data { Wanted::Both } else { Wanted::FirstPage };
        let work = move |workspace: &mut Workspace| answer(workspace, &arguments, &lists, wanted);
        let (answer, trace) = self.0.with_workspace(&context.call, work).await;
        *context.trace.lock() = trace;
        let Answer { text, data } = answer?;
        *context.data.lock() = data;
        Ok(text)
    }
}

/// The group of a `query_table` that reaches only the caller's lists, and no file.
pub(crate) fn lists_group(name: &str, files: &Arc<Files>) -> Group {
    Group::new(name, "").reach(Reach::Files).tool(QueryLists(Arc::clone(files)))
}

struct QueryLists(Arc<Files>);

#[derive(Deserialize, JsonSchema)]
struct ListArguments {
    sql: String,
}

#[async_trait]
impl Tool for QueryLists {
    fn spec(&self) -> ToolSpec {
        let description = "Count, sum, filter or see the rows of a table that you were told of, \
                           with SQLite. Example sql: SELECT kind, count(*) FROM items GROUP BY 1";
        ToolSpec::new(
            "query_table",
            description,
            typed::parameters::<ListArguments>(),
            Effect::Read,
        )
    }

    async fn call(&self, arguments: Value, context: &ToolContext) -> Result<String, ToolError> {
        let ListArguments { sql } = typed::parse(&arguments)?;
        let arguments = Arguments { sql: Some(sql), ..Arguments::default() };
        let lists = context.call.tables.clone();
        let work = move |workspace: &mut Workspace| {
            workspace.has_tables = false;
            answer(workspace, &arguments, &lists, Wanted::FirstPage)
        };
        Ok(self.0.with_workspace(&context.call, work).await.0?.text)
    }
}

struct Answer {
    text: String,
    data: Option<Value>,
}

fn answer(
    workspace: &mut Workspace,
    arguments: &Arguments,
    lists: &Lists,
    wanted: Wanted,
) -> Result<Answer, ToolError> {
    let path = given(&arguments.path);
    let sql = given(&arguments.sql);
    if path.is_none() && sql.is_none() {
        return Err("give `path` to see a file's columns, or `sql` that names a file.".into());
    }
    let request = Request {
        sql: sql.unwrap_or("SELECT * FROM data"),
        path,
        sheet: given(&arguments.sheet),
        lists,
        output: None,
        options: read_options(&arguments.encoding, &arguments.decimal)?,
    };
    let mut query = Query::prepare(workspace, &request)?;
    // A program that takes the rows reads no note.
    if let Some(files) = query.unread_files().filter(|_| wanted == Wanted::Both) {
        return Err(format!("the rows would lack these unreadable files: {files}.").into());
    }
    let (mut text, rows) = match sql {
        Some(sql) => {
            let QueryResult { first_page, rows } = query.run(sql, wanted)?;
            (first_page + &query.absent_values(), rows)
        }
        None => {
            let sample = query.run("SELECT * FROM data LIMIT 5", Wanted::FirstPage)?.first_page;
            let sample = excerpt(&sample, 5_000);
            let rows = match wanted {
                Wanted::FirstPage => None,
                _ => query.run(request.sql, Wanted::AllRows)?.rows,
            };
            (format!("{}\nThe first five at most:\n{sample}", query.outline()), rows)
        }
    };
    text += &query.notes();
    if wanted == Wanted::Both && rows.is_none() {
        text += &format!("\nNote: The rows are not passed on as a list, because {TOO_LARGE}.");
    }
    Ok(Answer { text, data: rows.map(|rows| rows.objects().collect()) })
}

/// Models send an empty string for an argument that they mean to leave out.
fn given(argument: &Option<String>) -> Option<&str> {
    argument.as_deref().filter(|text| !text.trim().is_empty())
}

fn read_options(
    encoding: &Option<String>,
    decimal: &Option<String>,
) -> Result<ReadOptions, String> {
    let decimal = match given(decimal).map(str::trim) {
        None => None,
        Some(".") => Some(Mark::Point),
        Some(",") => Some(Mark::Comma),
        Some(_) => return Err("`decimal` is the mark before decimals: \".\" or \",\".".into()),
    };
    let encoding = given(encoding).map(documents::encoding_named).transpose()?;
    Ok(ReadOptions { encoding, decimal })
}
