//! Where an engine keeps runs and memory: in its home folder, or in the database of `[store]`.

use taskloom_database::Database;

use crate::{Config, Error};

pub(crate) fn database_of(config: &Config) -> Result<Database, Error> {
    match &config.file.store {
        Some(store) => postgres(&store.url()?),
        None => config.home_folder().map(Database::Sqlite),
    }
}

#[cfg(feature = "postgres")]
fn postgres(url: &str) -> Result<Database, Error> {
    Database::postgres(url).map_err(|cause| Error::invalid(format!("the URL in [store]: {cause}")))
}

#[cfg(not(feature = "postgres"))]
fn postgres(_url: &str) -> Result<Database, Error> {
    Err(Error::invalid(
        "[store] needs the cargo feature `postgres`, and this taskloom was built without it; \
         build it with `--features postgres`",
    ))
}
