//! The tables that a run has loaded. One is used again only if its files have the same digests,
//! and tasks that want the same one at the same time wait for one load.

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use taskloom_folder::Workspace;
use taskloom_formats::{documents::DocumentReader, table::ReadOptions};
use taskloom_tool::{ListTable, ToolError};

use super::{
    limits, list,
    source::{Digests, LoadedTable, TableSource, Unread},
    stored::StoredTable,
};

const MOST_TABLES: usize = 200;

#[derive(Default)]
pub(super) struct TableCache {
    /// The one that was used last comes last.
    entries: Mutex<Vec<Entry>>,
    /// Oldest first.
    lists: Mutex<Vec<(ListTable, ListSlot)>>,
}

type ListSlot = Arc<OnceLock<Result<Arc<StoredTable>, String>>>;

struct Entry {
    source: TableSource,
    options: ReadOptions,
    bytes: u64,
    slot: Slot,
}

/// Locked while its files are read, so that only one task at a time holds their bytes.
type Slot = Arc<Mutex<Option<Arc<CachedTable>>>>;

pub(super) struct CachedTable {
    pub stored: Arc<StoredTable>,
    pub unread: Unread,
    digests: Digests,
}

impl TableCache {
    /// The table as its files are now. They are all recorded as read, whether or not it is loaded.
    pub(super) fn get(
        &self,
        workspace: &mut Workspace,
        name: &str,
        source: &TableSource,
        options: ReadOptions,
        reader: &DocumentReader,
    ) -> Result<Arc<CachedTable>, ToolError> {
        let slot = self.slot(source, options);
        let mut cached = slot.lock();
        let table = match cached.take().filter(|it| it.digests == source.digests(workspace)) {
            Some(table) => table,
            None => {
                let LoadedTable { table, digests, unread } =
                    source.load(workspace, name, options, reader)?;
                Arc::new(CachedTable { stored: Arc::new(StoredTable::new(table)), unread, digests })
            }
        };
        *cached = Some(Arc::clone(&table));
        self.make_room(&slot, table.stored.bytes(), limits::memory_limit(workspace));
        Ok(table)
    }

    /// The table of `list`, which is loaded when it is first queried.
    pub(super) fn list(&self, list: &ListTable) -> Result<Arc<StoredTable>, String> {
        let mut lists = self.lists.lock();
        let known = lists.iter().position(|(other, _)| other.is_same(list));
        let slot = known.map(|position| lists.remove(position).1).unwrap_or_default();
        lists.push((list.clone(), Arc::clone(&slot)));
        if lists.len() > MOST_TABLES {
            lists.remove(0);
        }
        drop(lists);
        slot.get_or_init(|| list::store(list).map(Arc::new)).clone()
    }

    fn slot(&self, source: &TableSource, options: ReadOptions) -> Slot {
        let mut entries = self.entries.lock();
        let known = entries.iter().position(|it| it.source == *source && it.options == options);
        let entry = match known {
            Some(position) => entries.remove(position),
            None => Entry { source: source.clone(), options, bytes: 0, slot: Slot::default() },
        };
        let slot = Arc::clone(&entry.slot);
        entries.push(entry);
        if entries.len() > MOST_TABLES {
            entries.remove(0);
        }
        slot
    }

    /// Records the size of what `slot` holds, and forgets the oldest tables until all fit.
    fn make_room(&self, slot: &Slot, bytes: u64, max_bytes: u64) {
        let mut entries = self.entries.lock();
        if let Some(entry) = entries.iter_mut().find(|it| Arc::ptr_eq(&it.slot, slot)) {
            entry.bytes = bytes;
        }
        while entries.len() > 1 && entries.iter().map(|it| it.bytes).sum::<u64>() > max_bytes {
            entries.remove(0);
        }
    }
}
