//! One SQL query with the tables that it names.

use std::sync::Arc;

use rusqlite::{ErrorCode, Statement};
use taskloom_folder::Workspace;
use taskloom_formats::table::{Kind, Note, ReadOptions, Table};
use taskloom_protocol::{DoubtKind, text::excerpt};
use taskloom_tool::ToolError;
use unicode_normalization::UnicodeNormalization;

use super::{
    TABLE_EXTENSIONS,
    database::Database,
    dialect::{self, Usage},
    findings::Findings,
    limits::{Limits, QueryError},
    results::{Header, Sink},
    source::{TableSource, Unread, describe_unread},
    stored::{StoredTable, quoted},
    tables::Tables,
};

/// The name of the table that the argument `path` gives.
const PATH_TABLE: &str = "data";
const MOST_TABLES: usize = 200;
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
            database: Database::new()?,
            limits: Limits::of(workspace),
            tables: Vec::new(),
            list_names: request.tables.lists.keys().map(|name| quoted(name)).collect(),
        };
        data.map_or(Ok(()), |table| query.add(table))?;
        let sql = normalised(request.sql);
        let quoted = query.database.with_keywords_quoted(&sql);
        while let Some(name) = query.database.missing_table(&quoted) {
            let table = match query.load(workspace, &name, request) {
                // The first defect is the one to tell of.
                Err(_) if quoted != sql => break,
                table => table?,
            };
            query.add(table)?;
        }
        Ok(query)
    }

    fn add(&mut self, table: NamedTable) -> Result<(), ToolError> {
        self.database.add(&table.name, &table.stored)?;
        self.tables.push(table);
        Ok(())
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

    /// Runs `sql`, which names no table that the request's own did not, unless a table must be
    /// explained first.
    pub fn run<S: Sink>(
        &mut self,
        sql: &str,
        sink: impl Fn(&Header) -> Result<S, String>,
    ) -> Result<(S, Findings), ToolError> {
        let (sql, header, findings) = self.plan(sql)?;
        if let Some(ambiguity) = findings.ambiguity() {
            return Err(format!("the table can be read in two ways. {ambiguity}").into());
        }
        Ok((self.execute(&sql, &header, &findings, sink)?, findings))
    }

    /// Runs `sql` to show what a table is like, so whatever is open about it is only said.
    pub fn look<S: Sink>(
        &mut self,
        sql: &str,
        sink: impl Fn(&Header) -> Result<S, String>,
    ) -> Result<(S, Findings), ToolError> {
        let (sql, header, findings) = self.plan(sql)?;
        Ok((self.execute(&sql, &header, &findings, sink)?, findings))
    }

    /// `sql` as SQLite is to run it, and what is known of its result beforehand.
    fn plan(&self, sql: &str) -> Result<(String, Header, Findings), ToolError> {
        let sql = normalised(sql);
        let quoted = self.database.with_keywords_quoted(&sql);
        let (sql, names) = match self.database.column_names(&quoted) {
            Ok(names) => (quoted, names),
            Err(_) => {
                let names = self.database.column_names(&sql).map_err(|it| self.explain(&it))?;
                (sql, names)
            }
        };
        let tables =
            Vec::from_iter(self.tables.iter().map(|it| (it.name.as_str(), &it.stored.table)));
        let mut usage = Usage::default();
        let translation =
            dialect::translate(&sql, &tables, &mut usage).map_err(|defect| format!("{defect}."))?;
        let unread = self.unread_files().map(|files| {
            let text = format!("The result lacks these files, which could not be read: {files}.");
            Note::new("unread", text).doubt(DoubtKind::Unread)
        });
        let mut kinds = translation.kinds;
        kinds.resize(names.len(), Kind::Any);
        let findings = Findings::new(Vec::from_iter(unread), &tables, &usage);
        Ok((translation.sql, Header { names, kinds }, findings))
    }

    fn execute<S: Sink>(
        &mut self,
        sql: &str,
        header: &Header,
        findings: &Findings,
        sink: impl Fn(&Header) -> Result<S, String>,
    ) -> Result<S, ToolError> {
        let read = |statement: &mut Statement<'_>| {
            let mut sink = sink(header);
            let mut rows = statement.query([])?;
            while let Ok(open) = &mut sink
                && let Some(row) = rows.next()?
            {
                if let Err(reason) = open.push(header, row) {
                    sink = Err(reason);
                }
            }
            Ok(sink)
        };
        let defect = match self.database.select(sql, &self.limits, read) {
            Ok(sink) => return Ok(sink?),
            Err(QueryError::Sql(error)) => self.explain(&error),
            Err(limit) => limit.to_string(),
        };
        Err(format!("{defect}{}", findings.text()).into())
    }

    fn explain(&self, error: &rusqlite::Error) -> String {
        let defect = match error.sqlite_error_code() {
            Some(ErrorCode::AuthorizationForStatementDenied) => "only SELECT is allowed".into(),
            _ if error.to_string().contains("may not be modified") => {
                "only SELECT is allowed".into()
            }
            _ => excerpt(&error.to_string(), 500).into_owned(),
        };
        let help = if self.tables.is_empty() { self.how_to_name() } else { self.outline() };
        format!("{defect}. {help}")
    }

    /// The size and the columns of each table.
    pub fn outline(&self) -> String {
        let max_bytes = OUTLINE_BYTES / self.tables.len().max(1);
        let outlines = self.tables.iter().map(|it| it.stored.outline(&it.name, max_bytes));
        outlines.collect::<Vec<_>>().join("\n")
    }

    /// Whether the query reads the file that its result will replace, but not all that is in it.
    pub fn reads_part_of_output(&self) -> bool {
        let is_part = |table: &Table| table.title.is_some() || !table.notes.is_empty();
        self.tables.iter().any(|table| table.is_output && is_part(&table.stored.table))
    }

    /// The files that a glob matched and that could not be read, if any.
    pub fn unread_files(&self) -> Option<String> {
        let unread = self.tables.iter().map(|it| &it.unread).filter(|it| !it.is_empty());
        unread.map(describe_unread).reduce(|all, next| format!("{all}; {next}"))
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
        let sql = &request.tables.sql;
        let table = sql.cache.get(workspace, name, &source, request.options, &sql.documents)?;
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
