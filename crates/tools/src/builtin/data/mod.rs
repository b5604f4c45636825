//! SQL over the table files of the working folder and the lists that a call is handed: the `data`
//! group reads, and `write_table` saves a result.

mod cache;
mod database;
mod dialect;
mod findings;
mod functions;
mod limits;
mod list;
mod options;
mod outlines;
mod query;
mod results;
mod save;
mod save_checked;
mod source;
mod stored;
mod tables;
mod virtual_table;

pub use self::save_checked::SAVE_TABLE;
pub(crate) use self::save_checked::SaveTable;
use std::sync::Arc;

/// The name of the tool that runs SQL.
pub const QUERY_TABLE: &str = "query_table";

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use taskloom_folder::Workspace;
use taskloom_protocol::{Doubt, DoubtKind, Effect, ToolSpec, text::excerpt};
use taskloom_tool::{Group, Output, Reach, Tool, ToolContext, ToolError, Toolbox, typed};

pub use self::{
    list::outline_of_list,
    outlines::{TableOutline, is_table_file, outline_tables},
    source::TABLE_EXTENSIONS,
};
use self::{
    options::{Options, given},
    query::{Query, Request},
    results::{Answer, TOO_LARGE},
    tables::Tables,
};
pub(crate) use self::{save::WriteTable, tables::Sql};

pub(super) fn group(sql: &Arc<Sql>) -> Group {
    let description = "SQL over CSV, Excel, JSON Lines and HTML tables, with joins across files";
    Group::new("data", description).tool(QueryTable(Arc::clone(sql)))
}

struct QueryTable(Arc<Sql>);

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Arguments {
    path: Option<String>,
    sql: Option<String>,
    sheet: Option<String>,
    encoding: Option<String>,
    decimal: Option<String>,
    dates: Option<String>,
    totals: Option<String>,
    header: Option<u32>,
}

#[async_trait]
impl Tool for QueryTable {
    fn spec(&self) -> ToolSpec {
        let description = "Count, sum, filter or join CSV, Excel, JSONL or HTML tables with SQLite. \
            Give only path to see a file's columns; it is the table `data`. SQL may also name \
            files, or a glob, which stacks its files and adds `_file`. A task that you depend on is a table if it gave a list. Example sql: SELECT name, \
            sum(qty) FROM 'sales/*.csv' JOIN 'shops.xlsx' USING (shop) GROUP BY 1";
        ToolSpec::new(QUERY_TABLE, description, typed::parameters::<Arguments>(), Effect::Read)
    }

    async fn output(&self, arguments: Value, context: &ToolContext) -> Result<Output, ToolError> {
        let arguments: Arguments = typed::parse(&arguments)?;
        let tables = Tables::of(&self.0, context);
        let reader = match &context.call {
            call if call.is_piped => Reader::Call,
            call if call.wants_data => Reader::Tasks,
            _ => Reader::Agent,
        };
        let work = move |workspace: &mut Workspace| answer(workspace, &arguments, &tables, reader);
        context.in_folder(&self.0.files, work).await
    }
}

/// The group of a `query_table` that reaches only the caller's lists, and no file.
pub(crate) fn lists_group(sql: &Arc<Sql>) -> Group {
    Group::new(Toolbox::LISTS, "").reach(Reach::Files).tool(QueryLists(Arc::clone(sql)))
}

struct QueryLists(Arc<Sql>);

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

    async fn output(&self, arguments: Value, context: &ToolContext) -> Result<Output, ToolError> {
        let ListArguments { sql } = typed::parse(&arguments)?;
        let arguments = Arguments { sql: Some(sql), ..Arguments::default() };
        let tables = Tables { includes_files: false, ..Tables::of(&self.0, context) };
        let work =
            move |workspace: &mut Workspace| answer(workspace, &arguments, &tables, Reader::Agent);
        context.in_folder(&self.0.files, work).await
    }
}

/// Whom a result is for.
#[derive(Clone, Copy, PartialEq)]
enum Reader {
    Agent,
    /// Those that depend on the call, which take all of its rows.
    Tasks,
    /// Another call, which takes the text for the table itself.
    Call,
}

fn answer(
    workspace: &mut Workspace,
    arguments: &Arguments,
    tables: &Tables,
    reader: Reader,
) -> Result<Output, ToolError> {
    let wants_rows = reader != Reader::Agent;
    let path = given(&arguments.path);
    let sql = given(&arguments.sql);
    if path.is_none() && sql.is_none() {
        return Err("give `path` to see a file's columns, or `sql` that names a file.".into());
    }
    let Arguments { encoding, decimal, dates, totals, header, .. } = arguments;
    let request = Request {
        sql: sql.unwrap_or("SELECT * FROM data"),
        path,
        sheet: given(&arguments.sheet),
        tables,
        output: None,
        options: Options { encoding, decimal, dates, totals, header: *header }.parse()?,
    };
    let mut query = Query::prepare(workspace, &request)?;
    // A program that takes the rows reads no note.
    if let Some(files) = query.unread_files().filter(|_| wants_rows) {
        return Err(format!("the rows would lack these unreadable files: {files}.").into());
    }
    let mut output = Output::default();
    if sql.is_none() {
        let (sample, findings) =
            query.look("SELECT * FROM data LIMIT 5", |it| Ok(Answer::new(it, false)))?;
        let (sample, outline, notes) = (sample.finish().0, query.outline(), findings.text());
        output.text =
            format!("{outline}\nThe first five at most:\n{}{notes}", excerpt(&sample, 5_000));
        if !wants_rows {
            return Ok(Output { doubts: findings.doubts(), ..output });
        }
    }
    let (answer, findings) = query.run(request.sql, |it| Ok(Answer::new(it, wants_rows)))?;
    output.doubts = findings.doubts();
    output.doubts.extend(answer.doubt());
    let (page, rows) = answer.finish();
    match reader {
        Reader::Call => output.text = page,
        _ if sql.is_some() => output.text = page + &findings.text(),
        _ => {}
    }
    if wants_rows && rows.is_none() {
        let message = format!("A query's rows were not passed on, because {TOO_LARGE}.");
        output.text += &format!("\nNote: {message}");
        output.doubts.push(Doubt::new(DoubtKind::Incomplete, message));
    }
    Ok(Output { data: rows.map(|rows| rows.objects().collect()), ..output })
}
