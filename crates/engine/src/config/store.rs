//! `[store]`: where runs and memory are kept, if not in the home folder. It holds a password, so it
//! is never printed, and never remembered with a run.

use std::fmt;

use serde::Deserialize;

use super::variable::variable;
use crate::Error;

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a section with `url` or `url_env`")]
pub(crate) struct StoreConfig {
    url: Option<String>,
    /// The variable that holds the URL.
    url_env: Option<String>,
}

impl StoreConfig {
    pub(crate) fn url(&self) -> Result<String, Error> {
        match (&self.url, &self.url_env) {
            (Some(url), None) => Ok(url.clone()),
            // The name is not quoted, since it may be the URL, put under the wrong key.
            (None, Some(name)) => variable(name).ok_or_else(|| {
                Error::invalid("the variable that `url_env` in [store] names is not set")
            }),
            _ => Err(Error::invalid("[store] needs either `url` or `url_env`")),
        }
    }
}

impl fmt::Debug for StoreConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StoreConfig").finish_non_exhaustive()
    }
}
