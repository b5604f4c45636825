//! One SQL query with the tables that it names. Whatever might make its result wrong is said
//! beside it, for the columns that it used.

use std::{collections::HashSet, sync::Arc};

use rusqlite::ErrorCode;
use taskloom_folder::Workspace;
use taskloom_formats::table::ReadOptions;
use taskloom_protocol::{Doubt, DoubtKind, text::excerpt};
use taskloom_tool::ToolError;
use unicode_normalization::UnicodeNormalization;

use super::{
    TABLE_EXTENSIONS,
    database::{Database, PATH_TABLE},
    limits::{Limits, QueryError},
    pitfalls::{comparisons, pitfalls},
    results::{QueryResult, Wanted},
    source::{TableSource, Unread, describe_unread},
    stored::{StoredColumn, StoredTable, quoted},
    tables::Tables,
};

const MOST_TABLES: usize = 200;
const MOST_NOTES: usize = 10;
const OUTLINE_BYTES: usize = 6_000;

/// What a caller asks.
pub(super) struct Request<'a> {
    pub sql: &'a str,
    /// The source of the table `data`.
    pub path: Option<&'a str>,
    /// Chooses among the tables of `path` or, without one, of each file that the SQL names.
    pub sheet: Option<&'a str>,
    pub tables: &'a Tables,
    /// The file that the result will replace. No glob matches it, or each run would add its rows.
    pub output: Option<&'a str>,
    pub options: ReadOptions,
}

pub(super) struct Query {
    sql: String,
    database: Database,
    limits: Limits,
    tables: Vec<NamedTable>,
    list_names: Vec<String>,
}

struct NamedTable {
    name: String,
    stored: Arc<StoredTable>,
    unread: Unread,
    /// Whether it was read from [`Request::output`].
    is_output: bool,
}

impl Query {
    /// Loads the tables that the request names, and records their files as read.
    pub fn prepare(workspace: &mut Workspace, request: &Request<'_>) -> Result<Self, ToolError> {
        let data = match request.path {
            Some(path) => Some(NamedTable::of_path(workspace, path, request)?),
            None => None,
        };
        let mut query = Self {
            sql: normalised(request.sql),
            database: Database::new(data.as_ref().map(|table| &*table.stored))?,
            limits: Limits::of(workspace),
            tables: Vec::from_iter(data),
            list_names: request.tables.lists.keys().map(|name| quoted(name)).collect(),
        };
        let quoted = query.database.with_keywords_quoted(&query.sql);
        while let Some(name) = query.database.missing_table(&quoted) {
            let table = match query.load(workspace, &name, request) {
                // The first defect is the one to tell of.
                Err(_) if quoted != query.sql => break,
                table => table?,
            };
            query.database.add(&name, &table.stored)?;
            query.tables.push(table);
        }
        Ok(query)
    }

    fn load(
        &self,
        workspace: &mut Workspace,
        name: &str,
        request: &Request<'_>,
    ) -> Result<NamedTable, ToolError> {
        if self.tables.len() == MOST_TABLES {
            return Err(format!("the query names over {MOST_TABLES} tables. Use a glob.").into());
        }
        // Unquoted, `a.csv` is the table `csv` of a database `a`, and stays missing once added.
        let is_unquoted = self.tables.iter().any(|table| table.name == name);
        if !is_unquoted {
            if let Some(table) = NamedTable::of_list(name, request.tables)? {
                return Ok(table);
            }
            let sheet = request.sheet.filter(|_| request.path.is_none());
            if name.contains(['.', '/', '*']) || workspace.folder.is_file(name) {
                return NamedTable::of_files(workspace, name, sheet, request);
            }
            let files = TABLE_EXTENSIONS.map(|extension| format!("{name}.{extension}"));
            let files = Vec::from_iter(files.iter().filter(|it| workspace.folder.is_file(it)));
            if let [file] = files[..] {
                let table = NamedTable::of_files(workspace, file, sheet, request)?;
                return Ok(NamedTable { name: name.into(), ..table });
            }
        }
        Err(format!("no such table: {}. {}", excerpt(name, 200), self.how_to_name()).into())
    }

