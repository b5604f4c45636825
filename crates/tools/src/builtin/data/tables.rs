//! Where one call's SQL finds its tables.

use std::{collections::BTreeMap, sync::Arc};

use taskloom_folder::Files;
use taskloom_formats::documents::DocumentReader;
use taskloom_tool::{ListTable, ToolContext};

use super::cache::TableCache;

/// What the SQL tools of one toolbox share.
pub(crate) struct Sql {
    pub(super) files: Arc<Files>,
    pub(super) documents: Arc<DocumentReader>,
    pub(super) cache: TableCache,
}

impl Sql {
    pub fn new(files: &Arc<Files>, documents: &Arc<DocumentReader>) -> Arc<Self> {
        Arc::new(Self {
            files: Arc::clone(files),
            documents: Arc::clone(documents),
            cache: TableCache::default(),
        })
    }
}

/// The tables that one call may name.
pub(super) struct Tables {
    pub sql: Arc<Sql>,
    /// The caller's lists, by name.
    pub lists: BTreeMap<String, ListTable>,
    pub includes_files: bool,
}

impl Tables {
    /// The caller's lists, and the folder's files.
    pub fn of(sql: &Arc<Sql>, context: &ToolContext) -> Self {
        Self { sql: Arc::clone(sql), lists: context.call.tables.clone(), includes_files: true }
    }
}
