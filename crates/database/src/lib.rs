//! The one way to SQLite and PostgreSQL, for the journal and the memory alike.
//!
//! A store declares its [`Schema`], gets its [`Tables`] from a [`Database`], and writes each
//! statement once, against [`Sql`]. Connecting, migrating and retrying happen here.

mod error;
#[cfg(feature = "postgres")]
pub mod postgres;
mod schema;
mod scrub;
mod sql;
mod sqlite;
mod tables;

use std::path::{Path, PathBuf};

pub use error::{DatabaseError, Fallible};
pub use schema::{Migration, Schema};
pub use sql::{Dialect, Row, Sql, Value};
pub use sqlite::private_file;
pub use tables::{Access, Tables};

/// Where stores are kept. Nothing is opened until it is used.
#[derive(Clone)]
pub enum Database {
    /// A folder, with one SQLite file for each store.
    Sqlite(PathBuf),
    /// One schema of a PostgreSQL database, which the stores share.
    #[cfg(feature = "postgres")]
    Postgres(postgres::Pool),
}

impl Database {
    /// The SQLite files in `folder`.
    pub fn sqlite(folder: &Path) -> Self {
        Self::Sqlite(folder.to_owned())
    }

    /// The database at a `postgres://` URL. An error says what is wrong without quoting the URL.
    #[cfg(feature = "postgres")]
    pub fn postgres(url: &str) -> Result<Self, String> {
        postgres::Pool::new(url).map(Self::Postgres)
    }

    /// Stores of their own beside these: in `folder`, or in a schema whose name ends with `id`, which
    /// is lower-case letters and digits.
    #[cfg_attr(not(feature = "postgres"), expect(unused_variables))]
    pub fn part(&self, id: &str, folder: &Path) -> Self {
        match self {
            Self::Sqlite(_) => Self::sqlite(folder),
            #[cfg(feature = "postgres")]
            Self::Postgres(pool) => Self::Postgres(pool.part(id)),
        }
    }

    /// Deletes what a server holds of these stores. SQLite's files go with their folder.
    pub async fn drop_from_server(&self) -> Result<(), DatabaseError> {
        match self {
            Self::Sqlite(_) => Ok(()),
            #[cfg(feature = "postgres")]
            Self::Postgres(pool) => pool.drop_schema().await,
        }
    }

    /// The password, in each form in which it might turn up.
    pub fn secrets(&self) -> &[String] {
        match self {
            Self::Sqlite(_) => &[],
            #[cfg(feature = "postgres")]
            Self::Postgres(pool) => pool.secrets(),
        }
    }
}
