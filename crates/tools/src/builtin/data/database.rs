//! The connection of one query: it sees the tables that were added to it, and can only select.

use std::{collections::BTreeSet, sync::Arc};

use parking_lot::Mutex;
use rusqlite::{
    Connection, Result, Statement,
    config::DbConfig,
    hooks::{AuthAction, AuthContext, Authorization},
    limits::Limit,
};

use super::{
    functions,
    limits::{self, Limits, QueryError},
    stored::{StoredTable, declarations, quoted},
    sums,
};

/// The name of the table that the argument `path` gives.
pub(super) const PATH_TABLE: &str = "data";

const MOST_KEYWORDS: usize = 20;
const LONGEST_VALUE: i32 = 10_000_000;
/// SQLite attaches at most ten databases, and copying a table takes one more for a moment.
const MOST_ATTACHED: usize = 9;

pub(super) struct Database {
    connection: Connection,
    attached: usize,
    /// Each as its table's name and its own.
    columns_used: Arc<Mutex<BTreeSet<(String, String)>>>,
}

impl Database {
    /// A database with `data` as its only table, or with none.
    pub fn new(data: Option<&StoredTable>) -> Result<Self> {
        let connection = Connection::open_in_memory()?;
        connection.pragma_update(None, "temp_store", "MEMORY")?;
        sums::register(&connection)?;
        functions::register(&connection)?;
        // Or a misspelt column in double quotes would silently be a string.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML, false)?;
        connection.set_limit(Limit::SQLITE_LIMIT_LENGTH, LONGEST_VALUE)?;
        match data {
            // A bare name means the table of the first database that has it.
            Some(table) => connection.execute("ATTACH ? AS path", [&table.uri])?,
            // A view of nothing, or `data` would mean whichever table is attached first.
            None => connection.execute("CREATE TEMP VIEW data AS SELECT * FROM main.data", [])?,
        };
        let attached = usize::from(data.is_some());
        let mut database = Self { connection, attached, columns_used: Arc::default() };
        database.allow_only_select()?;
        Ok(database)
    }

    /// Makes `table` known as `name`. The caller keeps it alive.
    pub fn add(&mut self, name: &str, table: &StoredTable) -> Result<()> {
        self.connection.authorizer(None::<fn(AuthContext<'_>) -> Authorization>)?;
        if name == PATH_TABLE {
            self.connection.execute("DROP VIEW temp.data", [])?;
        }
        let schema = format!("source{}", self.attached);
        self.connection.execute(&format!("ATTACH ? AS {schema}"), [&table.uri])?;
        let name = quoted(name);
        let rows = format!("SELECT * FROM {schema}.data");
        if self.attached < MOST_ATTACHED {
            self.connection.execute(&format!("CREATE TEMP VIEW {name} AS {rows}"), [])?;
            self.attached += 1;
        } else {
            let columns = declarations(&table.columns);
            let copy = format!(
                "CREATE TEMP TABLE {name} ({columns}); INSERT INTO temp.{name} {rows}; \
                 DETACH {schema}"
            );
            limits::while_allocating(|| self.connection.execute_batch(&copy))?;
        }
        self.allow_only_select()
    }

    /// The name of a table that `sql` needs and that has not been added. SQLite's own parser finds
    /// it, so comments, subqueries and every way of quoting are understood.
    pub fn missing_table(&self, sql: &str) -> Option<String> {
        let message = match self.connection.prepare(sql).err()? {
            rusqlite::Error::SqliteFailure(_, Some(message)) => message,
            rusqlite::Error::SqlInputError { msg, .. } => msg,
            _ => return None,
        };
        let name = message.strip_prefix("no such table: ")?;
        Some(if name == "main.data" { PATH_TABLE } else { name }.to_owned())
    }

    /// `sql` with quotes around each bare word that SQLite stumbles on. Columns are often called
    /// `order` or `group`, and such a word can only be a column's name or a mistake.
    pub fn with_keywords_quoted(&self, sql: &str) -> String {
        let mut sql = sql.to_owned();
        for _ in 0..MOST_KEYWORDS {
            let Err(rusqlite::Error::SqlInputError { msg, offset, .. }) =
                self.connection.prepare(&sql)
            else {
                break;
            };
            let word =
                msg.strip_prefix("near \"").and_then(|it| it.strip_suffix("\": syntax error"));
            let word = word.filter(|word| word.bytes().all(|byte| byte.is_ascii_alphabetic()));
            let Some((word, start)) = word.zip(usize::try_from(offset).ok()) else { break };
            let place = start..start + word.len();
            if sql.get(place.clone()) != Some(word) {
                break;
            }
            sql.replace_range(place, &quoted(word));
        }
        sql
    }

    /// Whether `sql` is valid for the tables that have been added.
    pub fn accepts(&self, sql: &str) -> bool {
        self.connection.prepare(sql).is_ok()
    }

    /// Gives the prepared `sql` to `read`, which may be called twice.
    pub fn select<T>(
        &mut self,
        sql: &str,
        limits: &Limits,
        read: impl Fn(&mut Statement<'_>) -> Result<T>,
    ) -> Result<T, QueryError> {
        limits.run(&mut self.connection, |connection| read(&mut connection.prepare(sql)?))
    }

    /// Whether a query has read this column.
    pub fn has_used(&self, table: &str, column: &str) -> bool {
        self.columns_used.lock().contains(&(table.to_owned(), column.to_owned()))
    }

    fn allow_only_select(&mut self) -> Result<()> {
        let used = Arc::clone(&self.columns_used);
        self.connection.authorizer(Some(move |context: AuthContext<'_>| match context.action {
            AuthAction::Read { table_name, column_name } => {
                // A view reads all the columns behind it, whichever of them the query uses.
                if matches!(context.database_name, Some("path" | "temp")) {
                    used.lock().insert((table_name.to_owned(), column_name.to_owned()));
                }
                Authorization::Allow
            }
            AuthAction::Select | AuthAction::Function { .. } | AuthAction::Recursive => {
                Authorization::Allow
            }
            _ => Authorization::Deny,
        }))
    }
}