    fn how_to_name(&self) -> String {
        let mut advice =
            "Name a file in quotes, as in FROM 'orders.csv', or give `path` and use FROM data."
                .to_owned();
        if !self.list_names.is_empty() {
            let names = self.list_names.join(", ");
            advice += &format!(" These are tables too: {}.", excerpt(&names, 1_000));
        }
        advice
    }

    /// Runs `sql`, which names no table that the request's own did not.
    pub fn run(&mut self, sql: &str, wanted: Wanted) -> Result<QueryResult, ToolError> {
        let read = |statement: &mut rusqlite::Statement<'_>| QueryResult::read(statement, wanted);
        let sql = normalised(sql);
        let quoted = self.database.with_keywords_quoted(&sql);
        let sql = if quoted != sql && self.database.accepts(&quoted) { quoted } else { sql };
        let error = match self.database.select(&sql, &self.limits, read) {
            Ok(result) => return Ok(result),
            Err(QueryError::Sql(error)) => error,
            Err(limit) => return Err(format!("{limit}{}", self.notes()).into()),
        };
        let defect = match error.sqlite_error_code() {
            Some(ErrorCode::AuthorizationForStatementDenied) => "only SELECT is allowed".into(),
            _ => excerpt(&error.to_string(), 500).into_owned(),
        };
        let help = if self.tables.is_empty() { self.how_to_name() } else { self.outline() };
        Err(format!("{defect}. {help}{}", self.notes()).into())
    }

    /// A note for each text that the query looks for in a column that never has it. A count of 0
    /// looks like an answer, though it may only come of `'Paid'` for `'paid'`.
    pub fn absent_values(&mut self) -> String {
        let mut notes = String::new();
        for (column, text) in comparisons(&self.sql) {
            let has_it = |table: &&NamedTable| {
                self.columns_used(table).any(|it| it.name.eq_ignore_ascii_case(&column))
            };
            let tables = Vec::from_iter(self.tables.iter().filter(has_it));
            let [table] = tables[..] else { continue };
            let table = quoted(&table.name);
            let read = |statement: &mut rusqlite::Statement<'_>| {
                statement.query_map([&text], |row| row.get(0))?.collect::<Result<Vec<String>, _>>()
            };
            let name = quoted(&column);
            let equal = format!("SELECT '' FROM {table} WHERE {name} = ?1 LIMIT 1");
            if !self.database.select(&equal, &self.limits, read).is_ok_and(|it| it.is_empty()) {
                continue;
            }
            let nearest = format!(
                "SELECT quote(substr({name}, 1, 60)) FROM {table} GROUP BY {name} \
                 ORDER BY instr(lower({name}), lower(?1)) > 0 DESC, count(*) DESC LIMIT 6"
            );
            if let Ok(values) = self.database.select(&nearest, &self.limits, read) {
                let (text, values) = (excerpt(&text, 60), values.join(", "));
                notes +=
                    &format!("\nNote: No row has {name} = '{text}'. Its values include {values}.");
            }
        }
        notes
    }

    /// The size and the columns of each table.
    pub fn outline(&self) -> String {
        let max_bytes = OUTLINE_BYTES / self.tables.len().max(1);
        let outlines = self.tables.iter().map(|it| it.stored.outline(&it.name, max_bytes));
        outlines.collect::<Vec<_>>().join("\n")
    }

    /// Whether the query reads the file that its result will replace, but not all that is in it.
    pub fn reads_part_of_output(&self) -> bool {
        let is_part = |stored: &StoredTable| stored.title.is_some() || !stored.notes.is_empty();
        self.tables.iter().any(|table| table.is_output && is_part(&table.stored))
    }

    /// The files that a glob matched and that could not be read, if any.
    pub fn unread_files(&self) -> Option<String> {
        let unread = self.tables.iter().map(|it| &it.unread).filter(|it| !it.is_empty());
        unread.map(describe_unread).reduce(|all, next| format!("{all}; {next}"))
    }

    /// The doubt that those files cast on the result.
    pub fn unread_doubt(&self) -> Option<Doubt> {
        let files = self.unread_files()?;
        let message = format!("The result lacks these files, which could not be read: {files}.");
        Some(Doubt::new(DoubtKind::Unread, message))
    }

    /// The lines that follow the result, each after a line break.
    pub fn notes(&self) -> String {
        let mut notes = Vec::from_iter(self.unread_doubt().map(|doubt| doubt.message));
        let used: Vec<_> = self.tables.iter().flat_map(|it| self.columns_used(it)).collect();
        notes.extend(pitfalls(&self.sql, &used).map(str::to_owned));
        let attribute = |named: &NamedTable, note: &String| match self.tables.len() {
            1 => note.clone(),
            _ => format!("`{}`: {note}", named.name),
        };
        for named in &self.tables {
            notes.extend(named.stored.notes.iter().map(|note| attribute(named, note)));
        }
        for named in &self.tables {
            let of_columns = self.columns_used(named).flat_map(|column| &column.notes);
            notes.extend(of_columns.map(|note| attribute(named, note)));
        }
        let mut seen = HashSet::new();
        notes.retain(|note| seen.insert(note.clone()));
        let most = MOST_NOTES * self.tables.len().clamp(1, 3);
        if notes.len() > most {
            notes.truncate(most);
            notes.push("There are more notes; use fewer columns to see them.".into());
        }
        notes.iter().map(|note| format!("\nNote: {note}")).collect()
    }

    fn columns_used<'a>(&'a self, named: &'a NamedTable) -> impl Iterator<Item = &'a StoredColumn> {
        let columns = named.stored.columns.iter();
        columns.filter(|column| self.database.has_used(&named.name, &column.name))
    }
}

