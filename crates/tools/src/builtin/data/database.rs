//! The connection of one query: it sees the tables that were added to it, and can only select.

use std::sync::Arc;

use rusqlite::{
    Connection, Result, Statement,
    config::DbConfig,
    hooks::{AuthAction, AuthContext, Authorization},
    limits::Limit,
};

use super::{
    functions,
    limits::{Limits, QueryError},
    stored::{StoredTable, quoted},
    virtual_table,
};

const MOST_KEYWORDS: usize = 20;
const LONGEST_VALUE: i32 = 10_000_000;

pub(super) struct Database {
    connection: Connection,
}

impl Database {
    pub fn new() -> Result<Self> {
        let mut connection = Connection::open_in_memory()?;
        connection.pragma_update(None, "temp_store", "MEMORY")?;
        functions::register(&connection)?;
        // Or a misspelt column in double quotes would silently be a string.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML, false)?;
        connection.set_limit(Limit::SQLITE_LIMIT_LENGTH, LONGEST_VALUE)?;
        connection.authorizer(Some(|context: AuthContext<'_>| match context.action {
            AuthAction::Select
            | AuthAction::Read { .. }
            | AuthAction::Function { .. }
            | AuthAction::Recursive => Authorization::Allow,
            _ => Authorization::Deny,
        }))?;
        Ok(Self { connection })
    }

    /// Makes `table` known as `name`.
    pub fn add(&self, name: &str, table: &Arc<StoredTable>) -> Result<()> {
        virtual_table::add(&self.connection, name, table)
    }

    /// The name of a table that `sql` needs and that has not been added. SQLite's own parser finds
    /// it, so comments, subqueries and every way of quoting are understood.
    pub fn missing_table(&self, sql: &str) -> Option<String> {
        let message = match self.connection.prepare(sql).err()? {
            rusqlite::Error::SqliteFailure(_, Some(message)) => message,
            rusqlite::Error::SqlInputError { msg, .. } => msg,
            _ => return None,
        };
        message.strip_prefix("no such table: ").map(str::to_owned)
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

    /// The names of the columns that `sql` gives, if it is valid for the tables that were added.
    pub fn column_names(&self, sql: &str) -> Result<Vec<String>> {
        Ok(self.connection.prepare(sql)?.column_names().map(str::to_owned).collect())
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
}