impl NamedTable {
    /// The table `data`. As an argument, a name is a file before it is a list.
    fn of_path(
        workspace: &mut Workspace,
        path: &str,
        request: &Request<'_>,
    ) -> Result<Self, ToolError> {
        let list = if workspace.folder.is_file(path) {
            None
        } else {
            Self::of_list(path, request.tables)?
        };
        let table = match list {
            Some(table) => table,
            None => Self::of_files(workspace, path, request.sheet, request)?,
        };
        Ok(Self { name: PATH_TABLE.into(), ..table })
    }

    /// The list called `name`, if there is one. As in all of SQL, letter case does not count.
    fn of_list(name: &str, tables: &Tables) -> Result<Option<Self>, String> {
        let lists = &tables.lists;
        let in_any_case = || lists.iter().find(|(it, _)| it.eq_ignore_ascii_case(name));
        let Some((_, list)) = lists.get_key_value(name).or_else(in_any_case) else {
            return Ok(None);
        };
        let stored = tables
            .sql
            .cache
            .list(list)
            .map_err(|reason| format!("cannot read `{name}` as a table: {reason}."))?;
        Ok(Some(Self { name: name.into(), stored, unread: Unread::new(), is_output: false }))
    }

    fn of_files(
        workspace: &mut Workspace,
        name: &str,
        sheet: Option<&str>,
        request: &Request<'_>,
    ) -> Result<Self, ToolError> {
        if !request.tables.includes_files {
            return Err(
                format!("there is no table `{name}`, and this task may read no file.").into()
            );
        }
        let source = TableSource::named(workspace, name, sheet, request.output)?;
        let table = request.tables.sql.cache.get(workspace, name, &source, request.options)?;
        Ok(Self {
            name: name.into(),
            stored: Arc::clone(&table.stored),
            unread: table.unread.clone(),
            is_output: request.output.is_some_and(|output| source.includes(output)),
        })
    }
}

/// Accents are written one way in the tables of files, so the query must write them that way too.
fn normalised(sql: &str) -> String {
    sql.trim().nfc().collect()
}
